//! Reading tensor files.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use crc32fast::Hasher;
use memmap2::Mmap;
use rayon::prelude::*;

use crate::tensor::byte_size;
use crate::{Dtype, Tensor, TensorError, TensorSpec, Tensors, convert, npy, npz, safetensors};

/// How a file stores an array.
pub(crate) struct Layout {
    pub dtype: Dtype,
    /// The file says only that each element is one opaque byte.
    pub any_fp8: bool,
    pub shape: Vec<usize>,
    pub big_endian: bool,
    pub column_major: bool,
}

/// An array in a file.
pub(crate) struct Entry {
    pub name: String,
    pub layout: Layout,
    /// Its place in the file.
    pub range: Range<usize>,
    /// Bytes in front of the elements, after inflating.
    pub header_bytes: usize,
    pub deflated: bool,
    pub crc: Option<u32>,
}

enum Content {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

/// A `.npy`, `.npz` or safetensors file, recognised by its content. Elements are read only on demand.
pub struct TensorFile {
    name: String,
    content: Content,
    pub(crate) entries: Vec<Entry>,
    /// The file is one array, and its name is only a guess from the file's.
    pub(crate) anonymous: bool,
}

/// Elements converted at a time.
const PIECE: usize = 256 << 10;

/// The most that deflate can expand its input.
const DEFLATE_RATIO: u128 = 1032;

impl TensorFile {
    /// Opens the file at `path`.
    pub fn open(path: &Path) -> Result<Self, TensorError> {
        let name = path.display().to_string();
        let read = || {
            let mut file = std::fs::File::open(path)?;
            // SAFETY: the bytes are only read, as plain data; a file that changes meanwhile gives wrong values.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Content::Mapped(map));
            }
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| Content::Owned(bytes))
        };
        match read() {
            Ok(content) => Self::new(name, content),
            Err::<_, io::Error>(error) => Err(TensorError::File { file: name, problem: error.to_string() }),
        }
    }

    /// Takes the content of the file called `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, TensorError> {
        Self::new(name.to_owned(), Content::Owned(bytes))
    }

    fn new(name: String, content: Content) -> Result<Self, TensorError> {
        let mut file = Self { name, content, entries: Vec::new(), anonymous: false };
        file.entries = file.list().map_err(|problem| file.error(problem))?;
        file.anonymous = file.bytes().starts_with(npy::MAGIC);
        Ok(file)
    }

    fn list(&self) -> Result<Vec<Entry>, String> {
        let bytes = self.bytes();
        let entries = if bytes.starts_with(npy::MAGIC) {
            let (layout, header_bytes) = npy::parse_header(bytes)?;
            let name = Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
            vec![Entry { name, layout, range: 0..bytes.len(), header_bytes, deflated: false, crc: None }]
        } else if safetensors::is_at(bytes) {
            safetensors::entries(bytes)?
        } else if bytes.starts_with(b"PK") {
            npz::entries(bytes)?
        } else {
            return Err("it is not a .npy, .npz or safetensors file".to_owned());
        };
        for Entry { name, layout, range, header_bytes, deflated, .. } in &entries {
            let needed = byte_size(layout.dtype, &layout.shape);
            let (total, present) = (needed.saturating_add(*header_bytes as u128), range.len() as u128);
            if if *deflated { total > present * DEFLATE_RATIO } else { total != present } {
                return Err(format!(
                    "{name}: it does not hold the {needed} bytes of {}{:?}",
                    layout.dtype, layout.shape
                ));
            }
        }
        Ok(entries)
    }

    /// Gives the array of a `.npy` file its name. Other files name their own.
    pub fn named(mut self, name: &str) -> Result<Self, TensorError> {
        match self.entries.as_mut_slice() {
            [only] => only.name = name.to_owned(),
            _ => return Err(self.error(format!("it holds {} tensors, so it cannot be {name}", self.entries.len()))),
        }
        self.anonymous = false;
        Ok(self)
    }

    /// The name that it was opened by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Mapped(map) => map,
            Content::Owned(bytes) => bytes,
        }
    }

    /// Passes the whole file to `visit`, piece by piece, without keeping it in memory.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&[u8])) {
        for piece in self.bytes().chunks(4 << 20) {
            visit(piece);
            self.release(piece);
        }
    }

    /// The tensors that it holds.
    pub fn specs(&self) -> impl Iterator<Item = TensorSpec> {
        self.entries.iter().map(Entry::spec)
    }

    /// Reads every tensor, in its stored type.
    pub fn read_all(&self) -> Result<Tensors, TensorError> {
        self.entries.iter().map(|entry| Ok((entry.name.clone(), self.read(entry, entry.layout.dtype)?))).collect()
    }

    /// Reads `entry`, converting it to `dtype`.
    pub(crate) fn read(&self, entry: &Entry, dtype: Dtype) -> Result<Tensor, TensorError> {
        let mut tensor = Tensor::zeroed(dtype, &entry.layout.shape)?;
        let crc = if entry.deflated {
            self.inflate(entry, &mut tensor).map_err(|error| self.error(format!("{}: {error}", entry.name)))?
        } else {
            self.copy(entry, &mut tensor)
        };
        if entry.crc.is_some_and(|stored| stored != crc.finalize()) {
            return Err(self.error(format!("{}: its checksum is wrong, so the file is damaged", entry.name)));
        }
        if entry.layout.column_major { to_row_major(&tensor) } else { Ok(tensor) }
    }

    fn copy(&self, entry: &Entry, tensor: &mut Tensor) -> Hasher {
        let (header, elements) = self.bytes()[entry.range.clone()].split_at(entry.header_bytes);
        let dtype = tensor.dtype;
        let convert = |(from, to): (&[u8], &mut [u8])| {
            let crc = checksum(if entry.crc.is_some() { from } else { &[] });
            entry.layout.decode(from, dtype, to);
            self.release(from);
            crc
        };
        let mut crc = checksum(header);
        let (from_piece, to_piece) = (PIECE * entry.layout.dtype.size(), PIECE * dtype.size());
        if elements.len() <= from_piece {
            crc.combine(&convert((elements, &mut tensor.data)));
        } else {
            let pieces = elements.par_chunks(from_piece).zip(tensor.data.par_chunks_mut(to_piece));
            pieces.map(convert).collect::<Vec<_>>().iter().for_each(|piece| crc.combine(piece));
        }
        crc
    }

    fn inflate(&self, entry: &Entry, tensor: &mut Tensor) -> io::Result<Hasher> {
        let compressed = &self.bytes()[entry.range.clone()];
        let mut stream = sirocco::inflate::Reader::new(sirocco::Format::Deflate, compressed);
        let mut piece = vec![0; entry.header_bytes];
        stream.read_exact(&mut piece)?;
        let mut crc = checksum(&piece);
        let dtype = tensor.dtype;
        for to in tensor.data.chunks_mut(PIECE * dtype.size()) {
            let before = *stream.get_ref();
            piece.resize(to.len() / dtype.size() * entry.layout.dtype.size(), 0);
            stream.read_exact(&mut piece)?;
            crc.update(&piece);
            entry.layout.decode(&piece, dtype, to);
            self.release(&before[..before.len() - stream.get_ref().len()]);
        }
        Ok(crc)
    }

    /// Unmaps the pages of a large piece that has been read, so that a file and its copy are not both resident.
    fn release(&self, piece: &[u8]) {
        #[cfg(unix)]
        if let Content::Mapped(map) = &self.content
            && piece.len() >= PIECE
        {
            let offset = piece.as_ptr().addr() - map.as_ptr().addr();
            // SAFETY: the mapping is read-only and backed by the file, so a later access reads the same bytes.
            let _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, piece.len()) };
        }
    }

    fn error(&self, problem: String) -> TensorError {
        TensorError::File { file: self.name.clone(), problem }
    }
}

