//! Breaks real models in one place, and holds the sanitizer against what random legal schedules show.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use npuscope_fixtures::Random;
use npuscope_neuron::Engine;
use npuscope_neuron::isa::{self, EventSemaphore, Instruction, Operands, SLOT_BYTES, Update, Wait};
use npuscope_neuron::neff::{Neff, VariableKind};
use npuscope_simulator::{
    Access, AccessKind, Defect, DmaQueue, Fault, Observer, OnChip, Options, Place, Program, Sanitizer, Shuffled, Space,
};
use npuscope_tensor::{Tensors, seeded};

const SCHEDULES: u64 = 12;
/// Larger models would only make each mutant slower.
const MOST_SLOTS: u64 = 1500;
const MOST_TENSOR_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mutation {
    RemoveWait,
    /// The wait is for one signal fewer.
    WeakenWait,
    /// The transfer moves nothing, and still signals.
    EmptyLoad,
    /// The trigger becomes a no-op.
    RemoveLoad,
}

/// Who gives each semaphore each of its values, in a run of the intact model.
#[derive(Default)]
struct Signals {
    current: Option<Place>,
    by_semaphore: HashMap<(usize, u8), Vec<(u32, Place)>>,
}

impl Signals {
    fn add(&mut self, semaphore: u8, amount: u32) {
        let place = self.current.unwrap();
        let signals = self.by_semaphore.entry((place.core, semaphore)).or_default();
        signals.push((signals.last().map_or(0, |last| last.0) + amount, place));
    }

    /// The signal that meets `wait`, and the value before it.
    fn meeting(&self, core: usize, wait: Wait) -> (Place, u32) {
        let signals = &self.by_semaphore[&(core, wait.index)];
        let index = signals.partition_point(|(value, _)| *value < wait.value);
        (signals[index].1, index.checked_sub(1).map_or(0, |before| signals[before].0))
    }
}

impl Observer for Signals {
    fn begin(&mut self, place: Place, _: &OnChip<'_>) {
        self.current = Some(place);
    }

    fn update(&mut self, update: Update, _: u32) {
        self.add(update.index, 1);
    }

    fn dma_begin(&mut self, _: u64, _: DmaQueue, trigger: Place) {
        self.current = Some(trigger);
    }

    fn dma_end(&mut self, _: u64, semaphore: Option<u8>, increment: u32) {
        self.add(semaphore.unwrap(), increment);
    }
}

struct Original {
    name: String,
    program: Program,
    outputs: Tensors,
    signals: Signals,
}

fn run(program: &Program, options: Options) -> Result<Tensors, Fault> {
    program.run(seeded(program.inputs(), 1).unwrap(), Options { threads: 1, ..options }).map(|outcome| outcome.outputs)
}

impl Original {
    fn read(folder: &Path) -> Option<Self> {
        let program = Program::load(Neff::parse(&std::fs::read(folder.join("model.neff")).ok()?).unwrap()).unwrap();
        let bytes: u64 = program.neff().tensors.iter().map(|tensor| tensor.bytes).sum();
        (program.slots() <= MOST_SLOTS && bytes <= MOST_TENSOR_BYTES).then(|| {
            let mut signals = Signals::default();
            let outputs = run(&program, Options { observer: Some(&mut signals), ..Options::default() }).unwrap();
            Self { name: folder.file_name().unwrap().display().to_string(), program, outputs, signals }
        })
    }

    fn places(&self) -> impl Iterator<Item = (Place, Instruction)> {
        let slots = |engine| isa::slots(self.program.neff().subgraphs[0].code(engine)).len();
        let places = Engine::ALL
            .into_iter()
            .flat_map(move |engine| (0..slots(engine)).map(move |slot| Place { core: 0, engine, slot }));
        places.map(|place| (place, self.program.instruction(place)))
    }

    /// The instruction that a wait at `place` holds back: itself, or the next that does more than wait.
    fn guarded(&self, place: Place) -> Place {
        let only_waits = |it: Instruction| {
            matches!(it.operands, Operands::EventSemaphore(_) | Operands::ActTableLoad(_) | Operands::LoadMaskSelect(_))
        };
        let mut later = self.places().filter(|(later, _)| later.engine == place.engine && later.slot >= place.slot);
        later.find(|&(_, instruction)| !only_waits(instruction)).map_or(place, |(later, _)| later)
    }

