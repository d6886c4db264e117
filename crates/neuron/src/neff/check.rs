//! Whether a NEFF is sound, and whether it fits a chip and a runtime.

use std::collections::BTreeMap;

use npuscope_ledger::text::{count, grouped, size};
use npuscope_ledger::{ArtifactId, Check, Ledger, Status};

use super::facts::{self, HeaderFact, SubgraphFact, TargetFact};
use super::{Digest, Feature, Header, Neff, Usage};
use crate::{Engine, Generation};

/// Adds checks about one NEFF to a ledger that holds its facts already.
pub struct Checker<'a> {
    /// The ledger.
    pub ledger: &'a mut Ledger,
    /// The NEFF.
    pub subject: ArtifactId,
}

impl Checker<'_> {
    fn add(&mut self, check: Check, fact: &str, code: &str, fix: impl Into<String>) {
        let facts = self.ledger.facts_about(self.subject).filter(|it| it.name() == fact).map(|it| it.id().clone());
        let check = check.about(self.subject).resting_on(facts);
        self.ledger.add_check(check, code, fix);
    }

    /// `neff.digest`: the payload is as the compiler wrote it.
    pub fn digest(&mut self, digest: Digest) {
        let (status, summary) = match digest {
            Digest::Mismatch => (Status::Fail, "the header's digest does not match the payload"),
            _ => (Status::Pass, "the header's digest matches the payload"),
        };
        let fix = "The file changed after it was compiled. Copy or compile it again.";
        self.add(Check::new("neff.digest", status, summary), facts::DIGEST, "neff.bad_digest", fix);
    }

    /// `neff.structure`: the members can be read, and everything that they refer to exists.
    pub fn structure(&mut self, read: Result<&[Usage], String>) {
        let dangling =
            |usages: &[Usage]| usages.iter().find_map(|usage| usage.dangling.clone()).map_or(Ok(usages.len()), Err);
        let (status, summary) = match read.and_then(dangling) {
            Ok(subgraphs) => (Status::Pass, format!("{}, with no dangling reference", count(subgraphs, "subgraph"))),
            Err(problem) => (Status::Fail, problem),
        };
        let fix = "Copy or compile the model again.";
        self.add(Check::new("neff.structure", status, summary), SubgraphFact::NAME, "neff.malformed", fix);
    }

    /// `neff.features`: a runtime that supports `mask` has every feature that the model needs.
    pub fn features(&mut self, header: &Header, mask: u64) {
        let describe = |Feature { bit, name, .. }| {
            format!("{} (bit {bit}, {:#x})", name.as_deref().unwrap_or("an unnamed feature"), 1u64 << bit)
        };
        let missing: Vec<_> = Feature::all_in(header.features() & !mask).map(describe).collect();
        let (status, summary) = match missing.is_empty() {
            true => (Status::Pass, format!("the features {:#x} are within the mask {mask:#x}", header.features())),
            false => (Status::Fail, format!("the runtime's mask {mask:#x} lacks {}", missing.join(", "))),
        };
        let fix = "Update the Neuron runtime, or compile with the compiler of the runtime's own SDK release.";
        self.add(Check::new("neff.features", status, summary), HeaderFact::NAME, "neff.unsupported_feature", fix);
    }

    /// `neff.generation`, `neff.opcodes`, `neff.core_memory` and `neff.device_memory`, for the chip called `chip`.
    pub fn fit(&mut self, neff: &Neff, usages: &[Usage], chip: &str, generation: Generation) {
        let target = generation.chips().next().map_or(generation.name(), |chip| &chip.name);
        let compile = format!("Compile the model for this chip: neuronx-cc compile --target {target}");
        let mut add = |name, (status, summary): (Status, String), fact, code, fix: &str| {
            self.add(Check::new(name, status, summary), fact, code, fix);
        };
        add("neff.generation", same_generation(neff, chip, generation), TargetFact::NAME, "neff.wrong_chip", &compile);
        let opcodes = opcodes_exist(usages, chip, generation);
        let (code, fix) = match opcodes.0 {
            Status::Unknown => ("neff.unknown_opcode", "Look for a newer npuscope, or try the model on the chip."),
            _ => ("neff.missing_opcode", compile.as_str()),
        };
        add("neff.opcodes", opcodes, SubgraphFact::NAME, code, fix);
        add("neff.core_memory", core_memory(usages, chip, generation), SubgraphFact::NAME, "neff.memory", &compile);
        let split = "Use a smaller batch or sequence, or split the model across cores.";
        add(
            "neff.device_memory",
            device_memory(neff, usages, chip, generation),
            SubgraphFact::NAME,
            "neff.memory",
            split,
        );
    }
}

