//! Arithmetic within each partition.

use npuscope_fixtures::Random;
use npuscope_neuron::isa::*;

use crate::support::*;

fn tensor_tensor(op: AluOp, [left, right, out]: [Type; 3], channels: u8, len: usize) -> TensorTensor {
    let (src0, src1, dst) = (row(A, len), row(B, len), row(OUT, len));
    TensorTensor { op, src0, src1, dst, src_types: TypePair::new(left.0, right.0), dst_type: out.0, channels }
}

fn activate(function: Activation, channels: u8, len: usize) -> Activate {
    Activate {
        function,
        src: row(A, len),
        dst: row(OUT, len),
        src_bias_types: TypePair::new(F32.0, F32.0),
        dst_type: F32.0,
        channels,
        scale: 1.0.into(),
        bias_source: BiasSource::SLOT,
        ..Activate::default()
    }
}

#[test]
fn copies_and_casts_follow_any_pattern() {
    let (mut random, source) = (Random(1), matrix(40, 2048, 0));
    for round in 0..40 {
        let (from, to) = ([F32, F16, BF16, FP8, I32][round % 5], [F32, F16, BF16, U8][round / 5 % 4]);
        let steps = [[1, 2, 9, 0, -1, 1, 3][random.below(7)], random.below(90) as i16 - 30, random.below(9) as i16, 1];
        let counts = [1 + random.below(70) as u16, 1 + random.below(4) as u16, 1 + random.below(2) as u16, 1];
        let src = Pattern { address: A + 512 * from.1.size() as u32, steps, counts };
        let (picked, step) = (offsets(&src), 1 + random.below(2));
        let dst = Pattern { steps: [step as i16; 4], ..row(OUT, picked.len()) };
        let operands = unary(src, from, dst, to, source.len());
        let instruction = if from == to { Operands::Copy(operands) } else { Operands::Cast(operands) };
        let after = Core::default().with(A, from, &source).run(&[instruction]);
        for (got, source) in after.rows(OUT, to, source.len(), picked.len() * step).iter().zip(&source) {
            let expected = picked.iter().map(|offset| source[(512 + offset) as usize]);
            assert!(got.iter().step_by(step).copied().eq(expected), "{instruction:?}");
        }
    }
}

#[test]
fn tensor_tensor_widens_computes_and_rounds_once() {
    type Case = (AluOp, fn(f32, f32) -> f32);
    let cases: [Case; 6] = [
        (AluOp::SUBTRACT, |a, b| a - b),
        (AluOp::MULTIPLY, |a, b| a * b),
        (AluOp::MIN, f32::min),
        (AluOp::LE, |a, b| u8::from(a <= b).into()),
        (AluOp::LOGICAL_AND, |a, b| u8::from(a != 0.0 && b != 0.0).into()),
        (AluOp::ABS_DIFF, |a, b| (a - b).abs()),
    ];
    for ((op, function), len) in cases.into_iter().zip([1, 15, 16, 17, 100, 444]) {
        let (left, right) = (matrix(50, len, 1), matrix(50, len, 2));
        let core = Core::default().with(A, BF16, &left).with(B, F32, &right);
        let after = core.run(&[Operands::TensorTensorArith(tensor_tensor(op, [BF16, F32, F16], 50, len))]);
        assert_eq!(after.rows(OUT, F16, 50, len), mapped(&left, |r, c, a| function(a, right[r][c])), "{op}");
    }
    // 257 lies halfway between two bf16 values, and so does 259.
    let core = Core::default().with(A, F32, &[vec![256.0; 2]]).with(B, F32, &[vec![1.0, 3.0]]);
    let after = core.run(&[Operands::TensorTensorArith(tensor_tensor(AluOp::ADD, [F32, F32, BF16], 1, 2))]);
    assert_eq!(after.rows(OUT, BF16, 1, 2), [[256.0, 260.0]]);
}