impl Entry {
    pub fn spec(&self) -> TensorSpec {
        TensorSpec { name: self.name.clone(), dtype: self.layout.dtype, shape: self.layout.shape.clone() }
    }
}

impl Layout {
    /// The stored type, for a reader that wants `wanted`.
    pub fn dtype_for(&self, wanted: Dtype) -> Dtype {
        if self.any_fp8 && wanted.is_float() && wanted.size() == 1 { wanted } else { self.dtype }
    }

    fn decode(&self, from: &[u8], dtype: Dtype, to: &mut [u8]) {
        if self.big_endian {
            let mut swapped = from.to_vec();
            swapped.chunks_mut(self.dtype.size()).for_each(<[u8]>::reverse);
            convert::cast(self.dtype_for(dtype), &swapped, dtype, to);
        } else {
            convert::cast(self.dtype_for(dtype), from, dtype, to);
        }
    }
}

fn checksum(bytes: &[u8]) -> Hasher {
    let mut crc = Hasher::new();
    crc.update(bytes);
    crc
}

/// Reorders elements that are stored with the first axis innermost, as NumPy saves a transposed array.
fn to_row_major(stored: &Tensor) -> Result<Tensor, TensorError> {
    let size = stored.dtype.size();
    let mut tensor = Tensor::zeroed(stored.dtype, &stored.shape)?;
    for (place, to) in tensor.data.chunks_mut(size).enumerate() {
        let (_, from) =
            stored.shape.iter().rev().fold((place, 0), |(rest, from), &axis| (rest / axis, from * axis + rest % axis));
        to.copy_from_slice(&stored.data[from * size..][..size]);
    }
    Ok(tensor)
}
