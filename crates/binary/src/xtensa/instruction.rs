//! One scalar instruction: finding its row in the table, and reading its operands.

use std::{fmt, sync::LazyLock};

use super::{
    Operand,
    length::scalar_length,
    table::{FORMS, Form, special_register},
};

/// The two families of cores, which give a few encodings different meanings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// NX cores, Neuron's among them. They have `const16`, and use the encoding of `call12` for `addi.a`.
    #[default]
    Nx,
    /// LX cores. What their options and extensions put in the space of `const16` and `depbits` is not decoded.
    Lx,
}

/// What an instruction means for the one after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The next one can follow: everything but the below, branches and calls included.
    Next,
    /// It opens a function.
    Entry,
    /// It always jumps.
    Jump,
    /// It returns from a function.
    Return,
    /// It halts, traps or leaves an exception handler.
    Stop,
}

impl Flow {
    /// Whether what follows may be padding or data.
    pub fn ends_run(self) -> bool {
        matches!(self, Self::Jump | Self::Return | Self::Stop)
    }
}

/// A decoded scalar instruction. It displays as assembly text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    form: &'static Form,
    word: u32,
    address: u32,
}

/// The rows that a word can match, by [`key`], so that decoding tries one or two rows and not two hundred.
static CANDIDATES: LazyLock<Vec<Vec<&Form>>> = LazyLock::new(|| {
    let mut candidates = vec![Vec::new(); 1 << 12];
    for form in FORMS {
        let op0 = form.pattern & 0xf;
        let (pattern, mask) = (key(form.pattern, op0), key(form.mask, op0) & 0xff);
        for low in (0..256).filter(|low| (low ^ pattern) & mask == 0) {
            candidates[pattern & !0xff | low].push(form);
        }
    }
    candidates
});

/// For each dialect and [`key`], whether every word with that key is a bundle, or an instruction that names no address
/// and lets the next one follow.
static PLAIN: LazyLock<[[bool; 1 << 12]; 2]> = LazyLock::new(|| {
    [Dialect::Nx, Dialect::Lx].map(|dialect| {
        std::array::from_fn(|key| {
            let op0 = key as u32 >> 8;
            let Some(length) = scalar_length(op0 as u8) else { return true };
            let outside_key = !(if op0 == 0 { 0xff_000f } else { 0xf0ff }) & ((1 << (8 * length)) - 1);
            let is_plain = |form: &&Form| {
                form.mask & outside_key == 0
                    && form.flow == Flow::Next
                    && !form.fields.iter().any(|field| field.is_address())
            };
            CANDIDATES[key].iter().filter(|form| form.is_in(dialect)).any(is_plain)
        })
    })
});

/// A test of whether the first bytes of an item, as a word, make it one that a score only needs the length of.
pub(super) fn plain_test(dialect: Dialect) -> impl Fn(u32) -> bool {
    let plain = &PLAIN[dialect as usize];
    move |word| plain[key(word, word & 0xf) & 0xfff]
}

/// The major opcode, with the two nibbles that say most about a word that has it.
fn key(word: u32, op0: u32) -> usize {
    let minor = if op0 == 0 { word >> 16 } else { word >> 8 & 0xf0 | word >> 4 & 0xf };
    (op0 << 8 | minor & 0xff) as usize
}

impl Instruction {
    /// The scalar instruction that `bytes` starts with. `None` for a bundle, a cut-off instruction or an unknown one.
    pub fn decode(bytes: &[u8], address: u32, dialect: Dialect) -> Option<Self> {
        let word = match (scalar_length(*bytes.first()?)?, bytes) {
            (2, &[low, high, ..]) => u32::from_le_bytes([low, high, 0, 0]),
            (3, &[low, middle, high, ..]) => u32::from_le_bytes([low, middle, high, 0]),
            _ => return None,
        };
        let matches = |form: &&&Form| word & form.mask == form.pattern && form.is_in(dialect);
        CANDIDATES[key(word, word & 0xf)].iter().find(matches).map(|form| Self { form, word, address })
    }

