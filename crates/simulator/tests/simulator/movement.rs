//! Instructions that select elements, or move them between partitions.

use npuscope_neuron::isa::*;

use crate::support::*;

fn fill(value: f32, channels: u8, len: usize) -> Operands {
    Operands::Memset(Fill { dst: row(OUT, len), dst_type: F32.0, channels, elements: len as u32, value: value.into() })
}

#[test]
fn iota_counts_along_every_axis() {
    let iota = Iota {
        dst: row(OUT, 6),
        dst_type: I32.0,
        channels: 2,
        base: 5,
        steps: [1, -10, 0, 0],
        counts: [3, 2, 1, 1],
        channel_multiplier: 100,
    };
    let expected = [[5.0, 6.0, 7.0, -5.0, -4.0, -3.0], [105.0, 106.0, 107.0, 95.0, 96.0, 97.0]];
    assert_eq!(Core::default().run(&[Operands::Iota(iota)]).rows(OUT, I32, 2, 6), expected);
}

#[test]
fn affine_select_makes_a_causal_mask() {
    let values = matrix(40, 40, 1);
    let select = AffineSelect {
        test: SelectTest::GE,
        src: row(A, 40),
        dst: row(OUT, 40),
        src_dst_types: TypePair::new(F32.0, BF16.0),
        channels: 40,
        base: 0,
        steps: [-1, 0, 0, 0],
        counts: [40, 1, 1, 1],
        channel_multiplier: 1,
        fill_register: 3,
    };
    let after = Core::default()
        .with(A, F32, &values)
        .run(&[set_register(3, (-64f32).to_bits()), Operands::AffineSelect(select)]);
    assert_eq!(after.rows(OUT, BF16, 40, 40), mapped(&values, |r, c, value| if r >= c { value } else { -64.0 }));
}

#[test]
fn a_predicated_copy_leaves_the_rest_alone() {
    let (predicate, values) = (mapped(&matrix(5, 9, 2), |_, _, value| value % 2.0), matrix(5, 9, 3));
    let (src0, src1, dst, src_types) = (row(A, 9), row(B, 9), row(OUT, 9), TypePair::new(U8.0, F32.0));
    let copy = TensorTensor { op: AluOp::BYPASS, src0, src1, dst, src_types, dst_type: F32.0, channels: 5 };
    let core = Core::default().with(A, U8, &predicate).with(B, F32, &values);
    let after = core.run(&[fill(-1.0, 5, 9), Operands::CopyPredicated(copy)]);
    assert_eq!(
        after.rows(OUT, F32, 5, 9),
        mapped(&values, |r, c, value| if predicate[r][c] == 1.0 { value } else { -1.0 })
    );
}

#[test]
fn a_gather_tells_hits_from_misses() {
    let core = Core::default().with(A, F32, &[vec![10.0, 11.0, 12.0]]).with_words(B, &[514, 1, 512]);
    let table = PoolBufferLoad { src: row(A, 3), src_type: F32.0, channels: 1, first_index: 512, mask: Word(0x1ff) };
    for (on_miss, missed) in [(OnMiss::IMMEDIATE, 7.0), (OnMiss::SKIP, -1.0)] {
        let (indices, dst, imm) = (row(B, 3), row(OUT, 3), 7.0.into());
        let gather = Gather { indices, dst, index_type: I32.0, dst_type: F32.0, channels: 1, on_miss, imm, release: 1 };
        let after = core.run(&[fill(-1.0, 1, 3), Operands::PoolBufferLoad(table), Operands::Gather(gather)]);
        assert_eq!(after.rows(OUT, F32, 1, 3), [[12.0, missed, 10.0]]);
    }
}

#[test]
fn a_shuffle_works_in_place_within_each_quadrant() {
    let values = matrix(64, 4, 4);
    let mut selector: [u8; 32] = std::array::from_fn(|partition| 31 - partition as u8);
    selector[5] = 255;
    let shuffle = Operands::StreamShuffle(unary(row(OUT, 4), F32, row(OUT, 4), F32, 64));
    let after =
        Core::default().with(OUT, F32, &values).run(&[Operands::LoadMaskSelect(LoadMaskSelect { selector }), shuffle]);
    assert_eq!(
        after.rows(OUT, F32, 64, 4),
        mapped(&values, |r, c, kept| if r % 32 == 5 { kept } else { values[r ^ 31][c] })
    );
}

#[test]
fn a_stream_transpose_turns_each_block() {
    let values = matrix(64, 64, 5);
    let (src, dst) = (row(A, 64), row(OUT, 64));
    let transpose = StreamTranspose { src, dst, src_type: F16.0, dst_type: F16.0, channels: 64, masked: 0 };
    let after = Core::default().with(A, F16, &values).run(&[Operands::StreamTranspose(transpose)]);
    assert_eq!(
        after.rows(OUT, F16, 64, 64),
        mapped(&values, |r, c, _| values[r / 32 * 32 + c % 32][c / 32 * 32 + r % 32])
    );
}

#[test]
fn reductions_across_partitions() {
    let core = Core::default().with(A, I32, &[vec![1.0, 8.0], vec![3.0, 2.0], vec![4.0, 2.0]]);
    let reduce = |op, axis, len| CrossLaneReduce {
        op,
        axis,
        src: row(A, 2),
        dst: row(OUT, len),
        src_type: I32.0,
        dst_type: I32.0,
        channels: 3,
        scale: 2.0,
    };
    let arith = |op, axis, len| core.run(&[Operands::CrossLaneReduceArith(reduce(op, axis, len))]).words(OUT, len);
    assert_eq!(arith(CrossLaneOp::SUM, CrossLaneAxis::PARTITIONS, 2), [8, 12]);
    assert_eq!(arith(CrossLaneOp::SCALED_SUM, CrossLaneAxis::ALL, 1), [40]);
    assert_eq!(arith(CrossLaneOp::MAX, CrossLaneAxis::PARTITIONS, 2), [4, 8]);
    let xor = Operands::CrossLaneReduceBitvec(reduce(CrossLaneOp::XOR, CrossLaneAxis::PARTITIONS, 2));
    assert_eq!(core.run(&[xor]).words(OUT, 2), [6, 8]);
}

#[test]
fn an_operand_can_start_at_another_partition_and_take_its_address_from_a_register() {
    let (values, from) = (matrix(32, 200, 6), sbuf_address(64, A));
    let copy = Operands::Copy(unary(row(0x8000_0009, 200), F32, row(sbuf_address(32, OUT), 200), F32, 32));
    let after = Core::default().with(from, F32, &values).run(&[set_register(9, from), copy]);
    assert_eq!(after.rows(sbuf_address(32, OUT), F32, 32, 200), values);
}
