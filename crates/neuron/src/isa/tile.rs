//! The parts of SBUF and PSUM that an instruction names, whatever its layout.

use super::{
    BiasSource, DataType, ExtendedSpec, ImmediateSource, Operands, PARTITIONS, PSUM_BASE, Pattern, SBUF_PARTITION_STEP,
};

/// The distance between two PSUM partitions in the address space. It is inferred: real files start at partition 0.
pub const PSUM_PARTITION_STEP: u32 = 1 << 15;
/// The flag of an address whose low byte names the register that holds the real one.
const IN_REGISTER: u32 = 1 << 31;

/// An operand in SBUF or PSUM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its elements in each partition.
    pub pattern: Pattern<4>,
    /// Bytes per element.
    pub element_bytes: u32,
    /// The number of consecutive partitions.
    pub channels: u8,
}

/// The tensor operands of an instruction. A scalar that is read through a pointer is a tile of one element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiles {
    /// What is read, the main input first.
    pub sources: [Option<Tile>; 4],
    /// What is written.
    pub destination: Option<Tile>,
}

impl Tile {
    /// `None` for an address that is indirect, or has its shape in a register.
    fn new<const N: usize>(pattern: Pattern<N>, data_type: DataType, channels: u8) -> Option<Self> {
        let steps = std::array::from_fn(|axis| pattern.steps.get(axis).copied().unwrap_or(0));
        let counts = std::array::from_fn(|axis| pattern.counts.get(axis).copied().unwrap_or(1));
        let element_bytes = match data_type {
            DataType::U64 | DataType::I64 => 8,
            DataType::I32 | DataType::U32 | DataType::FP32 | DataType::FP32R => 4,
            DataType::I16 | DataType::U16 | DataType::BF16 | DataType::FP16 => 2,
            _ => 1,
        };
        let pattern = Pattern { address: pattern.address, steps, counts };
        (pattern.address & !IN_REGISTER < 2 * PSUM_BASE).then_some(Self { pattern, element_bytes, channels })
    }

    /// The register that holds its address. If there is one, the place of the tile is not known before a run.
    pub fn address_register(&self) -> Option<u8> {
        (self.pattern.address & IN_REGISTER != 0).then_some(self.pattern.address as u8)
    }

    /// Whether it is in PSUM.
    pub fn in_psum(&self) -> bool {
        self.pattern.address >= PSUM_BASE
    }

    /// Its first partition.
    pub fn partition(&self) -> u32 {
        if self.in_psum() {
            (self.pattern.address - PSUM_BASE) / PSUM_PARTITION_STEP
        } else {
            self.pattern.address / SBUF_PARTITION_STEP
        }
    }

    /// The place of its first element within a partition.
    pub fn offset(&self) -> u32 {
        if self.in_psum() {
            self.pattern.address % PSUM_PARTITION_STEP
        } else {
            self.pattern.address % SBUF_PARTITION_STEP
        }
    }

    /// Elements in each partition.
    pub fn elements(&self) -> u64 {
        self.pattern.counts.iter().map(|&count| u64::from(count)).product()
    }

    /// The end of its last byte within a partition.
    pub fn end(&self) -> u64 {
        let axes = self.pattern.steps.iter().zip(self.pattern.counts);
        let reach: u64 = axes.map(|(&step, count)| step.max(0) as u64 * u64::from(count.saturating_sub(1))).sum();
        if self.elements() == 0 { 0 } else { u64::from(self.offset()) + (reach + 1) * u64::from(self.element_bytes) }
    }
}

impl Tiles {
    fn new<const N: usize>(sources: [Option<Tile>; N], destination: Option<Tile>) -> Self {
        Self { sources: std::array::from_fn(|index| sources.get(index).copied().flatten()), destination }
    }

    /// Every tile, the destination last.
    pub fn iter(&self) -> impl Iterator<Item = &Tile> {
        self.sources.iter().chain([&self.destination]).flatten()
    }
}

fn scalar(source: ImmediateSource, address: u32, data_type: DataType, channels: u8) -> Option<Tile> {
    let address = match source {
        ImmediateSource::POINTER => address,
        ImmediateSource::REGISTER_POINTER => IN_REGISTER | address & 0xff,
        _ => return None,
    };
    Tile::new(Pattern::<1>::contiguous(address, 1), data_type, channels)
}

