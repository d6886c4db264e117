//! What is known about chips without an SDK: public headers and the board table, and the user's additions to both.

use std::{collections::HashSet, sync::LazyLock};

use super::{Board, ChipTable, Header, Layout, Match, PartialIdentity, header::compact};

/// The public headers, oldest first.
pub const HEADERS: &str = include_str!("../../data/chip-headers.txt");

/// The board table.
pub const BOARDS: &str = include_str!("../../data/boards.toml");

/// Headers and boards, each in order of precedence: the user's first, then the newest.
#[derive(Clone, Debug)]
pub struct Reference {
    headers: Vec<Header>,
    boards: Vec<Board>,
}

impl Reference {
    /// The data that is built into the program.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Reference> = LazyLock::new(|| Reference {
            headers: compact::read(HEADERS).expect("the tests load the built-in headers").into_iter().rev().collect(),
            boards: Board::parse_all(BOARDS.as_bytes()).expect("the tests load the built-in boards"),
        });
        &BUILT_IN
    }

    /// Adds a header, ahead of all others.
    pub fn add_header(&mut self, header: Header) {
        self.headers.insert(0, header);
    }

    /// Adds boards, ahead of all others.
    pub fn add_boards(&mut self, boards: Vec<Board>) {
        self.boards.splice(0..0, boards);
    }

    /// Every header.
    pub fn headers(&self) -> &[Header] {
        &self.headers
    }

    /// Every board.
    pub fn boards(&self) -> &[Board] {
        &self.boards
    }

    /// Names the columns of `table`.
    pub fn layout(&self, table: &ChipTable) -> Layout {
        Layout::of(table, &self.headers)
    }

    /// The rows that `chip` may select, each from the first header that lists it.
    pub fn candidates(&self, chip: PartialIdentity) -> Vec<(&Header, Match<'_>)> {
        let mut found = Vec::new();
        // Old headers list chips under provisional identities. A later row for the same customer replaces those.
        let subject = |row: super::Row| {
            let identity = row.identity();
            if identity.customer == 0 { identity } else { [identity.model, 0, 0, 0, identity.customer].into() }
        };
        let mut superseded = HashSet::new();
        for header in &self.headers {
            let matches = header.table.candidates(chip);
            let fresh = matches.iter().filter(|found| !superseded.contains(&subject(found.row)));
            found.extend(fresh.map(|found| (header, *found)));
            if chip.complete().is_some() && !found.is_empty() {
                break;
            }
            superseded.extend(matches.iter().map(|found| subject(found.row)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chip::Word;

    fn products(chip: PartialIdentity) -> Vec<u32> {
        Reference::built_in().candidates(chip).iter().map(|(_, found)| found.row.identity().product).collect()
    }

    #[test]
    fn a_provisional_identity_is_found_only_when_asked_for() {
        let customer = PartialIdentity::of_customer(0x9f);
        assert_eq!(products(customer), [0x0508_0009]);
        assert_eq!(products(customer.with(Word::Revision, 0x8000).with(Word::Eco, 0x0300_0000)), [0x0500_0009]);
    }

    #[test]
    fn the_built_in_headers_are_what_the_generator_writes() {
        let oldest_first: Vec<_> = Reference::built_in().headers().iter().rev().cloned().collect();
        assert!(HEADERS.replace('\r', "").ends_with(&compact::write(&oldest_first)));
        assert!(HEADERS.contains("Permission is hereby granted"));
    }
}
