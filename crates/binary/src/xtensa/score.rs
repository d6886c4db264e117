//! Choosing a length rule by trying both on the code.

use std::cmp::Reverse;

use super::{Code, Content, Flow, LengthRule, Region, walk::Walk};

/// The share of `.xt.prop` runs that the right rule tiles. It tiles all, and the wrong one about half.
const LEAST_OF_TABLE: f64 = 0.95;
/// The share of swept runs that the right rule decodes cleanly. Extensions and embedded data cost it some.
const LEAST_OF_SWEEP: f64 = 0.75;

/// What the runs of a [`Score`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The instruction records of `.xt.prop`. A run tiles if its last instruction ends where the record does.
    PropertyTable,
    /// The stretches between jumps and returns of a sweep. A run tiles if it decodes and its branches stay in the code.
    Sweep,
}

/// How the code reads under one rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiling {
    /// The number of runs.
    pub runs: usize,
    /// How many of them tile.
    pub tiled: usize,
    /// The number of `entry` instructions, each of which opens a function.
    pub entries: usize,
    /// The number of returns outside bundles.
    pub returns: usize,
    /// The number of bundles.
    pub bundles: usize,
    /// The number of items that are unknown or broken, or branch out of the code.
    pub faults: usize,
}

impl Tiling {
    /// The share of runs that tile; one if there are none.
    pub fn share(&self) -> f64 {
        if self.runs == 0 { 1.0 } else { self.tiled as f64 / self.runs as f64 }
    }

    /// The wrong rule can tile a few short runs by chance, but then decodes parts of bundles as instructions.
    fn merit(&self) -> (f64, Reverse<usize>) {
        (self.share(), Reverse(self.faults))
    }

    fn add_run(&mut self, is_tiled: bool) {
        self.runs += 1;
        self.tiled += usize::from(is_tiled);
    }
}

/// Which rule the code follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// This one fits, and better than the other.
    Rule(LengthRule),
    /// Nothing tells them apart: there are no bundles, or both fit equally.
    Either,
    /// Neither fits: the core has other bundle formats, or the bytes are not code.
    Neither,
}

/// How both rules do on one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Score {
    /// What was counted.
    pub basis: Basis,
    /// The result under rule A.
    pub a: Tiling,
    /// The result under rule B.
    pub b: Tiling,
}

impl Score {
    /// The rule to read the code by, whether or not it fits.
    pub fn best_rule(&self) -> LengthRule {
        if self.b.merit() > self.a.merit() { LengthRule::B } else { LengthRule::A }
    }

    /// The result under the best rule.
    pub fn best(&self) -> Tiling {
        if self.best_rule() == LengthRule::A { self.a } else { self.b }
    }

    /// The verdict.
    pub fn fit(&self) -> Fit {
        let least = if self.basis == Basis::PropertyTable { LEAST_OF_TABLE } else { LEAST_OF_SWEEP };
        if self.a == self.b && self.a.bundles == 0 {
            Fit::Either
        } else if self.best().share() < least {
            Fit::Neither
        } else if self.a.merit() == self.b.merit() {
            Fit::Either
        } else {
            Fit::Rule(self.best_rule())
        }
    }
}

impl Code<'_> {
    /// Reads the code under both rules.
    pub fn score(&self) -> Score {
        let has_table = self.regions.iter().flat_map(|region| &region.spans).any(|span| span.is_code);
        let basis = if has_table { Basis::PropertyTable } else { Basis::Sweep };
        Score { basis, a: self.tiling(LengthRule::A, basis), b: self.tiling(LengthRule::B, basis) }
    }

    fn tiling(&self, rule: LengthRule, basis: Basis) -> Tiling {
        let starts = self.regions.iter().map(|region| u64::from(region.address));
        let ends = self.regions.iter().map(|region| u64::from(region.address) + region.bytes.len() as u64);
        let extent = starts.min().unwrap_or(0)..ends.max().unwrap_or(0);

        let (mut tiling, mut swept) = (Tiling::default(), Tiling::default());
        for region in &self.regions {
            // `None` between runs.
            let mut is_clean = None;
            let mut walk = Walk::new(region, rule, self.dialect);
            loop {
                let (has_skipped, bundles) = walk.skip_plain();
                is_clean = is_clean.or(has_skipped.then_some(true));
                tiling.bundles += bundles;
                let Some(item) = walk.next() else { break };
                let (is_sound, flow) = match item.content {
                    Content::Scalar(instruction) => {
                        (instruction.target().is_none_or(|target| extent.contains(&target.into())), instruction.flow())
                    }
                    Content::Padding | Content::Data => continue,
                    Content::Bundle => (true, Flow::Next),
                    Content::Unknown | Content::Broken => (false, Flow::Next),
                };
                tiling.entries += usize::from(flow == Flow::Entry);
                tiling.returns += usize::from(flow == Flow::Return);
                tiling.bundles += usize::from(item.content == Content::Bundle);
                tiling.faults += usize::from(!is_sound);
                *is_clean.get_or_insert(true) &= is_sound;
                is_clean.take_if(|_| flow.ends_run()).inspect(|is_clean| swept.add_run(*is_clean));
            }
            is_clean.inspect(|is_clean| swept.add_run(*is_clean));
            described_runs(region).for_each(|run| tiling.add_run(tiles(run, rule)));
        }
        if basis == Basis::Sweep { Tiling { runs: swept.runs, tiled: swept.tiled, ..tiling } } else { tiling }
    }
}

fn described_runs<'a>(region: &Region<'a>) -> impl Iterator<Item = &'a [u8]> {
    region.spans.iter().filter(|span| span.is_code).map(|span| &region.bytes[span.range.clone()])
}

fn tiles(mut run: &[u8], rule: LengthRule) -> bool {
    while let Some(rest) = rule.length(run).and_then(|length| run.get(length..)) {
        run = rest;
    }
    run.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty functions of one bundle each, whose tail is no instruction.
    fn fit(fourth_byte: u8, bundle_length: usize) -> Fit {
        let mut function =
            [&[0x36, 0x41, 0x00, 0x3f, 0x22, 0x42, fourth_byte][..], &vec![0x03; bundle_length - 4], &[0x1d, 0xf0]]
                .concat();
        function.resize(function.len().next_multiple_of(4), 0);
        Code::flat(&function.repeat(20), 0).score().fit()
    }

    #[test]
    fn the_rule_that_sizes_the_bundles_rightly_is_chosen() {
        assert_eq!(fit(0x9d, 16), Fit::Rule(LengthRule::A));
        assert_eq!(fit(0x14, 16), Fit::Rule(LengthRule::B));
        assert_eq!(fit(0x0f, 10), Fit::Rule(LengthRule::B));
    }

    #[test]
    fn code_without_bundles_fits_either_rule_and_noise_neither() {
        let score = Code::flat(&[0x36, 0x41, 0x00, 0x1d, 0xf0], 0).score();
        assert_eq!((score.fit(), score.best().entries, score.best().returns), (Fit::Either, 1, 1));
        let noise: Vec<u8> =
            (0..20_000u32).map(|index| (index.pow(2).wrapping_mul(2_654_435_761) >> 24) as u8).collect();
        assert_eq!(Code::flat(&noise, 0).score().fit(), Fit::Neither);
    }
}
