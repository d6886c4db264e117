//! The one-byte enumerations that operands use.

use super::field::codes;

codes! {
    /// The type of a tensor's elements.
    DataType {
        INVALID = 0, U64 = 1, I8 = 2, U8 = 3, I16 = 4, U16 = 5, BF16 = 6, FP16 = 7, I32 = 8, U32 = 9, FP32 = 10,
        FP32R = 11, I64 = 12, FP8_E3M4 = 13, FP8_E4M3 = 14, FP8_E5M2 = 15, FP4_E2M1 = 16,
        CPTC1 = 25, CPTC2 = 26, CPTC3 = 27, CPTC4 = 28, CPTC5 = 29, CPTC6 = 30, CPTC7 = 31,
    }

    /// An operation of an engine's ALU. Codes from 196 work on integers.
    AluOp {
        BYPASS = 0, BIT_NOT = 1, ARITH_SHIFT_LEFT = 2, ARITH_SHIFT_RIGHT = 3, ADD = 4, SUBTRACT = 5, MULTIPLY = 6,
        DIVIDE = 7, MAX = 8, MIN = 9, BIT_AND = 10, BIT_OR = 11, BIT_XOR = 12, LOGICAL_AND = 13, LOGICAL_OR = 14,
        LOGICAL_XOR = 15, LOGICAL_SHIFT_LEFT = 16, LOGICAL_SHIFT_RIGHT = 17, EQ = 18, GT = 19, GE = 20, LE = 21,
        LT = 22, ABS_DIFF = 23, NE = 24, ABS = 25, POW = 26, MOD = 27, CRC32 = 28, RSQRT = 29,
        ABS_MAX = 32, ABS_MIN = 33, RELU = 34, SQUARE = 35,
        INT_ADD = 196, INT_MULTIPLY = 197, INT_SUBTRACT = 198, INT_DIVIDE = 199, INT_MOD = 200, INT_EQ = 201,
        INT_NE = 202, INT_ABS_MAX = 203, INT_ABS_MIN = 204, INT_ABS_DIFF = 205, INT_ABS = 206, INT_MAX = 207,
        INT_MIN = 208, INT_GT = 209, INT_GE = 210, INT_LE = 211, INT_LT = 212,
        UINT_MAX = 213, UINT_MIN = 214, UINT_GT = 215, UINT_GE = 216, UINT_LE = 217, UINT_LT = 218,
        UINT_MULTIPLY = 219, UINT_DIVIDE = 220, UINT_MOD = 221,
        INT_ARG_MAX = 222, INT_ARG_MIN = 223, UINT_ARG_MAX = 224, UINT_ARG_MIN = 225,
    }

    /// Where an immediate comes from. A pointer is an SBUF or PSUM address that holds one scalar per partition.
    ImmediateSource { SLOT = 0, POINTER = 1, REGISTER_POINTER = 2, REGISTER = 3 }

    /// Where an activation's bias comes from. The first two codes are the reverse of [`ImmediateSource`].
    BiasSource { POINTER = 0, SLOT = 1 }

    /// Whether a scalar operand is a register or an immediate.
    ScalarSource { REGISTER = 0, IMMEDIATE = 1 }

    /// Which of two chained operations has its operands swapped.
    Reverse { NONE = 0, FIRST = 1, SECOND = 2, BOTH = 3 }

    /// The dimensions that a reduction consumes, innermost first.
    Dimensions { X = 2, XY = 3, XYZ = 4, XYZW = 5 }

    /// What an instruction does with its engine's per-partition sum.
    Accumulate { IDLE = 0, ZERO = 1, ADD = 2, ZERO_THEN_ADD = 3, LOAD_THEN_ADD = 4 }

    /// An activation function, numbered as in the tables that a compiled model carries.
    Activation {
        IDENTITY = 1, RELU = 2, LEAKY_RELU = 3, PARAMETRIC_RELU = 4, SIGMOID = 5, TANH = 6, EXP = 7, SQRT = 8, LN = 10,
        DERIVATIVE_IDENTITY = 11, DERIVATIVE_RELU = 12, DERIVATIVE_LEAKY_RELU = 13, SIN = 19, ERF = 21, ARCTAN = 28,
        RSQRT = 29, SQUARE = 30, SIGN = 31, ABS = 33, IS_FINITE = 35, SILU = 36, COPY = 128, ZERO = 130,
    }

    /// The part of an fp32 value that the PE array takes in one pass.
    Fp32Part { NONE = 0, LOW = 1, HIGH = 2, LOW_HIGH = 3 }

    /// The function of a window reduction.
    PoolFunction { MAX = 1, AVERAGE = 2 }

    /// The function of a reduction across partitions.
    CrossLaneOp { SUM = 0, SCALED_SUM = 1, MAX = 2, OR = 3, AND = 4, XOR = 5 }

    /// What a reduction across partitions consumes.
    CrossLaneAxis { ALL = 0, PARTITIONS = 1 }

    /// How an affine select compares its index with zero.
    SelectTest { GT = 0, GE = 1, EQ = 2, NE = 3 }

    /// What a gather does with an index that is not in the pool buffer.
    OnMiss { IMMEDIATE = 0, SKIP = 1 }

    /// When a branch is taken. The plain tests compare with the immediate.
    BranchTest {
        ALWAYS = 0, LT = 1, LE = 2, EQ = 3, NE = 4, GE = 5, GT = 6,
        LT_REGISTER = 9, LE_REGISTER = 10, EQ_REGISTER = 11, NE_REGISTER = 12, GE_REGISTER = 13, GT_REGISTER = 14,
    }

    /// What a range clear zeroes.
    ClearMode { EVENTS = 0, SEMAPHORES = 1, SEMAPHORE_MASK = 2 }

    /// The ordering mode of an engine.
    OrderingMode { RELAXED = 0 }

    /// The kind of an inline DMA.
    DmaKind { DIRECT = 0, INDIRECT = 1, TRANSPOSE = 2, GATHER_TRANSPOSE = 3 }

    /// The direction of an indirect DMA.
    IndirectMode { GATHER = 0, SCATTER = 1 }

    /// A random number algorithm.
    RandomAlgorithm { LFSR = 0, PCG32 = 1, PHILOX = 2, XORWOW = 3 }

    /// A random number generator of an engine.
    RandomGenerator { LFSR = 0, XORWOW = 1, PHILOX = 2, OUTPUT_LFSR = 3 }

    /// The format of packed codes, and the fp8 type that they widen to.
    DequantizeFormat { E2M1_TO_E5M2 = 1, INT4_TO_E5M2 = 2, NF4_TO_E4M3 = 3, E2M3_TO_E4M3 = 4 }

    /// What an extended instruction does.
    ExtendedSpec {
        NOP = 0, COPY = 1, TENSOR_TENSOR = 2, RAND_SET_STATE = 3, RAND_GET_STATE = 4, SBUF_TO_SBUF = 6,
        CPTC_DECODE = 7, RDMA_GENERATE = 8, RDMA_START = 9,
    }
}

impl Activation {
    /// Whether the function reads the `imm` operand.
    pub fn has_parameter(self) -> bool {
        matches!(self, Self::LEAKY_RELU | Self::PARAMETRIC_RELU | Self::DERIVATIVE_LEAKY_RELU)
    }
}

impl Reverse {
    /// Whether the operands of operation `stage` (0 or 1) are swapped.
    pub fn swaps(self, stage: u8) -> bool {
        self.0 >> stage & 1 == 1
    }
}
