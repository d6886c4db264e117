//! 32-bit Arm, in its Arm and Thumb encodings. NEON and floating-point instructions are not decoded.

use std::collections::{HashSet, VecDeque};

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv7::{self, ConditionCode, InstDecoder, Opcode, RegShiftStyle};

use super::instruction::{Effect, Flow, Instruction, Operand, with_absolute_target};

const PC: u8 = 15;

/// The conditions, in the order of their encoding.
const CONDITIONS: [ConditionCode; 16] = {
    use ConditionCode::*;
    [EQ, NE, HS, LO, MI, PL, VS, VC, HI, LS, GE, LT, GT, LE, AL, AL]
};

/// Decodes all of `bytes`, which start at `start`.
pub(super) fn decode(bytes: &[u8], start: u64, thumb: bool) -> Vec<Instruction> {
    let code = Code { bytes, start, thumb };
    // Compilers put a function's constants among its code, after the loads that use them.
    let mut literals = HashSet::new();
    let mut it_block = VecDeque::new();
    let mut decoded = Vec::new();
    let mut rest = bytes;
    while !rest.is_empty() {
        let address = start.wrapping_add((bytes.len() - rest.len()) as u64);
        let is_literal = literals.contains(&address);
        let is_short = thumb && !is_literal && rest.get(1).is_some_and(|high| *high < 0xe8);
        let instruction = match (rest.get(..if is_short { 2 } else { 4 }), code.word(address)) {
            (None, _) => Instruction::leftover(address, rest),
            (_, Some(word)) if is_literal => {
                Instruction { flow: Flow::End, ..Instruction::opaque(address, 4, format!(".word {word:#010x}")) }
            }
            (Some(chunk), _) => match (it_block.pop_front(), code.decode(chunk)) {
                (condition, Some(mut raw)) => {
                    if let Some(condition) = condition {
                        // Inside an `it` block, the short encodings leave the flags alone.
                        (raw.condition, raw.s) = (condition, raw.s && !is_short);
                    }
                    it_block.extend(it_conditions(&raw));
                    literals.extend(code.literal_address(&raw, address));
                    code.describe(&raw, address, chunk)
                }
                (_, None) => Instruction::opaque(address, chunk.len(), code.directive(chunk)),
            },
        };
        rest = &rest[instruction.size..];
        decoded.push(instruction);
    }
    decoded
}

/// The conditions that an `it` instruction puts on the next one to four instructions.
fn it_conditions(raw: &armv7::Instruction) -> Vec<ConditionCode> {
    let (Opcode::IT, [armv7::Operand::Imm32(first), armv7::Operand::Imm32(mask), ..]) = (raw.opcode, raw.operands)
    else {
        return Vec::new();
    };
    let later = (mask.trailing_zeros() + 1..4).rev().map(|bit| first & 0xe | mask >> bit & 1);
    std::iter::once(first).chain(later).map(|code| CONDITIONS[code as usize & 0xf]).collect()
}

struct Code<'a> {
    bytes: &'a [u8],
    start: u64,
    thumb: bool,
}

