//! x86-64.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, InstructionInfoFactory, IntelFormatter, Mnemonic, OpAccess, OpKind,
};

use super::instruction::{Effect, Flow, Instruction, Operand, Register};

const RCX: Register = 1;

/// Decodes all of `bytes`, which start at `address`.
pub(super) fn decode(bytes: &[u8], address: u64) -> Vec<Instruction> {
    let mut formatter = formatter();
    let mut factory = InstructionInfoFactory::new();
    let decoded = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter().map(|raw| {
        let mut text = String::new();
        formatter.format(&raw, &mut text);
        let written = factory.info(&raw).used_registers().iter().filter(|used| {
            !matches!(used.access(), OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
        });
        Instruction {
            effect: effect(&raw).unwrap_or(Effect::Other),
            flow: flow(&raw),
            writes: written.filter_map(|used| number(used.register())).fold(0, |mask, number| mask | 1 << number),
            narrow: raw.op0_kind() == OpKind::Register && raw.op0_register().size() <= 4
                || raw.op0_kind() == OpKind::Memory && raw.memory_size().size() <= 4,
            ..Instruction::opaque(raw.ip(), raw.len(), text)
        }
    });
    decoded.collect()
}

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    formatter
}

fn number(register: iced_x86::Register) -> Option<Register> {
    register.is_gpr().then(|| register.full_register().number() as Register)
}

/// Writing 8 or 16 bits keeps the rest of a register, so only the wider forms are followed.
fn wide_register(register: iced_x86::Register) -> Option<Register> {
    number(register).filter(|_| register.size() >= 4)
}

fn operand(raw: &iced_x86::Instruction, index: u32) -> Option<Operand> {
    match raw.op_kind(index) {
        OpKind::Register => wide_register(raw.op_register(index)).map(Operand::Register),
        _ => raw.try_immediate(index).ok().map(Operand::Constant),
    }
}

fn effect(raw: &iced_x86::Instruction) -> Option<Effect> {
    let to = || wide_register(raw.op0_register());
    let (left, right) = (|| operand(raw, 0), || operand(raw, 1));
    let repeat = |copies| Effect::Repeat { copies, count: RCX, unit: raw.memory_size().size() as u64 };
    Some(match raw.mnemonic() {
        Mnemonic::Movsb | Mnemonic::Movsw | Mnemonic::Movsd | Mnemonic::Movsq if raw.has_rep_prefix() => repeat(true),
        Mnemonic::Stosb | Mnemonic::Stosw | Mnemonic::Stosd | Mnemonic::Stosq if raw.has_rep_prefix() => repeat(false),
        Mnemonic::Call | Mnemonic::Jmp if raw.is_ip_rel_memory_operand() => {
            Effect::Load { base: Operand::Constant(raw.ip_rel_memory_address()), offset: 0 }
        }
        Mnemonic::Lea if raw.is_ip_rel_memory_operand() => {
            Effect::Address { to: to()?, address: raw.ip_rel_memory_address() }
        }
        Mnemonic::Lea if raw.memory_index() == iced_x86::Register::None => Effect::Add {
            to: to()?,
            left: Operand::Register(wide_register(raw.memory_base())?),
            right: Operand::Constant(raw.memory_displacement64()),
        },
        Mnemonic::Mov => Effect::Move { to: to()?, from: right()? },
        Mnemonic::Xor if left() == right() => Effect::Move { to: to()?, from: Operand::Constant(0) },
        Mnemonic::Inc => Effect::Add { to: to()?, left: left()?, right: Operand::Constant(1) },
        Mnemonic::Add => Effect::Add { to: to()?, left: left()?, right: right()? },
        Mnemonic::Sub => Effect::Subtract { to: to()?, left: left()?, right: right()? },
        Mnemonic::Shr => Effect::ShiftRight { to: to()?, by: raw.try_immediate(1).ok()? },
        Mnemonic::And => Effect::And { to: Some(to()?), left: left()?, right: right()? },
        Mnemonic::Test => Effect::And { to: None, left: left()?, right: right()? },
        Mnemonic::Cmp => Effect::Compare { left: left()?, right: right()? },
        _ => return None,
    })
}

fn flow(raw: &iced_x86::Instruction) -> Flow {
    let target = raw.near_branch_target();
    match raw.flow_control() {
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::ConditionalBranch => {
            let inclusive = matches!(raw.mnemonic(), Mnemonic::Jbe | Mnemonic::Ja | Mnemonic::Jle | Mnemonic::Jg);
            Flow::Branch { target, inclusive }
        }
        FlowControl::Call if raw.is_call_near() => Flow::Call(Some(target)),
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(None),
        FlowControl::Return | FlowControl::IndirectBranch | FlowControl::Exception => Flow::End,
        _ => Flow::Next,
    }
}
