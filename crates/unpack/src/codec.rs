//! Compression layers.

use std::io::{self, BufRead, Read};

use liblzma::{bufread::XzDecoder, stream as xz};
use sirocco::{Format, inflate};

use crate::{Problem, stream::skip_zeros};

const LZ4_LEGACY: &[u8] = b"\x02\x21\x4c\x18";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Xz,
    Lzma,
    Zstd,
    Bzip2,
    Lz4,
}

impl Codec {
    pub fn sniff(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, 8, 0..=0x1f, ..] => Self::Gzip,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The usual coder settings, a dictionary in whole 64 KiB, and a size that is unknown or below 2^40.
            [0x5d, 0, 0, low, high, _, _, _, _, _, 0, 0, 0, 0, ..]
            | [0x5d, 0, 0, low, high, _, _, _, _, _, 255, 255, 255, 0, ..]
                if u16::from_le_bytes([*low, *high]).is_power_of_two() =>
            {
                Self::Lzma
            }
            // The second form is a skippable frame, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, ..] => Self::Bzip2,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            _ if head.starts_with(LZ4_LEGACY) => Self::Lz4,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Xz => "xz",
            Self::Lzma => "lzma",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Lz4 => "lz4",
        }
    }

    /// The name that the content of a file called `name` would get from the usual tool.
    pub fn content_name(name: &str) -> &str {
        let suffixes = [".gz", ".xz", ".lzma", ".zst", ".bz2", ".lz4"];
        suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).filter(|stem| !stem.is_empty()).unwrap_or(name)
    }

    /// Decompresses all frames of `input`, in a window of at most `memory` bytes.
    pub fn decoder<'a>(self, input: impl BufRead + 'a, memory: u64) -> io::Result<Box<dyn Read + 'a>> {
        let input: Input = Box::new(input);
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => {
                Frames::boxed(input, |input| Ok(inflater(Format::Gzip, input)), |frame| frame.into_inner().0)?
            }
            Self::Bzip2 => {
                Frames::boxed(input, |input| Ok(bzip2::bufread::BzDecoder::new(input)), |frame| frame.into_inner())?
            }
            Self::Lz4 => Frames::boxed(input, open_lz4, |frame| frame.into_inner().input)?,
            Self::Xz => {
                Box::new(XzDecoder::new_stream(input, xz::Stream::new_stream_decoder(memory, xz::CONCATENATED)?))
            }
            Self::Lzma => Box::new(XzDecoder::new_stream(input, xz::Stream::new_lzma_decoder(memory)?)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(memory.max(1).ilog2().clamp(10, 30 + usize::BITS / 64))?;
                Box::new(decoder)
            }
        };
        Ok(Box::new(Explained { decoder, codec: self, memory, position: 0 }))
    }
}

type Input<'a> = Box<dyn BufRead + 'a>;

/// Reads frames one after another, with the zero padding between them that tapes and flash images have.
struct Frames<'a, D> {
    frame: Option<D>,
    open: fn(Input<'a>) -> io::Result<D>,
    close: fn(D) -> Input<'a>,
}

impl<'a, D: Read + 'a> Frames<'a, D> {
    fn boxed(
        input: Input<'a>,
        open: fn(Input<'a>) -> io::Result<D>,
        close: fn(D) -> Input<'a>,
    ) -> io::Result<Box<dyn Read + 'a>> {
        Ok(Box::new(Self { frame: Some(open(input)?), open, close }))
    }
}

impl<D: Read> Read for Frames<'_, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.frame {
            let count = frame.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut input) = self.frame.take().map(self.close)
                && skip_zeros(&mut input)?
            {
                self.frame = Some((self.open)(input)?);
            }
        }
        Ok(0)
    }
}

/// Inflates a stream. Damage takes as little of the intact part with it as possible.
pub(crate) fn inflater<R: BufRead>(format: Format, input: R) -> inflate::Reader<Sips<R>> {
    inflate::Reader::new(format, Sips(input))
}

/// Input in small pieces, a gzip trailer in one of its own, because the inflater drops the output of a piece that fails.
pub(crate) struct Sips<R>(R);

impl<R: BufRead> BufRead for Sips<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        const SIP: usize = 16 << 10;
        const TRAILER: usize = 8;
        let available = self.0.fill_buf()?;
        let before_trailer = available.len().saturating_sub(TRAILER);
        Ok(if before_trailer == 0 { available } else { &available[..before_trailer.min(SIP)] })
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

impl<R: Read> Read for Sips<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// lz4_flex takes the end of its input for the end of a frame, which only the legacy format allows.
struct Lz4Input<'a> {
    input: Input<'a>,
    may_end: bool,
}

fn open_lz4(mut input: Input<'_>) -> io::Result<lz4_flex::frame::FrameDecoder<Lz4Input<'_>>> {
    let may_end = input.fill_buf()?.first() == LZ4_LEGACY.first();
    Ok(lz4_flex::frame::FrameDecoder::new(Lz4Input { input, may_end }))
}

impl Read for Lz4Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.input.read(buffer)? {
            0 if !self.may_end && !buffer.is_empty() => {
                Err(Problem::Truncated("the lz4 frame has no end mark".into()).into())
            }
            count => Ok(count),
        }
    }
}

/// Adds the format and the place to a decompressor's terse errors.
struct Explained<'a> {
    decoder: Box<dyn Read + 'a>,
    codec: Codec,
    memory: u64,
    position: u64,
}

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let error = match self.decoder.read(buffer) {
            Ok(count) => {
                self.position += count as u64;
                return Ok(count);
            }
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<Problem>()) => return Err(error),
            Err(error) => error,
        };
        let (name, position) = (self.codec.name(), npuscope_ledger::text::grouped(self.position));
        Err(match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Problem::Truncated(format!("the {name} stream ends after {position} expanded bytes"))
            }
            // liblzma and zstd both say so in words only.
            _ if error.to_string().contains("memory") => Problem::Memory(self.memory),
            _ => Problem::Damaged(format!("the {name} stream fails after {position} expanded bytes ({error})")),
        }
        .into())
    }
}
