//! The five-line file that `VIV_GPU_FILE` names: writing it, reading it as meant, and reading it as the vendor does.

mod check;
mod vendor;

pub use check::{check, predict};
use npuscope_ledger::{Fact, Subject, text};
pub use vendor::{Lookup, Outcome, VendorResult};

use crate::chip::{
    Identity, PartialIdentity, Word,
    tokens::{Token, Tokens},
};

/// What the name of a config ends in.
pub const EXTENSION: &str = ".config";

/// The name of the fact that holds the words which a config means.
pub const IDENTITY_FACT: &str = "config.identity";

/// The words that the config `subject` states beyond doubt, whatever the vendor's parser makes of it.
pub fn identity_fact(subject: Subject) -> Fact {
    Fact::read(IDENTITY_FACT, read_all(&text::decode(subject.bytes)).0, subject.whole())
}

/// The canonical five lines.
pub fn render(chip: Identity) -> String {
    Word::ALL.iter().zip(chip.words()).map(|(word, value)| line(*word, value) + "\n").collect()
}

fn line(word: Word, value: u32) -> String {
    format!("{:<22} = {value:#010x};", word.config_key())
}

/// Why a text is no whole config.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// Some fields are not there.
    #[error("{} missing", match .0.as_slice() { [one] => format!("the field {one} is"), many => format!("the fields {} are", many.join(", ")) })]
    Missing(Vec<&'static str>),
    /// A field is there twice.
    #[error("line {line}: the field {field} is repeated")]
    Repeated {
        /// The line of the repeat, from 1.
        line: usize,
        /// The field.
        field: &'static str,
    },
    /// Something other than one of the five fields.
    #[error("line {line}: `{found}` is an unknown field; the fields are {}", Word::ALL.map(Word::config_key).join(", "))]
    Unknown {
        /// The line, from 1.
        line: usize,
        /// What stands there.
        found: String,
    },
    /// A field has no usable value.
    #[error("line {line}: the field {field} {problem}")]
    Value {
        /// The line, from 1.
        line: usize,
        /// The field.
        field: &'static str,
        /// What is wrong, as the rest of a sentence.
        problem: String,
    },
}

/// The chip that a config means, whatever its line ends, comments, spacing, case and order.
pub fn read(text: &str) -> Result<Identity, ConfigError> {
    let (words, errors) = read_all(text);
    errors.into_iter().next().map_or_else(|| Ok(words.complete().unwrap_or_default()), Err)
}

/// A file with more faults is not a config that went wrong.
const MOST_ERRORS: usize = 8;

/// The words that a text states beyond doubt, and its faults.
fn read_all(text: &str) -> (PartialIdentity, Vec<ConfigError>) {
    let (mut values, mut errors) = ([const { Vec::new() }; 5], Vec::new());
    let mut tokens = Tokens::new(text).filter(|token| token.text != ";").peekable();
    while let Some(key) = tokens.next().filter(|_| errors.len() < MOST_ERRORS) {
        let (line, has_equals) = (key.line, tokens.next_if(|token| token.text == "=").is_some());
        let value = tokens.next_if(|token| has_equals && word_called(*token).is_none());
        // Whatever else stands before the next field belongs to this statement, as the `1` of `-1` does.
        let rest: String = std::iter::from_fn(|| {
            let is_junk = !value.is_some_and(|value| value.is_word());
            tokens.next_if(|token| is_junk && token.line == line && word_called(*token).is_none()).map(|t| t.text)
        })
        .collect();
        let Some(word) = word_called(key) else {
            errors.push(ConfigError::Unknown { line, found: key.shown() });
            continue;
        };
        let field = word.config_key();
        let value =
            value.ok_or("needs `=` and a value".into()).and_then(|value| hex_word(&(value.text.to_owned() + &rest)));
        if !values[word as usize].is_empty() {
            errors.push(ConfigError::Repeated { line, field });
        }
        values[word as usize]
            .push(value.map_err(|problem| errors.push(ConfigError::Value { line, field, problem })).ok());
    }

    let mut words = PartialIdentity::default();
    for (word, values) in Word::ALL.into_iter().zip(&values) {
        if let Some(value) = values.first().and_then(|first| first.filter(|_| values.iter().all(|v| v == first))) {
            words = words.with(word, value);
        }
    }
    let absent = Word::ALL.into_iter().filter(|word| values[*word as usize].is_empty());
    errors.extend(
        Some(absent.map(Word::config_key).collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(ConfigError::Missing),
    );
    (words, errors)
}

fn word_called(token: Token) -> Option<Word> {
    Word::ALL.into_iter().find(|word| word.config_key().eq_ignore_ascii_case(token.text))
}

/// A word in hex, with or without `0x`; or what is wrong with it, as the rest of a sentence.
pub(crate) fn hex_word(text: &str) -> Result<u32, String> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let shown = crate::chip::tokens::shown(text);
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(format!("is `{shown}`, which is not a hex number"));
    }
    u32::from_str_radix(digits, 16).map_err(|_| format!("is `{shown}`, which overflows 32 bits"))
}

/// Whether `bytes` are meant as a config, faulty or not: assignments only, one of them to a field of a config.
pub fn is_config(bytes: &[u8]) -> bool {
    /// Every file is asked, so most must be turned away by their first bytes.
    const HEAD: usize = 4096;
    /// Leaves room for a config with an overlong line.
    const LONGEST: usize = 1 << 20;
    const LOOKED_AT: usize = 40;
    if bytes.len() > LONGEST || text::is_binary(bytes) || memchr::memchr(b'=', bytes).is_none() {
        return false;
    }
    let head = text::decode(&bytes[..bytes.len().min(HEAD)]);
    if !Tokens::new(&head).take(LOOKED_AT).any(|token| word_called(token).is_some()) {
        return false;
    }
    let text = text::decode(bytes);
    let mut tokens = Tokens::new(&text).peekable();
    let (Some(first), Some("=")) = (tokens.next(), tokens.peek().map(|token| token.text)) else { return false };
    let tokens: Vec<_> = [first].into_iter().chain(tokens).take(LOOKED_AT).collect();
    // A log's lookup error has the same keys with commas between them. A capability record has two of them.
    let has = |text: &str| tokens.iter().any(|token| token.text == text);
    let names_chip = tokens.iter().any(|token| matches!(word_called(*token), Some(Word::Model | Word::Revision)));
    names_chip && !has("(") && (has(";") || !has(","))
}

#[cfg(test)]
mod tests;
