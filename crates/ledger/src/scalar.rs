//! Values that JSON numbers cannot carry: digests, and integers written in hexadecimal.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// A SHA-256 digest, written as 64 lower-case hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The first twelve hex digits, which is enough to tell files apart on a screen.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| format!("{text:?} is not a SHA-256 of 64 hex digits"))?;
        Ok(Self(bytes))
    }
}

/// Computes a [`Digest`] piece by piece.
#[derive(Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The digest of all bytes added.
    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

/// An address, offset, mask, opcode or identity word, written as `"0x1f"`.
///
/// Many JSON readers hold numbers as doubles and would round a 64-bit address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex(pub u64);

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#x}", self.0))
    }
}

impl FromStr for Hex {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.strip_prefix("0x")
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a hex number such as \"0x1f\""))
    }
}

macro_rules! hex_from {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Hex {
            fn from(value: $integer) -> Self {
                Self(value as u64)
            }
        }
    )*};
}
hex_from!(u8, u16, u32, u64, usize);

/// Stores a type as its `Display` text. Only that exact spelling is read back, so a value has one form.
macro_rules! stored_as_text {
    ($type:ident, $pattern:literal) => {
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                let value: Self = text.parse().map_err(de::Error::custom)?;
                if value.to_string() != text {
                    return Err(de::Error::custom(format!("{text:?} must be written \"{value}\"")));
                }
                Ok(value)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "pattern": $pattern })
            }
        }
    };
}
stored_as_text!(Digest, "^[0-9a-f]{64}$");
stored_as_text!(Hex, "^0x(0|[1-9a-f][0-9a-f]{0,15})$");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_matches_the_fips_vector() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Digest::of(b"abc").to_string(), expected);
        assert_eq!(expected.parse(), Ok(Digest::of(b"abc")));
    }

    #[test]
    fn hex_keeps_all_64_bits_and_has_one_spelling() {
        let text = serde_json::to_string(&Hex(u64::MAX - 1)).unwrap();
        assert_eq!(serde_json::from_str::<Hex>(&text).unwrap(), Hex(u64::MAX - 1));
        for wrong in [r#""0x0A""#, r#""0x+a""#, r#""10""#, "10"] {
            assert!(serde_json::from_str::<Hex>(wrong).is_err(), "{wrong}");
        }
    }
}
