//! Whether the libraries of one build differ only by where they are linked.
//!
//! They carry no relocations, so each changed byte must be explained from the bytes around it: as part of an address
//! in the library's own slice, stored whole or as the high half that a `const16` loads. A bundle scatters that half in
//! an unpublished way. There, each changed bit must at least follow one bit of the base through all siblings.

use std::ops::Range;

use npuscope_binary::{
    elf::abi,
    xtensa::{Code, Content, LengthRule},
};
use npuscope_ledger::{
    ArtifactId, Check, Fact, Hex, Ledger, Status,
    text::{count, grouped},
};
use serde::Serialize;

use super::{Image, Slot, image::size};

/// The value of `q7.rebasing`: how a library's loaded bytes differ from those of the first of its build.
#[derive(Clone, Debug, Default, Serialize)]
struct Rebasing {
    /// The core that it is compared with.
    reference: u8,
    /// Changed bytes of data that are part of an address.
    in_data: usize,
    /// Changed bytes of code that are part of the high half of an address.
    in_code: usize,
    /// Changed bytes in a bundle that moved exactly as bits 23:16 of an address do.
    in_bundles: usize,
    /// Other changed bytes in a bundle, which rebasing could explain.
    opaque: usize,
    /// Changed bytes that rebasing cannot explain.
    foreign: usize,
    /// The address of the first of those, in the reference.
    first_foreign: Option<Hex>,
}

/// A library, and the start of the slice that it is linked in.
struct Sibling<'a> {
    image: &'a Image<'a>,
    slot: Slot,
    base: u64,
}

/// Compares the libraries of one build, which are in core order and each linked for its own core.
pub(super) fn check(ledger: &mut Ledger, holder: ArtifactId, build: &[&Image]) {
    let sibling = |image| {
        let slot = Slot::holding(Image::base(image)?)?;
        Some(Sibling { image, slot, base: slot.slice().start.0 })
    };
    let siblings: Vec<_> = build.iter().copied().filter_map(sibling).collect();
    let Some((first, others)) = siblings.split_first() else { return };
    let (alike, unlike): (Vec<_>, Vec<_>) = others.iter().partition(|other| other.layout() == first.layout());
    let mut odd: Vec<_> = unlike.iter().map(|other| (*other, "in its sizes or entry point".to_owned())).collect();

    let mut comparison = Comparison::new(first, &alike);
    let (mut facts, mut explained, mut opaque) = (Vec::new(), 0, 0);
    let source = first.image.source();
    for other in &alike {
        let found = comparison.with(other);
        if let Some(Hex(address)) = found.first_foreign {
            let place =
                first.slot.slice().offset_of(address).map_or(format!("{address:#x}"), |at| format!("base + {at:#x}"));
            odd.push((other, format!("in {}, the first at {place}", count(found.foreign, "byte"))));
        }
        (explained, opaque) = (explained + found.in_data + found.in_code + found.in_bundles, opaque + found.opaque);
        facts.push(
            ledger.add_fact(Fact::inferred("q7.rebasing", found, other.image.source()).also_from(source.clone())),
        );
    }

    // If all the others differ from the first in the same way, the first is the odd one.
    if odd.len() > 1 && odd.len() == others.len() && odd.iter().all(|(_, how)| *how == odd[0].1) {
        odd = vec![(first, odd[0].1.clone())];
    }
    let problems = odd.iter().map(|(odd, how)| format!("{}'s library differs from its siblings {how}", odd.slot));
    let fine = format!("{} libraries differ only by rebasing ({} bytes)", siblings.len(), grouped(explained as u64));
    let check = super::verdict("q7.siblings", problems.collect(), fine).resting_on(facts);
    let check = check.about(odd.first().map_or(holder, |(odd, _)| odd.image.subject.id));
    if check.status == Status::Pass && opaque > 0 {
        let summary = format!("{}, and in {} inside bundles that may be too", check.summary, count(opaque, "byte"));
        let fix = "Nothing, if all were built from the same objects: the layout of bundles is not published.";
        return ledger.add_check(Check { status: Status::Limited, summary, ..check }, "q7.opaque_bundles", fix);
    }
    ledger.add_check(check, "q7.siblings_differ", "Link all eight libraries from the same objects, in one build.");
}

impl Sibling<'_> {
    /// The entry point and each load, with addresses counted from the slice.
    fn layout(&self) -> (u64, Vec<(u64, u64, u64)>) {
        let relative = |address: u64| self.slot.slice().offset_of(address).unwrap_or(address);
        let loads = self.image.loads().map(|load| (relative(load.address), load.file_size, size(load)));
        (relative(self.image.elf.entry), loads.collect())
    }

    fn contents(&self) -> Vec<&[u8]> {
        // Honest loads do not overlap. Without a limit, headers could name the same bytes thousands of times.
        let mut left = self.image.elf.bytes.len();
        let contents = self.image.loads().map(|load| self.image.elf.segment_data(load).unwrap_or_default());
        contents.map_while(|bytes| left.checked_sub(bytes.len()).map(|rest| left = rest).map(|()| bytes)).collect()
    }
}

struct Comparison<'a> {
    first: &'a Sibling<'a>,
    /// The base and the loaded bytes of each of the others.
    others: Vec<(u64, Vec<&'a [u8]>)>,
    code: Ranges,
    /// A build id is a hash of the content, so it differs.
    notes: Ranges,
    /// Found only when they are needed, which takes a pass over all the code.
    bundles: Option<Ranges>,
}

