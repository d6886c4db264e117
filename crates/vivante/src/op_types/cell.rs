//! One cell of a type table: an element type with its quantisation.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// An element type, with OpenVX's code for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the types")]
pub enum Element {
    I8 = 0x2,
    U8 = 0x3,
    I16 = 0x4,
    U16 = 0x5,
    I32 = 0x6,
    U32 = 0x7,
    I64 = 0x8,
    U64 = 0x9,
    F32 = 0xa,
    F64 = 0xb,
    F16 = 0xf,
    Bool = 0x11,
    Bf16 = 0x81a,
    I4 = 0x81c,
    U4 = 0x81d,
    F8E4M3 = 0x81e,
    F8E5M2 = 0x81f,
}

/// How a tensor's integers stand for real numbers, with ovxlib's code for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantization {
    /// Plain numbers.
    None = 0,
    /// A power-of-two scale ("dynamic fixed point").
    FixedPoint = 1,
    /// One scale and a zero point.
    Asymmetric = 2,
    /// A scale for each channel, and no zero point.
    SymmetricPerChannel = 3,
    /// One scale, and no zero point.
    Symmetric = 4,
    /// A scale and a zero point for each channel.
    AsymmetricPerChannel = 5,
    /// One scale for 8-bit floats.
    Float8 = 6,
    /// A scale for each channel of 8-bit floats.
    Float8PerChannel = 7,
}

/// The three spellings of a value: ours, the C source's and the log's.
struct Spelling<T> {
    value: T,
    ours: &'static str,
    source: &'static str,
    log: &'static str,
}

const fn spelled<T>(value: T, ours: &'static str, source: &'static str, log: &'static str) -> Spelling<T> {
    Spelling { value, ours, source, log }
}

const ELEMENTS: [Spelling<Element>; 17] = [
    spelled(Element::I8, "i8", "D_I8", "INT8"),
    spelled(Element::U8, "u8", "D_U8", "UINT8"),
    spelled(Element::I16, "i16", "D_I16", "INT16"),
    spelled(Element::U16, "u16", "D_U16", "UINT16"),
    spelled(Element::I32, "i32", "D_I32", "INT32"),
    spelled(Element::U32, "u32", "D_U32", "UINT32"),
    spelled(Element::I64, "i64", "D_I64", "INT64"),
    spelled(Element::U64, "u64", "D_U64", "UINT64"),
    spelled(Element::F32, "f32", "D_F32", "FLOAT32"),
    spelled(Element::F64, "f64", "D_F64", "FLOAT64"),
    spelled(Element::F16, "f16", "D_F16", "FLOAT16"),
    spelled(Element::Bool, "bool", "D_BOOL8", "BOOL8"),
    spelled(Element::Bf16, "bf16", "D_BF16", "BFLOAT16"),
    spelled(Element::I4, "i4", "D_I4", "INT4"),
    spelled(Element::U4, "u4", "D_U4", "UINT4"),
    spelled(Element::F8E4M3, "f8e4m3", "D_F8_E4M3", "FLOAT8_E4M3"),
    spelled(Element::F8E5M2, "f8e5m2", "D_F8_E5M2", "FLOAT8_E5M2"),
];

/// In the order of their codes.
const QUANTIZATIONS: [Spelling<Quantization>; 8] = [
    spelled(Quantization::None, "", "Q_NONE", ""),
    spelled(Quantization::FixedPoint, "dfp", "Q_DFP", "DFP"),
    spelled(Quantization::Asymmetric, "asym", "Q_ASYM", "ASYM"),
    spelled(Quantization::SymmetricPerChannel, "sym-pc", "Q_SYM_PC", "SYMM PC"),
    spelled(Quantization::Symmetric, "sym", "Q_SYM", "SYM"),
    spelled(Quantization::AsymmetricPerChannel, "asym-pc", "Q_ASYM_PC", "ASYM PC"),
    spelled(Quantization::Float8, "fp8", "Q_FP8", "FP8"),
    spelled(Quantization::Float8PerChannel, "fp8-pc", "Q_FP8_PC", "FP8 PC"),
];

/// A tensor's type as ovxlib compares it. It is written `u8:asym`, `f32`, or `-` for a tensor that is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cell(pub(super) u32);

impl Cell {
    /// An optional tensor that is not given.
    pub const ABSENT: Self = Self(0);

    const QUANTIZATION_SHIFT: u32 = 8;
    /// Bit 0x800 belongs to the element, which leaves the quantisation three bits.
    const QUANTIZATION_MASK: u32 = 0x700;

    /// The cell of a tensor.
    pub const fn new(element: Element, quantization: Quantization) -> Self {
        Self(element as u32 | (quantization as u32) << Self::QUANTIZATION_SHIFT)
    }