#[test]
fn unwritten_memory_is_nan_and_survives_a_maximum() {
    let core = Core::default().with(B, F32, &[vec![1.0; 3]]);
    let after = core.run(&[Operands::TensorTensorArith(tensor_tensor(AluOp::MAX, [F16, F32, F32], 1, 3))]);
    assert!(after.rows(OUT, F32, 1, 3)[0].iter().all(|value| value.is_nan()));
}

#[test]
fn tensor_scalar_takes_pointers_and_swaps_operands() {
    let (values, scalars) = (matrix(40, 5, 3), matrix(40, 1, 4));
    let instruction = TensorScalar {
        op0: AluOp::SUBTRACT,
        op1: AluOp::DIVIDE,
        src: row(A, 5),
        dst: row(OUT, 5),
        src_type: F32.0,
        dst_type: F32.0,
        channels: 40,
        imm0: Word(B),
        imm0_source: ImmediateSource::POINTER,
        imm1: Word(7),
        imm1_source: ImmediateSource::REGISTER,
        reverse: Reverse::FIRST,
        ..TensorScalar::default()
    };
    let core = Core::default().with(A, F32, &values).with(B, F32, &scalars);
    let after = core.run(&[set_register(7, 4f32.to_bits()), Operands::TensorScalarArith(instruction)]);
    assert_eq!(after.rows(OUT, F32, 40, 5), mapped(&values, |r, _, value| (scalars[r][0] - value) / 4.0));
    assert!(after.0.assumptions.iter().any(|it| it.what == "an immediate in a register" && it.place.slot == 2));
}

#[test]
fn scalar_tensor_tensor_chains_both() {
    let (left, right) = (matrix(3, 20, 5), matrix(3, 20, 6));
    let instruction = ScalarTensorTensor {
        op0: AluOp::MULTIPLY,
        op1: AluOp::SUBTRACT,
        src0: row(A, 20),
        src1: row(B, 20),
        dst: row(OUT, 20),
        src_types: TypePair::new(F32.0, F16.0),
        dst_type: F32.0,
        channels: 3,
        imm: 3.0.into(),
        imm_type: F32.0,
        reverse: Reverse::SECOND,
        ..ScalarTensorTensor::default()
    };
    let after =
        Core::default().with(A, F32, &left).with(B, F16, &right).run(&[Operands::ScalarTensorTensorArith(instruction)]);
    assert_eq!(after.rows(OUT, F32, 3, 20), mapped(&left, |r, c, value| right[r][c] - 3.0 * value));
}

#[test]
fn integer_operations_are_exact_and_wrap() {
    let (left, right) = ([i32::MAX, 16_777_217, -8, -8], [1, 2, 1, 40]);
    let core = Core::default().with_words(A, &left).with_words(B, &right);
    let run =
        |opcode: fn(TensorTensor) -> Operands, op| core.run(&[opcode(tensor_tensor(op, [I32; 3], 1, 4))]).words(OUT, 4);
    assert_eq!(run(Operands::TensorTensorArith, AluOp::INT_ADD), [i32::MIN, 16_777_219, -7, 32]);
    assert_eq!(run(Operands::TensorTensorArith, AluOp::UINT_GT), [1, 1, 1, 1]);
    assert_eq!(run(Operands::TensorTensorBitvec, AluOp::ARITH_SHIFT_RIGHT), [i32::MAX >> 1, 4_194_304, -4, -1]);
    assert_eq!(
        run(Operands::TensorTensorBitvec, AluOp::LOGICAL_SHIFT_RIGHT),
        [i32::MAX >> 1, 4_194_304, i32::MAX - 3, 0]
    );
    assert_eq!(run(Operands::TensorTensorBitvec, AluOp::BIT_XOR), [i32::MAX - 1, 16_777_219, -7, -48]);
}

