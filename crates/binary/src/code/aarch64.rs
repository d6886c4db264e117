//! AArch64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, SizeCode};

use super::instruction::{Effect, Flow, Instruction, Operand, Register, with_absolute_target};

/// The number of the zero register and of the stack pointer.
const ZERO: u16 = 31;

/// The codes of the conditions `hi`, `ls`, `gt` and `le`.
const INCLUSIVE_CONDITIONS: [u8; 4] = [8, 9, 12, 13];

/// Decodes all of `bytes`, which start at `address`.
pub(super) fn decode(bytes: &[u8], address: u64) -> Vec<Instruction> {
    let decoded = bytes.chunks(4).enumerate().map(|(index, chunk)| {
        let address = address.wrapping_add(4 * index as u64);
        let Ok(word) = <[u8; 4]>::try_from(chunk) else { return Instruction::leftover(address, chunk) };
        match InstDecoder::default().decode(&mut U8Reader::new(chunk)) {
            Ok(raw) => describe(&raw, address),
            Err(_) => Instruction::opaque(address, 4, format!(".inst {:#010x}", u32::from_le_bytes(word))),
        }
    });
    decoded.collect()
}

fn describe(raw: &a64::Instruction, address: u64) -> Instruction {
    let origin = if raw.opcode == Opcode::ADRP { address & !0xfff } else { address };
    let target = raw.operands.iter().find_map(|operand| match operand {
        a64::Operand::PCOffset(offset) => Some(origin.wrapping_add_signed(*offset)),
        _ => None,
    });
    let target = target.unwrap_or_default();
    let flow = match raw.opcode {
        Opcode::B => Flow::Jump(target),
        Opcode::Bcc(condition) => Flow::Branch { target, inclusive: INCLUSIVE_CONDITIONS.contains(&condition) },
        Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => Flow::Branch { target, inclusive: false },
        Opcode::BL => Flow::Call(Some(target)),
        Opcode::BLR | Opcode::BLRAA | Opcode::BLRAAZ | Opcode::BLRAB | Opcode::BLRABZ => Flow::Call(None),
        Opcode::RET | Opcode::RETAA | Opcode::RETAB | Opcode::BR | Opcode::BRK | Opcode::UDF => Flow::End,
        _ => Flow::Next,
    };
    Instruction {
        effect: effect(raw, target).unwrap_or(Effect::Other),
        flow,
        writes: if flow == Flow::Next { writes(raw) } else { 0 },
        narrow: matches!(
            raw.operands[0],
            a64::Operand::Register(SizeCode::W, _) | a64::Operand::RegisterOrSP(SizeCode::W, _)
        ),
        ..Instruction::opaque(address, 4, with_absolute_target(raw.to_string(), target))
    }
}

fn operand(raw: &a64::Operand) -> Option<Operand> {
    Some(match *raw {
        a64::Operand::Register(_, ZERO) | a64::Operand::RegShift(_, 0, _, ZERO) => Operand::Constant(0),
        a64::Operand::Register(_, number) | a64::Operand::RegisterOrSP(_, number) => {
            Operand::Register(number as Register)
        }
        a64::Operand::RegShift(a64::ShiftStyle::LSL | a64::ShiftStyle::UXTX, 0, _, number) => {
            Operand::Register(number as Register)
        }
        a64::Operand::Immediate(value) => Operand::Constant(value.into()),
        a64::Operand::Imm64(value) => Operand::Constant(value),
        a64::Operand::ImmShift(value, shift) => Operand::Constant(u64::from(value).wrapping_shl(shift.into())),
        _ => return None,
    })
}

fn effect(raw: &a64::Instruction, target: u64) -> Option<Effect> {
    let to = match operand(&raw.operands[0])? {
        Operand::Register(number) => Some(number),
        Operand::Constant(_) => None,
    };
    let (left, right) = (operand(&raw.operands[1]), operand(&raw.operands[2]));
    Some(match (raw.opcode, raw.operands[1], left, right) {
        (Opcode::ADR | Opcode::ADRP, ..) => Effect::Address { to: to?, address: target },
        (Opcode::MOVZ, _, Some(from), _) | (Opcode::ORR, _, Some(Operand::Constant(0)), Some(from)) => {
            Effect::Move { to: to?, from }
        }
        (Opcode::MOVN, _, Some(Operand::Constant(value)), _) => {
            Effect::Move { to: to?, from: Operand::Constant(!value) }
        }
        (Opcode::MOVK, a64::Operand::ImmShift(bits, shift), ..) => Effect::Insert { to: to?, bits, shift },
        (Opcode::ADD | Opcode::ADDS, _, Some(left), Some(right)) => Effect::Add { to: to?, left, right },
        (Opcode::SUB | Opcode::SUBS, _, Some(left), Some(right)) => match to {
            Some(to) => Effect::Subtract { to, left, right },
            None => Effect::Compare { left, right },
        },
        (Opcode::AND | Opcode::ANDS, _, Some(left), Some(right)) => Effect::And { to, left, right },
        (Opcode::LDR, a64::Operand::RegPreIndex(base, offset, false), ..) => {
            Effect::Load { base: Operand::Register(base as Register), offset: i64::from(offset) as u64 }
        }
        _ => return None,
    })
}

/// Errs towards too many registers, which only loses constants.
fn writes(raw: &a64::Instruction) -> u32 {
    let only_reads = matches!(
        raw.opcode,
        Opcode::STR | Opcode::STRB | Opcode::STRH | Opcode::STP | Opcode::STUR | Opcode::STURB | Opcode::STURH
    ) || matches!(raw.opcode, Opcode::CCMP | Opcode::CCMN);
    // Pair loads and atomic operations write their second operand too.
    let accesses_memory = raw
        .operands
        .iter()
        .any(|operand| matches!(operand, a64::Operand::RegPreIndex(..) | a64::Operand::RegPostIndex(..)));
    let destinations = if only_reads { 0 } else { 1 + usize::from(accesses_memory) };
    let written = raw.operands.iter().enumerate().map(|(index, operand)| match *operand {
        a64::Operand::Register(_, ZERO) => 0,
        a64::Operand::Register(_, number) | a64::Operand::RegisterOrSP(_, number) if index < destinations => {
            1 << number
        }
        a64::Operand::RegisterPair(_, number) => 3 << number,
        a64::Operand::RegPreIndex(base, _, true)
        | a64::Operand::RegPostIndex(base, _)
        | a64::Operand::RegPostIndexReg(base, _) => 1 << base,
        _ => 0,
    });
    written.fold(0, |mask, bits| mask | bits)
}
