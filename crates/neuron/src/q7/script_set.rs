//! Linker scripts as facts, and checks on a folder of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use npuscope_binary::ldscript::{Expression, Region, Script};
use npuscope_ledger::{
    ArtifactId, Check, Fact, Hex, Ledger, Status, Subject,
    text::{count, decode},
};
use serde::{Deserialize, Serialize};

use super::{
    CORES, Map, Slot, binary_size, custom_op,
    script::{SLICE_REGION, VECTOR_REGION, vectors},
    verdict,
};
use crate::Generation;

/// The value of `ldscript.script`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptRecord {
    /// The entry symbol.
    pub entry: Option<String>,
    /// The files that it includes, which are not opened.
    pub includes: Vec<String>,
    /// The entries of `MEMORY`.
    pub regions: Vec<RegionRecord>,
    /// The entries of `PHDRS`.
    pub program_headers: Vec<HeaderRecord>,
    /// The output sections, in order.
    pub sections: Vec<SectionRecord>,
    /// The assignments, in order.
    pub symbols: Vec<SymbolRecord>,
}

/// A memory region. A value that only the linker can work out is null.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegionRecord {
    /// Its name.
    pub name: String,
    /// Its first address.
    pub origin: Option<Hex>,
    /// Its size in bytes.
    pub length: Option<u64>,
}

/// A program header.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeaderRecord {
    /// Its name.
    pub name: String,
    /// Its type, such as `PT_LOAD`.
    pub kind: String,
    /// The flags that the script sets.
    pub flags: Option<Hex>,
}

/// An output section.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SectionRecord {
    /// Its name.
    pub name: String,
    /// The address that it is pinned to, as written.
    pub address: Option<String>,
    /// The region that it runs in.
    pub region: Option<String>,
    /// The region that it is stored in, where that is another.
    pub load_region: Option<String>,
    /// The program headers that it names.
    pub program_headers: Vec<String>,
    /// Its alignment.
    pub alignment: Option<u64>,
    /// Whether it is `NOLOAD`.
    pub no_load: bool,
    /// The patterns of its input sections.
    pub inputs: Vec<String>,
}

/// An assignment to a symbol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SymbolRecord {
    /// The symbol.
    pub name: String,
    /// Its value, where that does not depend on the objects.
    pub value: Option<Hex>,
    /// The right-hand side, as written.
    pub expression: String,
    /// The output section that it stands in.
    pub section: Option<String>,
    /// Whether it is under `PROVIDE`.
    pub provided: bool,
}

/// The fact `ldscript.script`.
pub fn script_fact(script: &Script, subject: Subject) -> Fact {
    let all = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    let hex = |expression: Expression| expression.value.map(Hex);
    let regions = script.regions.iter();
    let headers = script.program_headers.iter();
    let sections = script.sections.iter().map(|it| SectionRecord {
        name: it.name.into(),
        address: it.address.map(|address| address.text.into()),
        region: it.region.map(Into::into),
        load_region: it.load_region.map(Into::into),
        program_headers: all(&it.program_headers),
        alignment: it.alignment.and_then(|alignment| alignment.value),
        no_load: it.no_load,
        inputs: all(&it.inputs),
    });
    let symbols = script.assignments.iter().map(|it| SymbolRecord {
        name: it.symbol.into(),
        value: hex(it.expression),
        expression: it.expression.text.into(),
        section: it.section.map(Into::into),
        provided: it.provided,
    });
    let record = ScriptRecord {
        entry: script.entry.map(Into::into),
        includes: all(&script.includes),
        regions: regions
            .map(|it| RegionRecord { name: it.name.into(), origin: hex(it.origin), length: it.length.value })
            .collect(),
        program_headers: headers
            .map(|it| HeaderRecord { name: it.name.into(), kind: it.kind.into(), flags: it.flags.and_then(hex) })
            .collect(),
        sections: sections.collect(),
        symbols: symbols.collect(),
    };
    Fact::read("ldscript.script", record, subject.whole())
}

