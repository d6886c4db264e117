//! The PE array.

use npuscope_neuron::isa::*;

use crate::support::*;

const START: u8 = 1;

fn weights((src_type, dtype): Type, rows: usize, columns: usize) -> LdWeights {
    let last = A + ((columns - 1) * dtype.size()) as u32;
    let src = Pattern { address: last, steps: [-1, 0, 0], counts: [columns as u16, 1, 1] };
    LdWeights { src, src_type, rows: rows as u8, columns: columns as u8, ..LdWeights::default() }
}

fn matmul(load: &LdWeights, len: usize, flags: u8) -> Matmul {
    let LdWeights { src_type, rows, columns, .. } = *load;
    Matmul { src: row(B, len), dst: row(PSUM_BASE, len), src_type, rows, columns, flags, ..Matmul::default() }
}

/// `result[c][j]` is the sum over `r` of `weights[r][c] * moving[r][j]`.
fn product(weights: &[Vec<f32>], moving: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let element =
        |c: usize, j: usize| weights.iter().zip(moving).map(|(w, x)| f64::from(w[c]) * f64::from(x[j])).sum::<f64>();
    (0..weights[0].len()).map(|c| (0..moving[0].len()).map(|j| element(c, j) as f32).collect()).collect()
}

#[test]
fn products_of_every_type_and_ragged_shape_accumulate() {
    for dtype in [F32, F16, BF16, FP8, U8] {
        for (rows, columns, len) in [(1, 1, 1), (13, 70, 49), (128, 20, 31), (37, 128, 100)] {
            let (w, x, load) = (matrix(rows, columns, 1), matrix(rows, len, 2), weights(dtype, rows, columns));
            let [first, second] = [START, 0].map(|flags| Operands::Matmul(matmul(&load, len, flags)));
            let after =
                Core::default().with(A, dtype, &w).with(B, dtype, &x).run(&[Operands::LdWeights(load), first, second]);
            let got = after.rows(PSUM_BASE, if dtype == U8 { I32 } else { F32 }, columns, len);
            assert!(got == mapped(&product(&w, &x), |_, _, sum| 2.0 * sum), "{dtype:?} {rows}x{columns}x{len}");
        }
    }
}

#[test]
fn operands_may_be_strided() {
    let (w, x) = (matrix(9, 40, 3), matrix(9, 300, 4));
    for (dtype, steps, counts) in
        [(F16, [1, 50, 0], [37, 3, 1]), (BF16, [2, 100, 0], [20, 2, 1]), (F32, [1, 9, 0], [5, 7, 1])]
    {
        let (load, src) = (weights(dtype, 9, 40), Pattern { address: B, steps, counts });
        let dst = Pattern { address: PSUM_BASE, steps: [1, 40, 0], counts };
        let [first, second] = [START, 0].map(|flags| Operands::Matmul(Matmul { src, dst, ..matmul(&load, 1, flags) }));
        let after =
            Core::default().with(A, dtype, &w).with(B, dtype, &x).run(&[Operands::LdWeights(load), first, second]);
        for (got, expected) in after.rows(PSUM_BASE, F32, 40, 300).iter().zip(product(&w, &x)) {
            let is_right = |(to, from): (isize, isize)| got[to as usize] == 2.0 * expected[from as usize];
            assert!(offsets(&dst).into_iter().zip(offsets(&src)).all(is_right), "{dtype:?}");
        }
    }
}

#[test]
fn a_start_forgets_the_bank_without_zeroing_it() {
    let core = Core::default().with(A, F32, &[vec![1.0, 10.0]]).with(B, F32, &[vec![1.0, 2.0, 3.0]]);
    let load = weights(F32, 1, 2);
    let multiply = |len, columns, flags| Operands::Matmul(Matmul { columns, ..matmul(&load, len, flags) });
    let start = [Operands::LdWeights(load), multiply(3, 2, START), multiply(3, 2, 0), multiply(1, 1, START)];
    assert_eq!(core.run(&start).rows(PSUM_BASE, F32, 2, 3), [[1.0, 4.0, 6.0], [20.0, 40.0, 60.0]]);
    let after = core.run(&[&start[..], &[multiply(2, 2, 0)]].concat());
    assert_eq!(after.rows(PSUM_BASE, F32, 2, 3), [[2.0, 2.0, 6.0], [10.0, 20.0, 60.0]]);
}

