//! Comparing facts, which is as deep as a diff goes where there are no bytes or no typed comparison.

use std::collections::HashSet;

use npuscope_ledger::{Difference, Fact, Finding, Source, compare_keyed};
use npuscope_neuron::q7::profile;
use npuscope_vivante::chip::VersionFact;
use serde_json::Value;

/// Fields that say where something lies. They change with every build, and the file is listed as changed anyway.
const PLACES: [&str; 5] = ["offset", "address", "entry", "site", "index"];

/// Fields that tell the facts of one name apart.
const LABELS: [&str; 4] = ["function", "structure", "image", "name"];

/// A value is cut to this many characters in a message.
const LONGEST_VALUE: usize = 100;

/// Whether a fact is compared by its name alone, whichever file it was read from.
pub(super) fn is_loose(fact: &Fact) -> bool {
    fact.subject().is_none() || fact.name().starts_with("chip.")
}

/// A finding for each fact that was added, removed or changed. Equal findings about copies are given once.
pub(super) fn compare<'a>(old: impl Iterator<Item = &'a Fact>, new: impl Iterator<Item = &'a Fact>) -> Vec<Finding> {
    let keyed = |fact: &'a Fact| (label(fact), fact);
    let mut findings = Vec::new();
    for difference in compare_keyed(old.map(keyed), new.map(keyed)) {
        let (code, message) = match difference {
            Difference::Added(label, fact) => ("diff.fact", format!("{label} added: {}", in_short(fact))),
            Difference::Removed(label, fact) => ("diff.fact", format!("{label} removed: {}", in_short(fact))),
            Difference::Kept(label, old, new) => match changed(old, new) {
                Some(how) if old.name() == VersionFact::NAME => ("diff.version", format!("version string {how}")),
                Some(how) => ("diff.fact", format!("{label}: {how}")),
                None => continue,
            },
        };
        findings.push(Finding::info(code, message));
    }
    findings.dedup();
    findings
}

fn in_short(fact: &Fact) -> String {
    profile::brief(fact).unwrap_or_else(|| brief(fact.value()))
}

fn label(fact: &Fact) -> String {
    // A Neuron profile has one fact of each name.
    if profile::brief(fact).is_some() {
        return fact.name().into();
    }
    let labels = LABELS.iter().filter_map(|field| fact.value().get(field)?.as_str());
    labels.fold(fact.name().into(), |label, part| format!("{label} {part}"))
}

fn changed(old: &Fact, new: &Fact) -> Option<String> {
    if let (VersionFact::NAME, Some(old), Some(new)) =
        (old.name(), old.value_as::<VersionFact>(), new.value_as::<VersionFact>())
    {
        return (old.version != new.version).then(|| format!("{} -> {}", old.version, new.version));
    }
    if let Some((old, new)) = profile::brief(old).zip(profile::brief(new)).filter(|(old, new)| old != new) {
        return Some(format!("{old} -> {new}"));
    }
    let mut differences = differences(old.value(), new.value(), &PLACES);
    // A ledger holds a table's digest but not its rows.
    let digest = |fact: &Fact| match fact.sources().first() {
        Some(Source::Bytes { sha256, .. }) => Some(*sha256),
        _ => None,
    };
    if differences.is_empty() && super::chips::is_table(old) && digest(old) != digest(new) {
        differences.push("the same size, but other bytes".into());
    }
    (!differences.is_empty()).then(|| differences.join(", "))
}

/// How two values differ, field by field and item by item, but for the fields that are `ignored`.
pub(crate) fn differences(old: &Value, new: &Value, ignored: &[&str]) -> Vec<String> {
    let within =
        |place: String, old, new| differences(old, new, ignored).into_iter().map(move |how| format!("{place} {how}"));
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let fields = old.keys().chain(new.keys().filter(|field| !old.contains_key(*field)));
            let compared = fields.filter(|field| !ignored.contains(&field.as_str())).flat_map(|field| {
                within(field.clone(), old.get(field).unwrap_or(&Value::Null), new.get(field).unwrap_or(&Value::Null))
            });
            compared.collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() && old.iter().all(Value::is_object) => old
            .iter()
            .zip(new)
            .enumerate()
            .flat_map(|(index, (old, new))| within(format!("[{index}]"), old, new))
            .collect(),
        (Value::Array(old), Value::Array(new)) if old.iter().chain(new).all(Value::is_string) => {
            let only_in = |list: &[Value], other: &[Value], sign| {
                let other: HashSet<_> = other.iter().map(Value::as_str).collect();
                let own = list.iter().filter(|item| !other.contains(&item.as_str()));
                own.map(|item| format!("{sign}{}", brief(item))).collect::<Vec<_>>()
            };
            let items = [only_in(old, new, '-'), only_in(new, old, '+')].concat();
            vec![if items.is_empty() { "in another order or number".into() } else { brief(&items.join(" ").into()) }]
        }
        _ => vec![format!("{} -> {}", brief(old), brief(new))],
    }
}

/// A value on one line.
fn brief(value: &Value) -> String {
    let text = match value {
        Value::Null => "unknown".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
