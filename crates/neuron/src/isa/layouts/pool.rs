//! Instructions of the Pool engine and its Q7 cores.

use crate::isa::codes::*;
use crate::isa::field::layouts;
use crate::isa::operand::*;

layouts! {
    /// `dst = (src op0 imm0) op1 imm1` in 64-bit integers, mostly to turn indices into device addresses.
    TensorScalarAddr {
        44 => op0: AluOp, "The first operation.";
        45 => op1: AluOp, "The second operation.";
        12 => src: Pattern<2>, "The input.";
        52 => dst: Pattern<2>, "The result.";
        41 => src_dst_types: TypePair, "The types of `src` and `dst`.";
        46 => channels: u8, "The partitions worked on.";
        24 => imm0: LongWord, "A value or its address.";
        42 => imm0_source: ImmediateSource, "Which of those `imm0` is.";
        32 => imm1: LongWord, "A value or its address.";
        43 => imm1_source: ImmediateSource, "Which of those `imm1` is.";
        40 => imm_types: TypePair, "The types of the two values.";
        47 => reverse: Reverse, "The operations whose operands are swapped.";
    }

    /// Tests device addresses against `minimum..minimum + size`.
    RangeCheck {
        12 => src: Pattern<2>, "The addresses.";
        52 => dst: Pattern<2>, "Scratch for the outcome.";
        41 => src_dst_types: TypePair, "The types of `src` and `dst`.";
        46 => channels: u8, "The partitions worked on.";
        24 => minimum: LongWord, "A value or its address.";
        42 => minimum_source: ImmediateSource, "Which of those `minimum` is.";
        32 => size: LongWord, "A value or its address.";
        43 => size_source: ImmediateSource, "Which of those `size` is.";
        40 => imm_types: TypePair, "The types of the two values.";
        48 => label: u32, "The label past the copy that the check guards.";
    }

    /// Reduces across partitions into one.
    CrossLaneReduce {
        35 => op: CrossLaneOp, "The reduction.";
        36 => axis: CrossLaneAxis, "Whether the free elements are reduced too.";
        12 => src: Pattern<4>, "The input.";
        44 => dst: Pattern<4>, "The result, in one partition.";
        32 => src_type: DataType, "The type of `src`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions read.";
        40 => scale: f32, "What a scaled sum multiplies each element by.";
    }

    /// `dst = base + channel * channel_multiplier + sum of index * step`.
    Iota {
        44 => dst: Pattern<4>, "The result.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        12 => base: i32, "The first value.";
        16 => steps: [i16; 4], "The step of each index, innermost first.";
        24 => counts: [u16; 4], "The range of each index.";
        36 => channel_multiplier: i32, "The step from one channel to the next.";
    }

    /// Copies `src` where an iota passes a test against zero, and writes a fill value elsewhere.
    AffineSelect {
        14 => test: SelectTest, "The test.";
        36 => src: Pattern<2>, "The input.";
        48 => dst: Pattern<2>, "The result.";
        13 => src_dst_types: TypePair, "The types of `src` and `dst`.";
        12 => channels: u8, "The partitions worked on.";
        16 => base: i32, "The iota's first value.";
        20 => steps: [i16; 4], "The step of each index, innermost first.";
        28 => counts: [u16; 4], "The range of each index.";
        60 => channel_multiplier: i32, "The step from one channel to the next.";
        15 => fill_register: u8, "The register that holds the fill value, as fp32.";
    }

    /// Loads the table that later gathers read.
    PoolBufferLoad {
        12 => src: Pattern<4>, "Up to 512 elements for each channel.";
        32 => src_type: DataType, "The type of `src`.";
        34 => channels: u8, "The partitions worked on.";
        40 => first_index: u32, "The index of the table's first element.";
        44 => mask: Word, "The index bits that select within the table.";
    }

    /// Looks indices up in the pool buffer.
    Gather {
        12 => indices: Pattern<4>, "The indices.";
        44 => dst: Pattern<4>, "The result.";
        32 => index_type: DataType, "The type of `indices`.";
        33 => dst_type: DataType, "The type of `dst`.";
        34 => channels: u8, "The partitions worked on.";
        36 => on_miss: OnMiss, "What an index outside the table gives.";
        40 => imm: Word, "The value for a miss, in its low bytes.";
        37 => release: u8, "Non-zero when this is the table's last use.";
    }

    /// Calls a function of a Q7 library. Its arguments follow in payload slots.
    CustomOpHeader {
        14 => function: u8, "The function's `sub_opcode`.";
        15 => arguments: u8, "The number of arguments.";
        12 => payload_slots: u16, "The payload slots that follow.";
        16 => has_scratch: u8, "Non-zero when SBUF scratch is given.";
        20 => scratch_address: Word, "The scratch's address.";
        24 => scratch_size: u32, "Its bytes in each partition.";
        28 => scratch_partitions: u32, "Its partitions.";
    }

    /// One argument of a custom operator.
    CustomOpPayload {
        15 => kind: u8, "1 for a tensor, 2 for an array.";
        16 => place: u8, "1 for SBUF, 2 for device memory.";
        18 => data_type: DataType, "The element type.";
        17 => shape_form: u8, "0 when `shape` holds eight u16, 1 when it is out of line, 2 for four u32.";
        24 => shape: [u16; 8], "The tensor's shape.";
        40 => address: Word, "The first element.";
        44 => elements: u32, "The number of elements.";
        48 => partitions: u32, "The number of partitions.";
        52 => block_elements: u32, "The elements in each block.";
    }

    /// Loads or unloads a Q7 library.
    ModifyPoolConfig {
        12 => action: u8, "1 to load, 2 to unload.";
        13 => core_mask: u8, "A bit for each Q7 core.";
        16 => address: LongWord, "The library in device memory.";
        24 => library: u32, "Its index.";
        28 => size: u32, "Its size in bytes.";
    }

    /// An instruction that the Q7 cores select by a second opcode. Only a tensor-tensor has known operands.
    Extended {
        12 => spec: ExtendedSpec, "The second opcode.";
        13 => completion: u8, "Bit 0 reads, bit 2 writes; bits 3 to 5 count the active cores, with 0 for all eight.";
        16 => op: AluOp, "Add or multiply.";
        20 => src0: Pattern<2>, "The left operand.";
        32 => src1: Pattern<2>, "The right operand.";
        44 => dst: Pattern<2>, "The result.";
        14 => src_types: TypePair, "The types of `src0` and `src1`.";
        15 => dst_type: DataType, "The type of `dst`.";
    }

    /// Widens packed codes to fp8.
    TensorDequantize {
        35 => format: DequantizeFormat, "The codes' format.";
        12 => src: Pattern<3>, "The packed codes.";
        44 => dst: Pattern<3>, "The result.";
        32 => src_type: DataType, "Always u32.";
        33 => dst_type: DataType, "Always u32.";
        34 => channels: u8, "The partitions worked on.";
        36 => group: u8, "0, or 8 when groups of codes carry a scale.";
    }

    /// Sets the state of each partition's generator.
    RandSetState {
        12 => algorithm: RandomAlgorithm, "The algorithm.";
        24 => generator: RandomGenerator, "The generator.";
        16 => src: Pattern<1>, "The state words.";
        15 => src_type: DataType, "Always u32.";
        13 => channels: u8, "The partitions worked on.";
        14 => update: u8, "0 to take the state from `src`; 1 and 2 take `imm`.";
        32 => imm: [u32; 8], "Immediate state words.";
    }

    /// Stores the state of each partition's generator.
    RandGetState {
        12 => algorithm: RandomAlgorithm, "The algorithm.";
        15 => generator: RandomGenerator, "The generator.";
        44 => dst: Pattern<4>, "The state words.";
        32 => dst_type: DataType, "Always u32.";
        34 => channels: u8, "The partitions worked on.";
    }

    /// Seeds the vector engine's generator.
    SetRngSeed {
        16 => seed: u32, "The seed, or its register.";
        12 => seed_source: ScalarSource, "Which of those `seed` is.";
    }
}

impl Extended {
    /// The number of Q7 cores that take part.
    pub fn active_cores(&self) -> u8 {
        match self.completion >> 3 & 7 {
            0 => 8,
            count => count,
        }
    }
}