/// The value of `q7.script`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceRecord {
    /// The core whose slice it starts in.
    pub core: Option<u8>,
    /// The origin of the region that takes a custom op's code and data.
    pub base: Hex,
    /// Its length.
    pub size: u64,
}

/// The fact `q7.script`, for a script that links into the scratch window.
pub fn slice_fact(script: &Script, subject: Subject) -> Option<Fact> {
    let region = in_scratch_window(script)?;
    let (base, size) = region.origin.value.zip(region.length.value)?;
    let record = SliceRecord { core: Slot::holding(base).map(Slot::core), base: Hex(base), size };
    Some(Fact::read("q7.script", record, subject.whole()))
}

fn in_scratch_window<'s, 'a>(script: &'s Script<'a>) -> Option<&'s Region<'a>> {
    let window = Map::of(Generation::Sunda).scratch_window()?;
    script.regions.iter().find(|region| region.origin.value.and_then(|at| window.offset_of(at)).is_some())
}

/// A script in a folder.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// The file.
    pub subject: Subject<'a>,
    /// Its path.
    pub path: &'a str,
    /// The core that it is for, if its path or the user says so.
    pub slot: Option<Slot>,
}

/// The slice that a script gives to a custom op.
struct Claim {
    start: u64,
    end: u64,
    slot: Option<Slot>,
    /// The core, or else the path less its extension, so that the variants of one script are one owner.
    owner: String,
}

/// Checks each script, and that the custom-op scripts among them tile the slices. `root` is what holds them all.
pub fn check(ledger: &mut Ledger, root: ArtifactId, members: &[Member], generation: Option<Generation>) {
    let claims: Vec<_> = members.iter().filter_map(|member| check_script(ledger, member)).collect();
    match (generation, members) {
        (Some(generation), _) if !claims.is_empty() => custom_op::check_chip(ledger, root, generation),
        // A folder may hold scripts for other processors, but this very script was asked about for this chip.
        (Some(_), [only]) if only.subject.id == root && ledger.checks.iter().all(|it| it.status == Status::Pass) => {
            let check = Check::new("q7.slice", Status::Unknown, "no region lies in the scratch window of custom ops");
            ledger.add_check(check.about(root), "q7.not_modelled", "Start from the script of `npuscope q7 script`.");
        }
        _ => {}
    }
    let is_single =
        |claim: &&Claim| claim.slot.map_or(claim.end == Slot::Single.slice().end(), |it| it == Slot::Single);
    let per_core: BTreeSet<_> =
        claims.iter().filter(|it| !is_single(it)).map(|it| (it.start, it.end, &it.owner)).collect();
    if per_core.len() > 1 {
        check_tiling(ledger, root, &per_core);
    }
}

fn check_script(ledger: &mut Ledger, member: &Member) -> Option<Claim> {
    let (text, id) = (decode(member.subject.bytes), member.subject.id);
    let parsed = Script::parse(&text);
    let problems = match &parsed {
        Err(error) => vec![error.to_string()],
        Ok(script) if script.regions.is_empty() && script.sections.is_empty() => {
            vec!["it has no region and no section".to_owned()]
        }
        Ok(script) => undefined_names(script),
    };
    let fine = parsed
        .as_ref()
        .map(|it| format!("{}, {}", count(it.regions.len(), "region"), count(it.sections.len(), "section")));
    let check = verdict("ldscript.valid", problems, fine.unwrap_or_default()).about(id);
    ledger.add_check(check, "ldscript.invalid", "Correct the script, or write it again with `npuscope q7 script`.");

    let script = parsed.ok()?;
    // Other vendors' scripts have a region of this name too, and some are named for a core.
    let by_name = script.region(SLICE_REGION).filter(|_| member.slot.is_some() && script.regions.len() == 2);
    let region = in_scratch_window(&script).or(by_name)?;
    let Some((start, size)) = region.origin.value.zip(region.length.value) else {
        let check =
            Check::new("q7.slice", Status::Unknown, format!("the bounds of {} are not plain numbers", region.name));
        ledger.add_check(check.about(id), "q7.not_modelled", "Give the origin and the length as numbers.");
        return None;
    };
    check_slice(ledger, member, start, size);

    let limit = vectors().end();
    if let Some(end) = script.region(VECTOR_REGION).and_then(|low| low.origin.value?.checked_add(low.length.value?)) {
        let summary = format!("{VECTOR_REGION} ends at {end:#x}, and the vectors' share at {limit:#x}");
        let check = Check::new("q7.vectors", if end <= limit { Status::Pass } else { Status::Fail }, summary).about(id);
        ledger.add_check(check, "q7.vectors_overflow", format!("Give {VECTOR_REGION} org = 0, len = {limit:#x}."));
    }
    let stem = member.path.rsplit_once('.').map_or(member.path, |(stem, _)| stem);
    let owner = member.slot.map_or_else(|| stem.to_owned(), |slot| slot.to_string());
    Some(Claim { start, end: start.saturating_add(size), slot: member.slot, owner })
}

