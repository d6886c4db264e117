//! Random numbers. Every partition has generators of its own, which the Q7 core that serves it keeps.

use npuscope_neuron::Generation;
use npuscope_neuron::firmware::PoolDispatch;
use npuscope_neuron::isa::{
    self, DataType, ExtendedSpec, Instruction, Operands, PARTITIONS, RandomAlgorithm, RandomGenerator, Slot,
};

use crate::decode::Decoder;
use crate::fault::refuse;
use crate::ops::{Context, Decoded, Flow, Operation};
use crate::team::GROUP;
use crate::view::View;
use crate::{Problem, Unknown};

const WORD_BYTES: usize = size_of::<u32>();
const WEYL_INCREMENT: u32 = 362_437;

/// Xorwow's x, y, z, w, v and d. The LFSR has only the first word.
type State = [u32; 6];

/// The two generators that Pool's firmware has.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Xorwow,
    Lfsr,
}

/// By kind, Q7 core and partition. `None` until a program sets it, since what start-up leaves there is not known.
#[derive(Default)]
pub(crate) struct Generators([[[Option<State>; GROUP]; PARTITIONS / GROUP]; 2]);

impl Generators {
    /// Calls `visit` with each channel of `view` and its state, core by core.
    fn for_each(
        &mut self,
        kind: Kind,
        view: &View,
        mut visit: impl FnMut(usize, &mut Option<State>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let first = usize::from(view.partition);
        for (core, mut partitions) in PoolDispatch::split(first..first + view.channels()) {
            let states = &mut self.0[kind as usize][core];
            partitions.try_for_each(|partition| visit(partition - first, &mut states[partition % GROUP]))?;
        }
        Ok(())
    }
}

impl Kind {
    fn words(self) -> usize {
        if self == Self::Xorwow { 6 } else { 1 }
    }

    fn unset(self) -> Problem {
        Problem::Unknown(if self == Self::Xorwow { Unknown::XORWOW_START } else { Unknown::LFSR_START })
    }

    /// The generator that an instruction names, if this generation's firmware has it.
    fn named(algorithm: RandomAlgorithm, generator: RandomGenerator, decoder: &Decoder) -> Result<Self, Problem> {
        let (kind, since) = match (algorithm, generator) {
            (RandomAlgorithm::XORWOW, RandomGenerator::XORWOW) => (Self::Xorwow, Generation::Cayman),
            (RandomAlgorithm::LFSR, RandomGenerator::OUTPUT_LFSR) => (Self::Lfsr, Generation::Mariana),
            (RandomAlgorithm::XORWOW | RandomAlgorithm::LFSR, _) => {
                refuse!(Invalid, "the algorithm {algorithm} does not go with the generator {generator} on Pool")
            }
            _ => refuse!(Invalid, "Pool's firmware refuses the algorithm {algorithm}; it has only xorwow and lfsr"),
        };
        let generation = decoder.dispatch.generation;
        if generation < since {
            refuse!(Invalid, "Pool has no {algorithm} generator on {generation}, only from {since} on");
        }
        Ok(kind)
    }

