//! Writing tensor files.

use std::io::{self, Write};
use std::path::Path;

use crate::{Dtype, Tensor, Tensors, convert, npy, npz, safetensors};

/// A kind of tensor file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// One NumPy array.
    Npy,
    /// Named NumPy arrays.
    Npz,
    /// Named tensors in Hugging Face's format.
    Safetensors,
}

impl FileFormat {
    /// The format that the extension of `path` asks for; `.npz` unless it is one of the others.
    pub fn for_path(path: &Path) -> Self {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Self::Npy,
            Some(extension) if extension == "safetensors" => Self::Safetensors,
            _ => Self::Npz,
        }
    }
}

/// Writes `tensors`. A float type that the format lacks is widened to float32, which loses nothing.
pub fn write(format: FileFormat, tensors: &Tensors, mut out: impl Write) -> io::Result<()> {
    match (format, tensors.as_slice()) {
        (FileFormat::Npz, _) => npz::write(tensors, out),
        (FileFormat::Safetensors, _) => safetensors::write(tensors, out),
        (FileFormat::Npy, [(_, tensor)]) => write_npy(tensor, &mut out).and_then(|()| out.flush()),
        (FileFormat::Npy, _) => {
            Err(io::Error::other(format!("a .npy file holds one tensor, and there are {}; use .npz", tensors.len())))
        }
    }
}

pub(crate) fn write_npy(tensor: &Tensor, out: &mut impl Write) -> io::Result<()> {
    out.write_all(&npy::header(tensor.dtype, &tensor.shape))?;
    write_elements(tensor, tensor.dtype.numpy_code().map_or(Dtype::F32, |_| tensor.dtype), out)
}

/// Writes in pieces that stay in the cache between conversion, checksum and copy.
pub(crate) fn write_elements(tensor: &Tensor, stored: Dtype, out: &mut impl Write) -> io::Result<()> {
    const PIECE: usize = 128 << 10;
    let mut widened = Vec::new();
    for piece in tensor.data.chunks(PIECE * tensor.dtype.size()) {
        if stored == tensor.dtype {
            out.write_all(piece)?;
        } else {
            widened.resize(piece.len() / tensor.dtype.size() * stored.size(), 0);
            convert::cast(tensor.dtype, piece, stored, &mut widened);
            out.write_all(&widened)?;
        }
    }
    Ok(())
}