impl Operands {
    /// The operands in SBUF and PSUM, apart from those of DMA and custom operators.
    pub fn tiles(&self) -> Tiles {
        macro_rules! unary {
            ($it:ident) => {
                Tiles::new([Tile::new($it.src, $it.src_type, $it.channels)], result!($it))
            };
        }
        macro_rules! result {
            ($it:ident) => {
                Tile::new($it.dst, $it.dst_type, $it.channels)
            };
        }
        macro_rules! pair {
            ($it:ident, $channels:expr) => {
                [
                    Tile::new($it.src0, $it.src_types.first(), $channels),
                    Tile::new($it.src1, $it.src_types.second(), $channels),
                ]
            };
        }
        match self {
            Self::LdWeights(it) => Tiles::new([Tile::new(it.src, it.src_type, it.rows)], None),
            Self::Matmul(it) => {
                let result = if it.transpose == 0 { DataType::FP32 } else { it.src_type };
                Tiles::new([Tile::new(it.src, it.src_type, it.rows)], Tile::new(it.dst, result, it.columns))
            }
            Self::Activate(it) => {
                let bias = ImmediateSource(u8::from(it.bias_source == BiasSource::POINTER));
                let sources = [
                    Tile::new(it.src, it.src_bias_types.first(), it.channels),
                    scalar(it.scale_source, it.scale.0, DataType::FP32, it.channels),
                    scalar(bias, it.bias.0, it.src_bias_types.second(), it.channels),
                    // Compilers leave a null pointer here for the functions that have no parameter.
                    scalar(it.imm_source, it.imm.0, DataType::FP32, it.channels)
                        .filter(|_| it.function.has_parameter()),
                ];
                Tiles::new(sources, result!(it))
            }
            Self::TensorTensorArith(it) | Self::TensorTensorBitvec(it) | Self::CopyPredicated(it) => {
                Tiles::new(pair!(it, it.channels), result!(it))
            }
            Self::TensorScalarArith(it) | Self::TensorScalarBitvec(it) => {
                let imm_type = if matches!(self, Self::TensorScalarArith(_)) { DataType::FP32 } else { it.src_type };
                let sources = [
                    Tile::new(it.src, it.src_type, it.channels),
                    scalar(it.imm0_source, it.imm0.0, imm_type, it.channels),
                    scalar(it.imm1_source, it.imm1.0, imm_type, it.channels),
                ];
                Tiles::new(sources, result!(it))
            }
            Self::ScalarTensorTensorArith(it) | Self::ScalarTensorTensorBitvec(it) => {
                let [first, second] = pair!(it, it.channels);
                Tiles::new([first, second, scalar(it.imm_source, it.imm.0, it.imm_type, it.channels)], result!(it))
            }
            Self::Copy(it) | Self::Cast(it) | Self::Reciprocal(it) | Self::StreamShuffle(it) => unary!(it),
            Self::TensorReduceArith(it) => unary!(it),
            Self::Pool(it) => unary!(it),
            Self::StreamTranspose(it) => unary!(it),
            Self::TensorDequantize(it) => unary!(it),
            Self::ActReadAccumulator(it) => Tiles::new([], result!(it)),
            Self::Memset(it) | Self::Rng(it) => Tiles::new([], result!(it)),
            Self::Iota(it) => Tiles::new([], result!(it)),
            Self::RandGetState(it) => Tiles::new([], result!(it)),
            Self::RandSetState(it) => Tiles::new([Tile::new(it.src, it.src_type, it.channels)], None),
            Self::PoolBufferLoad(it) => Tiles::new([Tile::new(it.src, it.src_type, it.channels)], None),
            Self::Gather(it) => Tiles::new([Tile::new(it.indices, it.index_type, it.channels)], result!(it)),
            Self::CrossLaneReduceArith(it) | Self::CrossLaneReduceBitvec(it) => {
                Tiles::new([Tile::new(it.src, it.src_type, it.channels)], Tile::new(it.dst, it.dst_type, 1))
            }
            Self::AffineSelect(it) => Tiles::new(
                [Tile::new(it.src, it.src_dst_types.first(), it.channels)],
                Tile::new(it.dst, it.src_dst_types.second(), it.channels),
            ),
            Self::TensorScalarAddr(it) => {
                let sources = [
                    Tile::new(it.src, it.src_dst_types.first(), it.channels),
                    scalar(it.imm0_source, it.imm0.0 as u32, it.imm_types.first(), it.channels),
                    scalar(it.imm1_source, it.imm1.0 as u32, it.imm_types.second(), it.channels),
                ];
                Tiles::new(sources, Tile::new(it.dst, it.src_dst_types.second(), it.channels))
            }
            Self::PseudoRangeCheck(it) => {
                let sources = [
                    Tile::new(it.src, it.src_dst_types.first(), it.channels),
                    scalar(it.minimum_source, it.minimum.0 as u32, it.imm_types.first(), it.channels),
                    scalar(it.size_source, it.size.0 as u32, it.imm_types.second(), it.channels),
                ];
                Tiles::new(sources, None)
            }
            Self::ExtendedInst(it) if it.spec == ExtendedSpec::TENSOR_TENSOR => {
                // Each active Q7 core serves 16 partitions, and 0 stands for all eight.
                let channels = match it.completion >> 3 & 7 {
                    0 => PARTITIONS as u8,
                    cores => 16 * cores,
                };
                Tiles::new(pair!(it, channels), Tile::new(it.dst, it.dst_type, channels))
            }
            _ => Tiles::default(),
        }
    }
}