    /// The mutant, and the instructions that a report of it may name: the mutated one and its partners.
    fn mutate(&self, mutation: Mutation, place: Place, mut instruction: Instruction) -> Option<(Program, Vec<Place>)> {
        let mut neff = self.program.neff().clone();
        let subgraph = &mut neff.subgraphs[0];
        let mut suspects = vec![place, self.guarded(place)];
        if matches!(mutation, Mutation::RemoveWait | Mutation::WeakenWait) {
            let wait = instruction.waits().last()?;
            let (partner, before) = self.signals.meeting(0, wait);
            suspects.push(partner);
            let changed = if mutation == Mutation::RemoveWait {
                Wait::default()
            } else {
                Wait { value: (before > 0).then_some(before)?, ..wait }
            };
            match &mut instruction.operands {
                Operands::EventSemaphore(second) if second.wait().is_some() => {
                    *second = EventSemaphore::new(changed, second.update())
                }
                _ => instruction.wait = changed,
            }
        } else {
            let is_sbuf = |variable: usize| subgraph.variables[variable].kind == VariableKind::StateBuffer;
            let semaphore = match &mut instruction.operands {
                Operands::PseudoDmaTrigger(it) => {
                    let index = subgraph.transfer_index(&it.queue.to_string(), it.transfer)?;
                    is_sbuf(subgraph.transfers[index].descriptors.first()?.destination.variable).then_some(())?;
                    subgraph.transfers[index].descriptors.clear();
                    subgraph.transfers[index].semaphore?
                }
                Operands::PseudoDmaDirect2d(it)
                    if matches!(it.dst.address.parts(), Some((isa::DmaBase::Variable(0), _))) =>
                {
                    (it.src.counts, it.dst.counts) = ([0, 0], [0, 0]);
                    it.semaphore
                }
                _ => return None,
            };
            if mutation == Mutation::RemoveLoad {
                instruction.operands = Operands::Nop(isa::Nop::default());
            }
            suspects.extend(
                self.places()
                    .filter(|(_, it)| it.waits().any(|wait| wait.index == semaphore))
                    .map(|(waiter, _)| waiter),
            );
            suspects.extend(self.readers_of(place));
        }
        let stream = &mut subgraph.streams[place.engine as usize];
        let mut code = stream.code.to_vec();
        code[place.slot * SLOT_BYTES..][..SLOT_BYTES].copy_from_slice(&instruction.encode());
        stream.code = code.into();
        Some((Program::load(neff).unwrap(), suspects))
    }

    /// The instructions that read what the load at `trigger` wrote.
    fn readers_of(&self, trigger: Place) -> Vec<Place> {
        let mut readers = Readers { trigger, current: None, loaded: Vec::new(), found: Vec::new() };
        run(&self.program, Options { observer: Some(&mut readers), ..Options::default() }).unwrap();
        readers.found
    }
}

/// Finds the readers of one load by listing its runs, which shares no code with the sanitizer.
struct Readers {
    trigger: Place,
    current: Option<Place>,
    loaded: Vec<std::ops::Range<u64>>,
    found: Vec<Place>,
}

impl Observer for Readers {
    fn begin(&mut self, place: Place, _: &OnChip<'_>) {
        self.current = Some(place);
    }

    fn dma_begin(&mut self, _: u64, _: DmaQueue, trigger: Place) {
        self.current = Some(trigger);
    }

    fn access(&mut self, access: &Access<'_>) {
        match (access.space, access.kind == AccessKind::Read) {
            (Space::Sbuf(_), false) if self.current == Some(self.trigger) => {
                access.for_each_run(|start| self.loaded.push(start..start + access.run));
                self.loaded.sort_by_key(|run| run.start);
            }
            (Space::Sbuf(_), true) if !self.loaded.is_empty() => {
                let mut meets = false;
                access.for_each_run(|start| {
                    let next = self.loaded.partition_point(|run| run.end <= start);
                    meets |= self.loaded.get(next).is_some_and(|run| run.start < start + access.run);
                });
                self.found.extend(self.current.filter(|_| meets));
            }
            _ => {}
        }
    }
}

