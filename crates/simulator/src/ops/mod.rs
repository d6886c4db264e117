//! What each instruction does. An instruction is decoded into an [`Operation`], which can then execute many times.

mod activation;
mod alu;
mod context;
mod control;
mod integer;
mod lanes;
mod map;
pub(crate) mod matmul;
mod moves;
pub(crate) mod pool;
mod reduce;
mod select;

use std::sync::Arc;

pub(crate) use context::{Context, CoreState};
use npuscope_neuron::isa::{ExtendedSpec, Instruction, Opcode, Operands, Update};

use crate::decode::Decoder;
use crate::dma::{self, Transfer};
use crate::fault::refuse;
use crate::{Barrier, Problem};

/// The work of one instruction, with its operands checked.
pub(crate) trait Operation: Send + Sync {
    /// Reports the memory that [`Operation::execute`] is about to touch, reads first.
    fn observe(&self, context: &mut Context);

    fn execute(&self, context: &mut Context) -> Result<Flow, Problem>;
}

/// What follows an instruction.
#[derive(Clone)]
pub(crate) enum Flow {
    Next,
    Jump(usize),
    Halt,
    /// The transfer joins its queue, and the engine goes on.
    StartDma(Arc<Transfer>),
}

/// What an instruction does between its waits and its updates.
pub(crate) enum Action {
    Nothing,
    Execute(Box<dyn Operation>),
    /// An earlier instruction has done the work, but an observer still sees the accesses here.
    ObserveOnly(Box<dyn Operation>),
    Flow(Flow),
    Updates(Box<[Update]>),
    Barrier(Barrier),
    /// Its operands depend on registers.
    DecodeLate,
    Fault(Box<Problem>),
}

impl Action {
    pub fn observed_only(self) -> Self {
        match self {
            Self::Execute(operation) => Self::ObserveOnly(operation),
            other => other,
        }
    }
}

impl<T: Operation + 'static> From<T> for Action {
    fn from(operation: T) -> Self {
        Self::Execute(Box::new(operation))
    }
}

/// The outcome of decoding one instruction.
pub(crate) type Decoded = Result<Action, Problem>;

pub(crate) fn decode(instruction: &Instruction, decoder: &mut Decoder) -> Decoded {
    use Operands::*;
    use map::Domain::{Arith, Bitvec};

    let opcode = instruction.opcode();
    match &instruction.operands {
        LdWeights(it) => matmul::load_weights(it, decoder),
        Matmul(it) => matmul::multiply(it, decoder),

        Activate(it) => map::activate(it, decoder),
        TensorTensorArith(it) => map::tensor_tensor(it, Arith, decoder),
        TensorTensorBitvec(it) => map::tensor_tensor(it, Bitvec, decoder),
        TensorScalarArith(it) => map::tensor_scalar(it, Arith, decoder),
        TensorScalarBitvec(it) => map::tensor_scalar(it, Bitvec, decoder),
        ScalarTensorTensorArith(it) => map::scalar_tensor_tensor(it, Arith, decoder),
        ScalarTensorTensorBitvec(it) => map::scalar_tensor_tensor(it, Bitvec, decoder),
        TensorScalarAddr(it) => map::tensor_scalar_address(it, decoder),
        Cast(it) => map::cast(it, decoder),
        Reciprocal(it) => map::reciprocal(it, decoder),
        ExtendedInst(it) if it.spec == ExtendedSpec::TENSOR_TENSOR => map::extended_tensor_tensor(it, decoder),
        ExtendedInst(it) if it.spec != ExtendedSpec::NOP => refuse!(Unsupported, "extended instruction {}", it.spec),

        TensorReduceArith(it) => reduce::tensor_reduce(it, decoder),
        Pool(it) => reduce::pool(it, decoder),
        ActReadAccumulator(it) => reduce::read_accumulator(it, decoder),
        CrossLaneReduceArith(it) => lanes::reduce(it, Arith, decoder),
        CrossLaneReduceBitvec(it) => lanes::reduce(it, Bitvec, decoder),
        LoadMaskSelect(it) => Ok(lanes::LoadSelector(it.selector).into()),
        StreamShuffle(it) => lanes::shuffle(it, decoder),
        StreamTranspose(it) => lanes::transpose(it, decoder),

        Copy(it) => moves::copy(it, decoder),
        Memset(it) => moves::fill(it, decoder),
        PoolBufferLoad(it) => moves::load_pool_buffer(it, decoder),
        Gather(it) => moves::gather(it, decoder),
        CopyPredicated(it) => select::copy_predicated(it, decoder),
        Iota(it) => select::iota(it, decoder),
        AffineSelect(it) => select::affine_select(it, decoder),

        PseudoDmaTrigger(it) => dma::queued(it, decoder),
        PseudoDmaDirect2d(it) => dma::inline(it, decoder),
        PseudoDmaMemcpyFullInd(it) => dma::indirect(it, decoder),
        PseudoRangeCheck(it) => dma::range_check(it, decoder),

        Move(it) => control::move_registers(it, decoder),
        AluOp(it) => control::register_alu(it, decoder),
        CompareBranch(it) => control::branch(it, decoder),
        PseudoTensorLoad(it) => control::load_registers(it, decoder),
        PseudoTensorStore(it) => control::store_registers(it, decoder),
        SemaphoreRangeClear(it) => control::clear(it, decoder),
        Halt => control::reported(Action::Flow(Flow::Halt), decoder),
        PseudoSyncBarrier => control::reported(Action::Barrier(Barrier::Engines(decoder.place.core)), decoder),
        PseudoCoreBarrier(it) => control::reported(Action::Barrier(Barrier::Cores(it.id)), decoder),
        EngineNop | Drain | InstructionFlush | Notify | ExtendedInst(_) | ModifyPoolConfig(_) => {
            control::reported(Action::Nothing, decoder)
        }
        EventSemaphore(_) | Nop(_) | SetOrderingMode(_) | PseudoBranchLabel(_) | ActTableLoad(_) => Ok(Action::Nothing),
        // What follows a plain inline DMA holds only its bounds, and every access is checked anyway.
        Opaque(Opcode::EXTENSION, _) => Ok(Action::Nothing),

        CustomOpHeader(_) | CustomOpPayload(_) => refuse!(Unsupported, "custom operators, which are Xtensa code"),
        TensorLoad(_) | TensorStore(_) => refuse!(Unsupported, "absolute addresses, which only the runtime assigns"),
        Rng(_) | RandGetState(_) | RandSetState(_) | PseudoSetRngSeed(_) | TensorDequantize(_) | Opaque(..) => {
            refuse!(Unsupported, "opcode {:#04x}", opcode.0)
        }
    }
}