#[test]
fn activations_match_their_definitions() {
    type Case = (Activation, fn(f64) -> f64);
    let cases: [Case; 8] = [
        (Activation::SIGMOID, |x| 1.0 / (1.0 + (-x).exp())),
        (Activation::SILU, |x| x / (1.0 + (-x).exp())),
        (Activation::EXP, f64::exp),
        (Activation::TANH, f64::tanh),
        (Activation::SIN, f64::sin),
        (Activation::ARCTAN, f64::atan),
        (Activation::RELU, |x| x.max(0.0)),
        (Activation::LEAKY_RELU, |x| x.max(0.25 * x)),
    ];
    let (values, biases) = (matrix(20, 33, 7), matrix(20, 1, 8));
    let core = Core::default().with(A, F32, &values).with(B, F32, &biases);
    for (function, exact) in cases {
        let (scale, bias, imm) = ((-0.75).into(), Word(B), 0.25.into());
        let instruction = Activate { scale, bias, bias_source: BiasSource::POINTER, imm, ..activate(function, 20, 33) };
        let got = core.run(&[Operands::Activate(instruction)]).rows(OUT, F32, 20, 33);
        let expected = mapped(&values, |r, _, value| exact((biases[r][0] - 0.75 * value).into()) as f32);
        let is_close = |(got, expected): (&f32, f32)| (got - expected).abs() <= 1e-6 * expected.abs();
        assert!(got.iter().flatten().zip(expected.concat()).all(is_close), "{function}");
    }
}

#[test]
fn the_accumulator_sums_each_partition_across_instructions() {
    let values = matrix(70, 50, 9);
    let square = |accumulate| Operands::Activate(Activate { accumulate, ..activate(Activation::SQUARE, 70, 50) });
    let read = ReadAccumulator { dst: row(B, 1), dst_type: F32.0, channels: 70, negate: 0, elements: 1 };
    let program = [square(Accumulate::ADD), square(Accumulate::ZERO_THEN_ADD), square(Accumulate::ADD)];
    let after =
        Core::default().with(A, F32, &values).run(&[&program[..], &[Operands::ActReadAccumulator(read)]].concat());
    let expected: Vec<_> = values.iter().map(|row| [2.0 * row.iter().map(|it| it * it).sum::<f32>()]).collect();
    assert_eq!(after.rows(B, F32, 70, 1), expected);
}

#[test]
fn reductions_consume_the_inner_dimensions() {
    let values = matrix(33, 1200, 10);
    let core = Core::default().with(A, F32, &values);
    let shapes = [
        ([1, 0, 0, 0], [1000, 1, 1, 1], Dimensions::X),
        ([1, 50, 0, 0], [50, 3, 1, 1], Dimensions::X),
        ([1, 40, 2, 80], [2, 2, 20, 5], Dimensions::XY),
        ([1, 7, 100, 300], [5, 3, 2, 3], Dimensions::XYZ),
    ];
    for (steps, counts, dimensions) in shapes {
        let (src, window) = (Pattern { address: A, steps, counts }, counts[..usize::from(dimensions.0) - 1].iter());
        let (picked, window) = (offsets(&src), window.map(|&count| usize::from(count)).product());
        let len = picked.len() / window;
        let expected = |reduce: &dyn Fn(Vec<f32>) -> f32| -> Vec<Vec<f32>> {
            let of = |row: &Vec<f32>| {
                picked.chunks(window).map(|at| reduce(at.iter().map(|&at| row[at as usize]).collect())).collect()
            };
            values.iter().map(of).collect()
        };
        let (dst, src_type, dst_type, channels) = (row(OUT, len), F32.0, F32.0, 33);
        let sum = TensorReduce { op: AluOp::ADD, dimensions, src, dst, src_type, dst_type, channels, negate: 1 };
        let got = core.run(&[Operands::TensorReduceArith(sum)]).rows(OUT, F32, 33, len);
        assert_eq!(got, expected(&|window| -window.iter().sum::<f32>()));
        let pool = Pool { function: PoolFunction::MAX, dimensions, src, dst, src_type, dst_type, channels, scale: 1.0 };
        let got = core.run(&[Operands::Pool(pool)]).rows(OUT, F32, 33, len);
        assert_eq!(got, expected(&|window| window.into_iter().fold(0.0, f32::max)));
    }
}
