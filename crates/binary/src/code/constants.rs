//! The constants that a function uses, and what it uses them for.
//!
//! Each instruction is evaluated once, with the registers of the first path that reaches it. A result therefore holds
//! on at least one path, and inside a loop, for the first pass.

use std::collections::HashMap;

use super::{
    Architecture,
    graph::Graph,
    instruction::{Effect, Flow, Instruction, Operand, Register},
    registers::{Registers, Value},
};

/// What a constant is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A loop adds it to a register on each pass.
    Step,
    /// A loop's exit test is made this many times. It is worked out from the start, the step and the bound.
    Passes,
    /// A register is compared with it.
    Compared,
    /// A register is masked with it.
    Mask,
    /// This many bytes are allocated.
    Allocated,
    /// This many bytes are copied.
    Copied,
    /// This many bytes are filled.
    Filled,
    /// A register is set to it.
    Set,
}

impl Role {
    /// Its name in a ledger.
    pub fn name(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Passes => "passes",
            Self::Compared => "compared",
            Self::Mask => "mask",
            Self::Allocated => "allocated",
            Self::Copied => "copied",
            Self::Filled => "filled",
            Self::Set => "set",
        }
    }
}

/// One use of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    /// The instruction that uses it.
    pub address: u64,
    /// Its value.
    pub value: u64,
    /// What it is for.
    pub role: Role,
    /// The loop that the instruction is in: a number that all constants of one loop share.
    pub in_loop: Option<usize>,
}

/// What a loop does to the registers.
#[derive(Default)]
struct LoopWrites {
    all: u32,
    more_than_once: u32,
    steps: HashMap<Register, u64>,
}

/// How many instructions may lie between a comparison and the branch that uses it.
const BRANCH_DISTANCE: usize = 4;

/// Every use of a constant other than zero, in address order.
pub(super) fn find(code: &[Instruction], architecture: Architecture) -> Vec<Constant> {
    let graph = Graph::new(code);
    let loops = loop_writes(code, &graph);
    let mut found = Vec::new();
    let mut seen = vec![false; code.len()];
    let mut pending = if code.is_empty() { Vec::new() } else { vec![(0, Registers::new())] };
    while let Some((index, mut registers)) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        let (instruction, in_loop) = (&code[index], graph.loop_of[index]);
        let writes = in_loop.map(|number| &loops[&number]);
        let uses = [
            direct_use(instruction, &registers, writes),
            block_size(instruction, &registers, architecture),
            writes.and_then(|writes| passes(&code[index..], &registers, writes)).map(|count| (Role::Passes, count)),
        ];
        let uses = uses.into_iter().flatten().filter(|(_, value)| *value != 0);
        found.extend(uses.map(|(role, value)| Constant { address: instruction.address, value, role, in_loop }));

        registers.step(instruction);
        for &next in graph.successors[index].iter().rev() {
            let mut registers = registers.clone();
            // After a loop, its registers no longer hold what they held in the first pass.
            registers.forget(writes.filter(|_| graph.loop_of[next] != in_loop).map_or(0, |writes| writes.all));
            pending.push((next, registers));
        }
    }
    found.sort_by_key(|constant| (constant.address, constant.role));
    found
}

fn loop_writes(code: &[Instruction], graph: &Graph) -> HashMap<usize, LoopWrites> {
    let mut loops = HashMap::<usize, LoopWrites>::new();
    for (instruction, number) in code.iter().zip(&graph.loop_of) {
        let Some(number) = *number else { continue };
        let writes = loops.entry(number).or_default();
        writes.more_than_once |= writes.all & instruction.writes;
        writes.all |= instruction.writes;
        writes.steps.extend(step(instruction));
    }
    for writes in loops.values_mut() {
        let more_than_once = writes.more_than_once;
        writes.steps.retain(|register, _| more_than_once >> register & 1 == 0);
    }
    loops
}

/// The register that an instruction increases by a constant, and the constant.
fn step(instruction: &Instruction) -> Option<(Register, u64)> {
    match instruction.effect {
        Effect::Add { to, left, right: Operand::Constant(step) } if left == Operand::Register(to) => {
            (instruction.signed(step) > 0).then_some((to, step))
        }
        _ => None,
    }
}

fn direct_use(instruction: &Instruction, registers: &Registers, writes: Option<&LoopWrites>) -> Option<(Role, u64)> {
    // A register that the loop changes is a constant in the first pass only.
    let fixed = |operand| match operand {
        Operand::Register(number) if writes.is_some_and(|writes| writes.steps.contains_key(&number)) => None,
        _ => registers.constant(operand),
    };
    let (role, value) = match instruction.effect {
        Effect::Add { to, .. } => (Role::Step, *writes?.steps.get(&to)?),
        Effect::Compare { left, right } => (Role::Compared, fixed(right).or_else(|| fixed(left))?),
        Effect::And { left, right, .. } if left != right => (Role::Mask, fixed(right).or_else(|| fixed(left))?),
        Effect::Move { from: Operand::Constant(value), .. } => (Role::Set, value),
        _ => return None,
    };
    Some((role, instruction.truncate(value)))
}

/// How often the comparison at the start of `code` is made before its loop ends.
fn passes(code: &[Instruction], registers: &Registers, writes: &LoopWrites) -> Option<u64> {
    let Effect::Compare { left, right } = code[0].effect else { return None };
    let step_of = |operand| match operand {
        Operand::Register(number) => writes.steps.get(&number).copied(),
        Operand::Constant(_) => None,
    };
    let inclusive = code.iter().take(BRANCH_DISTANCE + 1).find_map(|instruction| match instruction.flow {
        Flow::Branch { inclusive, .. } => Some(inclusive),
        _ => None,
    })?;
    let (counter, bound, step) = match (step_of(left), step_of(right)) {
        (Some(step), None) => (left, right, step),
        (None, Some(step)) => (right, left, step),
        _ => return None,
    };
    let distance = u64::try_from(code[0].signed(registers.value(bound).minus(registers.value(counter))?)).ok()?;
    let one_more = inclusive && counter == left;
    distance.is_multiple_of(step).then(|| distance / step + 1 + u64::from(one_more))
}

/// The size of the block of memory that an instruction, or the library function that it calls, works on.
fn block_size(instruction: &Instruction, registers: &Registers, architecture: Architecture) -> Option<(Role, u64)> {
    if let Effect::Repeat { copies, count, unit } = instruction.effect {
        let bytes = match registers.value(Operand::Register(count)) {
            Value::Constant(count) => count.checked_mul(unit)?,
            Value::AlignedSize { bytes, shift } if u64::from(unit.ilog2()) == shift => bytes,
            _ => return None,
        };
        return Some((if copies { Role::Copied } else { Role::Filled }, bytes));
    }
    let argument = |index: usize| registers.constant(Operand::Register(architecture.arguments()[index]));
    // The Arm run-time ABI has variants for blocks aligned to 4 and 8 bytes.
    Some(match instruction.callee.as_deref()?.trim_end_matches(['4', '8']) {
        "malloc" | "_Znwm" | "_Znwj" | "_Znam" | "_Znaj" => (Role::Allocated, argument(0)?),
        "calloc" => (Role::Allocated, argument(0)?.checked_mul(argument(1)?)?),
        "memcpy" | "memmove" | "__memcpy_chk" | "__aeabi_memcpy" | "__aeabi_memmove" => (Role::Copied, argument(2)?),
        "memset" | "__memset_chk" => (Role::Filled, argument(2)?),
        "__aeabi_memclr" | "__aeabi_memset" => (Role::Filled, argument(1)?),
        _ => return None,
    })
}
