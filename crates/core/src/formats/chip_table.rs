//! Vivante chip tables, simulator catalogs and version strings, in whatever file holds them.

use npuscope_vivante::chip::{Contents, code::add_code_evidence};

use super::{Candidate, Format, Recognition};

pub(crate) const NAME: &str = "chip-table";

pub(super) struct ChipTables;

impl Format for ChipTables {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let mut facts = Contents::find(file.bytes).facts(file.subject());
        if !facts.is_empty() {
            add_code_evidence(file.subject(), &mut facts);
        }
        (!facts.is_empty()).then(|| Recognition { facts, ..Recognition::default() })
    }

    /// Windows libraries. ELF files are always read whole.
    fn needs_whole(&self, head: &[u8]) -> bool {
        head.starts_with(b"MZ")
    }
}
