//! The sequencer's jump table, which decides what each opcode does and whether it is legal.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use npuscope_binary::xtensa::Operand::{self, Address, Immediate, Register};

use super::{DRAM_ADDRESS, reset::instruction_at};

/// From the start of a dispatch site to its `addx4`: six instructions, of which two may be narrow.
const SITE_TO_INDEXING: [usize; 3] = [18, 17, 16];
/// Every `switch` compiles to the same code. One with fewer cases than this is over something other than opcodes.
const FEWEST_SLOTS: usize = 16;
const OPCODES: usize = 256;
/// `EventSemaphore`, which every engine runs.
const UNIVERSAL_OPCODE: u8 = 0xa0;
/// The share of slots on which a table without a site must agree with a known one to take its numbering.
const LEAST_AGREEMENT: f64 = 0.9;

/// One jump table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The code that indexes it; `None` where that is hidden in bundles and the table was recognised by its shape.
    pub site: Option<Range<usize>>,
    /// The opcode of the first slot; `None` if there is neither a site nor a known table to line it up with.
    pub base: Option<u8>,
    /// Where the table lies in the data image.
    pub table: Range<usize>,
    /// The address that rejects an opcode.
    pub default: u32,
    /// The address in each slot.
    pub targets: Vec<u32>,
}

impl Dispatch {
    /// The tables that the code of a sequencer indexes by opcode, in the order of their sites.
    pub fn at_sites(code: &[u8], data: &[u8]) -> Vec<Self> {
        // The last byte of `addx4` is the rarest of the sequence.
        let indexings = memchr::memchr_iter(0xa0, code).filter_map(|last| last.checked_sub(2));
        let site = |indexing: usize| {
            instruction_at(code, indexing as u32).filter(|instruction| instruction.mnemonic() == "addx4")?;
            SITE_TO_INDEXING.iter().find_map(|distance| Self::at_site(code, data, indexing.checked_sub(*distance)?))
        };
        let mut switches: Vec<_> = indexings.filter_map(site).collect();
        let widest = switches
            .iter()
            .max_by_key(|switch| (switch.spans_control_opcodes(), switch.targets.len()))
            .map(|switch| switch.base);
        switches.retain(|switch| Some(switch.base) == widest || switch.spans_control_opcodes());
        switches
    }

    /// Reads `addi; movi; bgeu; j default; const16; const16; addx4; l32i; jx` at `start`.
    fn at_site(code: &[u8], data: &[u8], start: usize) -> Option<Self> {
        let mut end = start;
        let mut next = |stem: &str| -> Option<Vec<Operand>> {
            let instruction = instruction_at(code, end as u32)?;
            end += instruction.size();
            (instruction.mnemonic().split('.').next() == Some(stem)).then(|| instruction.operands().collect())
        };
        let [Register(index), _, Immediate(bias)] = next("addi")?[..] else { return None };
        let [Register(limit), Immediate(last_slot)] = next("movi")?[..] else { return None };
        let compares = next("bgeu")?[..2] == [Register(limit), Register(index)];
        let [Address(default)] = next("j")?[..] else { return None };
        let [pointer, Immediate(high)] = next("const16")?[..] else { return None };
        let [same_pointer, Immediate(low)] = next("const16")?[..] else { return None };
        let indexes = next("addx4")?[1..] == [Register(index), pointer] && pointer == same_pointer;
        let [target, _, Immediate(0)] = next("l32i")?[..] else { return None };
        let jumps = next("jx")? == [target];

        // `bgeu` admits the bound itself, so there is one slot more than it says.
        let (base, slots) = (u8::try_from(-bias).ok()?, usize::try_from(last_slot).ok()? + 1);
        let offset = ((high as u32) << 16 | low as u32).checked_sub(DRAM_ADDRESS)? as usize;
        let table = offset..offset + 4 * slots;
        let is_over_opcodes = slots >= FEWEST_SLOTS && usize::from(base) + slots <= OPCODES;
        let targets = words(data.get(table.clone()).filter(|_| compares && indexes && jumps && is_over_opcodes)?);
        Some(Self { site: Some(start..end), base: Some(base), table, default, targets })
    }

    /// The tables in `data` that have the shape of one: addresses of code, most of them the same.
    ///
    /// Nothing there says which opcode a slot serves, so each is lined up with the opcodes `known` to be handled.
    pub fn by_shape(code_size: usize, data: &[u8], known: &BTreeSet<u8>) -> Vec<Self> {
        let all = words(data);
        let is_code = |word: &u32| (1..code_size).contains(&(*word as usize));
        let mut found = Vec::new();
        let mut start = 0;
        for run in all.split(|word| !is_code(word)) {
            if (FEWEST_SLOTS..=8 * OPCODES).contains(&run.len()) {
                found.extend(defaults(run).map(|(default, span)| Self::shaped(run, start, default, span, known)));
            }
            start += run.len() + 1;
        }
        if found.iter().any(|table| table.base.is_some()) {
            found.retain(|table| table.base.is_some());
        }
        found.sort_by_key(|table| table.table.start);
        found
    }

    /// The table around `span`, the stretch of `run` in which `default` occurs. The run starts at word `start`.
    fn shaped(run: &[u32], start: usize, default: u32, span: Range<usize>, known: &BTreeSet<u8>) -> Self {
        let (base, slots) =
            line_up(run, default, &span, known).map_or((None, span), |(base, slots)| (Some(base), slots));
        let table = 4 * (start + slots.start)..4 * (start + slots.end);
        Self { site: None, base, table, default, targets: run[slots].to_vec() }
    }

