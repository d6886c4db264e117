//! The product with an identity matrix, which is how the array transposes. It needs no multiplication.

use crate::simd::vectorised;
use crate::team::GROUP;

vectorised! {
    pub(super) fn is_zero(values: &[f32]) -> bool {
        values.iter().fold(true, |all, &value| all & (value == 0.0))
    }
}

vectorised! {
    /// Turns a strip of weights, `[row][16]`, into `[16][row]`.
    ///
    /// With `as_product`, the result is what multiplying would give: a zero has no sign, and an infinite or NaN weight
    /// turns the rest of its column into NaN.
    pub(super) fn transpose(strip: &[f32], results: &mut [f32], as_product: bool) {
        let rows = strip.as_chunks::<GROUP>().0;
        let mut not_finite = [0u32; GROUP];
        for row in rows {
            for (count, value) in not_finite.iter_mut().zip(row) {
                *count += u32::from(!value.is_finite());
            }
        }
        let zero = if as_product { 0.0 } else { -0.0 };
        for (column, results) in results.chunks_exact_mut(rows.len()).enumerate().take(GROUP) {
            for (result, row) in results.iter_mut().zip(rows) {
                *result = row[column] + zero;
            }
            if as_product && not_finite[column] > 0 {
                let is_spoilt = |result: &&mut f32| result.is_finite() || not_finite[column] > 1;
                results.iter_mut().filter(is_spoilt).for_each(|result| *result = f32::NAN);
            }
        }
    }
}