impl Code<'_> {
    fn decode(&self, chunk: &[u8]) -> Option<armv7::Instruction> {
        // `ldrd` and `strd` from the program counter up name a register 16, at which the decoder panics.
        let names_register_16 =
            !self.thumb && chunk.first_chunk().is_some_and(|word| u32::from_le_bytes(*word) & 0x0e00_f0d0 == 0xf0d0);
        if names_register_16 {
            return None;
        }
        InstDecoder::default().with_thumb_mode(self.thumb).decode(&mut U8Reader::new(chunk)).ok()
    }

    fn word(&self, address: u64) -> Option<u32> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        self.bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    /// What the instruction at `address` reads from the program counter.
    fn pc(&self, address: u64) -> u64 {
        address.wrapping_add(if self.thumb { 4 } else { 8 })
    }

    fn directive(&self, chunk: &[u8]) -> String {
        match *chunk {
            [a, b, c, d] if self.thumb => format!(".inst.w {:#010x}", u32::from_le_bytes([c, d, a, b])),
            [a, b, c, d] => format!(".inst {:#010x}", u32::from_le_bytes([a, b, c, d])),
            _ => format!(".inst.n {:#06x}", u16::from_le_bytes([chunk[0], chunk[1]])),
        }
    }

    fn literal_address(&self, raw: &armv7::Instruction, address: u64) -> Option<u64> {
        match (raw.opcode, raw.operands[1]) {
            (Opcode::LDR, armv7::Operand::RegDerefPreindexOffset(base, offset, up, false)) if base.number() == PC => {
                Some((self.pc(address) & !3).wrapping_add(displacement(offset, up)))
            }
            _ => None,
        }
    }

    /// The decoder counts an offset from a different place in each encoding.
    fn target(&self, raw: &armv7::Instruction, address: u64, size: usize) -> Option<u64> {
        let pc = self.pc(address);
        let (origin, offset) = raw.operands.iter().find_map(|operand| match *operand {
            armv7::Operand::BranchOffset(words) => Some((address, i64::from(words) * 4)),
            armv7::Operand::BranchThumbOffset(halves) if raw.opcode == Opcode::BLX => {
                Some((pc & !3, i64::from(halves) * 2))
            }
            armv7::Operand::BranchThumbOffset(halves) => {
                let is_short_conditional = size == 2 && !self.is_short_jump(address);
                Some((pc.wrapping_sub(if is_short_conditional { 2 } else { 0 }), i64::from(halves) * 2))
            }
            _ => None,
        })?;
        Some(u64::from(origin.wrapping_add_signed(offset) as u32))
    }

    fn is_short_jump(&self, address: u64) -> bool {
        self.bytes.get(address.wrapping_sub(self.start) as usize + 1).is_some_and(|high| high >> 3 == 0b11100)
    }

    fn describe(&self, raw: &armv7::Instruction, address: u64, chunk: &[u8]) -> Instruction {
        use ConditionCode::{AL, GT, HI, LE, LS};
        let target = self.target(raw, address, chunk.len());
        let always = raw.condition == AL;
        let writes = writes(raw);
        let flow = match (raw.opcode, target) {
            (Opcode::B, Some(target)) if always => Flow::Jump(target),
            (Opcode::B | Opcode::CBZ | Opcode::CBNZ, Some(target)) => {
                Flow::Branch { target, inclusive: matches!(raw.condition, HI | LS | GT | LE) }
            }
            (Opcode::BL, _) => Flow::Call(target.map(|target| target | u64::from(self.thumb))),
            (Opcode::BLX, _) => Flow::Call(target.map(|target| target | u64::from(!self.thumb))),
            (Opcode::BX | Opcode::TBB | Opcode::TBH | Opcode::UDF, _) if always => Flow::End,
            _ if always && writes >> PC & 1 == 1 => Flow::End,
            _ => Flow::Next,
        };
        let effect = self.effect(raw, address, chunk).filter(|_| always || writes == 0);
        let text = with_absolute_target(raw.to_string(), target.unwrap_or_default());
        Instruction {
            effect: effect.unwrap_or(Effect::Other),
            flow,
            writes,
            narrow: true,
            ..Instruction::opaque(address, chunk.len(), text)
        }
    }

    fn operand(&self, raw: &armv7::Operand, address: u64) -> Option<Operand> {
        let register = match *raw {
            armv7::Operand::Imm12(value) => return Some(Operand::Constant(value.into())),
            armv7::Operand::Imm32(value) => return Some(Operand::Constant(value.into())),
            armv7::Operand::Reg(register) => register,
            armv7::Operand::RegShift(shift) => match shift.into_shift() {
                RegShiftStyle::RegImm(shift) if shift.stype() == armv7::ShiftStyle::LSL && shift.imm() == 0 => {
                    shift.shiftee()
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(if register.number() == PC {
            Operand::Constant(self.pc(address))
        } else {
            Operand::Register(register.number())
        })
    }

    fn effect(&self, raw: &armv7::Instruction, address: u64, chunk: &[u8]) -> Option<Effect> {
        let armv7::Operand::Reg(to) = raw.operands[0] else { return None };
        let to = to.number();
        // In the two-operand forms, the destination is the first input.
        let inputs = if raw.operands[2] == armv7::Operand::Nothing { &raw.operands[..2] } else { &raw.operands[1..3] };
        let (left, right) = (self.operand(&inputs[0], address), self.operand(&inputs[1], address));
        Some(match (raw.opcode, raw.operands[1], right) {
            (Opcode::MOV, _, Some(from)) => Effect::Move { to, from },
            (Opcode::MVN, _, Some(Operand::Constant(value))) => Effect::Move { to, from: Operand::Constant(!value) },
            (Opcode::MOVT, _, Some(Operand::Constant(bits))) => Effect::Insert { to, bits: bits as u16, shift: 16 },
            // The decoder drops the direction, which is bit 23 of the Arm encoding.
            (Opcode::ADR, _, Some(Operand::Constant(offset))) if !self.thumb && chunk[2] & 0x80 != 0 => {
                Effect::Address { to, address: self.pc(address).wrapping_add(offset) }
            }
            (Opcode::ADD, _, Some(right)) => Effect::Add { to, left: left?, right },
            (Opcode::SUB, _, Some(right)) => Effect::Subtract { to, left: left?, right },
            (Opcode::AND, _, Some(right)) => Effect::And { to: Some(to), left: left?, right },
            (Opcode::TST, _, Some(right)) => Effect::And { to: None, left: left?, right },
            (Opcode::CMP, _, Some(right)) => Effect::Compare { left: left?, right },
            (Opcode::LDR, armv7::Operand::RegDerefPreindexOffset(base, offset, up, _), _) => {
                match self.literal_address(raw, address) {
                    Some(literal) => Effect::Move { to, from: Operand::Constant(self.word(literal)?.into()) },
                    None => Effect::Load { base: Operand::Register(base.number()), offset: displacement(offset, up) },
                }
            }
            _ => return None,
        })
    }
}

fn displacement(offset: u16, up: bool) -> u64 {
    if up { offset.into() } else { u64::from(offset).wrapping_neg() }
}

/// Errs towards too many registers, which only loses constants.
fn writes(raw: &armv7::Instruction) -> u32 {
    use Opcode::*;
    use armv7::Operand as Raw;
    let destinations = match raw.opcode {
        CMP | CMN | TST | TEQ | STR | STRB | STRH | STRD | STM(..) | PUSH | BX | BLX | CBZ | CBNZ => 0,
        LDRD | LDREXD | LDM(..) | UMULL | UMLAL | UMAAL | SMULL | SMLAL | SMLAL_halfword(..) | MRRC(..) => 2,
        _ => 1,
    };
    let written = raw.operands.iter().enumerate().map(|(index, operand)| match *operand {
        Raw::Reg(register) if index < destinations => 1 << register.number(),
        Raw::RegList(list) if index < destinations => u32::from(list),
        Raw::RegWBack(base, true)
        | Raw::RegDerefPreindexOffset(base, .., true)
        | Raw::RegDerefPreindexReg(base, .., true)
        | Raw::RegDerefPreindexRegShift(base, .., true)
        | Raw::RegDerefPostindexOffset(base, ..)
        | Raw::RegDerefPostindexReg(base, ..)
        | Raw::RegDerefPostindexRegShift(base, ..) => 1 << base.number(),
        _ => 0,
    });
    written.fold(0, |mask, bits| mask | bits)
}
