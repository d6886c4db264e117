//! The five words that name a core.

use std::{fmt, ops::Index};

use npuscope_ledger::Hex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// The bits of a revision that name its family.
pub(crate) const FAMILY_MASK: u32 = 0xfff0;

/// One of the five words of an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Word {
    /// The core's model, such as 0x8000.
    Model,
    /// Its revision.
    Revision,
    /// The product ID.
    Product,
    /// The engineering change order.
    Eco,
    /// The customer ID, which the vendor's tools also call PID or cid.
    Customer,
}

impl Word {
    /// The order of the vendor's lookup and config files. Its printers often put customer before eco.
    pub const ALL: [Self; 5] = [Self::Model, Self::Revision, Self::Product, Self::Eco, Self::Customer];

    /// The word's name in a fact.
    pub fn name(self) -> &'static str {
        ["model", "revision", "product", "eco", "customer"][self as usize]
    }

    /// The word's key in a config file.
    pub fn config_key(self) -> &'static str {
        ["chipModel", "chipRevision", "productID", "ecoID", "customerID"][self as usize]
    }
}

/// The five words that name a Vivante core, in the order of the vendor's lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// The core's model, such as 0x8000.
    pub model: u32,
    /// Its revision.
    pub revision: u32,
    /// The product ID.
    pub product: u32,
    /// The engineering change order.
    pub eco: u32,
    /// The customer ID, which is also the target of a compiled model.
    pub customer: u32,
}

impl Identity {
    /// The words in lookup order.
    pub fn words(self) -> [u32; 5] {
        [self.model, self.revision, self.product, self.eco, self.customer]
    }

    /// Whether the two differ at most in revision bits that the lookup masks off.
    pub fn same_family(self, other: Self) -> bool {
        PartialIdentity::from(self).fits_family_of(other)
    }
}

impl From<[u32; 5]> for Identity {
    fn from([model, revision, product, eco, customer]: [u32; 5]) -> Self {
        Self { model, revision, product, eco, customer }
    }
}

/// The five words with commas between them, which is also a valid query.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.words().map(|word| format!("{word:#x}")).join(","))
    }
}

/// As many of the five words as a log, a name or a compiled model gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PartialIdentity([Option<u32>; 5]);

impl PartialIdentity {
    /// The identity of which only the customer ID is known.
    pub fn of_customer(customer: u32) -> Self {
        Self::default().with(Word::Customer, customer)
    }

    /// The same identity with one word set.
    #[must_use]
    pub fn with(mut self, word: Word, value: u32) -> Self {
        self.0[word as usize] = Some(value);
        self
    }

    /// The words that are known.
    pub fn known(self) -> impl Iterator<Item = (Word, u32)> {
        Word::ALL.into_iter().filter_map(move |word| Some((word, self[word]?)))
    }

    /// The words that are not known.
    pub fn missing(self) -> impl Iterator<Item = Word> {
        Word::ALL.into_iter().filter(move |word| self[*word].is_none())
    }

    /// The whole identity, if every word is known.
    pub fn complete(self) -> Option<Identity> {
        self.0.iter().all(Option::is_some).then(|| self.0.map(Option::unwrap_or_default).into())
    }

    /// The same identity, with the words that it lacks taken from `other`.
    #[must_use]
    pub fn or(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self(Word::ALL.map(|word| self[word].or(other[word])))
    }

    /// The words on which all of `identities` agree.
    pub fn common(identities: impl IntoIterator<Item = Identity>) -> Self {
        let agreed = |a: Self, b: Self| Self(Word::ALL.map(|word| a[word].filter(|_| a[word] == b[word])));
        identities.into_iter().map(Self::from).reduce(agreed).unwrap_or_default()
    }

    /// Whether every known word equals that of `chip`.
    pub fn fits(self, chip: Identity) -> bool {
        self.known().all(|(word, value)| chip.words()[word as usize] == value)
    }

    /// Whether every known word equals that of `chip`, but for revision bits that the lookup masks off.
    pub fn fits_family_of(self, chip: Identity) -> bool {
        let mask = |word| if word == Word::Revision { FAMILY_MASK } else { u32::MAX };
        self.known().all(|(word, value)| (chip.words()[word as usize] ^ value) & mask(word) == 0)
    }
}

impl Index<Word> for PartialIdentity {
    type Output = Option<u32>;

    fn index(&self, word: Word) -> &Option<u32> {
        &self.0[word as usize]
    }
}

impl From<Identity> for PartialIdentity {
    fn from(identity: Identity) -> Self {
        Self(identity.words().map(Some))
    }
}

/// Each known word after its name: `model 0x8000, revision 0x7120`.
impl fmt::Display for PartialIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.known().map(|(word, value)| format!("{} {value:#x}", word.name())).collect();
        f.pad(&words.join(", "))
    }
}

/// How either kind of identity is stored: hex strings by name, and null for a word that is not known.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    model: Option<Hex>,
    revision: Option<Hex>,
    product: Option<Hex>,
    eco: Option<Hex>,
    customer: Option<Hex>,
}

impl Serialize for PartialIdentity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [model, revision, product, eco, customer] = self.0.map(|word| word.map(Hex::from));
        Stored { model, revision, product, eco, customer }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PartialIdentity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { model, revision, product, eco, customer } = Stored::deserialize(deserializer)?;
        let mut identity = Self::default();
        for (slot, value) in identity.0.iter_mut().zip([model, revision, product, eco, customer]) {
            let narrow = |hex: Hex| u32::try_from(hex.0).map_err(|_| Error::custom(format!("{hex} exceeds 32 bits")));
            *slot = value.map(narrow).transpose()?;
        }
        Ok(identity)
    }
}

impl Serialize for Identity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PartialIdentity::from(*self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Identity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PartialIdentity::deserialize(deserializer)?.complete().ok_or_else(|| Error::custom("a word is missing"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_stored_by_name_and_missing_ones_as_null() {
        let partial = PartialIdentity::of_customer(0x88).with(Word::Eco, 1);
        let json = serde_json::to_string(&partial).unwrap();
        assert_eq!(json, r#"{"model":null,"revision":null,"product":null,"eco":"0x1","customer":"0x88"}"#);
        assert_eq!(serde_json::from_str::<PartialIdentity>(&json).unwrap(), partial);
        assert!(serde_json::from_str::<Identity>(&json).is_err());
    }

    #[test]
    fn only_shared_words_are_common() {
        let common = PartialIdentity::common([[1, 2, 3, 4, 5].into(), [1, 9, 3, 9, 5].into()]);
        assert_eq!(common.to_string(), "model 0x1, product 0x3, customer 0x5");
    }
}
