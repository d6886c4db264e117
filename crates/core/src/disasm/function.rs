//! One named function of an x86-64, AArch64 or Arm file.

use std::fmt::Write;

use npuscope_binary::{
    code::{CodeError, Excerpt, MOST_BYTES, function_names},
    elf::Elf,
};
use npuscope_ledger::{Digest, Fact, Finding, Hex, Ledger, text};
use npuscope_vivante::chip::{Contents, code::add_code_evidence};
use serde::{Deserialize, Serialize};

use crate::{Result, package::File};

/// The value of a `code.function` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// The symbol's name.
    pub name: String,
    /// `x86-64`, `AArch64`, `Arm` or `Thumb`.
    pub architecture: String,
    /// Its virtual address.
    pub address: Hex,
    /// Its size in bytes.
    pub size: usize,
    /// The digest of the bytes that are listed.
    pub sha256: Digest,
    /// One line for each instruction.
    pub text: String,
    /// Every use of a constant other than zero.
    pub constants: Vec<Constant>,
}

impl Function {
    /// The fact's name.
    pub const NAME: &str = "code.function";
}

/// One use of a constant.
#[derive(Debug, Serialize, Deserialize)]
pub struct Constant {
    /// The instruction that uses it.
    pub address: Hex,
    /// Its value.
    pub value: Hex,
    /// What it is for, such as `step` or `copied`.
    pub role: String,
}

pub(super) fn list(file: &File, name: &str, ledger: &mut Ledger) -> Result<()> {
    let elf =
        Elf::parse(&file.bytes).map_err(|error| file.error(format!("--function takes an ELF file, but {error}")))?;
    let excerpt = Excerpt::of(&elf, name).map_err(|error| {
        let nearest = text::nearest(name, function_names(&elf), 3);
        match error {
            CodeError::NoSuchFunction(_) if !nearest.is_empty() => {
                file.error(format!("{error}; try {}", nearest.join(", ")))
            }
            _ => file.error(error),
        }
    })?;
    let mut listing = String::new();
    for instruction in &excerpt.instructions {
        let callee =
            instruction.callee.as_ref().map(|callee| format!(" <{}>", text::printable(callee))).unwrap_or_default();
        let _ = writeln!(listing, "{:8x}:  {}{callee}", instruction.address, instruction.text);
    }
    let constants = excerpt.constants().into_iter();
    let function = Function {
        name: name.into(),
        architecture: excerpt.architecture.name().into(),
        address: Hex(excerpt.address),
        size: excerpt.size,
        sha256: Digest::of(&file.bytes[excerpt.range.clone()]),
        text: listing,
        constants: constants
            .map(|used| Constant { address: Hex(used.address), value: Hex(used.value), role: used.role.name().into() })
            .collect(),
    };
    if excerpt.size > MOST_BYTES {
        let message = format!(
            "only the first {} of its {} bytes are listed",
            text::grouped(MOST_BYTES as u64),
            text::grouped(excerpt.size as u64)
        );
        ledger.add_gap(Finding::warning("limit.excerpt", message).about(file.id).fix("Use objdump for the rest."));
    }
    ledger.add_fact(Fact::read(Function::NAME, function, file.subject().source(excerpt.range)));

    let mut facts = Contents::find(&file.bytes).facts(file.subject());
    add_code_evidence(file.subject(), &mut facts);
    ledger.add_facts(facts.into_iter().filter(|fact| fact.value()["function"] == name));
    Ok(())
}
