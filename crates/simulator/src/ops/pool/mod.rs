//! The Pool engine's instructions take the firmware's route first. A few exist nowhere else.

mod dequantise;
mod random;

use npuscope_neuron::isa::{ExtendedSpec, Instruction, Operands, Slot};
pub(crate) use random::Generators;

use super::Decoded;
use crate::Problem;
use crate::decode::Decoder;

/// Decodes an instruction of the Pool engine, unless its firmware would refuse it.
pub(crate) fn decode(instruction: &Instruction, slot: &Slot, decoder: &mut Decoder) -> Decoded {
    decoder.dispatch.route(slot).map_err(Problem::Route)?;
    match &instruction.operands {
        Operands::Rng(it) => random::draw(it, decoder),
        Operands::RandSetState(it) => random::set_state(it, decoder),
        Operands::RandGetState(it) => random::get_state(it, decoder),
        Operands::ExtendedInst(it)
            if [ExtendedSpec::RAND_SET_STATE, ExtendedSpec::RAND_GET_STATE].contains(&it.spec) =>
        {
            random::extended(it, slot, decoder)
        }
        Operands::TensorDequantize(it) => dequantise::decode(it, decoder),
        _ => super::decode(instruction, decoder),
    }
}
