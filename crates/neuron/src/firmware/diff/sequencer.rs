//! What a sequencer accepts, and what its profiler captures.

use std::collections::BTreeSet;

use npuscope_ledger::{Difference, compare_keyed, text};

use super::{Comparison, Outcome, Pair, Side, Topic, both, build_key, shift};
use crate::{
    firmware::{Cam, Content, DRAM_ADDRESS, Dispatch, EXTENDED_OPCODE, ProfilerTable, Sequencer},
    isa::Opcode,
};

pub(super) fn compare(sides: [&Side; 2], pairs: &[Pair]) -> impl Iterator<Item = Comparison> {
    let [old, new] = sides.map(|side| side.sequencers.iter().map(|build| (build_key(build.variant), build)));
    let builds: Vec<[&Sequencer; 2]> = (compare_keyed(old, new).into_iter())
        .filter_map(|difference| if let Difference::Kept(_, old, new) = difference { Some([old, new]) } else { None })
        .collect();
    let tables: Vec<_> =
        builds.iter().filter_map(|[old, new]| Some((new.variant, [numbered(old)?, numbered(new)?]))).collect();
    let each = |compare: fn([&[&Dispatch]; 2]) -> Option<Comparison>| {
        Comparison::merge(
            tables.iter().filter_map(|(build, [old, new])| Some((*build, compare([old, new])?))).collect(),
        )
    };
    let unread = (tables.is_empty() && !builds.is_empty()).then(|| {
        Comparison::new(
            Topic::Opcodes,
            Outcome::Unknown,
            "no build has a dispatch table that can be read on both sides",
        )
    });

    let cams = both(pairs, |content| if let Content::Cam(cam) = content { Some(cam) } else { None });
    let records = both(pairs, |content| if let Content::Table(table) = content { Some(table) } else { None });
    let profiler =
        [cams.first().map(|(_, cams)| cam(*cams)), records.first().map(|(_, tables)| profiler_table(*tables))];
    [each(|tables| Some(opcodes(tables))), unread, each(|tables| Some(sites(tables))), each(bridge)]
        .into_iter()
        .chain(profiler)
        .flatten()
}

/// The build's tables whose opcodes are known, if there are any.
fn numbered<'s>(build: &'s Sequencer) -> Option<Vec<&'s Dispatch>> {
    Some(build.tables.iter().filter(|table| table.base.is_some()).collect::<Vec<_>>())
        .filter(|tables| !tables.is_empty())
}

fn opcode_name(opcode: u8) -> String {
    Opcode(opcode).name().map_or(format!("{opcode:#04x}"), |name| format!("{opcode:#04x} {name}"))
}

fn opcodes([old, new]: [&[&Dispatch]; 2]) -> Comparison {
    let handled = |table: &Dispatch| table.handled().into_iter().flatten().map(opcode_name).collect::<BTreeSet<_>>();
    let (mut removed, mut added) = (BTreeSet::new(), BTreeSet::new());
    for (old, new) in old.iter().zip(new).map(|(old, new)| (handled(old), handled(new))) {
        removed.extend(old.difference(&new).cloned());
        added.extend(new.difference(&old).cloned());
    }
    let [old_count, new_count] =
        [old[0], new[0]].map(|table| format!("{} of {} slots", handled(table).len(), table.targets.len()));
    let [old_base, new_base] = [old[0], new[0]].map(|table| table.base.unwrap_or_default());
    let same = format!("{new_count} are handled on both (from opcode {new_base:#04x})");
    let mut comparison =
        Comparison::of_changes(Topic::Opcodes, Vec::from_iter(removed), Vec::from_iter(added), same, "opcode");

    let range = format!("{old_count} from {old_base:#04x} handled before, {new_count} from {new_base:#04x} now");
    if comparison.outcome == Outcome::Changed {
        comparison.summary += &format!(" ({range})");
    } else if (old_count, old_base) != (new_count, new_base) {
        comparison =
            Comparison::new(Topic::Opcodes, Outcome::Moved, format!("the same opcodes in another table ({range})"));
    }
    comparison
}

