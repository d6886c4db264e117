//! Products and the cores inside them.

use std::fmt;

use npuscope_ledger::{EvidenceClass, text};
use serde::{Deserialize, Serialize};

use super::{PartialIdentity, Word};

/// How a board's link to its chip is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    /// Read from files that the board's maker publishes.
    Measured,
    /// Stated by a public source.
    Reported,
    /// Reasoned from what a driver contains.
    Inferred,
}

impl Link {
    /// The class of the link as a fact. Built-in data is at best carried: the user's files do not show it.
    pub fn evidence_class(self) -> EvidenceClass {
        if self == Self::Inferred { EvidenceClass::Inferred } else { EvidenceClass::Carried }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["measured", "reported", "inferred"][*self as usize])
    }
}

/// A system-on-chip or product, with the boards built on it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// Who makes it, such as `Amlogic`.
    #[serde(default)]
    pub maker: String,
    /// Its name, such as `A311D`.
    pub name: String,
    /// Other spellings of the name, and variants with the same core.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Boards built on it, each as its maker's one-word name and then its own: `Khadas VIM3`.
    #[serde(default)]
    pub products: Vec<String>,
    /// What the simulator's catalog calls its core.
    #[serde(default)]
    pub catalog_names: Vec<String>,
    model: Option<u32>,
    revision: Option<u32>,
    product: Option<u32>,
    eco: Option<u32>,
    customer: u32,
    /// How the link to the core is known.
    pub link: Link,
    /// Where the link is stated or was measured.
    pub source: String,
}

/// Why a board file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    /// It is not TOML, or an entry lacks a key or has an unknown one.
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    /// An entry is well-formed and yet of no use.
    #[error("the board `{0}` needs a source, and a letter or digit in each of its names")]
    Incomplete(String),
}

impl Board {
    /// Reads a file of `[[board]]` entries.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, BoardError> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            board: Vec<Board>,
        }
        let boards = toml::from_str::<File>(&text::decode(bytes))?.board;
        match boards.iter().find(|b| b.source.trim().is_empty() || b.names().any(|name| spelling(name).is_empty())) {
            Some(board) => Err(BoardError::Incomplete(board.name.clone())),
            None => Ok(boards),
        }
    }

    /// The words of its core that are known.
    pub fn identity(&self) -> PartialIdentity {
        let words = Word::ALL.into_iter().zip([self.model, self.revision, self.product, self.eco]);
        let known = words.filter_map(|(word, value)| Some((word, value?)));
        known.fold(PartialIdentity::of_customer(self.customer), |identity, (word, value)| identity.with(word, value))
    }

    /// Its maker and name.
    pub fn title(&self) -> String {
        format!("{} {}", self.maker, self.name).trim().into()
    }

    /// Everything that it is called.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let without_maker = self.products.iter().filter_map(|product| Some(product.split_once(' ')?.1));
        [&self.name].into_iter().chain(&self.aliases).chain(&self.products).map(String::as_str).chain(without_maker)
    }

    /// Whether `query` names it, whatever the case and punctuation, and with or without a maker in front.
    pub fn is_called(&self, query: &str) -> bool {
        let (query, maker) = (spelling(query), spelling(&self.maker));
        let query = [&query, query.strip_prefix(&maker).unwrap_or(&query)];
        self.names().any(|name| query.contains(&spelling(name).as_str()))
    }
}

/// A name without its case and punctuation: `i.MX 8M+` becomes `imx8mplus`.
fn spelling(name: &str) -> String {
    name.replace('+', "plus").chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chip::Reference;

    fn called(query: &str) -> Vec<&'static str> {
        Reference::built_in().boards().iter().filter(|board| board.is_called(query)).map(|board| &*board.name).collect()
    }

    #[test]
    fn usual_spellings_name_one_board() {
        for query in ["i.MX 8M Plus", "imx8mp", "NXP i.MX8M-Plus", "IMX8M+"] {
            assert_eq!(called(query), ["i.MX 8M Plus"], "{query}");
        }
        assert_eq!(
            [called("khadas vim3"), called("vim3l"), called("i.MX 8M")],
            [vec!["A311D"], vec!["S905D3"], vec![]]
        );
    }

    #[test]
    fn built_in_names_are_unique_and_catalog_names_carry_the_customer_id() {
        for board in Reference::built_in().boards() {
            assert!(board.names().all(|name| called(name) == [&board.name]), "{}", board.name);
            assert!(board.catalog_names.iter().all(|name| name.ends_with(&format!("_PID0X{:X}", board.customer))));
        }
    }

    #[test]
    fn a_misspelled_key_is_named() {
        let error = Board::parse_all(b"[[board]]\nname = 'x'\ncustomr = 1").unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains("customr"), "{error}");
    }
}
