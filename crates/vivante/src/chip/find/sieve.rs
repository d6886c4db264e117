//! The one pass over every byte: finds the few places that deserve a closer look.
//!
//! The tests are branch-free arithmetic on neighbouring words, so that the compiler turns them into vector code.

/// The words of a block are tested together. Nearly all blocks hold nothing.
const BLOCK: usize = 256;

/// Three neighbouring words.
#[derive(Clone, Copy)]
pub(super) struct Window([u32; 3]);

impl Window {
    /// The last two words could be a table row's temporary registers and threads.
    #[inline(always)]
    pub fn suggests_row(self) -> bool {
        let [before, registers, threads] = self.0;
        (before & !0x1f | registers & !0x3e0 | threads & !0x1fc0 == 0) & (registers != 0) & (threads != 0)
    }

    /// The words could be the end of a catalog name, a model and a revision.
    #[inline(always)]
    pub fn suggests_record(self) -> bool {
        let [padding, model, revision] = self.0;
        (padding | (model | revision) & !0xffff == 0) & (model & 0xfe00 != 0) & (revision & 0xf000 != 0)
    }

    /// The first word could be part of `$VERSION$`, which covers one of these four however it is aligned.
    #[inline(always)]
    pub fn suggests_version(self) -> bool {
        const PARTS: [u32; 4] = [word(b"$VER"), word(b"VERS"), word(b"ERSI"), word(b"RSIO")];
        let first = self.0[0];
        (first == PARTS[0]) | (first == PARTS[1]) | (first == PARTS[2]) | (first == PARTS[3])
    }

    #[inline(always)]
    fn suggests_anything(self) -> bool {
        self.suggests_row() | self.suggests_record() | self.suggests_version()
    }
}

#[inline(always)]
const fn word(bytes: &[u8; 4]) -> u32 {
    u32::from_le_bytes(*bytes)
}

#[inline(always)]
fn window(words: &[[u8; 4]], at: usize) -> Window {
    Window([word(&words[at]), word(&words[at + 1]), word(&words[at + 2])])
}

/// Calls `visit` with the offset of each aligned window that suggests anything, in order.
pub(super) fn sift(bytes: &[u8], mut visit: impl FnMut(usize, Window)) {
    let words = bytes.as_chunks().0;
    let windows = words.len().saturating_sub(2);
    let mut start = 0;
    while start < windows {
        start += clear_prefix(&words[start..]);
        for at in start..windows.min(start + BLOCK) {
            let window = window(words, at);
            if window.suggests_anything() {
                visit(at * 4, window);
            }
        }
        start += BLOCK;
    }
}

/// The number of words in the leading whole blocks that suggest nothing.
fn clear_prefix(words: &[[u8; 4]]) -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn with_avx512(words: &[[u8; 4]]) -> usize {
            clear_prefix_inlined(words)
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2(words: &[[u8; 4]]) -> usize {
            clear_prefix_inlined(words)
        }
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the processor has the instructions that the function was compiled for.
            return unsafe { with_avx512(words) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: as above.
            return unsafe { with_avx2(words) };
        }
    }
    clear_prefix_inlined(words)
}

#[inline(always)]
fn clear_prefix_inlined(words: &[[u8; 4]]) -> usize {
    let mut start = 0;
    while let Some(block) = words[start..].first_chunk::<{ BLOCK + 2 }>() {
        let mut found = false;
        for at in 0..BLOCK {
            found |= window(block, at).suggests_anything();
        }
        if found {
            break;
        }
        start += BLOCK;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_seen_once_wherever_it_lies_among_the_blocks() {
        for at in 0..3 * BLOCK - 2 {
            let mut words = vec![u32::MAX; 3 * BLOCK];
            words[at..at + 3].copy_from_slice(&[1, 0x40, 0x100]);
            let mut seen = Vec::new();
            sift(zerocopy::IntoBytes::as_bytes(&words[..]), |offset, _| seen.push(offset));
            assert_eq!(seen, [at * 4]);
        }
    }
}
