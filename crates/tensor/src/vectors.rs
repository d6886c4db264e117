//! The choice of vector instructions.

use std::sync::LazyLock;

/// A set of vector instructions that there is code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    /// Those that every processor of the target has, such as SSE2 or NEON.
    Baseline,
    /// AVX2, FMA and F16C.
    Avx2,
    /// Those, and the F, BW and VL subsets of AVX-512.
    Avx512,
}

impl Vectors {
    /// The environment variable that narrows the choice to `avx2` or `baseline`, to test and time that code.
    pub const VARIABLE: &str = "NPUSCOPE_SIMD";

    /// Whether the processor has this set, and [`Vectors::VARIABLE`] allows it.
    #[inline]
    pub fn are_usable(self) -> bool {
        static WIDEST: LazyLock<Vectors> = LazyLock::new(|| Vectors::detected().min(Vectors::allowed()));
        self <= *WIDEST
    }

    fn allowed() -> Self {
        match std::env::var(Self::VARIABLE).as_deref() {
            Ok("baseline") => Self::Baseline,
            Ok("avx2") => Self::Avx2,
            _ => Self::Avx512,
        }
    }

    fn detected() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                return if has!("avx512f") && has!("avx512bw") && has!("avx512vl") { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Baseline
    }
}
