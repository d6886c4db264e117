//! Cutting a region into instructions, bundles, padding and data.

use super::{Dialect, Instruction, LengthRule, Region, instruction::plain_test, property::Span};

/// What a few bytes of a region are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A scalar instruction.
    Scalar(Instruction),
    /// A scalar instruction that the table lacks, such as one of a core's own extensions.
    Unknown,
    /// A bundle of operations. Their encoding is not published.
    Bundle,
    /// Zeros between runs of code.
    Padding,
    /// Literals or data, by the `.xt.prop` table.
    Data,
    /// Bytes that should be code, but have no length under the rule or run past the end of their run.
    Broken,
}

/// A few bytes of a region, with their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    /// The address of the first byte.
    pub address: u32,
    /// The bytes; never empty.
    pub bytes: &'a [u8],
    /// What they are.
    pub content: Content,
}

/// The state of one pass over a region.
pub(super) struct Walk<'r, 'a> {
    region: &'r Region<'a>,
    rule: LengthRule,
    dialect: Dialect,
    at: usize,
    /// The spans that do not end before `at`.
    spans: &'r [Span],
    /// Whether control cannot reach `at` from the item before it.
    after_jump: bool,
    /// One bit for each byte that an earlier instruction branches to.
    targets: Vec<u64>,
    /// The rule as a table, by `op0` and the low three bits of the fourth byte. Zero where it gives no length.
    lengths: [[u8; 8]; 16],
}

impl<'r, 'a> Walk<'r, 'a> {
    pub(super) fn new(region: &'r Region<'a>, rule: LengthRule, dialect: Dialect) -> Self {
        let targets = vec![0; region.bytes.len() / 64 + 1];
        let length = |op0: usize, format: usize| rule.length(&[op0 as u8, 0, 0, format as u8]).unwrap_or(0) as u8;
        let lengths = std::array::from_fn(|op0| std::array::from_fn(|format| length(op0, format)));
        Self { lengths, region, rule, dialect, at: 0, spans: &region.spans, after_jump: false, targets }
    }

    /// Steps over the items ahead of a sweep that are bundles or plain instructions, without decoding them.
    ///
    /// Returns whether there were any, and how many were bundles. Most items are such, and a loop that only looks
    /// their lengths up has no branch to mispredict.
    pub(super) fn skip_plain(&mut self) -> (bool, usize) {
        let (is_plain, start, mut bundles) = (plain_test(self.dialect), self.at, 0);
        let bytes = if self.spans.is_empty() { self.region.bytes } else { &[] };
        while let Some(&[first, second, third, fourth, ..]) = bytes.get(self.at..).and_then(<[u8]>::first_chunk::<16>) {
            let length = self.lengths[usize::from(first & 0xf)][usize::from(fourth & 7)];
            if first == 0 || length == 0 || !is_plain(u32::from_le_bytes([first, second, third, 0])) {
                break;
            }
            self.at += usize::from(length);
            bundles += usize::from(length > 3);
        }
        self.after_jump &= self.at == start;
        (self.at > start, bundles)
    }

    fn address(&self, offset: usize) -> u32 {
        self.region.address.wrapping_add(offset as u32)
    }

    fn is_target(&self, offset: usize) -> bool {
        self.targets[offset / 64] >> (offset % 64) & 1 != 0
    }

    /// Whether `entry a1` stands at `offset` and is aligned as a function must be.
    fn opens_function(&self, offset: usize) -> bool {
        self.address(offset).is_multiple_of(4)
            && matches!(self.region.bytes[offset..], [0x36, second, _, ..] if second & 0x1f == 1)
    }

    /// The instruction or bundle at the start of `bytes`, which it may not outrun.
    fn code(&mut self, bytes: &[u8]) -> (usize, Content) {
        if let Some(instruction) = Instruction::decode(bytes, self.address(self.at), self.dialect) {
            let target = instruction.target().map(|target| target.wrapping_sub(self.region.address) as usize);
            if let Some(target) = target.filter(|target| *target < self.region.bytes.len()) {
                self.targets[target / 64] |= 1 << (target % 64);
            }
            return (instruction.size(), Content::Scalar(instruction));
        }
        match self.rule.length(bytes) {
            None => (1, Content::Broken),
            Some(length) if length > bytes.len() => (bytes.len(), Content::Broken),
            Some(length @ ..=3) => (length, Content::Unknown),
            Some(length) => (length, Content::Bundle),
        }
    }

