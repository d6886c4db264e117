//! Whether an SDK knows the chip, and whether it would really model it.

use npuscope_ledger::{Check, Fact, Status};

use super::{Hit, Knowledge, Profile, Word};
use crate::{
    chip::{QueryKind, knowledge::Origin},
    sdk::Sdk,
};

/// The customer ID of the chip that the simulator models when it will not model the one that was asked for.
const DEFAULT_CHIP: u32 = 0x1000_0020;

/// The simulator of acuitylite 6.33.0 substituted its default chip exactly when this flag was clear, on 15 of 15
/// chips, and that of 6.57.1 on 10 of 10.
const RELEASE_FLAG: &str = "VIP_HW_FINAL_RELEASE";

impl Profile {
    /// Whether it is the chip that the simulator falls back to.
    pub(crate) fn is_default_chip(&self) -> bool {
        self.identity[Word::Customer] == Some(DEFAULT_CHIP)
    }

    /// The flag that the verdict on substitution rests on.
    pub(crate) fn release_flag(&self) -> Fact {
        self.feature_fact(RELEASE_FLAG)
    }

    pub(super) fn judge_tables(&mut self, knowledge: Knowledge) {
        if knowledge.sdks.is_empty() && self.rows.is_empty() {
            let summary = format!("the built-in tables have no row for {}", self.query.identity);
            let check = Check::new("chip.in_table", Status::Unknown, summary);
            // A board is an answer even without a row. Words that nothing confirms are not.
            let check = if self.boards.is_empty() { check } else { check.optional() };
            self.add_verdict(check, "chip.not_in_table", knowledge.advice(self.query.identity));
        }
        for (index, sdk) in knowledge.sdks.iter().enumerate() {
            let hits = Hit::in_sdk(sdk, self.query.identity);
            let (status, says) = match &hits[..] {
                [] => (Status::Fail, format!("has no row for {}", self.query.identity)),
                [hit] => (Status::Pass, format!("has it as row {}", hit.row().index)),
                _ => (Status::Pass, format!("has {} rows that fit", hits.len())),
            };
            let check = Check::new("chip.in_table", status, format!("{} {says}", called(sdk, knowledge)));
            // A second SDK is a witness: it is enough that one of them knows the chip.
            let check = if hits.is_empty() && !self.rows.is_empty() { check.optional() } else { check };
            let alone = Knowledge { sdks: &knowledge.sdks[index..=index], ..knowledge };
            self.add_verdict(check, "chip.not_in_table", alone.advice(self.query.identity));
            if hits.len() <= 1 {
                self.judge_catalog(sdk, knowledge);
            }
            if let [hit] = hits[..] {
                self.judge_substitution(sdk, hit, knowledge);
            }
        }
    }

    fn judge_catalog(&mut self, sdk: &Sdk, knowledge: Knowledge) {
        let Some(catalog) = sdk.catalog() else { return };
        let names: Vec<_> = self.entries_in(catalog, knowledge).iter().map(|entry| entry.name.as_str()).collect();
        let asked = self.query.name.as_deref().filter(|_| self.query.kind == QueryKind::CatalogName);
        let absent = asked.filter(|name| catalog.catalog.lookup(name).is_none());
        let (status, says, fix) = match (names.join(" or "), absent) {
            (names, _) if names.is_empty() => {
                let fix = "Get a newer SDK, or pass the output of `npuscope config` to a tool that reads config files.";
                (Status::Fail, "has no name for it; any other name selects another chip".into(), fix.into())
            }
            (names, Some(asked)) => {
                (Status::Fail, format!("lacks {asked}, which selects a default chip"), format!("Use {names}."))
            }
            (names, None) => (Status::Pass, format!("calls it {names}"), String::new()),
        };
        let summary = format!("the catalog of {} {says}", called(sdk, knowledge));
        self.add_verdict(Check::new("chip.in_catalog", status, summary).optional(), "chip.not_in_catalog", fix);
    }

    fn judge_substitution(&mut self, sdk: &Sdk, hit: Hit, knowledge: Knowledge) {
        let is_simulator = matches!(hit.origin, Origin::Sdk(table) if table.is_simulator);
        if !is_simulator || self.is_default_chip() {
            return;
        }
        let (status, says) = match hit.value(knowledge.reference, RELEASE_FLAG) {
            Some(0) => {
                (Status::Fail, format!("is likely to model chip {DEFAULT_CHIP:#x} instead: {RELEASE_FLAG} is clear"))
            }
            Some(_) => (Status::Pass, "marks it as released, so it should model this very chip".into()),
            None => (Status::Unknown, format!("may model another chip: {RELEASE_FLAG} is not named in its table")),
        };
        let summary = format!("{} {says}", called(sdk, knowledge));
        let fix =
            "Use a newer SDK, and check the pid that VIV_VX_DEBUG_LEVEL=1 prints or the target of the compiled model.";
        self.add_verdict(Check::new("chip.substitution", status, summary).optional(), "chip.substitution", fix);
    }
}

/// File names of SDKs are long, and needed only to tell several apart.
fn called<'a>(sdk: &'a Sdk, knowledge: Knowledge) -> &'a str {
    if knowledge.sdks.len() == 1 { "the SDK" } else { &sdk.name }
}
