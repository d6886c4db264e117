//! Splits the claimed units into partitions, each of which becomes one graph for the driver.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::unit::Unit;

/// For each unit, the number of its partition.
///
/// As in ONNX Runtime, a partition grows until every unit that is left waits for an unclaimed one that itself needs
/// the partition's results. A partition that only constants feed is dropped, and its units get `None`.
pub(super) fn partition(units: &[Unit], claimed: &[bool]) -> Vec<Option<usize>> {
    let main_graph = || units.iter().enumerate().filter(|(_, unit)| unit.node.parent.is_none());
    let producers: HashMap<_, _> =
        main_graph().flat_map(|(index, unit)| unit.outputs.iter().map(move |output| (output.id, index))).collect();
    let mut waiting = vec![0; units.len()];
    let mut readers = vec![Vec::new(); units.len()];
    for (index, unit) in main_graph() {
        for &producer in unit.reads().filter_map(|id| producers.get(&id)).collect::<BTreeSet<_>>() {
            waiting[index] += 1;
            readers[producer].push(index);
        }
    }

    let mut numbers = vec![None; units.len()];
    let mut ready: VecDeque<_> = main_graph().map(|(index, _)| index).filter(|&index| waiting[index] == 0).collect();
    let mut count = 0;
    while !ready.is_empty() {
        let (mut members, mut border, mut later) = (BTreeSet::new(), BTreeSet::<usize>::new(), VecDeque::new());
        while let Some(index) = ready.pop_front() {
            if claimed[index] {
                members.insert(index);
                border.extend(&readers[index]);
            } else if border.contains(&index) {
                later.push_back(index);
                continue;
            }
            for &reader in &readers[index] {
                waiting[reader] -= 1;
                if waiting[reader] == 0 {
                    ready.push_back(reader);
                }
            }
        }
        let is_inside = |id| producers.get(&id).is_some_and(|producer| members.contains(producer));
        if members.iter().flat_map(|&index| &units[index].inputs).any(|it| !it.is_constant() && !is_inside(it.id)) {
            count += 1;
            members.iter().for_each(|&index| numbers[index] = Some(count));
        }
        ready = later;
    }
    numbers
}
