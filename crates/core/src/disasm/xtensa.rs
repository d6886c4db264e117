//! Xtensa code: in an ELF file, in a flat image, or in every such file of an archive or a firmware library.

use std::{collections::BTreeMap, fmt::Write};

use npuscope_binary::{
    elf::{self, Elf, abi},
    xtensa::{Code, Content, Fit, Item, LengthRule, Region, Score},
};
use npuscope_ledger::{Fact, Finding, Hex, Ledger, text};
use npuscope_neuron::firmware::{Container, ImageName, KernelLibrary, Reset, Role, facts};
use npuscope_unpack::Input;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::DisasmOptions;
use crate::{
    Error, Result, Settings,
    formats::{Candidate, xtensa::is_xtensa_elf},
    package::{File, Package, Reading},
};

/// Data is listed this many bytes to a line.
const DATA_PER_LINE: usize = 8;
/// With fewer runs than this, a poor score says nothing about whether the bytes are code.
const FEWEST_RUNS_TO_REFUSE: usize = 8;

/// The value of an `xtensa.listing` fact: one section, segment or flat image.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// The section's name; empty for a segment or a flat image.
    pub section: String,
    /// The address of its first byte.
    pub address: Hex,
    /// The length rule that it was read by.
    pub rule: String,
    /// The listing as text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The listing line by line. It takes the place of `text` unless [`Settings::text_only`] is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Line>,
}

impl Listing {
    /// The fact's name.
    pub const NAME: &str = "xtensa.listing";
}

/// One instruction, or a few bytes that are none.
#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    /// Where it is.
    pub address: Hex,
    /// Its length.
    pub size: usize,
    /// Its bytes in file order; empty for padding.
    pub bytes: String,
    /// Assembly text, or one of `.bundle`, `.unknown`, `.broken`, `.data` and `.padding`.
    pub text: String,
    /// The name of its address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The name of the address that it refers to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refers_to: Option<String>,
}

pub(super) fn list(input: &Input, options: &DisasmOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
    let files = match input.bytes().filter(|_| !input.is_container()) {
        Some(bytes) if is_xtensa_elf(bytes) => vec![File::of_input(input, "elf", ledger)?],
        Some(bytes) if !bytes.starts_with(elf::MAGIC) && Container::carve(bytes).is_none() => {
            vec![File::of_input(input, "data", ledger)?]
        }
        _ => {
            let is_code = |file: &Candidate, _| {
                is_xtensa_elf(file.bytes) || (is_named_as_code(file.name) && !file.bytes.is_empty())
            };
            Package::of_input(input, Reading { keep: &is_code, ..Reading::LISTING }, settings, ledger).files
        }
    };
    let results: Vec<_> = files.par_iter().map(|file| list_file(file, options, settings.text_only)).collect();
    let mut has_code = false;
    for (file, result) in files.iter().zip(results) {
        let (score, listings) = match result {
            Ok(found) => found,
            Err(problem) if ledger.artifact(file.id).parent.is_none() => return Err(file.error(problem)),
            Err(problem) => {
                ledger.add_gap(Finding::warning("xtensa.unreadable", problem).about(file.id));
                continue;
            }
        };
        has_code |= !listings.is_empty();
        if !ledger.facts_about(file.id).any(|fact| fact.name() == facts::CODE) {
            ledger.add_fact(facts::code_fact(ledger.artifact(file.id).file_name(), &score, file.subject().whole()));
        }
        ledger.add_facts(listings);
        if score.fit() == Fit::Neither {
            let message = "neither length rule fits this code, so what follows a bundle may be misread";
            ledger.findings.push(Finding::warning("xtensa.neither_rule", message).about(file.id));
        }
    }
    if has_code { Ok(()) } else { Err(Error::input(&input.path, "this is not a NEFF, and it holds no Xtensa code")) }
}

fn is_named_as_code(path: &str) -> bool {
    ImageName::of_file(path).is_some_and(|name| matches!(name.role, Role::Iram | Role::Sram | Role::Extram))
}

fn list_file(file: &File, options: &DisasmOptions, as_text: bool) -> std::result::Result<(Score, Vec<Fact>), String> {
    let elf =
        is_xtensa_elf(&file.bytes).then(|| Elf::parse(&file.bytes)).transpose().map_err(|error| error.to_string())?;
    let (code, names) = match &elf {
        Some(Elf { damage: Some(damage), .. }) => return Err(format!("damaged ELF file: {damage}")),
        Some(elf) => (Code::of_elf(elf).ok_or("only 32-bit little-endian Xtensa is decoded")?, Names::of_elf(elf)),
        None => {
            (Code::flat(&file.bytes, options.base.unwrap_or(0)), Names::of_flat(&file.bytes, options.base.unwrap_or(0)))
        }
    };
    let score = code.score();
    let is_vouched_for = elf.is_some()
        || options.base.is_some()
        || options.rule.is_some()
        || is_named_as_code(&file.path)
        || !names.labels.is_empty();
    let is_text =
        || str::from_utf8(&file.bytes).is_ok_and(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()));
    if !is_vouched_for && (is_text() || (score.fit() == Fit::Neither && score.best().runs >= FEWEST_RUNS_TO_REFUSE)) {
        return Err(
            "this is not a NEFF, and does not look like Xtensa code; give --base ADDRESS to decode it anyway".into()
        );
    }
    let lister = Lister { code: &code, names, rule: options.rule.unwrap_or(score.best_rule()) };
    let fact = |region: &Region| {
        Fact::read(
            Listing::NAME,
            lister.listing(region, as_text),
            file.subject().source(region.offset..region.offset + region.bytes.len()),
        )
    };
    Ok((score, code.regions.iter().filter(|region| !region.bytes.is_empty()).map(fact).collect()))
}

