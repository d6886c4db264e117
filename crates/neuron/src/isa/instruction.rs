//! A whole slot: decoding, encoding and printing.

use std::fmt::{self, Write};

use super::field::{Field, HEADER_BYTES, byte_mask};
use super::layouts::*;
use super::{Opcode, SLOT_BYTES, Slot, Update, Wait};

/// Gives each opcode its layout.
macro_rules! operands {
    (with { $($code:literal $name:ident($layout:ident),)* } without { $($bare_code:literal $bare:ident,)* }) => {
        /// An opcode together with its operands.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Operands {
            $(#[doc = concat!("Opcode `", stringify!($code), "`.")] $name($layout),)*
            $(#[doc = concat!("Opcode `", stringify!($bare_code), "`, which has no data operands.")] $bare,)*
            /// An opcode whose layout is not known, with the bytes after the slot's header.
            Opaque(Opcode, [u8; SLOT_BYTES - HEADER_BYTES]),
        }

        impl Operands {
            /// The opcode.
            pub fn opcode(&self) -> Opcode {
                match self {
                    $(Self::$name(_) => Opcode($code),)*
                    $(Self::$bare => Opcode($bare_code),)*
                    Self::Opaque(opcode, _) => *opcode,
                }
            }

            #[inline]
            fn decode(slot: &Slot) -> Self {
                match slot[0] {
                    $($code => Self::$name($layout::decode(slot)),)*
                    $($bare_code => Self::$bare,)*
                    code => Self::Opaque(Opcode(code), Field::read(&slot[HEADER_BYTES..])),
                }
            }

            fn encode(&self, slot: &mut Slot) {
                match self {
                    $(Self::$name(layout) => layout.encode(slot),)*
                    $(Self::$bare => {})*
                    Self::Opaque(_, bytes) => bytes.write(&mut slot[HEADER_BYTES..]),
                }
            }

            fn print_fields(&self, out: &mut dyn Write) -> fmt::Result {
                match self {
                    $(Self::$name(layout) => layout.print(out),)*
                    $(Self::$bare => Ok(()),)*
                    Self::Opaque(_, bytes) => {
                        out.write_str(" bytes=")?;
                        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
                        bytes[..=used].iter().try_for_each(|byte| write!(out, "{byte:02x}"))
                    }
                }
            }

            /// One bit for each byte of the slot that the operands account for.
            fn covered(&self) -> u64 {
                match self {
                    $(Self::$name(_) => $layout::COVERED,)*
                    $(Self::$bare => 0,)*
                    Self::Opaque(..) => u64::MAX,
                }
            }
        }
    };
}

operands! {
    with {
        0x01 LdWeights(LdWeights),
        0x02 Matmul(Matmul),
        0x21 Activate(Activate),
        0x23 ActTableLoad(ActTableLoad),
        0x24 ActReadAccumulator(ReadAccumulator),
        0x41 TensorTensorArith(TensorTensor),
        0x42 TensorReduceArith(TensorReduce),
        0x43 TensorScalarArith(TensorScalar),
        0x45 Pool(Pool),
        0x46 Copy(Unary),
        0x47 Cast(Unary),
        0x48 Reciprocal(Unary),
        0x49 Memset(Fill),
        0x4d Rng(Fill),
        0x51 TensorTensorBitvec(TensorTensor),
        0x53 TensorScalarBitvec(TensorScalar),
        0x67 PoolBufferLoad(PoolBufferLoad),
        0x68 Gather(Gather),
        0x69 LoadMaskSelect(LoadMaskSelect),
        0x6a StreamShuffle(Unary),
        0x6b StreamTranspose(StreamTranspose),
        0x72 CopyPredicated(TensorTensor),
        0x74 TensorScalarAddr(TensorScalarAddr),
        0x77 RandGetState(RandGetState),
        0x78 RandSetState(RandSetState),
        0x7b TensorDequantize(TensorDequantize),
        0x7c CrossLaneReduceArith(CrossLaneReduce),
        0x7d CrossLaneReduceBitvec(CrossLaneReduce),
        0x7e Iota(Iota),
        0x85 CustomOpHeader(CustomOpHeader),
        0x86 CustomOpPayload(CustomOpPayload),
        0x92 AffineSelect(AffineSelect),
        0x95 ModifyPoolConfig(ModifyPoolConfig),
        0x9d ScalarTensorTensorArith(ScalarTensorTensor),
        0x9e ScalarTensorTensorBitvec(ScalarTensorTensor),
        0xa0 EventSemaphore(EventSemaphore),
        0xa4 Nop(Nop),
        0xa7 Move(Move),
        0xa8 AluOp(RegisterAlu),
        0xa9 CompareBranch(CompareBranch),
        0xaa TensorLoad(RegisterTransfer),
        0xab TensorStore(RegisterTransfer),
        0xb0 SemaphoreRangeClear(SemaphoreRangeClear),
        0xb1 SetOrderingMode(SetOrderingMode),
        0xc1 PseudoDmaTrigger(DmaTrigger),
        0xc4 PseudoDmaMemcpyFullInd(DmaIndirect),
        0xcc PseudoBranchLabel(BranchLabel),
        0xcd PseudoTensorStore(RegisterTransfer),
        0xce PseudoTensorLoad(RegisterTransfer),
        0xd0 PseudoSetRngSeed(SetRngSeed),
        0xd4 PseudoDmaDirect2d(DmaDirect2d),
        0xd6 PseudoRangeCheck(RangeCheck),
        0xd8 PseudoCoreBarrier(CoreBarrier),
        0xf0 ExtendedInst(Extended),
    }
    without {
        0x9f EngineNop,
        0xa1 Halt,
        0xa2 Drain,
        0xa3 InstructionFlush,
        0xa6 Notify,
        0xd5 PseudoSyncBarrier,
    }
}

impl Opcode {
    /// The opcode of a slot that continues the one before it, and has neither length nor events.
    pub const EXTENSION: Self = Self(0xda);
}

// The header, by byte offset.
const LENGTH: usize = 1;
const WAIT: usize = 4;
const UPDATE: usize = 6;
const VALUE: usize = 8;

/// One instruction. It prints as its name, its waits, its updates and then `name=value` for each operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    /// What must hold before it starts.
    pub wait: Wait,
    /// What it signals.
    pub update: Update,
    /// What it does.
    pub operands: Operands,
}

