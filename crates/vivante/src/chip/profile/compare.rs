//! The same chip in other tables: those of the same SDK, which should agree, and of other SDKs, which can confirm.

use std::collections::HashMap;

use npuscope_ledger::{Confidence, EvidenceClass, Fact, Finding, text};
use serde::{Deserialize, Serialize};

use super::{Hit, Knowledge, Profile};
use crate::{
    chip::{Reference, diff::TableDiff, knowledge::Origin},
    sdk::{Sdk, SdkTable},
};

/// A message lists this many differing fields. The fact lists all.
const FIELDS_SHOWN: usize = 4;

/// The value of a `chip.comparison` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComparisonFact {
    /// The other SDK.
    pub sdk: String,
    /// The position of the chip's row in its table.
    pub index: usize,
    /// False if it holds the very same table, which confirms nothing.
    pub independent: bool,
    /// How many leading words the two rows share, the name pointer aside.
    pub shared_words: usize,
    /// The first word at which the two tables hold different fields; null if none is found.
    pub layouts_part_at: Option<usize>,
    /// The number of fields that both name and that have one value.
    pub agreeing: usize,
    /// The fields that both name and that differ.
    pub differing: Vec<FieldDifference>,
}

impl ComparisonFact {
    /// The fact's name.
    pub const NAME: &str = "chip.comparison";
}

/// A field on which two tables disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldDifference {
    /// The field.
    pub name: String,
    /// Its value in the table that answers.
    pub value: u32,
    /// Its value in the other.
    pub other: u32,
}

impl Profile {
    pub(super) fn compare_tables(&mut self, ours: Hit, knowledge: Knowledge) {
        let Origin::Sdk(table) = ours.origin else { return };
        for sdk in knowledge.sdks {
            if sdk.tables.iter().any(|other| std::ptr::eq(other, table)) {
                let siblings = sdk.tables.iter().filter(|other| !std::ptr::eq(*other, table));
                siblings.for_each(|sibling| self.compare_sibling(ours, sibling, knowledge.reference));
            } else if let [theirs] = Hit::in_sdk(sdk, self.identity)[..]
                && let Origin::Sdk(their_table) = theirs.origin
            {
                self.compare_sdk((ours, table), (theirs, their_table), sdk, knowledge.reference);
            }
        }
    }

    fn compare_sibling(&mut self, ours: Hit, sibling: &SdkTable, reference: &Reference) {
        let (here, there) = (ours.place(), &sibling.copies[0].file_name);
        let message = match Hit::in_table(sibling, self.identity).first() {
            None => format!("{here} has a row for this chip, but {there} has none"),
            Some(theirs) if theirs.row().same_content(ours.row()) => return,
            Some(theirs) => match &self.differences(theirs, reference)[..] {
                [] => {
                    format!("{here} and {there} lay this chip's row out differently; no field that both name differs")
                }
                differing => format!("{here} and {there} disagree about this chip: {}", listed(differing)),
            },
        };
        let fix = "Name the one library that your program loads with --sdk.";
        self.findings.push(Finding::warning("chip.tables_differ", message).about(sibling.copies[0].artifact).fix(fix));
    }

    fn compare_sdk(&mut self, ours: (Hit, &SdkTable), theirs: (Hit, &SdkTable), sdk: &Sdk, reference: &Reference) {
        let ((ours, our_table), (theirs, their_table)) = (ours, theirs);
        // Builds for two word sizes are two compilations; copies of one table are one witness.
        let independent =
            our_table.table.shape() != their_table.table.shape() || !our_table.table.same_content(&their_table.table);
        let differing = self.differences(&theirs, reference);
        let others: HashMap<_, _> =
            theirs.features(reference).into_iter().map(|other| (other.name.clone(), other)).collect();
        let mut agreeing = 0;
        for feature in &mut self.features {
            let Some(other) = others.get(&feature.name) else { continue };
            if other.value != feature.value {
                feature.note = Some(format!("{} has {}.", sdk.name, other.value));
                continue;
            }
            agreeing += 1;
            if independent {
                feature.sources.extend(other.sources.iter().cloned());
                (feature.class, feature.is_corroborated) = (EvidenceClass::DifferentiallyVerified, true);
                // Two names that were both only guessed from dimensions are still a guess.
                if [feature.confidence, other.confidence] != [Confidence::Low; 2] {
                    feature.confidence = Confidence::High;
                }
            }
        }

        if !independent {
            let message = format!("{} holds the same table as {}, so it confirms nothing", sdk.name, ours.place());
            self.findings.push(Finding::info("chip.same_table", message));
        } else if !differing.is_empty() {
            let message = format!("{} disagrees about this chip: {}", sdk.name, listed(&differing));
            let fix = "Rely on the SDK that builds your models. Vendors do revise rows between releases.";
            self.findings.push(Finding::warning("chip.sdks_disagree", message).fix(fix));
        }
        let layout = |table: &_| {
            if std::ptr::eq(table, &our_table.table) { our_table } else { their_table }.layout(reference).clone()
        };
        let tables = TableDiff::between(&our_table.table, &their_table.table, layout);
        let value = ComparisonFact {
            sdk: sdk.name.clone(),
            index: theirs.row().index,
            independent,
            shared_words: ours.row().shared_words(theirs.row()),
            layouts_part_at: tables.layouts_part.map(|parting| parting.old_word),
            agreeing,
            differing,
        };
        self.detail_facts
            .push(Fact::read(ComparisonFact::NAME, value, ours.source(None)).also_from(theirs.source(None)));
    }

    fn differences(&self, theirs: &Hit, reference: &Reference) -> Vec<FieldDifference> {
        let values = theirs.values(reference);
        let difference = |feature: &super::Feature| {
            let other = *values.get(&*feature.name).filter(|other| **other != feature.value)?;
            Some(FieldDifference { name: feature.name.clone(), value: feature.value, other })
        };
        self.features.iter().filter_map(difference).collect()
    }
}

fn listed(differing: &[FieldDifference]) -> String {
    let shown = differing
        .iter()
        .take(FIELDS_SHOWN)
        .map(|field| format!("{} {} against {}", field.name, field.value, field.other));
    let more = (differing.len() > FIELDS_SHOWN)
        .then(|| format!("and {}", text::count(differing.len() - FIELDS_SHOWN, "more field")));
    shown.chain(more).collect::<Vec<_>>().join(", ")
}
