//! A model's inputs and outputs.

use std::fmt;

use serde::{Deserialize, Serialize};
use zerocopy::{
    FromBytes, Immutable, KnownLayout, Unaligned,
    little_endian::{F32, I32, U32},
};

use super::{Damage, Nbg, Promises, TableKind, padded_name, v1};

/// Element types by their code. Those other than f32, f16, u8, i8 and i16 were not seen in a file.
const FORMATS: [&str; 17] =
    ["f32", "f16", "u8", "i8", "u16", "i16", "char", "bf16", "i32", "u32", "i64", "u64", "f64", "i4", "u4", "", "bool"];
const NAME_SIZE: usize = 64;
/// The kind of object that has a shape, as against an image, an array or a scalar.
const TENSOR: u32 = 0;

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// Its name, which is often generic and need not be unique.
    pub name: String,
    /// Its dimensions, outermost first. The file stores them the other way round.
    pub shape: Vec<u32>,
    /// Its element type, such as `u8`.
    pub dtype: String,
    /// How its integers stand for real numbers; `None` for plain numbers.
    pub quantization: Option<Quantization>,
}

/// How integers stand for real numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Quantization {
    /// `real = integer / 2^position`.
    FixedPoint {
        /// The number of fractional bits.
        position: i32,
    },
    /// `real = (integer - zero_point) * scale`.
    Affine {
        /// The shortest decimal that gives the stored 32-bit float.
        scale: f64,
        /// The integer that stands for zero.
        zero_point: i32,
    },
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FixedPoint { position } => write!(f, "fixed point, {position} fractional bits"),
            Self::Affine { scale, zero_point } => write!(f, "scale {scale}, zero point {zero_point}"),
        }
    }
}

impl Port {
    /// The shape as `1x3x224x224`.
    pub fn shape_text(&self) -> String {
        self.shape.iter().map(u32::to_string).collect::<Vec<_>>().join("x")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.name, self.shape_text(), self.dtype)?;
        self.quantization.map_or(Ok(()), |quantization| write!(f, " ({quantization})"))
    }
}

/// A record up to its name. Version 2 keeps the position and the scale in one word.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Record<const DIMENSIONS: usize, const SCALE_WORDS: usize> {
    rank: U32,
    dimensions: [U32; DIMENSIONS],
    format: U32,
    object: U32,
    quantization: U32,
    position_then_scale: [[u8; 4]; SCALE_WORDS],
    zero_point: I32,
}

pub(super) fn read(nbg: &Nbg, kind: TableKind, promises: &Promises) -> Result<Vec<Port>, Option<Damage>> {
    match nbg.version {
        ..v1::PORT_NAMES => Record::<4, 2>::read_all(nbg, kind, promises, 0),
        v1::PORT_NAMES..v1::SIX_DIMENSIONS => Record::<4, 2>::read_all(nbg, kind, promises, NAME_SIZE),
        v1::SIX_DIMENSIONS..0x2_0000 => Record::<6, 2>::read_all(nbg, kind, promises, NAME_SIZE),
        _ => Record::<6, 1>::read_all(nbg, kind, promises, NAME_SIZE),
    }
}

impl<const DIMENSIONS: usize, const SCALE_WORDS: usize> Record<DIMENSIONS, SCALE_WORDS> {
    fn read_all(
        nbg: &Nbg,
        kind: TableKind,
        promises: &Promises,
        name_size: usize,
    ) -> Result<Vec<Port>, Option<Damage>> {
        let (start, records) = nbg.records(kind, promises, size_of::<Self>() + name_size)?;
        let port = |(index, bytes): (usize, &[u8])| {
            let (record, name) = Self::ref_from_prefix(bytes).map_err(|_| None)?;
            let damage = |problem| Some(Damage::new(kind, start, format!("has a record {index} with {problem}")));
            record.port(padded_name(&name[..name_size])).map_err(damage)
        };
        records.enumerate().map(port).collect()
    }

    fn port(&self, name: String) -> Result<Port, String> {
        let dimensions = self.dimensions.get(..self.rank.get() as usize);
        let dimensions =
            dimensions.ok_or_else(|| format!("{} dimensions, where at most {DIMENSIONS} fit", self.rank))?;
        let shape: Vec<_> = dimensions.iter().rev().map(|dimension| dimension.get()).collect();
        if self.object == TENSOR && shape.contains(&0) {
            return Err("a dimension of zero".into());
        }
        let dtype = FORMATS.get(self.format.get() as usize).filter(|name| !name.is_empty());
        let dtype = dtype.ok_or_else(|| format!("the unknown element type {}", self.format))?.to_string();
        let position = I32::from_bytes(self.position_then_scale[0]).get();
        let scale = F32::from_bytes(self.position_then_scale[SCALE_WORDS - 1]).get();
        let quantization = match self.quantization.get() {
            0 => None,
            1 => Some(Quantization::FixedPoint { position }),
            2 if scale.is_finite() => Some(Quantization::Affine {
                scale: scale.to_string().parse().unwrap_or(scale.into()),
                zero_point: self.zero_point.get(),
            }),
            2 => return Err(format!("the scale {scale}")),
            other => return Err(format!("the unknown quantisation {other}")),
        };
        Ok(Port { name, shape, dtype, quantization })
    }
}