    /// Its name, such as `l32i.n`.
    pub fn mnemonic(&self) -> &'static str {
        self.form.mnemonic
    }

    /// Where it is.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// Its length in bytes, two or three.
    pub fn size(&self) -> usize {
        scalar_length(self.word as u8).unwrap_or_default()
    }

    /// What it means for the instruction after it.
    pub fn flow(&self) -> Flow {
        self.form.flow
    }

    /// Its operands, in assembly order.
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.form.fields.iter().map(|field| field.read(self.word, self.address))
    }

    /// The address that it names: a branch target, a loop's end, a callee or a literal.
    pub fn target(&self) -> Option<u32> {
        match self.form.fields.last().filter(|field| field.is_address())?.read(self.word, self.address) {
            Operand::Address(address) => Some(address),
            _ => None,
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.mnemonic())?;
        if matches!(self.mnemonic(), "rsr" | "wsr" | "xsr")
            && let [register, Operand::Immediate(number)] = self.operands().collect::<Vec<_>>()[..]
            && let Some(name) = special_register(number)
        {
            return write!(f, ".{name} {register}");
        }
        let separators = std::iter::once(" ").chain(std::iter::repeat(", "));
        separators.zip(self.operands()).try_for_each(|(separator, operand)| write!(f, "{separator}{operand}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &[u8], address: u32, dialect: Dialect) -> Option<String> {
        Instruction::decode(bytes, address, dialect).map(|instruction| instruction.to_string())
    }

    #[test]
    fn decodes_what_the_vendor_disassembler_prints() {
        let cases: [(&[u8], u32, &str); 22] = [
            (&[0x06, 0xcb, 0x00], 0x2e68, "j 0x3198"),
            (&[0xe5, 0x0a, 0xff], 0x3074, "call8 0x2124"),
            (&[0x34, 0x14, 0x08], 0, "const16 a3, 0x814"),
            (&[0xa0, 0x02, 0x00], 0, "jx a2"),
            (&[0x22, 0xc2, 0xbf], 0, "addi a2, a2, -65"),
            (&[0x32, 0xa0, 0xb1], 0, "movi a3, 177"),
            (&[0xa2, 0xaf, 0xc0], 0, "movi a10, -64"),
            (&[0x27, 0xb3, 0x02], 0x2e65, "bgeu a3, a2, 0x2e6b"),
            (&[0x30, 0x22, 0xa0], 0, "addx4 a2, a2, a3"),
            (&[0x28, 0x02], 0, "l32i.n a2, a2, 0"),
            (&[0x36, 0x81, 0x43], 0, "entry a1, 0x21c0"),
            (&[0x1d, 0xf0], 0, "retw.n"),
            (&[0x20, 0xeb, 0x03], 0, "rsr.prid a2"),
            (&[0x00, 0x52, 0x00], 0, "halt 0"),
            (&[0x9c, 0xb2], 0x15, "beqz.n a2, 0x34"),
            (&[0xb6, 0x26, 0x25], 0x17, "bltui a6, 2, 0x40"),
            (&[0x07, 0xe3, 0xf4], 0x24, "bbsi a3, 0, 0x1c"),
            (&[0x01, 0xc6, 0x60], 0x35, "l32r a0, 0xfffd8350"),
            (&[0x40, 0x28, 0x01], 0, "slli a2, a8, 28"),
            (&[0x4c, 0x06], 0, "movi.n a6, 64"),
            (&[0x20, 0x02, 0x9a], 0, "depbits a2, a2, 9, 1"),
            (&[0x50, 0x2a, 0xff], 0, "mov.a a2, a10"),
        ];
        for (bytes, address, expected) in cases {
            assert_eq!(text(bytes, address, Dialect::Nx).as_deref(), Some(expected));
        }
    }

    #[test]
    fn the_dialect_decides_a_reused_encoding() {
        assert_eq!(text(&[0x35, 0x2e, 0x02], 0, Dialect::Nx).unwrap(), "addi.a a2, a14, 2");
        assert_eq!(text(&[0x35, 0x2e, 0x02], 0, Dialect::Lx).unwrap(), "call12 0x22e4");
        assert_eq!(text(&[0x34, 0x14, 0x08], 0, Dialect::Lx), None);
    }

    #[test]
    fn bundles_and_cut_off_instructions_are_not_decoded() {
        for bytes in [&[][..], &[0x06, 0xcb], &[0x1d], &[0x2e; 16], &[0x2f; 16]] {
            assert_eq!(text(bytes, 0, Dialect::Nx), None);
        }
    }

    #[test]
    fn a_plain_word_decodes_to_a_plain_instruction() {
        let is_plain = plain_test(Dialect::Nx);
        let scalar = (0..1u32 << 24).step_by(97).filter(|word| word & 0xf < 0xe && is_plain(*word));
        let decoded: Vec<_> =
            scalar.map(|word| Instruction::decode(&word.to_le_bytes(), 0, Dialect::Nx).unwrap()).collect();
        assert!(decoded.len() > 50_000 && decoded.iter().all(|it| it.flow() == Flow::Next && it.target().is_none()));
    }

    #[test]
    fn the_index_finds_every_row_whatever_its_operands() {
        for form in FORMS {
            for word in [form.pattern, form.pattern | !form.mask] {
                let found = Instruction::decode(&word.to_le_bytes(), u32::MAX, form.only.unwrap_or_default()).unwrap();
                assert!(found.to_string().starts_with(form.mnemonic) && found.form == form, "{found}");
            }
        }
    }
}
