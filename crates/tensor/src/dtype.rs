//! Element types.

use std::fmt;

/// The type of a tensor's elements. All are stored little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    /// One byte, 0 or 1.
    Bool,
    /// Unsigned, 8 bits.
    U8,
    /// Signed, 8 bits.
    I8,
    /// Unsigned, 16 bits.
    U16,
    /// Signed, 16 bits.
    I16,
    /// Unsigned, 32 bits.
    U32,
    /// Signed, 32 bits.
    I32,
    /// Unsigned, 64 bits.
    U64,
    /// Signed, 64 bits.
    I64,
    /// 8-bit float with 3 exponent bits and infinities.
    F8E3M4,
    /// 8-bit float with 4 exponent bits and infinities, which reaches 240.
    F8E4M3,
    /// 8-bit float with 4 exponent bits and no infinities, which reaches 448.
    F8E4M3Fn,
    /// 8-bit float with 5 exponent bits and infinities.
    F8E5M2,
    /// IEEE half precision.
    F16,
    /// The upper half of a float32.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

/// How each type is spelled, in the order of the enum.
struct Spelling {
    dtype: Dtype,
    name: &'static str,
    /// The kind and size in a `.npy` header, if NumPy has the type.
    numpy: Option<&'static str>,
    safetensors: Option<&'static str>,
}

const fn row(
    dtype: Dtype,
    name: &'static str,
    numpy: Option<&'static str>,
    safetensors: Option<&'static str>,
) -> Spelling {
    Spelling { dtype, name, numpy, safetensors }
}

const SPELLINGS: [Spelling; 17] = [
    row(Dtype::Bool, "bool", Some("b1"), Some("BOOL")),
    row(Dtype::U8, "uint8", Some("u1"), Some("U8")),
    row(Dtype::I8, "int8", Some("i1"), Some("I8")),
    row(Dtype::U16, "uint16", Some("u2"), Some("U16")),
    row(Dtype::I16, "int16", Some("i2"), Some("I16")),
    row(Dtype::U32, "uint32", Some("u4"), Some("U32")),
    row(Dtype::I32, "int32", Some("i4"), Some("I32")),
    row(Dtype::U64, "uint64", Some("u8"), Some("U64")),
    row(Dtype::I64, "int64", Some("i8"), Some("I64")),
    row(Dtype::F8E3M4, "float8_e3m4", None, None),
    row(Dtype::F8E4M3, "float8_e4m3", None, None),
    row(Dtype::F8E4M3Fn, "float8_e4m3fn", None, Some("F8_E4M3")),
    row(Dtype::F8E5M2, "float8_e5m2", None, Some("F8_E5M2")),
    row(Dtype::F16, "float16", Some("f2"), Some("F16")),
    row(Dtype::Bf16, "bfloat16", None, Some("BF16")),
    row(Dtype::F32, "float32", Some("f4"), Some("F32")),
    row(Dtype::F64, "float64", Some("f8"), Some("F64")),
];

impl Dtype {
    /// The type that NumPy, `ml_dtypes` or the Neuron compiler calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "float32" | "float32r" => Some(Self::F32),
            "float8e3" => Some(Self::F8E3M4),
            "float8e4" => Some(Self::F8E4M3),
            "float8e5" => Some(Self::F8E5M2),
            _ => Self::spelled(|row| row.name == name),
        }
    }

    /// Its name in NumPy or `ml_dtypes`.
    pub fn name(self) -> &'static str {
        SPELLINGS[self as usize].name
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::F8E3M4 | Self::F8E4M3 | Self::F8E4M3Fn | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        self as u8 >= Self::F8E3M4 as u8
    }

    /// Whether it is a floating-point type of fewer than 32 bits, so that float32 holds each of its values.
    pub const fn is_narrow_float(self) -> bool {
        self.is_float() && self.size() < 4
    }

    /// Its kind and size as NumPy writes them (`f4`), if NumPy has the type.
    pub fn numpy_code(self) -> Option<&'static str> {
        SPELLINGS[self as usize].numpy
    }

    /// The inverse of [`Dtype::numpy_code`].
    pub fn from_numpy_code(code: &str) -> Option<Self> {
        Self::spelled(|row| row.numpy == Some(code))
    }

    pub(crate) fn safetensors_code(self) -> Option<&'static str> {
        SPELLINGS[self as usize].safetensors
    }

    pub(crate) fn from_safetensors_code(code: &str) -> Option<Self> {
        Self::spelled(|row| row.safetensors == Some(code))
    }

    fn spelled(test: impl Fn(&Spelling) -> bool) -> Option<Self> {
        SPELLINGS.iter().find(|row| test(row)).map(|row| row.dtype)
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_in_the_order_of_the_enum() {
        for (place, row) in SPELLINGS.iter().enumerate() {
            assert_eq!((row.dtype as usize, Dtype::from_name(row.name)), (place, Some(row.dtype)));
        }
    }
}
