//! Xtensa ELF files of any vendor.

use npuscope_binary::{
    elf::{Elf, MAGIC},
    xtensa::Code,
};
use npuscope_ledger::Ledger;
use npuscope_neuron::firmware::facts;

use super::{Candidate, Format, Recognition};
use crate::{Result, ShowOptions, package::File};

pub(super) struct XtensaFiles;

/// Whether `bytes` starts like a little-endian ELF file for Xtensa.
pub(crate) fn is_xtensa_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) && bytes.get(18..20) == Some(&npuscope_binary::elf::abi::EM_XTENSA.0.to_le_bytes())
}

impl Format for XtensaFiles {
    fn name(&self) -> &'static str {
        "xtensa"
    }

    /// Reading the code takes two passes over it, which is left to `show` and `disasm`.
    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        is_xtensa_elf(file.bytes).then(Recognition::default)
    }

    fn is_npu_content(&self) -> bool {
        false
    }

    fn show(&self, file: &File, _: &ShowOptions, ledger: &mut Ledger) -> Result<()> {
        let is_stated = ledger.facts_about(file.id).any(|fact| fact.name() == facts::CODE);
        if let Some(code) = Elf::parse(&file.bytes).ok().as_ref().and_then(Code::of_elf).filter(|_| !is_stated) {
            ledger.add_fact(facts::code_fact(
                ledger.artifact(file.id).file_name(),
                &code.score(),
                file.subject().whole(),
            ));
        }
        Ok(())
    }
}
