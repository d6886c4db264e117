//! What changed between two builds of a model.

use npuscope_ledger::text::{count, grouped};
use npuscope_ledger::{Difference, Finding, compare_keyed};

use super::facts::TargetFact;
use super::{Descriptor, Feature, Neff, Region, Role, Subgraph, TensorInfo, Transfer, Usage, Variable, VariableKind};
use crate::Engine;
use crate::isa::{self, Instruction};

/// The changes from `old` to `new`, as findings. Names, identifiers and debug information are not compared.
pub fn diff(old: &Neff, new: &Neff) -> Vec<Finding> {
    let mut changes = Changes::default();
    changes.value("target", "target", TargetFact::of(old), TargetFact::of(new));
    let [old_compiler, new_compiler] = [old, new].map(|neff| neff.compiler.as_deref().unwrap_or("unknown"));
    changes.value("compiler", "compiler", old_compiler, new_compiler);

    let features = |neff: &Neff| {
        let named =
            |feature: Feature| (format!("feature bit {}", feature.bit), feature.name.unwrap_or("unnamed".into()));
        Feature::all_in(neff.header.features()).map(named).collect::<Vec<_>>()
    };
    changes.described("feature", features(old), features(new));
    changes.described("tensor", old.tensors.iter().map(describe_tensor), new.tensors.iter().map(describe_tensor));

    let [old_cores, new_cores] =
        [old, new].map(|neff| neff.subgraphs.iter().map(move |core| (&core.name, (neff, core))));
    for difference in compare_keyed(old_cores, new_cores) {
        match difference {
            Difference::Added(name, _) => changes.add("subgraph", format!("subgraph {name} added")),
            Difference::Removed(name, _) => changes.add("subgraph", format!("subgraph {name} removed")),
            Difference::Kept(name, old, new) => {
                changes.subgraph(old.1, new.1);
                let libraries = |(neff, core): (&Neff, &Subgraph)| {
                    let content = |member| neff.archive.get(member).cloned();
                    core.libraries
                        .iter()
                        .map(|it| (it.member.clone(), (content(&it.member), it.clone())))
                        .collect::<Vec<_>>()
                };
                changes.summarised("library", name, "custom-op libraries", libraries(old), libraries(new));
            }
        }
    }
    changes.0
}

#[derive(Default)]
struct Changes(Vec<Finding>);

impl Changes {
    fn add(&mut self, topic: &str, message: String) {
        self.0.push(Finding::info(format!("diff.neff.{topic}"), message));
    }

    fn value<T: PartialEq + std::fmt::Display>(&mut self, topic: &str, what: &str, old: T, new: T) {
        if old != new {
            self.add(topic, format!("{what}: {old} -> {new}"));
        }
    }

    /// One finding per item that changed.
    fn described<I: IntoIterator<Item = (String, String)>>(&mut self, topic: &str, old: I, new: I) {
        for difference in compare_keyed(old, new) {
            match difference {
                Difference::Added(what, new) => self.add(topic, format!("{what} added: {new}")),
                Difference::Removed(what, old) => self.add(topic, format!("{what} removed: {old}")),
                Difference::Kept(what, old, new) => self.value(topic, &what, old, new),
            }
        }
    }

    /// One finding for a collection that can have thousands of items.
    fn summarised<V: PartialEq>(
        &mut self,
        topic: &str,
        core: &str,
        what: &str,
        old: Vec<(String, V)>,
        new: Vec<(String, V)>,
    ) {
        let mut groups = [("added", vec![]), ("removed", vec![]), ("changed", vec![])];
        for difference in compare_keyed(old, new) {
            match difference {
                Difference::Added(name, _) => groups[0].1.push(name),
                Difference::Removed(name, _) => groups[1].1.push(name),
                Difference::Kept(name, old, new) => groups[2].1.extend((old != new).then_some(name)),
            }
        }
        let describe = |(verb, names): &(&str, Vec<String>)| {
            let more = if names.len() > 2 { ", ..." } else { "" };
            format!("{} {verb} ({}{more})", grouped(names.len() as u64), names[..names.len().min(2)].join(", "))
        };
        let parts: Vec<_> = groups.iter().filter(|(_, names)| !names.is_empty()).map(describe).collect();
        if !parts.is_empty() {
            self.add(topic, format!("{core} {what}: {}", parts.join("; ")));
        }
    }