    /// Requires that `view` hold exactly one state in each partition.
    fn check_operand(self, view: &View, code: DataType, decoder: &mut Decoder) -> Result<(), Problem> {
        if code != DataType::U32 || view.len() != self.words() {
            refuse!(Invalid, "the state is {} u32 in each partition, not {} {code}", self.words(), view.len());
        }
        decoder.assume(if self == Self::Xorwow { Unknown::XORWOW_WORD_ORDER } else { Unknown::LFSR_STEP }.why);
        Ok(())
    }
}

/// One step of Marsaglia's generator, from "Xorshift RNGs" (2003).
fn xorwow(state: &mut State) -> u32 {
    let [x, y, z, w, v, d] = *state;
    let t = x ^ x >> 2;
    *state = [y, z, w, v, v ^ v << 4 ^ t ^ t << 1, d.wrapping_add(WEYL_INCREMENT)];
    state[4].wrapping_add(state[5])
}

struct SetState {
    kind: Kind,
    src: View,
}

pub(super) fn set_state(it: &isa::RandSetState, decoder: &mut Decoder) -> Decoded {
    let kind = Kind::named(it.algorithm, it.generator, decoder)?;
    if it.update != 0 {
        refuse!(Invalid, "only Philox takes its state from the instruction, and Pool does not have Philox");
    }
    let src = decoder.view(&it.src, it.src_type, it.channels)?;
    kind.check_operand(&src, it.src_type, decoder)?;
    Ok(SetState { kind, src }.into())
}

impl Operation for SetState {
    fn observe(&self, context: &mut Context) {
        context.reads(&self.src);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let memory = context.storage.memory();
        context.core.generators.for_each(self.kind, &self.src, |channel, state| {
            let mut words = [[0; WORD_BYTES]; 6];
            memory.gather(&self.src, channel, words.as_flattened_mut());
            *state = Some(words.map(u32::from_le_bytes));
            Ok(())
        })?;
        Ok(Flow::Next)
    }
}

struct GetState {
    kind: Kind,
    dst: View,
}

pub(super) fn get_state(it: &isa::RandGetState, decoder: &mut Decoder) -> Decoded {
    let kind = Kind::named(it.algorithm, it.generator, decoder)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    kind.check_operand(&dst, it.dst_type, decoder)?;
    Ok(GetState { kind, dst }.into())
}

impl Operation for GetState {
    fn observe(&self, context: &mut Context) {
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let mut memory = context.storage.memory();
        context.core.generators.for_each(self.kind, &self.dst, |channel, state| {
            let words = state.ok_or_else(|| self.kind.unset())?.map(u32::to_le_bytes);
            memory.scatter(&self.dst, channel, words.as_flattened());
            Ok(())
        })?;
        Ok(Flow::Next)
    }
}

/// Specs 3 and 4 of 0xf0, which do the work of RandSetState and RandGetState.
///
/// Their operands are not published. They are read as those two's, with the generator standing for the algorithm,
/// whose byte the spec takes. A slot that makes no sense that way stops the run.
pub(super) fn extended(it: &isa::Extended, slot: &Slot, decoder: &mut Decoder) -> Decoded {
    const SET_STATE: u8 = 0x78;
    const GET_STATE: u8 = 0x77;
    let mut plain = *slot;
    plain[0] = if it.spec == ExtendedSpec::RAND_SET_STATE { SET_STATE } else { GET_STATE };
    let algorithm =
        |generator| if generator == RandomGenerator::XORWOW { RandomAlgorithm::XORWOW } else { RandomAlgorithm::LFSR };
    let channels = GROUP as u8 * it.active_cores();
    let decoded = match Instruction::decode(&plain).operands {
        Operands::RandSetState(it) => {
            set_state(&isa::RandSetState { algorithm: algorithm(it.generator), channels, ..it }, decoder)
        }
        Operands::RandGetState(it) => {
            get_state(&isa::RandGetState { algorithm: algorithm(it.generator), channels, ..it }, decoder)
        }
        _ => Err(Problem::Unknown(Unknown::EXTENDED_LAYOUT)),
    };
    decoder.assume(Unknown::EXTENDED_LAYOUT.why);
    decoded.map_err(|_| Problem::Unknown(Unknown::EXTENDED_LAYOUT))
}

struct Draw {
    dst: View,
}

pub(super) fn draw(it: &isa::Fill, decoder: &mut Decoder) -> Decoded {
    Kind::named(RandomAlgorithm::XORWOW, RandomGenerator::XORWOW, decoder)?;
    let dst = decoder.view(&it.dst, it.dst_type, it.channels)?;
    if dst.dtype.is_float() {
        return Err(Problem::Unknown(Unknown::FLOAT_DRAW));
    }
    if dst.dtype.size() > WORD_BYTES {
        refuse!(Unsupported, "draws of 32 bits into elements of {}", dst.dtype);
    }
    decoder.assume(Unknown::XORWOW_SHIFTS.why);
    Ok(Draw { dst }.into())
}

impl Operation for Draw {
    fn observe(&self, context: &mut Context) {
        context.writes(&self.dst);
    }

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem> {
        let (mut memory, size) = (context.storage.memory(), self.dst.dtype.size());
        let row = context.team.scratch().bytes.resized(self.dst.row_bytes());
        context.core.generators.for_each(Kind::Xorwow, &self.dst, |channel, state| {
            let state = state.as_mut().ok_or_else(|| Kind::Xorwow.unset())?;
            row.chunks_exact_mut(size)
                .for_each(|element| element.copy_from_slice(&xorwow(state).to_le_bytes()[..size]));
            memory.scatter(&self.dst, channel, row);
            Ok(())
        })?;
        Ok(Flow::Next)
    }
}