    /// The element type; `None` for an absent tensor, or a code that is not known.
    pub fn element(self) -> Option<Element> {
        self.element_spelling().map(|spelling| spelling.value)
    }

    /// The quantisation.
    pub fn quantization(self) -> Quantization {
        self.quantization_spelling().value
    }

    fn element_spelling(self) -> Option<&'static Spelling<Element>> {
        ELEMENTS.iter().find(|spelling| spelling.value as u32 == self.0 & !Self::QUANTIZATION_MASK)
    }

    fn quantization_spelling(self) -> &'static Spelling<Quantization> {
        &QUANTIZATIONS[((self.0 & Self::QUANTIZATION_MASK) >> Self::QUANTIZATION_SHIFT) as usize]
    }

    /// Whether a tensor of this type passes where a row has `listed`. An unquantised tensor passes for any
    /// quantisation of its element type.
    pub(super) fn passes_for(self, listed: Self) -> bool {
        self == listed || self.0 == listed.0 & 0xff
    }

    /// The bits that one identifier in an `IO_TYPE` row stands for.
    pub(super) fn source_bits(identifier: &str) -> Option<u32> {
        let element = ELEMENTS.iter().find(|spelling| spelling.source == identifier);
        let quantization = QUANTIZATIONS.iter().find(|spelling| spelling.source == identifier);
        match identifier {
            "D_NONE" | "0" => Some(0),
            // Some rows lack the `D_`. They compile, because an unrelated enum has these names, but to the codes of
            // the 64-bit integers; compiled libraries hold those codes.
            "F16" => Some(Element::I64 as u32),
            "F32" => Some(Element::U64 as u32),
            _ => element
                .map(|spelling| spelling.value as u32)
                .or(quantization.map(|spelling| (spelling.value as u32) << Self::QUANTIZATION_SHIFT)),
        }
    }

    /// Reads a type as ovxlib logs it, such as `SYMM PC INT8`.
    pub(super) fn from_log(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (element, quantization) = words.split_last()?;
        let quantization = quantization.join(" ");
        let element = ELEMENTS.iter().find(|spelling| spelling.log.eq_ignore_ascii_case(element))?;
        let quantization = QUANTIZATIONS.iter().find(|spelling| spelling.log.eq_ignore_ascii_case(&quantization))?;
        Some(Self::new(element.value, quantization.value))
    }

    /// Several cells as one comma-separated text.
    pub fn join(cells: &[Self]) -> String {
        cells.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.element_spelling(), self.quantization_spelling().ours) {
            _ if *self == Self::ABSENT => f.pad("-"),
            (None, _) => f.pad(&format!("{:#x}", self.0)),
            (Some(element), "") => f.pad(element.ours),
            (Some(element), quantization) => f.pad(&format!("{}:{quantization}", element.ours)),
        }
    }
}

impl FromStr for Cell {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (element, quantization) = text.split_once(':').unwrap_or((text, ""));
        let element = ELEMENTS.iter().find(|spelling| spelling.ours == element);
        let quantization = QUANTIZATIONS.iter().find(|spelling| spelling.ours == quantization);
        let named =
            element.zip(quantization).map(|(element, quantization)| Self::new(element.value, quantization.value));
        let raw = || u32::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(Self);
        named
            .or((text == "-").then_some(Self::ABSENT))
            .or_else(raw)
            .ok_or_else(|| format!("{text:?} is not a tensor type such as f32, u8:asym or i8:sym-pc"))
    }
}

impl From<Cell> for String {
    fn from(cell: Cell) -> Self {
        cell.to_string()
    }
}

impl TryFrom<String> for Cell {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_survives_being_written_and_read() {
        for code in 0..0x1100 {
            assert_eq!(Cell(code).to_string().parse(), Ok(Cell(code)));
        }
    }

    #[test]
    fn bit_0x800_belongs_to_the_element() {
        assert_eq!(Cell::join(&[Cell(0xa1d), Cell(0x81a), Cell(0x302), Cell(0)]), "u4:asym, bf16, i8:sym-pc, -");
    }

    #[test]
    fn only_an_unquantised_tensor_passes_for_another_quantisation() {
        let [plain, asymmetric, fixed] = ["u8", "u8:asym", "u8:dfp"].map(|text| text.parse::<Cell>().unwrap());
        assert!(plain.passes_for(asymmetric));
        assert!(!asymmetric.passes_for(plain) && !fixed.passes_for(asymmetric));
        assert!(!Cell(0x81d).passes_for(Cell(0xa1d)), "the vendor takes bit 0x800 for quantisation");
    }
}
