//! NumPy's `.npy` format.

use crate::Dtype;
use crate::file::Layout;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header that is read. NumPy's own limit is 10,000 bytes.
pub(crate) const MAX_HEADER: usize = 16 << 10;

/// Where the elements start in a `.npy` file.
pub fn data_offset(file: &[u8]) -> Option<usize> {
    match *file.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => Some(10 + usize::from(u16::from_le_bytes([a, b]))),
        [2 | 3, _, a, b, c, d, ..] => usize::try_from(u32::from_le_bytes([a, b, c, d])).ok()?.checked_add(12),
        _ => None,
    }
}

/// Reads the header at the start of `file`, and returns it with the offset of the elements.
pub(crate) fn parse_header(file: &[u8]) -> Result<(Layout, usize), String> {
    let end = data_offset(file).ok_or("it is not a .npy array")?;
    let text = String::from_utf8_lossy(file.get(10..end).ok_or("its .npy header is cut short")?).replace('"', "'");
    let value = |key: &str| {
        let rest = text.split_once(&format!("'{key}'")).and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
        rest.map(str::trim_start).ok_or_else(|| format!("its .npy header has no {key}"))
    };
    let enclosed = |key: &str, open: char, close: char| {
        let inside = value(key)?.strip_prefix(open).and_then(|rest| rest.split_once(close));
        inside.map(|(inside, _)| inside).ok_or_else(|| format!("its {key} is not that of a plain array"))
    };

    let descr = enclosed("descr", '\'', '\'')?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    // NumPy saves the types of ml_dtypes as opaque bytes.
    let dtype = match code {
        "V2" => Some(Dtype::Bf16),
        "V1" => Some(Dtype::F8E4M3),
        "f1" => Some(Dtype::F8E5M2),
        _ => Dtype::from_numpy_code(code),
    };
    let axes = enclosed("shape", '(', ')')?.split(',').map(str::trim).filter(|axis| !axis.is_empty());
    let layout = Layout {
        dtype: dtype.ok_or_else(|| format!("its element type {descr} is not an integer, a float or a boolean"))?,
        any_fp8: code == "V1",
        shape: axes.map(str::parse).collect::<Result<_, _>>().map_err(|_| "its shape is not a list of sizes")?,
        big_endian: descr.starts_with('>'),
        column_major: value("fortran_order")?.starts_with("True"),
    };
    Ok((layout, end))
}

/// The header for an array. Types that NumPy lacks are declared as float32, which [`crate::write`] widens them to.
pub(crate) fn header(dtype: Dtype, shape: &[usize]) -> Vec<u8> {
    let axes: String = shape.iter().map(|axis| format!("{axis}, ")).collect();
    let code = dtype.numpy_code().unwrap_or("f4");
    let text = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({axes}), }}");
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    [MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
}
