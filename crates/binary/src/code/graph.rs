//! A function's control flow, and its loops.

use super::instruction::{Flow, Instruction};

/// Which instruction can follow which, by their positions in the listing.
pub(super) struct Graph {
    /// The next instruction in the listing comes first.
    pub(super) successors: Vec<Vec<usize>>,
    /// For each instruction in a loop, a number that all of that loop share. Nested loops count as one.
    pub(super) loop_of: Vec<Option<usize>>,
}

impl Graph {
    pub(super) fn new(code: &[Instruction]) -> Self {
        let position = |target| code.binary_search_by_key(&target, |instruction| instruction.address).ok();
        let successors = code.iter().enumerate().map(|(index, instruction)| {
            let next = Some(index + 1).filter(|next| *next < code.len());
            let both = match instruction.flow {
                Flow::Next | Flow::Call(_) => [next, None],
                Flow::Jump(target) => [position(target), None],
                Flow::Branch { target, .. } => [next, position(target)],
                Flow::End => [None, None],
            };
            both.into_iter().flatten().collect()
        });
        let successors: Vec<Vec<usize>> = successors.collect();
        Self { loop_of: loops(&successors), successors }
    }
}

/// The strongly connected components with more than one member, by Kosaraju's method.
fn loops(successors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    let mut seen = vec![false; successors.len()];
    let mut finished = Vec::new();
    let mut stack = if successors.is_empty() { Vec::new() } else { vec![(0, false)] };
    while let Some((node, is_done)) = stack.pop() {
        if is_done {
            finished.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            stack.push((node, true));
            for &next in &successors[node] {
                predecessors[next].push(node);
                stack.push((next, false));
            }
        }
    }

    let mut loop_of = vec![None; successors.len()];
    let mut placed = vec![false; successors.len()];
    for &root in finished.iter().rev() {
        let (mut members, mut pending) = (Vec::new(), vec![root]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut placed[node], true) {
                members.push(node);
                pending.extend(&predecessors[node]);
            }
        }
        if members.len() > 1 {
            members.into_iter().for_each(|node| loop_of[node] = Some(root));
        }
    }
    loop_of
}
