//! The scalar instruction set as a table: one row for each mnemonic.
//!
//! The base set is that of Cadence's Xtensa ISA. What is particular to NX cores follows the ISA reference in
//! GrigoryEvko/crucible-notes and the vendor disassembler's listings in OswaldHe/neuron-gpsimd-tool.

use super::{
    Dialect::{self, Lx, Nx},
    Flow::{self, Entry, Jump, Return, Stop},
    operand::Field::{self, *},
};

/// One instruction. Every bit outside its operands must equal the pattern's.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Form {
    pub mnemonic: &'static str,
    pub pattern: u32,
    pub mask: u32,
    pub fields: &'static [Field],
    pub flow: Flow,
    /// The one dialect that has it, if the other gives its encoding another meaning.
    pub only: Option<Dialect>,
}

const fn form(mnemonic: &'static str, pattern: u32, fields: &'static [Field]) -> Form {
    let (mut mask, mut index) = (u32::MAX, 0);
    while index < fields.len() {
        mask &= !fields[index].mask();
        index += 1;
    }
    assert!(pattern & !mask == 0, "the pattern reaches into an operand");
    Form { mnemonic, pattern, mask, fields, flow: Flow::Next, only: None }
}

impl Form {
    pub fn is_in(&self, dialect: Dialect) -> bool {
        self.only.is_none_or(|only| only == dialect)
    }

