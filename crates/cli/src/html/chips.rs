//! Chips side by side: the two profiles of a diff, or the chip that was asked about beside the built-in ones.

use std::collections::HashMap;

use npuscope_core::{
    ChipOptions, Ledger, Settings, chip,
    diff::Profiles,
    ledger::{EvidenceClass, Fact, text::grouped},
    neuron::{
        Generation,
        q7::profile::{self, GenerationRecord},
    },
    vivante::chip::{BoardFact, FEATURE_PREFIX, Profile, Reference},
};
use serde::Serialize;
use serde_json::Value;

/// How many columns are shown at first.
const SHOWN: usize = 5;

/// A table with a column for each chip.
#[derive(Default, Serialize)]
pub struct Comparison {
    fields: Vec<String>,
    columns: Vec<Column>,
    #[serde(skip)]
    rows: HashMap<String, usize>,
}

#[derive(Serialize)]
struct Column {
    title: String,
    shown: bool,
    /// By field; null or missing where the chip has no such value.
    values: Vec<Option<String>>,
}

pub fn compare(ledger: &Ledger, settings: &Settings) -> Option<Comparison> {
    let mut table = Comparison::default();
    if let Some(Profiles { old_facts, new_facts }) = ledger.value(Profiles::NAME) {
        let (old, rest) = ledger.facts().split_at_checked(old_facts)?;
        for (side, facts) in [("old", old), ("new", rest.get(..new_facts)?)] {
            table.add(format!("{side}: {}", ledger.request.options.get(side)?.as_str()?), facts);
        }
    } else if ledger.request.command != "chip" {
        return None;
    } else if let Some(asked) = ledger.value::<GenerationRecord>("neuron.generation") {
        for generation in [asked.name].into_iter().chain(Generation::ALL.into_iter().filter(|it| *it != asked.name)) {
            table.add(generation.to_string(), &profile::facts(generation));
        }
    } else {
        table.add(ledger.request.query.clone().unwrap_or_else(|| "the log".into()), ledger.facts());
        let board_of = |ledger: &Ledger| ledger.value::<BoardFact>(BoardFact::NAME).map(|board| board.name);
        for board in Reference::built_in().boards() {
            if let Ok(profile) = chip(Some(&board.name), &ChipOptions::default(), settings)
                && board_of(&profile) != board_of(ledger)
            {
                table.add(board.name.clone(), profile.facts());
            }
        }
    }
    Some(table).filter(|table| table.columns.len() > 1)
}

impl Comparison {
    /// Adds a column, unless `facts` describe no chip.
    fn add(&mut self, title: String, facts: &[Fact]) {
        let mut values = Vec::new();
        for (field, value) in facts.iter().flat_map(cells) {
            let row = *self.rows.entry(field).or_insert_with_key(|field| {
                self.fields.push(field.clone());
                self.fields.len() - 1
            });
            values.resize(values.len().max(row + 1), None);
            values[row] = Some(value);
        }
        let inferred = facts.iter().filter(|fact| fact.evidence_class() == EvidenceClass::Inferred).count();
        let title = if inferred > facts.len() / 2 { format!("{title} (inferred)") } else { title };
        if !values.is_empty() {
            self.columns.push(Column { title, shown: self.columns.len() < SHOWN, values });
        }
    }
}

/// What a fact contributes to its chip's column.
fn cells(fact: &Fact) -> Vec<(String, String)> {
    let name = fact.name();
    let own = [FEATURE_PREFIX, "chip.capability.", "neuron."].iter().find_map(|prefix| name.strip_prefix(prefix));
    if let Some(brief) = profile::brief(fact) {
        return vec![(own.unwrap_or(name).into(), brief)];
    }
    match (fact.value(), own) {
        (Value::Number(number), Some(field)) => {
            number.as_u64().map(|it| (field.into(), grouped(it))).into_iter().collect()
        }
        (Value::Bool(has), Some(field)) => vec![(field.into(), if *has { "yes" } else { "no" }.into())],
        (Value::Object(words), _) if name == Profile::IDENTITY => {
            words.iter().filter_map(|(word, value)| Some((word.clone(), value.as_str()?.into()))).collect()
        }
        _ => Vec::new(),
    }
}