/// Address ranges of the first library, sorted.
struct Ranges(Vec<Range<u64>>);

impl Ranges {
    fn new(ranges: impl Iterator<Item = (u64, u64)>) -> Self {
        let mut ranges: Vec<_> = ranges.map(|(start, size)| start..start + size).collect();
        ranges.sort_by_key(|range| range.start);
        Self(ranges)
    }

    fn hold(&self, address: u64) -> bool {
        self.0[..self.0.partition_point(|range| range.start <= address)].last().is_some_and(|range| address < range.end)
    }
}

impl<'a> Comparison<'a> {
    fn new(first: &'a Sibling, others: &[&'a Sibling]) -> Self {
        let elf = &first.image.elf;
        let code = Code::of_elf(elf).into_iter().flat_map(|code| code.regions);
        let notes = elf.sections.iter().filter(|section| section.kind == abi::SHT_NOTE && section.is_allocated());
        Self {
            first,
            others: others.iter().map(|other| (other.base, other.contents())).collect(),
            code: Ranges::new(code.map(|region| (region.address.into(), region.bytes.len() as u64))),
            notes: Ranges::new(notes.map(|section| (section.address, section.size))),
            bundles: None,
        }
    }

    fn with(&mut self, other: &Sibling) -> Rebasing {
        let first = self.first;
        let mut found = Rebasing { reference: first.slot.core(), ..Rebasing::default() };
        // The end of the slice is an address too: the script gives it a symbol.
        let (slice, shift) = (first.base..=first.slot.slice().end(), other.base - first.base);
        let is_moved = |old: u64, new: u64| slice.contains(&old) && new == old + shift;
        let pairs = first.image.loads().zip(first.contents()).zip(other.contents());
        for (index, ((load, ours), theirs)) in pairs.enumerate() {
            for at in changed(ours, theirs) {
                let address = load.address + at as u64;
                // Whether the field of `width` bytes at `start` holds the top of an address that has moved.
                let moved = |start: usize, width: usize| {
                    let value = |bytes: &[u8]| {
                        let field = bytes.get(start..start + width)?;
                        Some(field.iter().fold(0, |value, byte| value >> 8 | u64::from(*byte) << 24))
                    };
                    value(ours).zip(value(theirs)).is_some_and(|(old, new)| is_moved(old, new))
                };
                let moved_top = |width: usize| {
                    (1..=2).any(|from_top| (at + from_top).checked_sub(width).is_some_and(|start| moved(start, width)))
                };
                let alone = |byte: u8| first.base & !0xff_ffff | u64::from(byte) << 16;
                let moved_alone = is_moved(alone(ours[at]), alone(theirs[at]));
                let is_code = self.code.hold(address);
                if !is_code && moved_top(4) {
                    found.in_data += 1;
                } else if is_code && moved_top(2) {
                    found.in_code += 1;
                } else if is_code && moved_alone && could_be_in_bundle(ours, at) {
                    found.in_bundles += 1;
                } else if is_code && self.follows_base(index, at, ours[at]) && self.is_in_bundle(address) {
                    found.opaque += 1;
                } else if !self.notes.hold(address) {
                    found.foreign += 1;
                    found.first_foreign.get_or_insert(Hex(address));
                }
            }
        }
        found
    }

    /// Whether each changed bit of a byte changes in exactly those siblings in which some one bit of the base does.
    fn follows_base(&self, load: usize, at: usize, ours: u8) -> bool {
        let changes =
            |contents: &[&[u8]]| contents.get(load).and_then(|bytes| bytes.get(at)).map_or(0, |byte| byte ^ ours);
        let agree = |bit: u32, base_bit: u32| {
            let mut others = self.others.iter();
            others.all(|(base, contents)| {
                u64::from(changes(contents) >> bit & 1) == (base ^ self.first.base) >> base_bit & 1
            })
        };
        // Bit 0 of the base never changes, and so matches the bits that stay as they are.
        (0..u8::BITS).all(|bit| (0..u32::BITS).any(|base_bit| agree(bit, base_bit)))
    }

    fn is_in_bundle(&mut self, address: u64) -> bool {
        let find = || {
            let code = Code::of_elf(&self.first.image.elf);
            let items =
                code.iter().flat_map(|code| code.regions.iter().flat_map(|region| code.items(region, LengthRule::A)));
            let bundles = items.filter(|item| item.content == Content::Bundle);
            Ranges::new(bundles.map(|item| (item.address.into(), item.bytes.len() as u64)))
        };
        self.bundles.get_or_insert_with(find).hold(address)
    }
}

/// Whether a bundle that covers `at` could start before it. A sweep of stripped code is sometimes out of step.
fn could_be_in_bundle(code: &[u8], at: usize) -> bool {
    let covers = |start: usize| LengthRule::A.length(&code[start..]).is_some_and(|size| size > 3 && start + size > at);
    (at.saturating_sub(15)..at).any(covers)
}

/// The positions at which two slices differ. Most chunks are equal, and those are compared at once.
fn changed<'a>(ours: &'a [u8], theirs: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    const CHUNK: usize = 16;
    let chunks = ours.chunks(CHUNK).zip(theirs.chunks(CHUNK)).enumerate().filter(|(_, (ours, theirs))| ours != theirs);
    chunks.flat_map(|(index, (ours, theirs))| {
        (index * CHUNK..).zip(ours.iter().zip(theirs)).filter(|(_, (ours, theirs))| ours != theirs).map(|(at, _)| at)
    })
}
