//! Reads a header's C text. The vendor generates it, so one struct and one array of constants are all there is.

use std::iter::Peekable;

use npuscope_ledger::{Digest, text};

use super::{ChipTable, Header, Name};
use crate::chip::tokens::{Token, Tokens};

/// The fields that every row starts with, less the name pointer.
const LEADING_FIELDS: [&str; 7] =
    ["chipID", "chipVersion", "productID", "ecoID", "customerID", "patchVersion", "formalRelease"];

/// The only real array has 9 elements.
const LONGEST_ARRAY: u32 = 64;

/// Why text is not a feature database header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    /// It ends too early, or is another file altogether.
    #[error("expected {0}, but the file ends; is this a whole gc_feature_database.h?")]
    Missing(&'static str),
    /// Something else stands where the format has no choice.
    #[error("line {line}: expected {expected}, found `{found}`")]
    Unexpected {
        /// The line, from 1.
        line: usize,
        /// What belongs there.
        expected: &'static str,
        /// What is there.
        found: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Word,
    Array(u32),
    Flag,
}

struct Parser<'a>(Peekable<Tokens<'a>>);

impl Header {
    /// Reads the file called `source`.
    pub fn parse(source: &str, bytes: &[u8]) -> Result<Self, HeaderError> {
        let text = text::decode(bytes);
        let mut parser = Parser(Tokens::new(&text).peekable());
        let fields = parser.fields()?;
        let (mut scalars, mut flags) = (Vec::<Name>::new(), Vec::<Name>::new());
        for &(name, kind) in fields.iter().filter(|(_, kind)| *kind != Kind::Text).skip(LEADING_FIELDS.len()) {
            match kind {
                Kind::Array(length) => scalars.extend((0..length).map(|index| format!("{name}[{index}]").into())),
                Kind::Flag => flags.push(name.to_owned().into()),
                _ => scalars.push(name.to_owned().into()),
            }
        }

        let (mut table, mut labels) = (ChipTable::with_columns(scalars.len(), flags.len()), Vec::new());
        parser.skip_past("gChipInfo", "the array gChipInfo")?;
        parser.skip_past("{", "the rows of gChipInfo")?;
        while !parser.accept("}") {
            let opening = parser.expect("`{` or `}`", |token| (token.text == "{").then_some(token))?;
            let values = parser.row(&fields)?;
            let key = (std::array::from_fn(|word| values[word]).into(), values[5]);
            table.push(key, values[6] != 0, values[LEADING_FIELDS.len()..].iter().copied());
            labels.push(opening.comment.split_whitespace().collect::<Vec<_>>().join("_").into());
        }
        let stamp = text.split_once("Auto created on ").and_then(|(_, rest)| rest.get(..10));
        let generated = stamp.filter(|day| day.bytes().all(|c| c.is_ascii_digit() || c == b'-')).unwrap_or_default();
        let (source, generated) = (source.into(), generated.into());
        Ok(Self { source, sha256: Digest::of(bytes), generated, scalars, flags, table, labels })
    }
}

impl<'a> Parser<'a> {
    fn fields(&mut self) -> Result<Vec<(&'a str, Kind)>, HeaderError> {
        self.skip_past("struct", "the struct gcsFEATURE_DATABASE")?;
        self.skip_past("{", "the fields of gcsFEATURE_DATABASE")?;
        let (mut fields, mut numbers) = (Vec::new(), 0);
        let mut names = std::collections::HashSet::new();
        while numbers < LEADING_FIELDS.len() || !self.accept("}") {
            self.accept("const");
            self.expect("a type", |token| token.is_word().then_some(()))?;
            let is_pointer = self.accept("*");
            let name =
                self.expect("a new field name", |token| Some(token).filter(|t| t.is_word() && names.insert(t.text)))?;
            let kind = if is_pointer {
                Kind::Text
            } else if self.accept(":") {
                self.expect("a width of 1", |token| (token.text == "1").then_some(Kind::Flag))?
            } else if self.accept("[") {
                let length = self.expect("a length up to 64", |token| number(token).filter(|n| *n <= LONGEST_ARRAY))?;
                self.expect("`]`", |token| (token.text == "]").then_some(Kind::Array(length)))?
            } else {
                Kind::Word
            };
            match LEADING_FIELDS.get(numbers) {
                Some(leading) if !is_pointer && (name.text, kind) != (leading, Kind::Word) => {
                    return Err(unexpected(name, leading));
                }
                None if kind != Kind::Flag && (is_pointer || matches!(fields.last(), Some((_, Kind::Flag)))) => {
                    return Err(unexpected(name, "scalars and then only one-bit flags"));
                }
                _ => {}
            }
            self.expect("`;`", |token| (token.text == ";").then_some(()))?;
            numbers += usize::from(!is_pointer);
            fields.push((name.text, kind));
        }
        Ok(fields)
    }

