//! NumPy's `.npz` format: a zip of `.npy` files.

use std::io::{self, Read, Write};

use rawzip::path::EntryPath;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchive, ZipArchiveWriter};
use sirocco::{Format, inflate};

use crate::file::Entry;
use crate::write::write_npy;
use crate::{Tensors, npy};

pub(crate) fn entries(file: &[u8]) -> Result<Vec<Entry>, String> {
    let damaged = |error: rawzip::Error| format!("the .npz is damaged or cut short: {error}");
    let archive = ZipArchive::from_slice(file).map_err(damaged)?;
    let mut entries = Vec::new();
    for record in archive.entries() {
        let record = record.map_err(damaged)?;
        let path = String::from_utf8_lossy(record.file_path().as_bytes()).into_owned();
        if record.is_dir() {
            continue;
        }
        let member = archive.get_entry(record.wayfinder()).map_err(damaged)?;
        let method = record.compression_method();
        let deflated = method == CompressionMethod::DEFLATE;
        let mut start = Vec::new();
        if deflated {
            let read = inflate::Reader::new(Format::Deflate, member.data())
                .take(npy::MAX_HEADER as u64)
                .read_to_end(&mut start);
            read.map_err(|error| format!("{path}: {error}"))?;
        } else if method != CompressionMethod::STORE {
            return Err(format!("{path}: it is compressed with {method}; save it with numpy.savez"));
        }
        let header = npy::parse_header(if deflated { &start } else { member.data() });
        let (layout, header_bytes) = header.map_err(|problem| format!("{path}: {problem}"))?;
        let (first, end) = member.compressed_data_range();
        let name = path.strip_suffix(".npy").unwrap_or(&path).to_owned();
        let range = first as usize..end as usize;
        entries.push(Entry { name, layout, range, header_bytes, deflated, crc: Some(record.crc32()) });
    }
    Ok(entries)
}

pub(crate) fn write(tensors: &Tensors, out: impl Write) -> io::Result<()> {
    let mut archive = ZipArchiveWriter::new(out);
    for (name, tensor) in tensors {
        // Only a conformant path is flagged as UTF-8, but it also loses the colon of a name like `logits:0`.
        let path = format!("{name}.npy");
        let path = if name.is_ascii() { EntryPath::verbatim(path.into_bytes()) } else { EntryPath::conformant(path) };
        let (entry, _) = archive.new_file(path).start().map_err(io::Error::other)?;
        let mut summed = Summed { out: entry, crc: crc32fast::Hasher::new(), bytes: 0 };
        write_npy(tensor, &mut summed)?;
        summed.out.finish(DataDescriptorOutput::new(summed.crc.finalize(), summed.bytes)).map_err(io::Error::other)?;
    }
    archive.finish().map_err(io::Error::other)?.flush()
}

/// Takes the checksum with vector instructions, which the zip library does not use.
struct Summed<W> {
    out: W,
    crc: crc32fast::Hasher,
    bytes: u64,
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let count = self.out.write(data)?;
        self.crc.update(&data[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
