//! From text to typed values, with the place of any mistake.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Deserializer, de};

use super::LoadError;
use crate::{ArtifactId, Digest, Hex, Source};

/// The one key that every ledger format shares.
#[derive(Deserialize)]
#[serde(expecting = "a ledger, which is a JSON object")]
pub(super) struct Outline {
    pub(super) format: Option<u64>,
}

pub(super) fn outline(text: &str) -> Result<Outline, LoadError> {
    parse(text)
}

/// Maps and fact values would silently keep the last of two equal keys.
pub(super) fn refuse_duplicate_keys(text: &str) -> Result<(), LoadError> {
    parse(text).map(|UniqueKeys| ())
}

pub(super) fn parse<T: de::DeserializeOwned>(text: &str) -> Result<T, LoadError> {
    const TOP: &str = "the top level";
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let path = error.path().to_string();
        LoadError::new(if matches!(path.as_str(), "." | "?") { TOP } else { &path }, error.inner().to_string())
    })?;
    json.end().map_err(|error| LoadError::new(TOP, error.to_string()))?;
    Ok(value)
}

/// Any JSON value in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> de::Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("duplicate key {key:?}")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}

/// A derived reader would try both forms and then say only that neither fits.
impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Either {
            artifact: Option<ArtifactId>,
            offset: Option<Hex>,
            length: Option<u64>,
            sha256: Option<Digest>,
            citation: Option<String>,
        }
        let Either { artifact, offset, length, sha256, citation } = Either::deserialize(deserializer)?;
        match (artifact, offset, length, sha256, citation) {
            (Some(artifact), Some(offset), Some(length), Some(sha256), None) => {
                Ok(Self::Bytes { artifact, offset, length, sha256 })
            }
            (None, None, None, None, Some(citation)) => Ok(Self::Citation { citation }),
            _ => Err(de::Error::custom("a source has either a citation, or an artifact, offset, length and sha256")),
        }
    }
}