/// An address. In an object file, where every section starts at zero, it goes with its section.
type Place = (Option<usize>, u32);

/// What symbols, relocations and tables call the places of a file.
#[derive(Default)]
struct Names {
    is_relocatable: bool,
    labels: BTreeMap<Place, String>,
    /// What the linker will point the instruction at each place to.
    relocated: BTreeMap<Place, String>,
}

impl Names {
    fn of_flat(bytes: &[u8], base: u32) -> Self {
        let vectors = Reset::of(bytes).into_iter().flat_map(|reset| {
            let in_image = |offset: Hex| base.wrapping_add(offset.0 as u32);
            [
                (Some(in_image(reset.boot)), "boot"),
                (reset.halt.map(in_image), "halt"),
                (reset.entry.map(|entry| entry.0 as u32), "entry point"),
            ]
        });
        Self {
            labels: vectors.filter_map(|(address, name)| Some(((None, address?), name.into()))).collect(),
            ..Self::default()
        }
    }

    fn of_elf(elf: &Elf) -> Self {
        let mut names = Self { is_relocatable: elf.file_type == abi::ET_REL, ..Self::default() };
        if let Some(library) = KernelLibrary::of_elf(elf) {
            let rows =
                library.kernels.iter().map(|row| (row.address, format!("kernel {} {}", row.key(), row.key().name())));
            let named = library.named_kernels.iter().map(|kernel| (kernel.address, format!("kernel {}", kernel.name)));
            names.labels.extend(rows.chain(named).rev().map(|(address, name)| ((None, address.0 as u32), name)));
        }
        let symbols = elf.symbols();
        let is_label = |symbol: &&elf::Symbol| {
            symbol.is_defined()
                && symbol.section != abi::SHN_ABS.0
                && !symbol.name.is_empty()
                && !symbol.name.starts_with(".L")
        };
        for symbol in symbols.iter().filter(is_label) {
            names.labels.insert(names.place(Some(symbol.section.into()), symbol.value as u32), symbol.name.into());
        }
        let is_for_code =
            |table: &&elf::Section| elf.sections.get(table.info as usize).is_some_and(elf::Section::is_executable);
        let mut left = if names.is_relocatable { elf.bytes.len() } else { 0 };
        for table in elf.sections.iter().filter(|table| table.kind == abi::SHT_RELA).filter(is_for_code) {
            // Honest tables do not overlap, so together they are no longer than the file.
            let Some(rest) = left.checked_sub(table.data.len()) else { break };
            left = rest;
            for relocation in elf.relocations_in(table) {
                let Some(symbol) = symbols.get(relocation.symbol as usize) else { continue };
                let section = elf.sections.get(usize::from(symbol.section)).map_or("", |section| section.name);
                let name = if symbol.name.is_empty() { section } else { symbol.name };
                let target = relocation
                    .addend
                    .filter(|addend| *addend != 0)
                    .map_or(name.into(), |addend| format!("{name}+{addend:#x}"));
                names.relocated.entry((Some(table.info as usize), relocation.offset as u32)).or_insert(target);
            }
        }
        names
    }

    fn place(&self, section: Option<usize>, address: u32) -> Place {
        (section.filter(|_| self.is_relocatable), address)
    }
}

struct Lister<'c, 'a> {
    code: &'c Code<'a>,
    names: Names,
    rule: LengthRule,
}

impl<'a> Lister<'_, 'a> {
    fn listing(&self, region: &Region<'a>, as_text: bool) -> Listing {
        let items = self.code.items(region, self.rule).flat_map(|item| {
            let step = if item.content == Content::Data { DATA_PER_LINE } else { item.bytes.len() };
            let piece = move |(index, bytes): (usize, &'a [u8])| Item {
                address: item.address.wrapping_add((index * step) as u32),
                bytes,
                ..item
            };
            item.bytes.chunks(step).enumerate().map(piece)
        });
        let lines = items.map(|item| self.line(region, item));
        let (mut text, mut instructions) = (String::new(), Vec::new());
        if as_text {
            lines.for_each(|line| write_line(&line, &mut text).expect("a string accepts any text"));
        } else {
            instructions.extend(lines);
        }
        Listing {
            section: region.name.into(),
            address: region.address.into(),
            rule: self.rule.to_string(),
            text,
            instructions,
        }
    }

    fn line(&self, region: &Region, item: Item) -> Line {
        let place = |address| self.names.place(region.section, address);
        let (text, target) = match item.content {
            Content::Scalar(instruction) => (instruction.to_string(), instruction.target()),
            Content::Bundle => (".bundle".into(), None),
            Content::Unknown => (".unknown".into(), None),
            Content::Broken => (".broken".into(), None),
            Content::Data => (".data".into(), None),
            Content::Padding => (".padding".into(), None),
        };
        let relocated = self.names.relocated.get(&place(item.address));
        Line {
            address: item.address.into(),
            size: item.bytes.len(),
            bytes: if item.content == Content::Padding { String::new() } else { hex::encode(item.bytes) },
            text,
            label: self.names.labels.get(&place(item.address)).cloned(),
            refers_to: relocated.or_else(|| self.names.labels.get(&place(target?))).cloned(),
        }
    }
}

/// Names come from the file, and must not start a line of their own.
fn write_line(line: &Line, out: &mut String) -> std::fmt::Result {
    if let Some(label) = &line.label {
        writeln!(out, "{}:", text::printable(label))?;
    }
    write!(out, "{:10x}  {:16}  {}", line.address.0, line.bytes, line.text)?;
    if line.text.starts_with('.') {
        write!(out, " {}", line.size)?;
    }
    if let Some(name) = &line.refers_to {
        write!(out, "  ; {}", text::printable(name))?;
    }
    writeln!(out)
}