    /// Whether it has a slot for the control opcodes. A `switch` that has none may be over something else.
    pub fn spans_control_opcodes(&self) -> bool {
        let slot = self.base.and_then(|base| UNIVERSAL_OPCODE.checked_sub(base));
        slot.is_some_and(|slot| usize::from(slot) < self.targets.len())
    }

    /// The opcodes whose slot is not the default; `None` if the slots' opcodes are not known.
    pub fn handled(&self) -> Option<BTreeSet<u8>> {
        let slots = (self.base?..=u8::MAX).zip(&self.targets);
        Some(slots.filter(|(_, target)| **target != self.default).map(|(opcode, _)| opcode).collect())
    }

    /// Where a handled opcode goes.
    pub fn target(&self, opcode: u8) -> Option<u32> {
        self.targets.get(usize::from(opcode.checked_sub(self.base?)?)).copied().filter(|target| *target != self.default)
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// The values that dominate a stretch of `run` in which many others occur once, with that stretch.
fn defaults(run: &[u32]) -> impl Iterator<Item = (u32, Range<usize>)> {
    let mut places = BTreeMap::<u32, Vec<usize>>::new();
    for (index, word) in run.iter().enumerate() {
        places.entry(*word).or_default().push(index);
    }
    places.into_iter().filter(|(_, places)| places.len() >= FEWEST_SLOTS).filter_map(|(word, places)| {
        let span = places[0]..places[places.len() - 1] + 1;
        let is_varied = run[span.clone()].iter().collect::<BTreeSet<_>>().len() > FEWEST_SLOTS / 2;
        (span.len() <= OPCODES && 2 * places.len() >= span.len() && is_varied).then_some((word, span))
    })
}

/// The first opcode and the extent of the table, if some numbering of `run` handles nearly the `known` opcodes.
fn line_up(run: &[u32], default: u32, span: &Range<usize>, known: &BTreeSet<u8>) -> Option<(u8, Range<usize>)> {
    let (first, last) = (*known.first()?, *known.last()?);
    let expected: Vec<_> = (first..=last).map(|opcode| known.contains(&opcode)).collect();
    let agreement = |at: &usize| {
        run[*at..].iter().zip(&expected).filter(|(word, is_handled)| (**word != default) == **is_handled).count()
    };
    let at = (span.start.saturating_sub(expected.len())..span.end).max_by_key(agreement)?;
    let slots = at.min(span.start)..(at + expected.len()).min(run.len()).max(span.end);
    let base = first.checked_sub(u8::try_from(at - slots.start).ok()?)?;
    (agreement(&at) as f64 >= LEAST_AGREEMENT * expected.len() as f64).then_some((base, slots))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CAYMAN's site as published, which is at 0x2e5f and indexes a table at 0x80814.
    const SITE: [u8; 26] = [
        0x22, 0xc2, 0xbf, 0x32, 0xa0, 0xb1, 0x27, 0xb3, 0x02, 0x06, 0xcb, 0x00, 0x34, 0x08, 0x00, 0x34, 0x14, 0x08,
        0x30, 0x22, 0xa0, 0x28, 0x02, 0xa0, 0x02, 0x00,
    ];

    fn handled() -> BTreeSet<u8> {
        (0x41..=0xf2)
            .filter(|opcode: &u8| opcode.count_ones() == 2 || (0xa0..0xac).contains(opcode) || *opcode >= 0xf0)
            .collect()
    }

    fn data() -> Vec<u8> {
        let slot = |opcode: u8| if handled().contains(&opcode) { 0x2000 + 8 * u32::from(opcode) } else { 0x3198 };
        let neighbours = [0x1000; 3];
        let words = neighbours.into_iter().chain((0x41..=0xf2).map(slot)).chain(neighbours);
        vec![0; 0x814 - 12].into_iter().chain(words.flat_map(u32::to_le_bytes)).collect()
    }

    #[test]
    fn the_bound_is_inclusive() {
        let code = [&vec![0; 0x2e5f][..], &SITE].concat();
        let [table] = &Dispatch::at_sites(&code, &data())[..] else { panic!("one site") };
        assert_eq!(
            (table.site.clone(), table.base, table.targets.len(), table.default),
            (Some(0x2e5f..0x2e79), Some(0x41), 178, 0x3198)
        );
        assert_eq!(table.handled(), Some(handled()));
        assert_eq!([0xf2, 0x45, 0x40, 0xf3].map(|opcode| table.target(opcode)), [Some(0x2790), None, None, None]);
        assert_eq!(Dispatch::at_sites(&code, &data()[..0x900]), []);
    }

    #[test]
    fn a_table_without_a_site_is_numbered_only_by_a_known_one() {
        let [table] = &Dispatch::by_shape(0x4000, &data(), &handled())[..] else { panic!("one table") };
        assert_eq!((table.table.clone(), table.handled()), (0x814..0x814 + 4 * 178, Some(handled())));

        let unlike = (0x30..0xe0).step_by(2).collect();
        let [table] = &Dispatch::by_shape(0x4000, &data(), &unlike)[..] else { panic!("one table") };
        assert_eq!((table.default, table.handled()), (0x3198, None));
    }
}
