//! NumPy's `.npy` format.

/// Where the elements start in a `.npy` file.
pub fn data_offset(file: &[u8]) -> Option<usize> {
    match *file.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ..] => Some(10 + usize::from(u16::from_le_bytes([a, b]))),
        [2 | 3, _, a, b, c, d, ..] => usize::try_from(u32::from_le_bytes([a, b, c, d])).ok()?.checked_add(12),
        _ => None,
    }
}
