//! Neighbouring instructions of the PE array that can be executed as one.

use npuscope_neuron::isa::{DataType, Fp32Part, Instruction, LdWeights, Matmul, Operands, PSUM_BASE, Slot};

use super::START_GROUP;

/// An fp32 product is two passes, one for each part of the weights.
///
/// If `load` and the slots that follow it are the two passes of one product, gives four instructions to run in their place. The first two
/// do the whole product, and the flag marks the others, which are left with their events.
///
/// Nothing may be signalled or waited for between the passes. No other engine can then have a reason to touch the
/// operands or the result in between.
pub(crate) fn fuse_fp32_halves(&load: &Instruction, following: &[Slot]) -> Option<[(Instruction, bool); 4]> {
    let Operands::LdWeights(low @ LdWeights { fp32_part: Fp32Part::LOW, transpose: 0, .. }) = load.operands else {
        return None;
    };
    let (passes, rest) = following.split_first_chunk()?;
    let [multiply, reload, again] = passes.each_ref().map(Instruction::decode);
    let (Operands::Matmul(first), Operands::LdWeights(high), Operands::Matmul(second)) =
        (multiply.operands, reload.operands, again.operands)
    else {
        return None;
    };
    let groups = |it: &Matmul| (it.row_groups, it.column_groups);
    // An address with flags is in a register, and its instruction is decoded afresh when it runs.
    let is_one_product = high == LdWeights { fp32_part: Fp32Part::HIGH, hint: high.hint, ..low }
        && second == Matmul { flags: second.flags & !START_GROUP, hint: second.hint, ..first }
        && groups(&first) == (low.row_groups, low.column_groups)
        && low.src_type == DataType::FP32
        && first.transpose == 0
        && [low.src.address, first.src.address, first.dst.address].iter().all(|&address| address < 2 * PSUM_BASE);
    let is_undisturbed = [load, multiply, reload].iter().all(|it| !it.update.is_some())
        && [reload, again].iter().all(|it| !it.wait.is_some());
    if !(is_one_product && is_undisturbed) {
        return None;
    }
    // The second load must still happen if a later product can use what it leaves in the array.
    let is_reloaded = is_reloaded(&low, rest);
    let whole = Operands::LdWeights(LdWeights { fp32_part: Fp32Part::LOW_HIGH, ..low });
    Some([(Instruction { operands: whole, ..load }, false), (multiply, false), (reload, is_reloaded), (again, true)])
}

/// Whether the next thing in `code` to touch the array replaces what `load` put there.
fn is_reloaded(load: &LdWeights, code: &[Slot]) -> bool {
    const LOOKAHEAD: usize = 8;
    let verdict = code.iter().take(LOOKAHEAD).find_map(|slot| match Instruction::decode(slot).operands {
        Operands::EventSemaphore(_) => None,
        Operands::LdWeights(next) => {
            Some((next.row_groups, next.column_groups) == (load.row_groups, load.column_groups))
        }
        _ => Some(false),
    });
    verdict == Some(true)
}

/// Whether the load that `code` starts with can wait for the product after it, which then reads SBUF itself.
///
/// It can if that is the only product to use it, and if the load signals nothing: no other engine can then tell that
/// it has not happened yet.
pub(super) fn can_defer(load: &LdWeights, code: &[Slot]) -> bool {
    let [this, next, rest @ ..] = code else { return false };
    let Operands::Matmul(product) = Instruction::decode(next).operands else { return false };
    !Instruction::decode(this).update.is_some()
        && (product.row_groups, product.column_groups) == (load.row_groups, load.column_groups)
        && is_reloaded(load, rest)
}