/// The instructions that `--sanitize` names for `mutant`.
fn named_by_sanitizer(mutant: &Program) -> Vec<Place> {
    let mut sanitizer = Sanitizer::new(mutant);
    let result = run(mutant, Options { observer: Some(&mut sanitizer), ..Options::default() });
    let mut named = match &result {
        Err(Fault::Deadlock(blocked)) => blocked.iter().map(|it| it.site.place).collect(),
        _ => Vec::new(),
    };
    for defect in sanitizer.finish(result.is_ok()) {
        match defect {
            Defect::Race(race) => named.extend(race.parties.map(|party| party.place)),
            Defect::Overtaking { waiter, overtaken, overtaker, .. } => named.extend([waiter, overtaken, overtaker]),
            Defect::Uninitialised(value) => named.push(value.read),
            Defect::Unwritten { .. } => {}
        }
    }
    named
}

#[derive(Debug, Default)]
struct Counts {
    mutants: usize,
    /// The result depends on the schedule or on what unwritten memory holds, or there is none.
    unstable: usize,
    unstable_and_located: usize,
    /// The result is always the same, and is not the original's: a valid program that computes something else.
    different: usize,
    different_and_reported: usize,
    /// No run that was tried differs from the original.
    same: usize,
    same_and_reported: usize,
}

fn test_mutants(wanted: usize) {
    let corpus = std::env::var("NPUSCOPE_CORPUS").expect("NPUSCOPE_CORPUS names the corpus");
    let mut folders: Vec<_> =
        std::fs::read_dir(format!("{corpus}/neff")).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let mut originals = HashMap::new();
    let (mut random, mut tried) = (Random(1), std::collections::HashSet::new());
    let (mut counts, mut missed) = (BTreeMap::<Mutation, Counts>::new(), Vec::new());
    while counts.values().map(|counts| counts.mutants).sum::<usize>() < wanted {
        let folder = &folders[random.below(folders.len())];
        let Some(original) = originals.entry(folder).or_insert_with(|| Original::read(folder)) else { continue };
        let mutation = [
            Mutation::RemoveWait,
            Mutation::RemoveWait,
            Mutation::WeakenWait,
            Mutation::EmptyLoad,
            Mutation::RemoveLoad,
        ][random.below(5)];
        let places: Vec<_> = original.places().collect();
        let (place, instruction) = places[random.below(places.len())];
        let Some((mutant, suspects)) =
            original.mutate(mutation, place, instruction).filter(|_| tried.insert((folder, mutation as u8, place)))
        else {
            continue;
        };

        let usual = run(&mutant, Options::default());
        let differs = |seed: u64| {
            // Zero, a number near 50,000 and NaN, in turn.
            let unwritten = [0, 0x47, 0xff][seed as usize % 3];
            run(&mutant, Options { scheduler: Some(&mut Shuffled::new(seed)), unwritten, ..Options::default() })
                != usual
        };
        let named = named_by_sanitizer(&mutant);
        let (counts, reported) = (counts.entry(mutation).or_default(), usize::from(!named.is_empty()));
        counts.mutants += 1;
        if usual.is_err() || (0..SCHEDULES).any(differs) {
            let is_located = suspects.iter().any(|suspect| named.contains(suspect));
            (counts.unstable, counts.unstable_and_located) =
                (counts.unstable + 1, counts.unstable_and_located + usize::from(is_located));
            missed.extend(
                (!is_located).then(|| format!("{} {mutation:?} {place:?} {suspects:?}: {named:?}", original.name)),
            );
        } else if usual.as_ref() != Ok(&original.outputs) {
            (counts.different, counts.different_and_reported) =
                (counts.different + 1, counts.different_and_reported + reported);
            assert!(reported == 1 || mutation == Mutation::EmptyLoad, "{} {mutation:?} {place:?}", original.name);
        } else {
            (counts.same, counts.same_and_reported) = (counts.same + 1, counts.same_and_reported + reported);
        }
    }
    println!("{} models", originals.values().flatten().count());
    counts.iter().for_each(|(mutation, counts)| println!("{mutation:?}: {counts:?}"));
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    assert!(counts.values().map(|counts| counts.unstable).sum::<usize>() >= wanted / 4);
}

/// NPUSCOPE_MUTANTS sets their number. A thousand need a release build.
#[test]
#[ignore = "needs the corpus"]
fn real_mutants_with_an_unstable_result_are_reported_where_they_were_made() {
    test_mutants(std::env::var("NPUSCOPE_MUTANTS").map_or(8, |count| count.parse().unwrap()));
}
