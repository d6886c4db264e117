//! Instructions that compute on tensors in the PE, Activation and vector engines.

use crate::isa::codes::*;
use crate::isa::field::layouts;
use crate::isa::operand::*;

layouts! {
    /// Loads the stationary matrix `W[rows][columns]` into the PE array.
    LdWeights {
        16 => src: Pattern<3>, "The matrix, one row in each partition, last column first.";
        32 => src_type: DataType, "The type of `src`.";
        33 => fp32_part: Fp32Part, "The part of each fp32 value that is loaded.";
        34 => transpose: u8, "Non-zero when the load serves a transposition.";
        38 => rows: u8, "The partitions read.";
        39 => columns: u8, "The elements in each.";
        44 => row_groups: u8, "A bit for each group of 32 rows of the array that is used.";
        45 => column_groups: u8, "A bit for each group of 32 columns of the array that is used.";
        46 => hint: u8, "Of unknown meaning. It varies in real files, whose results do not depend on it.";
    }

    /// `dst[c][j] += sum over r of W[r][c] * src[r][j]`.
    Matmul {
        16 => src: Pattern<3>, "The moving matrix.";
        48 => dst: Pattern<3>, "The result, in PSUM.";
        32 => src_type: DataType, "The type of `src`.";
        33 => fp32_part: Fp32Part, "The part of each fp32 value of `src` that is used.";
        34 => transpose: u8, "Non-zero when the result keeps the input type and overwrites `dst`.";
        38 => rows: u8, "The partitions read.";
        39 => columns: u8, "The partitions written.";
        43 => flags: u8, "Bit 0 starts an accumulation group, bit 1 ends it.";
        44 => row_groups: u8, "A bit for each group of 32 rows of the array that is used.";
        45 => column_groups: u8, "A bit for each group of 32 columns of the array that is used.";
        46 => hint: u8, "Of unknown meaning. It varies in real files, whose results do not depend on it.";
    }

    /// `dst = function(src * scale + bias)`.
    Activate {
        35 => function: Activation, "The function.";
        16 => src: Pattern<3>, "The input.";
        48 => dst: Pattern<3>, "The result.";
        32 => src_bias_types: TypePair, "The types of `src` and of a bias in memory.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        36 => scale: Word, "An fp32 value or its address.";
        13 => scale_source: ImmediateSource, "Which of those `scale` is.";
        40 => bias: Word, "An fp32 value or its address.";
        15 => bias_source: BiasSource, "Which of those `bias` is.";
        44 => imm: Word, "The function's parameter, or its address.";
        12 => imm_source: ImmediateSource, "Which of those `imm` is.";
        14 => accumulate: Accumulate, "Whether the results are added to the per-partition sum.";
    }

    /// Selects a set of activation tables.
    ActTableLoad {
        35 => table_set: u8, "An index into the engine's `activation_function_sets`.";
    }

    /// Stores the Activation engine's per-partition sum.
    ReadAccumulator {
        44 => dst: Pattern<1>, "The result.";
        32 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        33 => negate: u8, "Non-zero to negate the sum.";
        28 => elements: u32, "The elements written to each partition.";
    }

    /// `dst = src0 op src1`. A predicated copy writes `src1` where `src0` is not zero.
    TensorTensor {
        14 => op: AluOp, "The operation.";
        16 => src0: Pattern<3>, "The left operand.";
        32 => src1: Pattern<3>, "The right operand.";
        48 => dst: Pattern<3>, "The result.";
        12 => src_types: TypePair, "The types of `src0` and `src1`.";
        13 => dst_type: DataType, "The type of `dst`.";
        15 => channels: u8, "The partitions worked on.";
    }

    /// `dst = (src op0 imm0) op1 imm1`.
    TensorScalar {
        36 => op0: AluOp, "The first operation.";
        37 => op1: AluOp, "The second operation.";
        16 => src: Pattern<3>, "The input.";
        48 => dst: Pattern<3>, "The result.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        40 => imm0: Word, "An fp32 value (raw bits for a bit-vector opcode), or its address.";
        35 => imm0_source: ImmediateSource, "Which of those `imm0` is.";
        44 => imm1: Word, "An fp32 value (raw bits for a bit-vector opcode), or its address.";
        39 => imm1_source: ImmediateSource, "Which of those `imm1` is.";
        38 => reverse: Reverse, "The operations whose operands are swapped.";
        12 => accumulate: Accumulate, "Whether the results are added to the per-partition sum.";
    }

    /// `dst = (src0 op0 imm) op1 src1`.
    ScalarTensorTensor {
        36 => op0: AluOp, "The first operation.";
        37 => op1: AluOp, "The second operation.";
        12 => src0: Pattern<2>, "The first input.";
        24 => src1: Pattern<2>, "The second input.";
        48 => dst: Pattern<2>, "The result.";
        40 => src_types: TypePair, "The types of `src0` and `src1`.";
        41 => dst_type: DataType, "The type of `dst`.";
        42 => channels: u8, "The partitions worked on.";
        60 => imm: Word, "A value or its address.";
        39 => imm_source: ImmediateSource, "Which of those `imm` is.";
        43 => imm_type: DataType, "The type of the value.";
        38 => reverse: Reverse, "The operations whose operands are swapped.";
        44 => accumulate: Accumulate, "Whether the results are added to the per-partition sum.";
    }

    /// One input and one result: a copy, cast, reciprocal or shuffle.
    Unary {
        12 => src: Pattern<4>, "The input.";
        44 => dst: Pattern<4>, "The result.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
    }

    /// Reduces the inner dimensions of `src` within each partition.
    TensorReduce {
        36 => op: AluOp, "The operation.";
        37 => dimensions: Dimensions, "The dimensions consumed.";
        12 => src: Pattern<4>, "The input.";
        44 => dst: Pattern<4>, "The result.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        35 => negate: u8, "Non-zero to negate the result.";
    }

    /// Reduces each window of `src`.
    Pool {
        36 => function: PoolFunction, "The reduction.";
        37 => dimensions: Dimensions, "The dimensions that make up a window.";
        12 => src: Pattern<4>, "The input.";
        44 => dst: Pattern<4>, "The result.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        40 => scale: f32, "What an average multiplies its sum by.";
    }

    /// Fills `dst` with a constant, or with random draws.
    Fill {
        44 => dst: Pattern<4>, "The result.";
        32 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        28 => elements: u32, "The elements written to each partition.";
        40 => value: Word, "The constant, in its low bytes.";
    }

    /// Sets the selector of later shuffles and masked transpositions.
    LoadMaskSelect {
        32 => selector: [u8; 32], "The source of each partition within its group of 32; 255 leaves it alone.";
    }

    /// Transposes blocks of 32 partitions by 32 elements.
    StreamTranspose {
        12 => src: Pattern<4>, "The input.";
        44 => dst: Pattern<4>, "The result.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        38 => masked: u8, "Non-zero to leave alone the partitions whose selector is 255.";
    }
}
