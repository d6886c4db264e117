//! Strict loading: a saved ledger is read only if npuscope could have written it.

mod rules;
mod syntax;
#[cfg(test)]
mod tests;

use crate::{FORMAT, Ledger, text};

/// Why a saved ledger was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at {place}: {reason}")]
pub struct LoadError {
    /// The path within the document, such as `facts[3].sources[0]`.
    pub place: String,
    /// What is wrong there.
    pub reason: String,
}

impl LoadError {
    /// A refusal for `reason` at `place`.
    pub fn new(place: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { place: place.into(), reason: reason.into() }
    }
}

impl Ledger {
    /// Reads a saved ledger, refusing one that is malformed or inconsistent.
    pub fn load(bytes: &[u8]) -> Result<Self, LoadError> {
        let text = text::decode(bytes);
        // The format comes first, since a later format's new keys are not mistakes.
        match syntax::outline(&text)?.format {
            Some(format) if format != u64::from(FORMAT) => {
                let reason = format!("this is ledger format {format}, and this npuscope reads format {FORMAT}");
                return Err(LoadError::new("format", reason));
            }
            _ => {}
        }
        syntax::refuse_duplicate_keys(&text)?;
        let ledger: Self = syntax::parse(&text)?;
        ledger.validate()?;
        Ok(ledger)
    }

    /// Whether `bytes` is meant to be a ledger, valid or not: a JSON object with a ledger's own keys.
    pub fn is_claimed_by(bytes: &[u8]) -> bool {
        const ENOUGH_TO_SEE_A_BRACE: usize = 256;
        let start = text::decode(&bytes[..bytes.len().min(ENOUGH_TO_SEE_A_BRACE)]);
        start.trim_start().starts_with('{') && {
            let text = text::decode(bytes);
            ["\"producer\"", "\"request\"", "\"artifacts\""].iter().all(|key| text.contains(key))
        }
    }
}
