//! ELF files, and ELF files embedded in other files.

use npuscope_binary::elf::{self, Elf, abi};
use npuscope_ledger::{Fact, Finding, Hex, Ledger, Subject};
use npuscope_unpack::{Bytes, Child};
use serde::{Deserialize, Serialize};

use super::{Candidate, Format, Recognition};
use crate::{Result, ShowOptions, package::File};

/// The value of an `elf.header` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    /// 32 or 64.
    pub class: u8,
    /// The processor.
    pub machine: String,
    /// `relocatable`, `executable`, `shared`, `core` or `other`.
    #[serde(rename = "type")]
    pub file_type: String,
    /// The entry point.
    pub entry: Hex,
    /// Whether the full symbol table is gone.
    pub stripped: bool,
}

/// The value of an `elf.dynamic` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dynamic {
    /// The name by which other files need it.
    pub soname: Option<String>,
    /// The libraries that it needs.
    pub needed: Vec<String>,
    /// The number of symbols that it defines for other files.
    pub exports: usize,
}

/// An item of an `elf.segments` or `elf.sections` fact.
#[derive(Debug, Serialize, Deserialize)]
pub struct Part {
    /// A section's name, or a segment's permissions.
    pub name: String,
    /// Where it is loaded.
    pub address: Hex,
    /// Where it is in the file.
    pub offset: Hex,
    /// Its size in memory.
    pub size: u64,
}

pub(super) struct Elves;

impl Format for Elves {
    fn name(&self) -> &'static str {
        "elf"
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let children = embedded(file.bytes, 0);
        if !file.bytes.starts_with(elf::MAGIC) {
            return (!children.is_empty()).then(|| Recognition { children, ..Recognition::default() });
        }
        let parsed = Elf::parse(file.bytes);
        let facts = parsed.iter().map(|elf| header(elf, file.subject())).collect();
        // Every byte was still hashed and searched, so this leaves no gap.
        let damage = parsed.map_or_else(Some, |elf| elf.damage);
        let finding = |damage| {
            Finding::warning("elf.damaged", format!("damaged ELF file: {damage}"))
                .fix("Download or copy the file again.")
        };
        Some(Recognition {
            kind: Some("elf"),
            facts,
            findings: damage.map(finding).into_iter().collect(),
            children,
            gaps: Vec::new(),
        })
    }

    fn needs_whole(&self, head: &[u8]) -> bool {
        head.starts_with(elf::MAGIC)
    }

    fn is_npu_content(&self) -> bool {
        false
    }

    fn show(&self, file: &File, _: &ShowOptions, ledger: &mut Ledger) -> Result<()> {
        let Ok(elf) = Elf::parse(&file.bytes) else { return Ok(()) };
        let source = file.subject().whole();
        if !elf.dynamic().is_empty() {
            let dynamic = Dynamic {
                soname: elf.soname().map(String::from),
                needed: elf.needed().into_iter().map(String::from).collect(),
                exports: elf.dynamic_symbols().iter().filter(|symbol| symbol.is_defined()).count(),
            };
            ledger.add_fact(Fact::read("elf.dynamic", dynamic, source.clone()));
        }
        let segments = elf.loads().map(|segment| {
            let permissions = [(abi::PF_R, 'r'), (abi::PF_W, 'w'), (abi::PF_X, 'x')];
            let name = permissions
                .iter()
                .map(|(flag, letter)| if segment.flags.0 & flag.0 == 0 { '-' } else { *letter })
                .collect();
            Part { name, address: Hex(segment.address), offset: Hex(segment.offset), size: segment.memory_size }
        });
        let sections = elf.sections.iter().skip(1).map(|section| Part {
            name: section.name.into(),
            address: Hex(section.address),
            offset: Hex(section.offset),
            size: section.size,
        });
        ledger.add_fact(Fact::read("elf.segments", segments.collect::<Vec<_>>(), source.clone()));
        ledger.add_fact(Fact::read("elf.sections", sections.collect::<Vec<_>>(), source));
        Ok(())
    }
}

fn header(elf: &Elf, subject: Subject) -> Fact {
    let file_type = match elf.file_type {
        abi::ET_REL => "relocatable",
        abi::ET_EXEC => "executable",
        abi::ET_DYN => "shared",
        abi::ET_CORE => "core",
        _ => "other",
    };
    let (class, size) = if elf.is_64 { (64, 64) } else { (32, 52) };
    let header = Header {
        class,
        machine: elf.machine_name(),
        file_type: file_type.into(),
        entry: Hex(elf.entry),
        stripped: elf.is_stripped(),
    };
    Fact::read("elf.header", header, subject.source(0..size))
}

/// The ELF files after the first byte of `bytes`, which start at `base` in their file. Each is named by its offset.
pub(crate) fn embedded(bytes: &Bytes, base: u64) -> Vec<Child> {
    let child = |range: std::ops::Range<usize>| Child {
        name: format!("elf@{:#x}", base + range.start as u64),
        bytes: bytes.slice(range),
    };
    elf::find_embedded(bytes).into_iter().map(child).collect()
}

/// Where the first plausible ELF header in `bytes` starts.
pub(crate) fn first_header(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(bytes, elf::MAGIC).find(|at| elf::could_start_elf(&bytes[*at..]))
}