/// The regions and program headers that sections use and the script lacks. An included file may define any.
fn undefined_names(script: &Script) -> Vec<String> {
    let regions: HashSet<_> = script.regions.iter().map(|region| region.name).collect();
    let headers: HashSet<_> = script.program_headers.iter().map(|header| header.name).chain(["NONE"]).collect();
    let mut first_users = BTreeMap::new();
    for section in script.sections.iter().filter(|_| script.includes.is_empty()) {
        let regions = section.region.iter().chain(&section.load_region).filter(|name| !regions.contains(*name));
        for name in regions.chain(section.program_headers.iter().filter(|name| !headers.contains(*name))) {
            first_users.entry(*name).or_insert(section.name);
        }
    }
    first_users.into_iter().map(|(name, section)| format!("{section} goes to {name}, which is not defined")).collect()
}

fn check_slice(ledger: &mut Ledger, member: &Member, start: u64, size: u64) {
    let seen = format!("its slice is {} at {start:#x}", binary_size(size));
    let is_exactly = |slot: &Slot| (slot.slice().start.0, slot.slice().size) == (start, size);
    let wanted = member.slot.or_else(|| Slot::all().find(is_exactly));
    let (status, summary) = match wanted {
        Some(slot) if is_exactly(&slot) => (Status::Pass, format!("{seen}, that of {slot}")),
        Some(slot) => {
            let slice = slot.slice();
            (Status::Fail, format!("{seen}, but {slot} has {} at {}", binary_size(slice.size), slice.start))
        }
        None => (Status::Fail, format!("{seen}, which is no core's")),
    };
    let code =
        if wanted.is_some_and(|slot| slot.slice().start.0 != start) { "q7.wrong_core" } else { "q7.wrong_slice" };
    let check = Check::new("q7.slice", status, summary).about(member.subject.id);
    ledger.add_check(check, code, "Write the script again with `npuscope q7 script`.");
}

fn check_tiling(ledger: &mut Ledger, root: ArtifactId, slices: &BTreeSet<(u64, u64, &String)>) {
    let (mut gaps, mut overlaps) = (Vec::new(), Vec::new());
    let mut slices = slices.iter().copied();
    let Some((first, mut reached, mut last)) = slices.next() else { return };
    for (start, end, owner) in slices {
        if start > reached {
            gaps.push(format!("a gap of {} lies between {last} and {owner}", binary_size(start - reached)));
        } else if start < reached {
            overlaps
                .push(format!("{last} and {owner} overlap by {} at {start:#x}", binary_size(reached.min(end) - start)));
        }
        if end >= reached {
            (reached, last) = (end, owner);
        }
    }
    let code = if overlaps.is_empty() { "q7.slice_gap" } else { "q7.slice_overlap" };
    let fine = format!("the slices tile {first:#x} to {reached:#x} with no gap or overlap");
    let mut check = verdict("q7.tiling", [overlaps, gaps].concat(), fine).about(root);
    if check.status == Status::Pass && reached - first < u64::from(CORES) * Slot::Core(0).slice().size {
        (check.status, check.summary) = (Status::Limited, check.summary + ", but do not cover all eight cores");
    }
    ledger.add_check(check, code, "`npuscope q7 script -o DIR` writes the scripts of all cores.");
}
