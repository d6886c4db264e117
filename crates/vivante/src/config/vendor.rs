//! What the vendor's parser does with a file.
//!
//! It makes five calls such as `fscanf(file, "chipModel = %x;\n", &word)`. A call that converts nothing abandons the
//! file without a message; one that meets the end of the file does not.

use serde::{Deserialize, Serialize};

use crate::chip::{PartialIdentity, Word};

/// What becomes of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// All five words are read as written.
    Accepted,
    /// All five words are read, but not all as written.
    Altered,
    /// The file ends early, and the words not read keep their old values.
    HalfRead,
    /// Nothing changes, and nothing is said.
    Ignored,
}

/// What the lookup that follows the parser finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lookup {
    /// A row.
    Found,
    /// No row: `QueryFeatureDB ... failed` is logged, and the words stay selected.
    Error,
    /// The file was ignored.
    NotMade,
}

/// The value of a `config.vendor_result` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VendorResult {
    /// What becomes of the file.
    pub outcome: Outcome,
    /// The words that it sets. The others keep the values they had.
    pub identity: PartialIdentity,
    /// What the lookup finds, if the words that are not set are 0.
    pub lookup: Lookup,
}

impl VendorResult {
    /// The fact's name.
    pub const NAME: &str = "config.vendor_result";
}

/// How far the parser gets.
#[derive(Debug, Default)]
pub(super) struct Reading {
    /// The words that were converted, even if the file is then abandoned.
    pub words: PartialIdentity,
    /// The words whose value is not the one written, each with the offset of its number.
    pub altered: Vec<(Word, usize)>,
    /// The word whose call converted nothing, and what it wanted instead of the byte at `end`.
    pub abandoned: Option<(Word, String)>,
    /// The offset of the first byte that was not consumed.
    pub end: usize,
}

impl Reading {
    pub fn of(bytes: &[u8]) -> Self {
        let (mut reading, mut input) = (Self::default(), Input { bytes, at: 0 });
        for word in Word::ALL {
            match input.scan(word.config_key()) {
                Ok(Number { value, is_altered, offset }) => {
                    reading.words = reading.words.with(word, value);
                    reading.altered.extend(is_altered.then_some((word, offset)));
                }
                Err(Failure::EndOfFile) => break,
                Err(Failure::Wanted(what)) => {
                    reading.abandoned = Some((word, what));
                    break;
                }
            }
        }
        Self { end: input.at, ..reading }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self { abandoned: Some(_), .. } => Outcome::Ignored,
            Self { words, .. } if words.complete().is_none() => Outcome::HalfRead,
            Self { altered, .. } if !altered.is_empty() => Outcome::Altered,
            _ => Outcome::Accepted,
        }
    }
}

struct Number {
    value: u32,
    is_altered: bool,
    offset: usize,
}

enum Failure {
    EndOfFile,
    Wanted(String),
}

struct Input<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Input<'_> {
    /// One call of `fscanf`.
    fn scan(&mut self, key: &str) -> Result<Number, Failure> {
        let start = self.at;
        if !key.bytes().all(|byte| self.accept(&[byte]).is_some()) {
            let failure = self.failure(&format!("`{key}`"));
            self.at = if matches!(failure, Failure::EndOfFile) { self.at } else { start };
            return Err(failure);
        }
        self.skip_spaces();
        self.accept(b"=").ok_or_else(|| self.failure("`=`"))?;
        self.skip_spaces();
        let number = self.number()?;
        // The call has its one conversion, so a missing `;` only trips the next call.
        if self.accept(b";").is_some() {
            self.skip_spaces();
        }
        Ok(number)
    }

    /// `%x` as glibc reads it: through `strtoul`, which takes a sign and saturates at 64 bits, and then cut to 32.
    fn number(&mut self) -> Result<Number, Failure> {
        let (offset, failure) = (self.at, self.failure("a hex number"));
        let is_negative = self.accept(b"+-") == Some(b'-');
        let has_zero = self.accept(b"0").is_some();
        let has_prefix = has_zero && self.accept(b"xX").is_some();
        let (mut magnitude, mut has_digits) = (Some(0_u64), false);
        while let Some(digit) = self.bytes.get(self.at).and_then(|byte| char::from(*byte).to_digit(16)) {
            magnitude = magnitude.and_then(|high| high.checked_mul(16)).map(|high| high + u64::from(digit));
            (self.at, has_digits) = (self.at + 1, true);
        }
        if !has_zero && !has_digits {
            self.at = offset;
            return Err(failure);
        }
        let value = magnitude.map_or(u64::MAX, |value| if is_negative { value.wrapping_neg() } else { value }) as u32;
        Ok(Number { value, is_altered: magnitude != Some(value.into()) || (has_prefix && !has_digits), offset })
    }

    fn accept(&mut self, any_of: &[u8]) -> Option<u8> {
        self.bytes.get(self.at).copied().filter(|byte| any_of.contains(byte)).inspect(|_| self.at += 1)
    }

    fn skip_spaces(&mut self) {
        while self.accept(b" \t\n\x0b\x0c\r").is_some() {}
    }

    fn failure(&self, wanted: &str) -> Failure {
        if self.at == self.bytes.len() { Failure::EndOfFile } else { Failure::Wanted(wanted.into()) }
    }
}