#[test]
fn the_halves_of_an_fp32_product_add_up_whether_fused_or_not() {
    let (w, x) = (mapped(&matrix(20, 20, 5), |_, _, value| value / 7.0), matrix(20, 30, 6));
    let core = Core::default().with(A, F32, &w).with(B, F32, &x);
    let half = |fp32_part, flags| {
        let load = LdWeights { fp32_part, ..weights(F32, 20, 20) };
        [
            Operands::LdWeights(load),
            Operands::Matmul(Matmul { fp32_part: Fp32Part::LOW_HIGH, ..matmul(&load, 30, flags) }),
        ]
    };
    let (low, high) = (half(Fp32Part::LOW, START), half(Fp32Part::HIGH, 2));
    let fused = core.run(&[low, high].concat());
    let apart = core.run(&[&low[..], &[nop().operands], &high].concat());
    assert_eq!([fused.0.matmul_flops, apart.0.matmul_flops], [2 * 20 * 20 * 30, 4 * 20 * 20 * 30]);
    for after in [fused, apart] {
        let pairs = after.rows(PSUM_BASE, F32, 20, 30).concat().into_iter().zip(product(&w, &x).concat());
        assert!(pairs.clone().all(|(got, exact)| (got - exact).abs() <= 1e-6 * exact));
    }
    // What the second load leaves in the array is still there for a later product.
    let reuse = half(Fp32Part::HIGH, START);
    let alone = core.run(&reuse).rows(PSUM_BASE, F32, 20, 30);
    assert_eq!(core.run(&[&low[..], &high, &reuse[1..]].concat()).rows(PSUM_BASE, F32, 20, 30), alone);
}

#[test]
fn the_identity_transposes_and_only_a_true_product_spreads_nan() {
    let mut w = matrix(37, 50, 7);
    w[3][20] = f32::NAN;
    let identity = mapped(&matrix(37, 37, 0), |r, c, _| u8::from(r == c).into());
    let core = Core::default().with(A, BF16, &w).with(B, BF16, &identity);
    for (transpose, dtype, nans) in [(1, BF16, 1), (0, F32, 37)] {
        let load = LdWeights { transpose, ..weights(BF16, 37, 50) };
        let multiply = Matmul { transpose, ..matmul(&load, 37, START) };
        let got = core.run(&[Operands::LdWeights(load), Operands::Matmul(multiply)]).rows(PSUM_BASE, dtype, 50, 37);
        assert_eq!(got[20].iter().filter(|value| value.is_nan()).count(), nans);
        assert!((0..50).filter(|&c| c != 20).all(|c| (0..37).all(|r| got[c][r] == w[r][c])));
    }
}

#[test]
fn separate_parts_of_the_array_keep_their_own_weights() {
    let upper = sbuf_address(32, A);
    let core = Core::default().with(A, F32, &[vec![2.0]]).with(upper, F32, &[vec![5.0]]).with(B, F32, &[vec![3.0]]);
    let first = LdWeights { row_groups: 1, ..weights(F32, 1, 1) };
    let second = LdWeights { row_groups: 2, src: row(upper, 1), ..first };
    let multiply = Matmul { row_groups: 1, ..matmul(&first, 1, START) };
    let after = core.run(&[Operands::LdWeights(first), Operands::LdWeights(second), Operands::Matmul(multiply)]);
    assert_eq!(after.rows(PSUM_BASE, F32, 1, 1), [[6.0]]);
}
