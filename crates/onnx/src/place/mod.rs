//! Where each node would run under ONNX Runtime's VSINPU provider.
//!
//! The provider claims nodes by its own list, and the driver then checks their types and picks an engine. When the
//! driver refuses, the provider only logs it, so such a node fails instead of falling back to the CPU.

mod driver;
mod engine;
mod partition;
mod provider;
mod report;
#[cfg(test)]
mod tests;
mod traits;
mod unit;

use std::collections::{BTreeSet, HashMap};

use npuscope_vivante::op_types::TypeTables;

use crate::Model;
use crate::infer::Graph;
use crate::model::node::NodeExt;
use engine::Abilities;
pub use engine::DATA as ENGINE_DATA;
pub use provider::DATA as PROVIDER_DATA;
use provider::{PROVIDER, Provider};
pub use report::{Advice, Cause, NodeVerdict, Partition, Placed, Placement};
use unit::{Operand, Unit};

/// The chip and the driver that a model is placed for.
#[derive(Clone, Debug)]
pub struct Target<'a> {
    abilities: Abilities,
    tables: &'a TypeTables,
}

impl<'a> Target<'a> {
    /// A chip, of which `feature` gives each field by the name that the vendor's headers use, and an ovxlib.
    pub fn new(feature: &dyn Fn(&str) -> Option<u32>, tables: &'a TypeTables) -> Self {
        Self { abilities: Abilities::of(feature), tables }
    }

    /// The chip's features that placement rests on.
    pub fn features(&self) -> &[&'static str] {
        &self.abilities.features
    }
}

/// A placement with its grounds.
#[derive(Clone, Debug)]
struct Ruling {
    placement: Placement,
    cause: Cause,
    reason: String,
    notes: Vec<String>,
    fix: Option<String>,
}

impl Ruling {
    fn new(placement: Placement, cause: Cause, reason: impl Into<String>) -> Self {
        Self { placement, cause, reason: reason.into(), notes: Vec::new(), fix: None }
    }

    fn cpu(cause: Cause, reason: impl Into<String>) -> Self {
        Self::new(Placement::Cpu, cause, reason)
    }

    fn unknown(cause: Cause, reason: impl Into<String>) -> Self {
        Self::new(Placement::Unknown, cause, reason)
    }

    fn fix(self, fix: impl Into<Option<String>>) -> Self {
        Self { fix: fix.into(), ..self }
    }
}

/// Places every node that is left after shapes are inferred and constants folded.
pub fn place(model: &Model, target: &Target) -> Placed {
    let graph = Graph::infer(model);
    let units = unit::units(&graph);
    let provider = Provider::new(model);
    let claims: Vec<_> = units.iter().map(|unit| provider.claim(unit)).collect();
    let partitions = partition::partition(&units, &claims.iter().map(Result::is_ok).collect::<Vec<_>>());

    // A tensor that a QuantizeLinear makes from a model's input counts as that input.
    let computing = units.iter().zip(&partitions).filter(|(unit, _)| unit.op != "QuantizeLinear");
    let made_in: HashMap<_, _> =
        computing.flat_map(|(unit, number)| unit.outputs.iter().map(move |output| (output.id, *number))).collect();
    let is_inner = |input: &Operand, number| {
        // The conversion of an input to uint8 makes it an inner tensor too.
        input.is_constant() || input.becomes_unsigned() || made_in.get(&input.id) == Some(&number)
    };

    let mut sources = BTreeSet::new();
    let mut nodes = Vec::with_capacity(units.len());
    for ((unit, claim), &number) in units.iter().zip(claims).zip(&partitions) {
        sources.insert(unit.operator.map_or("microsoft", |operator| &operator.source));
        let ruling = match claim {
            Err(ruling) => ruling,
            Ok(_) if number.is_none() => {
                Ruling::cpu(Cause::Constant, "it would be in a partition fed only by constants")
            }
            Ok(operator) => driver::judge(unit, operator, target, unit.inputs.iter().all(|it| is_inner(it, number))),
        };
        nodes.push(verdict(unit, ruling, number));
    }
    let sources = sources.into_iter().map(|key| PROVIDER.sources[key].as_str()).chain([engine::RULES.source.as_str()]);
    Placed::new(nodes, graph.folded, sources.collect())
}

fn verdict(unit: &Unit, ruling: Ruling, partition: Option<usize>) -> NodeVerdict {
    let Ruling { placement, cause, reason, notes, fix } = ruling;
    NodeVerdict {
        name: unit.node.proto.label().to_owned(),
        op: unit.node.proto.op_type.clone(),
        placement,
        reasons: [reason].into_iter().chain(notes).collect(),
        fix,
        cause,
        qdq: unit.is_group,
        partition,
        inside: unit.node.parent.map(|parent| parent.label().to_owned()),
    }
}