fn sites([old, new]: [&[&Dispatch]; 2]) -> Comparison {
    let mut details = Vec::new();
    for (number, (old, new)) in (1..).zip(old.iter().zip(new)) {
        let places = |table: &Dispatch| {
            let site = table.site.as_ref().map(|site| site.start as u64);
            [site, Some(u64::from(DRAM_ADDRESS) + table.table.start as u64), Some(table.default.into())]
        };
        let named = ["site", "table", "default"].into_iter().zip(places(old).into_iter().zip(places(new)));
        let mut moves: Vec<_> = named
            .filter_map(|(name, (old, new))| (old? != new?).then_some(format!("{name} {}", shift(old?, new?))))
            .collect();
        let has_moved = |opcode: &u8| old.target(*opcode).zip(new.target(*opcode)).is_some_and(|(old, new)| old != new);
        let slots = (0..=u8::MAX).filter(has_moved).count();
        moves.extend((slots > 0).then(|| format!("{} retargeted", text::count(slots, "slot"))));
        details.extend((!moves.is_empty()).then(|| format!("table {number}: {}", moves.join(", "))));
    }
    details.extend((old.len() != new.len()).then(|| format!("tables: {} -> {}", old.len(), new.len())));
    let (outcome, summary) = if details.is_empty() {
        (Outcome::Same, "at the same addresses")
    } else {
        (Outcome::Moved, "the dispatch code is at other addresses")
    };
    Comparison { details, ..Comparison::new(Topic::DispatchSites, outcome, summary) }
}

fn bridge(tables: [&[&Dispatch]; 2]) -> Option<Comparison> {
    let result = |outcome, summary| Comparison::new(Topic::Bridge, outcome, summary);
    Some(match tables.map(|tables| tables[0].target(EXTENDED_OPCODE)) {
        [None, None] => return None,
        [Some(_), None] => result(Outcome::Changed, "the 0xf0 bridge is gone"),
        [None, Some(_)] => result(Outcome::Changed, "the 0xf0 bridge is new"),
        [Some(old), Some(new)] => Comparison {
            details: (old != new).then(|| format!("slot: {}", shift(old.into(), new.into()))).into_iter().collect(),
            ..result(Outcome::Same, "0xf0 is handled on both")
        },
    })
}

fn cam([old, new]: [&Cam; 2]) -> Comparison {
    let captures =
        |cam: &Cam| cam.captures().map(|record| format!("{}/{}", record.opcode, record.mask)).collect::<BTreeSet<_>>();
    let [old_count, new_count] = [old, new].map(|cam| text::count(cam.captures().count(), "capture record"));
    let same = if new.armed {
        format!("the CAM is armed on both, with the same {new_count}")
    } else {
        "the CAM is disarmed on both".into()
    };
    let mut comparison = Comparison::of_sets(Topic::Cam, [&captures(old), &captures(new)], same, "CAM record");
    if old.armed != new.armed {
        comparison.summary = format!(
            "the CAM is {} ({old_count} before, {new_count} now)",
            if new.armed { "armed" } else { "disarmed" }
        );
    }
    comparison
}

fn profiler_table([old, new]: [&ProfilerTable; 2]) -> Comparison {
    let records = |table: &ProfilerTable| {
        table.records.iter().map(|record| (record.index, record.bytes.clone())).collect::<Vec<_>>()
    };
    let is_same = |difference: &Difference<_, _>| matches!(difference, Difference::Kept(_, old, new) if old == new);
    match compare_keyed(records(old), records(new)).iter().filter(|difference| !is_same(difference)).count() {
        0 => Comparison::new(Topic::ProfilerTable, Outcome::Same, "the same opaque records"),
        count => Comparison::new(
            Topic::ProfilerTable,
            Outcome::Changed,
            format!("the profiler's table differs in {}", text::count(count, "opaque record")),
        ),
    }
}
