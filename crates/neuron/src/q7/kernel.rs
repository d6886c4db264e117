//! Checks on kernel libraries: the three bands that they are linked in, then the prelinker.

use npuscope_binary::elf::abi;
use npuscope_ledger::{
    Check, Fact, Hex, Ledger, Source, Status,
    text::{count, grouped},
};
use serde::Serialize;

use super::{
    Image, Kind, Map,
    custom_op::Headroom,
    image::end,
    prelink::{PrelinkError, Prelinked, Regions},
};
use crate::Generation;

/// The code that the loader of SDK 2.33 takes from a library with `Neuron` notes.
const NEWER_CODE_BUDGET: u64 = 64 << 10;

/// The value of `q7.prelink`.
#[derive(Serialize)]
struct PrelinkRecord {
    code: Hex,
    code_size: usize,
    data: Hex,
    data_size: usize,
    init: Hex,
    fini: Hex,
    start: Hex,
    size: usize,
    relocations: usize,
    in_bundles: usize,
}

/// Checks a kernel library for `generation`, and returns it prelinked if that is possible.
pub fn check(ledger: &mut Ledger, image: &Image, generation: Generation) -> Option<Prelinked> {
    let map = Map::of(generation);
    let fix = "Link code at 0x01000000, data at 0x02000000, and the dynamic tables at 0x03000000.";
    ledger.add_check(bands(image, map).about(image.subject.id), "q7.wrong_band", fix);
    prelink(ledger, image, map)
}

fn bands(image: &Image, map: &Map) -> Check {
    if map.generation == Generation::Maverick && image.elf.file_type == abi::ET_DYN && image.base() == Some(0) {
        return Check::new("q7.bands", Status::Pass, "position-independent and based at 0, as maverick's own are");
    }
    let mut bands = map.local.iter().filter(|region| region.kind == Kind::LinkBand);
    let misplaced = image.elf.loads().enumerate().filter_map(|(index, load)| {
        let band = bands.next();
        let fits = band.is_some_and(|band| band.start.0 <= load.address && end(load) <= band.end());
        let wanted = band.map_or("any band".into(), |band| format!("{} at {}", band.name, band.start));
        (!fits && end(load) > load.address).then(|| format!("load {index} at {:#x} is not in {wanted}", load.address))
    });
    super::verdict("q7.bands", misplaced.collect(), "each load lies in its band".into())
}

/// Runs the prelinker as the check `q7.prelink`.
pub fn prelink(ledger: &mut Ledger, image: &Image, map: &Map) -> Option<Prelinked> {
    let check = |status, summary: String| Check::new("q7.prelink", status, summary).about(image.subject.id);
    if map.generation == Generation::Maverick {
        let summary = "how maverick loads kernel libraries is not published".into();
        ledger.add_check(check(Status::Unknown, summary), "q7.not_modelled", "Check it for an earlier generation.");
        return None;
    }
    let regions = Regions::of(map);
    let linked = match Prelinked::new(image, &regions) {
        Ok(linked) => linked,
        Err(error) if fits_newer_loader(image, &regions) => {
            let summary =
                format!("{error}; it has Neuron notes, and SDK 2.33's loader is reported to take 64 KiB of code");
            ledger.add_check(check(Status::Unknown, summary), "q7.not_modelled", "Try it with SDK 2.33 or later.");
            return None;
        }
        Err(error) => {
            let (code, fix) = match error {
                PrelinkError::Damaged(_) => ("q7.damaged", "Copy or build the library again."),
                PrelinkError::Layout { .. } => ("q7.prelink_layout", "Link with -pie, and list the headers in PHDRS."),
                PrelinkError::Relocation { .. } => (
                    "q7.prelink_relocation",
                    "Define every symbol in the library, and keep addresses in const16 pairs or data words.",
                ),
                PrelinkError::Region { .. } => ("q7.prelink_region", "Split the library, or build it with -Os."),
                PrelinkError::TooLarge(_) => ("q7.prelink_size", "Split the library, or build it with -Os."),
            };
            ledger.add_check(check(Status::Fail, error.to_string()), code, fix);
            return None;
        }
    };

    let (source, [init, fini, start]) = (image.source(), linked.entries.map(Hex::from));
    let (code, data, size, in_bundles) = (&linked.code, &linked.data, linked.size(), linked.in_bundles.len());
    let record = PrelinkRecord {
        code: code.address.into(),
        code_size: code.bytes.len(),
        data: data.address.into(),
        data_size: data.bytes.len(),
        init,
        fini,
        start,
        size,
        relocations: linked.applied + in_bundles,
        in_bundles,
    };
    let summary = format!("staged in {} bytes, with {}", grouped(size as u64), count(record.relocations, "relocation"));
    let model = Source::citation("the prelinker, after GrigoryEvko/crucible-notes");
    let mut facts = vec![Fact::inferred("q7.prelink", record, source.clone()).also_from(model)];
    for (name, placed) in [("kernel_code", code), ("kernel_data", data)] {
        let end = u64::from(placed.address) + placed.bytes.len() as u64;
        let room = map.local_named(name).map(|region| Headroom::new(region, end - region.start.0));
        facts.push(Fact::inferred("q7.headroom", room, source.clone()));
    }
    let facts = ledger.add_facts(facts);
    let (status, summary) = match in_bundles {
        0 => (Status::Pass, summary),
        _ => (Status::Limited, format!("{summary}; {in_bundles} lie inside bundles, whose layout is not published")),
    };
    let fix = "Nothing, for the vendor's loader. `extract --prelink` cannot stage such a library.";
    ledger.add_check(check(status, summary).resting_on(facts), "q7.opaque_bundles", fix);
    Some(linked)
}

/// Whether only the size of its code stands in the way of a library in the newer format.
fn fits_newer_loader(image: &Image, regions: &Regions) -> bool {
    let larger = Regions { code: 0..NEWER_CODE_BUDGET, ..regions.clone() };
    image.elf.notes().iter().any(|note| note.owner == "Neuron")
        && matches!(Prelinked::new(image, &larger), Ok(_) | Err(PrelinkError::TooLarge(_)))
}