impl Instruction {
    /// An instruction that neither waits nor signals.
    pub fn new(operands: Operands) -> Self {
        Self { wait: Wait::default(), update: Update::default(), operands }
    }

    /// The same instruction, waiting until `semaphore` has reached `value`.
    pub fn after(self, semaphore: u8, value: u32) -> Self {
        Self { wait: Wait::at_least(semaphore, value), ..self }
    }

    /// The same instruction, adding one to `semaphore` on completion.
    pub fn then_increment(self, semaphore: u8) -> Self {
        Self { update: Update::increment(semaphore), ..self }
    }

    /// Decodes any slot. An opcode without a known layout gives [`Operands::Opaque`].
    #[inline]
    pub fn decode(slot: &Slot) -> Self {
        let mut instruction = Self::new(Operands::decode(slot));
        if Opcode(slot[0]) != Opcode::EXTENSION {
            let value = u32::read(&slot[VALUE..]);
            if slot[WAIT] != 0 {
                instruction.wait = Wait { mode: slot[WAIT], index: slot[WAIT + 1], value };
            }
            if slot[UPDATE] != 0 {
                let update = Update { mode: slot[UPDATE], index: slot[UPDATE + 1], value: 0 };
                instruction.update = if update.has_operand() { Update { value, ..update } } else { update };
            }
        }
        instruction
    }

    /// Encodes the instruction. A slot has one value for both events; the wait's takes precedence.
    pub fn encode(&self) -> Slot {
        let mut slot = [0; SLOT_BYTES];
        slot[0] = self.opcode().0;
        if self.opcode() != Opcode::EXTENSION {
            slot[LENGTH] = (SLOT_BYTES / 4) as u8;
            [self.wait.mode, self.wait.index].write(&mut slot[WAIT..]);
            [self.update.mode, self.update.index].write(&mut slot[UPDATE..]);
            if self.wait.is_some() { self.wait.value } else { self.update.value }.write(&mut slot[VALUE..]);
        }
        self.operands.encode(&mut slot);
        slot
    }

    /// The opcode.
    pub fn opcode(&self) -> Opcode {
        self.operands.opcode()
    }

    /// Every wait, the second one of an event semaphore included.
    pub fn waits(&self) -> impl Iterator<Item = Wait> + use<> {
        let second = self.second_events().map(EventSemaphore::wait);
        [self.wait, second.unwrap_or_default()].into_iter().filter(|wait| wait.is_some())
    }

    /// Every update, the second one of an event semaphore included.
    pub fn updates(&self) -> impl Iterator<Item = Update> + use<> {
        let second = self.second_events().map(EventSemaphore::update);
        [self.update, second.unwrap_or_default()].into_iter().filter(|update| update.is_some())
    }

    fn second_events(&self) -> Option<&EventSemaphore> {
        match &self.operands {
            Operands::EventSemaphore(events) => Some(events),
            _ => None,
        }
    }

