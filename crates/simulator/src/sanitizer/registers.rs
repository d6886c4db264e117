//! Uninitialised values in an engine's registers.

use npuscope_neuron::isa::{
    BranchTest, Condition, DataType, DmaOffset, ImmediateSource, Instruction, Operands, ScalarSource,
};

use super::Sink;
use super::taint::{Blame, UNWRITTEN};
use super::values::Values;

/// The blame of each register that does not hold a value. A slot can name any of 256, and faults beyond the 64th.
#[derive(Clone)]
pub struct RegisterFile(Box<[Option<Blame>; 256]>);

impl Default for RegisterFile {
    fn default() -> Self {
        Self(Box::new([Some(UNWRITTEN); 256]))
    }
}

/// The registers of a pair that a value of `data_type` takes.
fn halves(pair: &[u8; 2], data_type: DataType) -> &[u8] {
    if matches!(data_type, DataType::U64 | DataType::I64) { pair } else { &pair[..1] }
}

impl Values<'_> {
    pub(super) fn register(&mut self, number: u8) -> Option<Blame> {
        let blame = self.registers[self.place.stream()].0[usize::from(number)]?;
        Some(if blame == UNWRITTEN { self.first_reads.of_state(self.place) } else { blame })
    }

    pub(super) fn set_register(&mut self, number: u8, blame: Option<Blame>) {
        self.registers[self.place.stream()].0[usize::from(number)] = blame;
    }

    pub(super) fn use_register(&mut self, number: u8, sink: Sink) {
        if let Some(blame) = self.register(number) {
            self.misuse(blame, sink);
        }
    }

    /// The blame of an immediate that is a register's value, which then flows into every result.
    pub(super) fn register_immediates(&mut self, operands: &Operands) -> Option<Blame> {
        let immediates: &[_] = match operands {
            Operands::Activate(it) => &[(it.scale_source, it.scale.0), (it.imm_source, it.imm.0)],
            Operands::TensorScalarArith(it) | Operands::TensorScalarBitvec(it) => {
                &[(it.imm0_source, it.imm0.0), (it.imm1_source, it.imm1.0)]
            }
            Operands::ScalarTensorTensorArith(it) | Operands::ScalarTensorTensorBitvec(it) => {
                &[(it.imm_source, it.imm.0)]
            }
            Operands::TensorScalarAddr(it) => &[(it.imm0_source, it.imm0.0 as u32), (it.imm1_source, it.imm1.0 as u32)],
            _ => &[],
        };
        let mut in_registers = immediates.iter().filter(|(source, _)| *source == ImmediateSource::REGISTER);
        in_registers.find_map(|&(_, number)| self.register(number as u8))
    }

    /// Follows scalar arithmetic, and checks the registers that steer an instruction.
    pub(super) fn follow_registers(&mut self, instruction: &Instruction) {
        for wait in instruction.waits() {
            if matches!(wait.condition(), Some(Condition::Semaphore { in_register: true, .. })) {
                self.use_register(wait.value as u8, Sink::Branch);
            }
        }
        match &instruction.operands {
            Operands::Move(it) => {
                let from_registers = it.source == ScalarSource::REGISTER;
                let moves = it.src.into_iter().zip(it.dst).take(it.count.into());
                let moves: Vec<_> =
                    moves.map(|(from, to)| (to, if from_registers { self.register(from) } else { None })).collect();
                moves.into_iter().for_each(|(to, blame)| self.set_register(to, blame));
            }
            Operands::AluOp(it) => {
                let second = if it.src1_source == ScalarSource::REGISTER { halves(&it.src1, it.src_type) } else { &[] };
                let blame =
                    halves(&it.src0, it.src_type).iter().chain(second).find_map(|&number| self.register(number));
                let dst_type = if it.dst_type == DataType::INVALID { it.src_type } else { it.dst_type };
                halves(&it.dst, dst_type).iter().for_each(|&number| self.set_register(number, blame));
            }
            Operands::CompareBranch(it) if it.test != BranchTest::ALWAYS => {
                self.use_register(it.src0, Sink::Branch);
                if it.test.0 >= BranchTest::LT_REGISTER.0 {
                    self.use_register(it.src1, Sink::Branch);
                }
            }
            Operands::PseudoDmaDirect2d(it) => {
                for side in [&it.src, &it.dst] {
                    if let Some((_, DmaOffset::Register(number))) = side.address.parts() {
                        self.use_register(number, Sink::Address);
                    }
                }
            }
            _ => {}
        }
    }
}