    fn subgraph(&mut self, old: &Subgraph, new: &Subgraph) {
        let name = &new.name;
        let usages = [old, new].map(Usage::of);
        let mut memory = |what: &str, bytes: fn(&Usage) -> u64| {
            self.value("memory", &format!("{name} {what}"), grouped(bytes(&usages[0])), grouped(bytes(&usages[1])));
        };
        memory("SBUF bytes per partition", |usage| usage.sbuf_partition_bytes);
        memory("PSUM bytes per partition", |usage| usage.psum_partition_bytes);
        memory("scratch bytes", |usage| usage.scratch_bytes);
        for engine in Engine::ALL {
            if let Some(change) = stream_change(old.code(engine), new.code(engine), &usages, engine) {
                self.add("instructions", format!("{name} {engine}: {change}"));
            }
        }
        self.summarised("variable", name, "constants and scratch variables", own_variables(old), own_variables(new));
        self.summarised("transfer", name, "DMA transfers", transfers(old), transfers(new));
        self.value(
            "activation",
            &format!("{name} activation tables"),
            old.activation_sets.join(", "),
            new.activation_sets.join(", "),
        );
    }
}

fn describe_tensor(tensor: &TensorInfo) -> (String, String) {
    let role = if tensor.role == Role::Input { "input" } else { "output" };
    let alias = tensor.alias_of.as_ref().map(|input| format!(" in place of {input}")).unwrap_or_default();
    (format!("{role} {}", tensor.name), format!("{}{:?}{alias}", tensor.type_name, tensor.shape))
}

fn stream_change(old: &[u8], new: &[u8], usages: &[Usage; 2], engine: Engine) -> Option<String> {
    if old == new {
        return None;
    }
    let (old, new) = (isa::slots(old), isa::slots(new));
    let opcode_changes =
        compare_keyed(usages[0].opcodes(engine), usages[1].opcodes(engine)).into_iter().filter_map(|it| {
            let (opcode, change) = match it {
                Difference::Added(opcode, new) => (opcode, new as i64),
                Difference::Removed(opcode, old) => (opcode, -(old as i64)),
                Difference::Kept(opcode, old, new) => (opcode, new as i64 - old as i64),
            };
            (change != 0).then(|| format!("{opcode} {change:+}"))
        });
    let opcode_changes = opcode_changes.collect::<Vec<_>>().join(", ");
    let mut differing = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new).peekable();
    let first = differing.peek().map(|(slot, (old, new))| {
        format!("; first at slot {slot}: {}", word_change(&Instruction::decode(old), &Instruction::decode(new)))
    });
    let summary = match opcode_changes.is_empty() {
        true => format!("{} of {} changed", grouped(differing.count() as u64), count(new.len(), "instruction")),
        false => format!("{} -> {} ({opcode_changes})", grouped(old.len() as u64), count(new.len(), "instruction")),
    };
    Some(summary + &first.unwrap_or_default())
}

/// The parts of an instruction's text that changed.
fn word_change(old: &Instruction, new: &Instruction) -> String {
    if old.opcode() != new.opcode() {
        return format!("{} -> {}", old.opcode(), new.opcode());
    }
    let only_in = |one: &Instruction, other: &Instruction| {
        let (one, other) = (one.to_string(), other.to_string());
        let words: Vec<_> = one.split(' ').filter(|word| !other.split(' ').any(|theirs| theirs == *word)).collect();
        if words.is_empty() { "(none)".to_owned() } else { words.join(" ") }
    };
    format!("{} {} -> {}", new.opcode(), only_in(old, new), only_in(new, old))
}

fn own_variables(core: &Subgraph) -> Vec<(String, &Variable)> {
    let own = core.variables.iter().filter(|it| !matches!(it.kind, VariableKind::Input | VariableKind::Output));
    own.map(|variable| (variable.name.clone(), variable)).collect()
}

/// Each transfer in a form that does not depend on how the subgraph numbers its variables and queues.
fn transfers(core: &Subgraph) -> Vec<(String, impl PartialEq)> {
    let region = |region: &Region| (&core.variables[region.variable].name, Region { variable: 0, ..region.clone() });
    let descriptor =
        |it: &Descriptor| (it.op.clone(), it.sources.iter().map(region).collect::<Vec<_>>(), region(&it.destination));
    let transfer = |it: &Transfer| {
        let content = (it.semaphore, it.descriptors.iter().map(descriptor).collect::<Vec<_>>());
        (format!("{} #{}", core.queues[it.queue].name, it.id), content)
    };
    core.transfers.iter().map(transfer).collect()
}