    /// The numbers of a row whose opening brace has been read.
    fn row(&mut self, fields: &[(&str, Kind)]) -> Result<Vec<u32>, HeaderError> {
        let mut values = Vec::with_capacity(fields.len());
        for (_, kind) in fields {
            match kind {
                Kind::Text => self.expect("a string", |token| token.text.starts_with('"').then_some(()))?,
                Kind::Word | Kind::Flag => values.push(self.expect("a number for every field", number)?),
                Kind::Array(length) => {
                    let end = values.len() + *length as usize;
                    self.expect("`{`", |token| (token.text == "{").then_some(()))?;
                    while !self.accept("}") {
                        values.push(self.expect("`}`", |token| number(token).filter(|_| values.len() < end))?);
                        self.accept(",");
                    }
                    values.resize(end, 0);
                }
            }
            self.accept(",");
        }
        self.expect("the end of the row", |token| (token.text == "}").then_some(()))?;
        self.accept(",");
        Ok(values)
    }

    fn accept(&mut self, text: &str) -> bool {
        self.0.next_if(|token| token.text == text).is_some()
    }

    fn skip_past(&mut self, text: &str, what: &'static str) -> Result<(), HeaderError> {
        self.0.find(|token| token.text == text).map(drop).ok_or(HeaderError::Missing(what))
    }

    fn expect<T>(&mut self, what: &'static str, read: impl FnOnce(Token<'a>) -> Option<T>) -> Result<T, HeaderError> {
        let token = self.0.next().ok_or(HeaderError::Missing(what))?;
        read(token).ok_or_else(|| unexpected(token, what))
    }
}

fn unexpected(token: Token, expected: &'static str) -> HeaderError {
    HeaderError::Unexpected { line: token.line, expected, found: token.shown() }
}

fn number(token: Token) -> Option<u32> {
    let digits = token.text.trim_end_matches(['u', 'U']);
    match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u32::from_str_radix(digits, 16).ok(),
        _ => u32::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

#[cfg(test)]
mod tests {
    use npuscope_fixtures::{Random, vivante::Table};

    use super::*;
    use crate::chip::{Column, RowShape};

    #[test]
    fn a_header_gives_the_rows_that_its_compiled_table_has() {
        let described = Table::synthetic(3);
        let header = Header::parse("x.h", described.header().replace('\n', "\r\n").as_bytes()).unwrap();
        let compiled = ChipTable::new(&described.bytes(8), 264, RowShape::Pointer64).unwrap();
        assert!(header.table.same_content(&compiled) && header.has_dimensions_of(&compiled));
        assert_eq!((header.generated.as_str(), &*header.labels[2]), ("2030-01-01", "synthetic_20000002"));
    }

    #[test]
    fn an_array_is_padded_with_zeros() {
        let leading = LEADING_FIELDS.map(|name| format!("int {name};")).concat();
        let text = format!("struct {{ {leading} int A[3]; int F:1; }} gChipInfo[] = {{ {{1,2,3,4,5,6,0,{{7,}},1}} }};");
        let header = Header::parse("x.h", text.as_bytes()).unwrap();
        let row = header.table.row(0).unwrap();
        let values: Vec<_> = header.columns().map(|(column, name)| (&**name, row.value(column))).collect();
        assert_eq!(values, [("A[0]", 7), ("A[1]", 0), ("A[2]", 0), ("F", 1)]);
        assert_eq!(row.value(Column::Flag(1)), 0);
    }

    #[test]
    fn a_short_row_is_refused_with_its_line() {
        let text = Table::synthetic(1).header().replace("        0x9001,\n", "");
        let error = Header::parse("x.h", text.as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "line 562: expected a number for every field, found `\"\"`");
    }

    #[test]
    fn damaged_headers_never_panic() {
        let mut table = Table::synthetic(2);
        table.flags.truncate(9);
        table.chips.iter_mut().for_each(|chip| chip.flags.truncate(9));
        let (text, mut random) = (table.header(), Random(3));
        let refused = (0..500).filter(|_| Header::parse("x.h", &random.mutate(text.as_bytes())).is_err()).count();
        assert!(refused > 250);
    }
}