    const fn flow(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    const fn only(self, dialect: Dialect) -> Self {
        Self { only: Some(dialect), ..self }
    }
}

const fn unsigned(low: u8, width: u8, scale: i16) -> Field {
    Unsigned { low, width, scale, bias: 0 }
}

const fn biased(low: u8, scale: i16, bias: i8) -> Field {
    Unsigned { low, width: 4, scale, bias }
}

const fn offset(scale: i16) -> Field {
    unsigned(16, 8, scale)
}

const fn signed_byte(scale: i16) -> Field {
    Signed { low: 16, width: 8, scale }
}

const RRR: &[Field] = &[Ar, As, At];
const TS: &[Field] = &[At, As];
const NEAR: Field = Branch { low: 16 };
const NUMBER_S: Field = unsigned(8, 4, 1);
const NUMBER_T: Field = unsigned(4, 4, 1);
const SPECIAL_REGISTER: Field = unsigned(8, 8, 1);

pub(super) static FORMS: &[Form] = &[
    // Arithmetic and logic
    form("and", 0x100000, RRR),
    form("or", 0x200000, RRR),
    form("xor", 0x300000, RRR),
    form("add", 0x800000, RRR),
    form("addx2", 0x900000, RRR),
    form("addx4", 0xa00000, RRR),
    form("addx8", 0xb00000, RRR),
    form("sub", 0xc00000, RRR),
    form("subx2", 0xd00000, RRR),
    form("subx4", 0xe00000, RRR),
    form("subx8", 0xf00000, RRR),
    form("mul16u", 0xc10000, RRR),
    form("mul16s", 0xd10000, RRR),
    form("saltu", 0x620000, RRR),
    form("salt", 0x720000, RRR),
    form("mull", 0x820000, RRR),
    form("muluh", 0xa20000, RRR),
    form("mulsh", 0xb20000, RRR),
    form("quou", 0xc20000, RRR),
    form("quos", 0xd20000, RRR),
    form("remu", 0xe20000, RRR),
    form("rems", 0xf20000, RRR),
    form("min", 0x430000, RRR),
    form("max", 0x530000, RRR),
    form("minu", 0x630000, RRR),
    form("maxu", 0x730000, RRR),
    form("neg", 0x600000, &[Ar, At]),
    form("abs", 0x600100, &[Ar, At]),
    form("nsa", 0x40e000, TS),
    form("nsau", 0x40f000, TS),
    form("sext", 0x230000, &[Ar, As, biased(4, 1, 7)]),
    form("clamps", 0x330000, &[Ar, As, biased(4, 1, 7)]),
    form("addi", 0x00c002, &[At, As, signed_byte(1)]),
    form("addmi", 0x00d002, &[At, As, signed_byte(256)]),
    form("addi.a", 0x000035, &[Ar, As, signed_byte(1)]).only(Nx),
    form("add.n", 0x000a, RRR),
    form("addi.n", 0x000b, &[Ar, As, AddiNarrow]),
    // Moves
    form("movi", 0x00a002, &[At, Movi]),
    form("movi.n", 0x000c, &[As, MoviNarrow]),
    form("const16", 0x000004, &[At, unsigned(8, 16, 1)]).only(Nx),
    form("mov.n", 0x000d, TS),
    form("movsp", 0x001000, TS),
    form("mov.a", 0xff0050, &[Ar, As]).only(Nx),
    form("moveqz", 0x830000, RRR),
    form("movnez", 0x930000, RRR),
    form("movltz", 0xa30000, RRR),
    form("movgez", 0xb30000, RRR),
    form("movf", 0xc30000, &[Ar, As, Bt]),
    form("movt", 0xd30000, &[Ar, As, Bt]),
    // Shifts and bit fields
    form("slli", 0x010000, &[Ar, As, LeftShift]),
    form("srai", 0x210000, &[Ar, At, BitNumber { low: 8, fifth: 20 }]),
    form("srli", 0x410000, &[Ar, At, NUMBER_S]),
    form("src", 0x810000, RRR),
    form("srl", 0x910000, &[Ar, At]),
    form("sra", 0xb10000, &[Ar, At]),
    form("sll", 0xa10000, &[Ar, As]),
    form("ssr", 0x400000, &[As]),
    form("ssl", 0x401000, &[As]),
    form("ssa8l", 0x402000, &[As]),
    form("ssa8b", 0x403000, &[As]),
    form("ssai", 0x404000, &[BitNumber { low: 8, fifth: 4 }]),
    form("extui", 0x040000, &[Ar, At, BitNumber { low: 8, fifth: 16 }, biased(20, 1, 1)]),
    form("depbits", 0x0a0000, &[As, At, BitNumber { low: 20, fifth: 16 }, biased(12, 1, 1)]).only(Nx),
    // Booleans
    form("andb", 0x020000, &[Br, Bs, Bt]),
    form("andbc", 0x120000, &[Br, Bs, Bt]),
    form("orb", 0x220000, &[Br, Bs, Bt]),
    form("orbc", 0x320000, &[Br, Bs, Bt]),
    form("xorb", 0x420000, &[Br, Bs, Bt]),
    form("any4", 0x008000, &[Bt, Bs]),
    form("all4", 0x009000, &[Bt, Bs]),
    form("any8", 0x00a000, &[Bt, Bs]),
    form("all8", 0x00b000, &[Bt, Bs]),
    // Loads and stores
    form("l8ui", 0x000002, &[At, As, offset(1)]),
    form("s8i", 0x004002, &[At, As, offset(1)]),
    form("l16ui", 0x001002, &[At, As, offset(2)]),
    form("l16si", 0x009002, &[At, As, offset(2)]),
    form("s16i", 0x005002, &[At, As, offset(2)]),
    form("l32i", 0x002002, &[At, As, offset(4)]),
    form("s32i", 0x006002, &[At, As, offset(4)]),
    form("l32ai", 0x00b002, &[At, As, offset(4)]),
    form("s32c1i", 0x00e002, &[At, As, offset(4)]),
    form("s32ri", 0x00f002, &[At, As, offset(4)]),
    form("l32i.n", 0x0008, &[At, As, unsigned(12, 4, 4)]),
    form("s32i.n", 0x0009, &[At, As, unsigned(12, 4, 4)]),
    form("l32r", 0x000001, &[At, Literal]),
    form("l32e", 0x090000, &[At, As, biased(12, 4, -64)]),
    form("s32e", 0x490000, &[At, As, biased(12, 4, -64)]),
    // Branches and loops
    form("bnone", 0x000007, &[As, At, NEAR]),
    form("beq", 0x001007, &[As, At, NEAR]),
    form("blt", 0x002007, &[As, At, NEAR]),
    form("bltu", 0x003007, &[As, At, NEAR]),
    form("ball", 0x004007, &[As, At, NEAR]),
    form("bbc", 0x005007, &[As, At, NEAR]),
    form("bany", 0x008007, &[As, At, NEAR]),
    form("bne", 0x009007, &[As, At, NEAR]),
    form("bge", 0x00a007, &[As, At, NEAR]),
    form("bgeu", 0x00b007, &[As, At, NEAR]),
    form("bnall", 0x00c007, &[As, At, NEAR]),
    form("bbs", 0x00d007, &[As, At, NEAR]),
    form("bbci", 0x006007, &[As, BitNumber { low: 4, fifth: 12 }, NEAR]),
    form("bbsi", 0x00e007, &[As, BitNumber { low: 4, fifth: 12 }, NEAR]),
    form("beqz", 0x000016, &[As, Branch { low: 12 }]),
    form("bnez", 0x000056, &[As, Branch { low: 12 }]),
    form("bltz", 0x000096, &[As, Branch { low: 12 }]),
    form("bgez", 0x0000d6, &[As, Branch { low: 12 }]),
    form("beqi", 0x000026, &[As, Compared, NEAR]),
    form("bnei", 0x000066, &[As, Compared, NEAR]),
    form("blti", 0x0000a6, &[As, Compared, NEAR]),
    form("bgei", 0x0000e6, &[As, Compared, NEAR]),
    form("bltui", 0x0000b6, &[As, ComparedUnsigned, NEAR]),
    form("bgeui", 0x0000f6, &[As, ComparedUnsigned, NEAR]),
    form("bf", 0x000076, &[Bs, NEAR]),
    form("bt", 0x001076, &[Bs, NEAR]),
    form("beqz.n", 0x008c, &[As, BranchNarrow]),
    form("bnez.n", 0x00cc, &[As, BranchNarrow]),
    form("loop", 0x008076, &[As, LoopEnd]),
    form("loopnez", 0x009076, &[As, LoopEnd]),
    form("loopgtz", 0x00a076, &[As, LoopEnd]),
    // Jumps, calls and returns
    form("j", 0x000006, &[Branch { low: 6 }]).flow(Jump),
    form("jx", 0x0000a0, &[As]).flow(Jump),
    form("call0", 0x000005, &[Callee]),
    form("call8", 0x000025, &[Callee]),
    form("call4", 0x000015, &[Callee]).only(Lx),
    form("call12", 0x000035, &[Callee]).only(Lx),
    form("callx0", 0x0000c0, &[As]),
    form("callx8", 0x0000e0, &[As]),
    form("callx4", 0x0000d0, &[As]).only(Lx),
    form("callx12", 0x0000f0, &[As]).only(Lx),
    form("entry", 0x000036, &[As, unsigned(12, 12, 8)]).flow(Entry),
    form("ret", 0x000080, &[]).flow(Return),
    form("retw", 0x000090, &[]).flow(Return),
    form("ret.n", 0xf00d, &[]).flow(Return),
    form("retw.n", 0xf01d, &[]).flow(Return),
    // Special and user registers
    form("rsr", 0x030000, &[At, SPECIAL_REGISTER]),
    form("wsr", 0x130000, &[At, SPECIAL_REGISTER]),
    form("xsr", 0x610000, &[At, SPECIAL_REGISTER]),
    form("rur", 0xe30000, &[Ar, unsigned(4, 8, 1)]),
    form("wur", 0xf30000, &[At, unsigned(8, 8, 1)]),
    form("rer", 0x406000, TS),
    form("wer", 0x407000, TS),
    // Ordering, traps and register windows
    form("isync", 0x002000, &[]),
    form("rsync", 0x002010, &[]),
    form("esync", 0x002020, &[]),
    form("dsync", 0x002030, &[]),
    form("excw", 0x002080, &[]),
    form("memw", 0x0020c0, &[]),
    form("extw", 0x0020d0, &[]),
    form("nop", 0x0020f0, &[]),
    form("nop.n", 0xf03d, &[]),
    form("syscall", 0x005000, &[]),
    form("simcall", 0x005100, &[]),
    form("ill", 0x000000, &[]).flow(Stop),
    form("ill.n", 0xf06d, &[]).flow(Stop),
    form("halt", 0x005200, &[NUMBER_T]).flow(Stop),
    form("break", 0x004000, &[NUMBER_S, NUMBER_T]),
    form("break.n", 0xf02d, &[NUMBER_S]),
    form("waiti", 0x007000, &[NUMBER_S]),
    form("rsil", 0x006000, &[At, NUMBER_S]),
    form("rfe", 0x003000, &[]).flow(Stop),
    form("rfue", 0x003100, &[]).flow(Stop),
    form("rfde", 0x003200, &[]).flow(Stop),
    form("rfwo", 0x003400, &[]).flow(Stop),
    form("rfwu", 0x003500, &[]).flow(Stop),
    form("rfme", 0x003020, &[]).flow(Stop),
    form("rfdo", 0xf1e000, &[]).flow(Stop),
    form("rfdd", 0xf1e010, &[]).flow(Stop),
    form("rfi", 0x003010, &[NUMBER_S]).flow(Stop),
    form("rotw", 0x408000, &[Signed { low: 4, width: 4, scale: 1 }]),
    form("spillw", 0x003600, &[]).only(Nx),
    form("tossw", 0x003700, &[]).only(Nx),
    // Caches and address translation
    form("dpfr", 0x007002, &[As, offset(4)]),
    form("dpfw", 0x007012, &[As, offset(4)]),
    form("dpfro", 0x007022, &[As, offset(4)]),
    form("dpfwo", 0x007032, &[As, offset(4)]),
    form("dhwb", 0x007042, &[As, offset(4)]),
    form("dhwbi", 0x007052, &[As, offset(4)]),
    form("dhi", 0x007062, &[As, offset(4)]),
    form("dii", 0x007072, &[As, offset(4)]),
    form("ipf", 0x0070c2, &[As, offset(4)]),
    form("ihi", 0x0070e2, &[As, offset(4)]),
    form("iii", 0x0070f2, &[As, offset(4)]),
    form("dpfl", 0x007082, &[As, unsigned(20, 4, 16)]),
    form("dhu", 0x027082, &[As, unsigned(20, 4, 16)]),
    form("diu", 0x037082, &[As, unsigned(20, 4, 16)]),
    form("diwb", 0x047082, &[As, unsigned(20, 4, 16)]),
    form("diwbi", 0x057082, &[As, unsigned(20, 4, 16)]),
    form("ipfl", 0x0070d2, &[As, unsigned(20, 4, 16)]),
    form("ihu", 0x0270d2, &[As, unsigned(20, 4, 16)]),
    form("iiu", 0x0370d2, &[As, unsigned(20, 4, 16)]),
    form("lict", 0xf10000, TS),
    form("sict", 0xf11000, TS),
    form("licw", 0xf12000, TS),
    form("sicw", 0xf13000, TS),
    form("ldct", 0xf18000, TS),
    form("sdct", 0xf19000, TS),
    form("ritlb0", 0x503000, TS),
    form("pitlb", 0x505000, TS),
    form("witlb", 0x506000, TS),
    form("ritlb1", 0x507000, TS),
    form("rdtlb0", 0x50b000, TS),
    form("pdtlb", 0x50d000, TS),
    form("wdtlb", 0x50e000, TS),
    form("rdtlb1", 0x50f000, TS),
    form("iitlb", 0x504000, &[As]),
    form("idtlb", 0x50c000, &[As]),
];

/// The name of a special register whose number means the same on every core.
pub(super) fn special_register(number: i32) -> Option<&'static str> {
    Some(match number {
        0x00 => "lbeg",
        0x01 => "lend",
        0x02 => "lcount",
        0x03 => "sar",
        0x04 => "br",
        0x28 => "prefctl",
        0x5a => "mpuenb",
        0x5c => "mpucfg",
        0x5f => "eraccess",
        0x61 => "memctl",
        0x62 => "cacheadrdis",
        0x63 => "atomctl",
        0x68 => "ddr",
        0xb0 => "configid0",
        0xd0 => "configid1",
        0xe0 => "cpenable",
        0xe6 => "ps",
        0xe7 => "vecbase",
        0xe8 => "exccause",
        0xea => "ccount",
        0xeb => "prid",
        0xee => "excvaddr",
        0xf0 => "ccompare0",
        0xf1 => "ccompare1",
        0xf2 => "ccompare2",
        0xf4 => "misc0",
        0xf5 => "misc1",
        0xf8 => "isl",
        0xf9 => "ksl",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::FORMS;

    #[test]
    fn no_word_matches_two_rows_of_one_dialect() {
        for (index, first) in FORMS.iter().enumerate() {
            for second in &FORMS[..index] {
                let share_dialect = first.only.is_none() || second.only.is_none() || first.only == second.only;
                let overlap = (first.pattern ^ second.pattern) & first.mask & second.mask == 0;
                assert!(!(share_dialect && overlap), "{} and {}", first.mnemonic, second.mnemonic);
            }
        }
    }
}
