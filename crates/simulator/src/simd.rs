//! Vector code that is chosen at run time, and buffers that suit it.

/// The f32 values in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;

/// Whether the processor has the AVX-512 subsets that this crate uses.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx512() -> bool {
    npuscope_tensor::Vectors::Avx512.are_usable()
}

/// What prefetched bytes are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    Read,
    /// This also takes them out of the other threads' caches, which is the slow part of writing shared data.
    Write,
}

/// Starts to bring `len` bytes into the cache. They need not be valid memory.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, len: usize, intent: Intent) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..start.addr() % 64 + len).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let line = start.wrapping_add(offset);
        // SAFETY: these instructions are hints, which never fault and change no data.
        unsafe {
            match intent {
                Intent::Read => _mm_prefetch::<_MM_HINT_T1>(line.cast()),
                Intent::Write => {
                    std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags))
                }
            }
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (start, len, intent);
}

/// In a loop whose body is one whole line, stops the compiler from vectorising across lines with slow gathers.
#[inline(always)]
pub(crate) fn keep_loop_plain() {
    std::hint::black_box(());
}

/// Defines a function that is compiled once for each width of vector, and calls the widest that the processor has.
///
/// Whatever the body calls must be `#[inline(always)]` to benefit. Rust never reorders or fuses floating-point
/// operations, so all the versions give the same bits.
macro_rules! vectorised {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        $visibility fn $name($($argument: $type),*) $(-> $result)? {
            #[inline(always)]
            fn portable($($argument: $type),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
                fn avx512($($argument: $type),*) $(-> $result)? {
                    portable($($argument),*)
                }

                #[target_feature(enable = "avx2")]
                fn avx2($($argument: $type),*) $(-> $result)? {
                    portable($($argument),*)
                }

                if $crate::simd::has_avx512() {
                    // SAFETY: the features were just detected.
                    return unsafe { avx512($($argument),*) };
                }
                if npuscope_tensor::Vectors::Avx2.are_usable() {
                    // SAFETY: the feature was just detected.
                    return unsafe { avx2($($argument),*) };
                }
            }
            portable($($argument),*)
        }
    };
}

pub(crate) use vectorised;

/// A reusable buffer that starts on a cache line.
#[derive(Default)]
pub(crate) struct Aligned<T>(Vec<T>);

impl<T: Copy + Default> Aligned<T> {
    const SLACK: usize = 64 / size_of::<T>();

    /// Room for `len` values, whose content is left over from earlier use.
    #[inline]
    pub fn resized(&mut self, len: usize) -> &mut [T] {
        if self.0.len() < len + Self::SLACK {
            self.0.resize(len + Self::SLACK, T::default());
        }
        let start = self.start();
        &mut self.0[start..start + len]
    }

    /// The first `len` values, as they were written through [`Aligned::resized`].
    #[inline]
    pub fn first(&self, len: usize) -> &[T] {
        &self.0[self.start()..][..len]
    }

    #[inline]
    fn start(&self) -> usize {
        self.0.as_ptr().align_offset(64).min(Self::SLACK)
    }
}