    /// How many of the zeros that `bytes` starts with are padding.
    ///
    /// An instruction can start with one or two zero bytes itself, so the last zeros are in doubt. A branch that
    /// lands among them settles it, and so does a function after them.
    fn padding(&self, bytes: &[u8]) -> usize {
        let zeros = bytes.iter().position(|byte| *byte != 0).unwrap_or(bytes.len());
        if zeros == bytes.len() || self.opens_function(self.at + zeros) {
            return zeros;
        }
        if zeros < 3 && !self.after_jump {
            return 0;
        }
        let mut starts = (zeros.saturating_sub(2)..=zeros).rev();
        let is_halt = |start: &usize| bytes[*start..].starts_with(&[0x00, 0x52, 0x00]);
        starts.find(|start| self.is_target(self.at + start) || is_halt(start)).unwrap_or(zeros)
    }

    /// The next item of bytes that nothing describes.
    fn sweep(&mut self, bytes: &[u8]) -> (usize, Content) {
        match if bytes[0] == 0 { self.padding(bytes) } else { 0 } {
            0 => self.code(bytes),
            zeros => (zeros, Content::Padding),
        }
    }
}

impl<'a> Iterator for Walk<'_, 'a> {
    type Item = Item<'a>;

    fn next(&mut self) -> Option<Item<'a>> {
        let rest = self.region.bytes.get(self.at..).filter(|rest| !rest.is_empty())?;
        if self.spans.first().is_some_and(|span| span.range.end <= self.at) {
            self.spans = &self.spans[1..];
        }
        let (length, content) = match self.spans.first() {
            None => self.sweep(rest),
            Some(span) if span.range.start > self.at => self.sweep(&rest[..span.range.start - self.at]),
            Some(span) => match &rest[..span.range.end - self.at] {
                bytes if span.is_code => self.code(bytes),
                bytes if bytes.iter().all(|byte| *byte == 0) => (bytes.len(), Content::Padding),
                bytes => (bytes.len(), Content::Data),
            },
        };
        let item = Item { address: self.address(self.at), bytes: &rest[..length], content };
        self.at += length;
        self.after_jump = matches!(content, Content::Scalar(instruction) if instruction.flow().ends_run());
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xtensa::Code;

    fn listing(bytes: &[u8], spans: Vec<Span>) -> Vec<String> {
        let mut code = Code::flat(bytes, 0);
        code.regions[0].spans = spans;
        let describe = |item: Item| match item.content {
            Content::Scalar(instruction) => instruction.to_string(),
            other => format!("{other:?} {}", item.bytes.len()),
        };
        code.items(&code.regions[0], LengthRule::A).map(describe).collect()
    }

    #[test]
    fn padding_before_a_function_does_not_derail_the_sweep() {
        let bytes = [0x36, 0x41, 0x00, 0x0c, 0x02, 0x1d, 0xf0, 0x00, 0x36, 0x41, 0x00, 0x1d, 0xf0];
        assert_eq!(
            listing(&bytes, vec![]),
            ["entry a1, 32", "movi.n a2, 0", "retw.n", "Padding 1", "entry a1, 32", "retw.n"]
        );
    }

    #[test]
    fn a_branch_shows_that_the_last_zero_starts_an_instruction() {
        let bytes = [0x06, 0x00, 0x00, 0x00, 0x00, 0x14, 0x40];
        assert_eq!(listing(&bytes, vec![]), ["j 0x4", "Padding 1", "ssl a4"]);
    }

    #[test]
    fn a_property_table_sets_data_apart_and_bounds_each_run() {
        let bytes = [0x36, 0x41, 0x00, 0x01, 0x1d, 0xf0, 0x2f, 0, 0, 0, 0x1d, 0xf0];
        let spans = vec![Span { range: 0..4, is_code: false }, Span { range: 4..10, is_code: true }];
        assert_eq!(listing(&bytes, spans), ["Data 4", "retw.n", "Broken 4", "retw.n"]);
    }

    #[test]
    fn items_cover_any_bytes_exactly_once() {
        let mut state = 1u32;
        for length in 0..400 {
            let byte = |_| {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                if state & 0x300 == 0 { 0 } else { (state >> 24) as u8 }
            };
            let bytes: Vec<u8> = (0..length).map(byte).collect();
            let code = Code::flat(&bytes, u32::MAX - 100);
            for rule in [LengthRule::A, LengthRule::B] {
                let joined: Vec<u8> = code.items(&code.regions[0], rule).flat_map(|item| item.bytes).copied().collect();
                assert_eq!(joined, bytes);
            }
        }
    }
}