    /// The first byte of `slot`, which this instruction was decoded from, that is set although no field covers it.
    #[inline]
    pub fn stray_byte(&self, slot: &Slot) -> Option<usize> {
        let mut uncovered = !(self.operands.covered() | byte_mask(0, HEADER_BYTES));
        while uncovered != 0 {
            let at = uncovered.trailing_zeros() as usize;
            if slot[at] != 0 {
                return Some(at);
            }
            uncovered &= uncovered - 1;
        }
        None
    }

    /// The operands as text: `name=value`, separated by spaces.
    pub fn operand_text(&self) -> String {
        let mut text = String::new();
        self.print_operands(&mut text).expect("a string accepts any text");
        text.trim_start().to_owned()
    }

    fn print_operands(&self, out: &mut dyn Write) -> fmt::Result {
        // An event semaphore's fields are printed with the waits and updates.
        if self.second_events().is_some() { Ok(()) } else { self.operands.print_fields(out) }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.opcode())?;
        self.waits().try_for_each(|wait| write!(f, " {wait}"))?;
        self.updates().try_for_each(|update| write!(f, " {update}"))?;
        self.print_operands(f)
    }
}

/// The whole slots of an instruction stream.
pub fn slots(stream: &[u8]) -> &[Slot] {
    stream.as_chunks().0
}

/// Encodes a program as an instruction stream.
pub fn assemble(program: &[Instruction]) -> Vec<u8> {
    program.iter().flat_map(Instruction::encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slot(bytes: &[(usize, &[u8])]) -> Slot {
        let mut slot = [0; SLOT_BYTES];
        for (at, bytes) in bytes {
            slot[*at..at + bytes.len()].copy_from_slice(bytes);
        }
        slot
    }

    #[test]
    fn a_matmul_written_byte_by_byte_decodes_and_encodes() {
        let bytes = slot(&[
            (0, &[0x02, 16, 0, 0, 5, 6, 19, 5, 1, 0, 0, 0]),
            (16, &[0xf8, 0x73, 0x03, 0, 0xff, 0xff, 0, 0, 0, 0, 0, 2, 1, 0, 1, 0]),
            (32, &[6, 0, 0, 0, 0, 0, 128, 64, 0, 0, 0, 3, 15, 3]),
            (48, &[0, 8, 0, 2, 1, 0, 0, 0, 0, 0, 0, 2, 1, 0, 1, 0]),
        ]);
        let matmul = Instruction::decode(&bytes);
        assert_eq!(
            matmul.to_string(),
            "Matmul S[6]>=1 S[5]++@complete src=0x373f8[-1,0,0][512,1,1] dst=0x2000800[1,0,0][512,1,1] src_type=bf16 \
             fp32_part=none transpose=0 rows=128 columns=64 flags=3 row_groups=15 column_groups=3 hint=0"
        );
        assert_eq!(matmul.encode(), bytes);
    }

    #[test]
    fn an_event_semaphore_has_two_waits_and_an_extension_has_none() {
        let events = slot(&[(0, &[0xa0, 16, 0, 0, 5, 24, 0, 0, 16]), (32, &[0x84, 10, 21, 7, 3, 0, 0, 0, 9])]);
        assert_eq!(Instruction::decode(&events).to_string(), "EventSemaphore S[24]>=16 S[10]>r3 S[7]+=9@complete");
        let extension = slot(&[(0, &[0xda, 0, 0, 0, 5, 1, 19, 1]), (15, &[8])]);
        assert_eq!(Instruction::decode(&extension).to_string(), "PseudoExtension bytes=00000008");
    }

    #[test]
    fn a_byte_outside_every_field_is_noticed() {
        let bytes = slot(&[(0, &[0x02, 16]), (36, &[1])]);
        assert_eq!(Instruction::decode(&bytes).stray_byte(&bytes), Some(36));
    }

    #[test]
    fn any_slot_prints_and_keeps_its_covered_bytes() {
        let mut state = 1u64;
        for code in (0..=255).cycle().take(256 * 8) {
            let mut bytes: Slot = std::array::from_fn(|_| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (state >> 56) as u8
            });
            bytes[0] = code;
            let instruction = Instruction::decode(&bytes);
            let (encoded, covered) = (instruction.encode(), instruction.operands.covered());
            for at in HEADER_BYTES..SLOT_BYTES {
                assert_eq!(encoded[at], if covered >> at & 1 == 1 { bytes[at] } else { 0 }, "{instruction} at {at}");
            }
            // The variant of a known layout is named as the opcode table names it.
            let variant = format!("{:?}", instruction.operands);
            assert!(variant.starts_with("Opaque") || variant.starts_with(&Opcode(code).to_string()), "{variant}");
        }
    }
}