fn same_generation(neff: &Neff, chip: &str, generation: Generation) -> (Status, String) {
    let target = TargetFact::of(neff);
    match neff.generation() {
        Some(own) if own.core_version() == generation.core_version() => {
            (Status::Pass, format!("compiled for {target}"))
        }
        Some(_) => (Status::Fail, format!("compiled for {target}, not for {chip}")),
        None => (Status::Unknown, format!("compiled for {target}, which is not a known generation")),
    }
}

fn opcodes_exist(usages: &[Usage], chip: &str, generation: Generation) -> (Status, String) {
    let mut totals = BTreeMap::new();
    for (opcode, slots) in
        usages.iter().flat_map(|usage| Engine::ALL.into_iter().flat_map(|engine| usage.opcodes(engine)))
    {
        *totals.entry(opcode).or_insert(0) += slots as usize;
    }
    let listed = |presence| {
        let chosen = totals.iter().filter(|(opcode, _)| opcode.exists_in(generation) == presence);
        let list: Vec<_> = chosen.map(|(opcode, &slots)| format!("{opcode} ({})", count(slots, "slot"))).collect();
        (!list.is_empty()).then(|| list.join(", "))
    };
    match (listed(Some(false)), listed(None)) {
        (Some(missing), _) => (Status::Fail, format!("{chip} lacks {missing}")),
        (None, Some(unnamed)) => (Status::Unknown, format!("it is not known whether {chip} has {unnamed}")),
        (None, None) => (Status::Pass, format!("{chip} has the {} used", count(totals.len(), "opcode"))),
    }
}

fn core_memory(usages: &[Usage], chip: &str, generation: Generation) -> (Status, String) {
    let Some(memory) = generation.memory() else { return unpublished(chip) };
    let most = |used: fn(&Usage) -> u64| usages.iter().map(used).max().unwrap_or(0);
    let memories = [
        ("SBUF", most(|usage| usage.sbuf_partition_bytes), u64::from(memory.sbuf_partition_bytes)),
        ("PSUM", most(|usage| usage.psum_partition_bytes), u64::from(memory.psum_partition_bytes)),
    ];
    if let Some((name, used, has)) = memories.iter().find(|(_, used, has)| used > has) {
        let (used, has) = (grouped(*used), grouped(*has));
        return (Status::Fail, format!("needs {used} bytes of each {name} partition, and {chip} has {has}"));
    }
    let [sbuf, psum] = memories.map(|(name, used, has)| format!("{name} {} of {}", grouped(used), grouped(has)));
    (Status::Pass, format!("{sbuf} bytes per partition, {psum}"))
}

fn device_memory(neff: &Neff, usages: &[Usage], chip: &str, generation: Generation) -> (Status, String) {
    let Some(has) = generation.chips().map(|chip| chip.hbm_stack_gib << 30).max() else { return unpublished(chip) };
    let tensors = neff.tensors.iter().filter(|tensor| tensor.alias_of.is_none()).map(|tensor| tensor.bytes);
    let own = usages.iter().flat_map(|usage| [usage.constant_bytes, usage.scratch_bytes]);
    let used = tensors.chain(own).fold(0, u64::saturating_add);
    let summary =
        format!("tensors, constants and scratch take {} of the {} that a core can reach", size(used), size(has));
    (if used <= has { Status::Pass } else { Status::Fail }, summary)
}

fn unpublished(chip: &str) -> (Status, String) {
    (Status::Unknown, format!("the memory sizes of {chip} are not published"))
}
