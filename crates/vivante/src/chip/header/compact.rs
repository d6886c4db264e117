//! The form in which many headers are built into the program.
//!
//! Successive headers differ little, so each line states only what is new. All numbers but field numbers are hex.
//!
//! | Line | Meaning |
//! |---|---|
//! | `header DAY SHA256 SOURCE` | Starts a header |
//! | `fields NAME...` | Gives the next field numbers, from 0, to names not seen before |
//! | `scalars N N-M...`, `flags N N-M...` | The header's fields in order, by number |
//! | `chip IDENTITY,PATCH,FORMAL LABEL N=V N-M=V...` | A row, as changes to that chip's last row, or for a new chip to the line before |

use std::{collections::HashMap, fmt::Write, ops::RangeInclusive};

use super::{ChipTable, Header, Name};
use crate::chip::Identity;

/// The values of each chip so far, by field number.
#[derive(Default)]
struct History {
    values: HashMap<(Identity, u32), Vec<u32>>,
    last: (Identity, u32),
}

impl History {
    /// The values that a line about `key` starts from, and then changes.
    fn values_of(&mut self, key: (Identity, u32), fields: usize) -> &mut [u32] {
        let last = std::mem::replace(&mut self.last, key);
        let start = (!self.values.contains_key(&key)).then(|| self.values.get(&last).cloned()).flatten();
        let values = self.values.entry(key).or_insert(start.unwrap_or_default());
        values.resize(fields, 0);
        values
    }
}

/// The compact form of `headers`, which is smallest if they are in order of age.
pub fn write(headers: &[Header]) -> String {
    let mut text = String::new();
    let mut numbers = HashMap::<&str, usize>::new();
    let mut history = History::default();
    for header in headers {
        let _ = write!(text, "\nheader {} {} {}\nfields", header.generated, header.sha256, header.source);
        for (_, name) in header.columns() {
            let next = numbers.len();
            if *numbers.entry(name).or_insert(next) == next {
                let _ = write!(text, " {name}");
            }
        }
        for (keyword, names) in [("scalars", &header.scalars), ("flags", &header.flags)] {
            let _ = write!(text, "\n{keyword}{}", runs(names.iter().map(|name| (numbers[&**name], String::new()))));
        }
        for (row, label) in header.table.rows().zip(&header.labels) {
            let (values, mut changes) = (history.values_of(row.key(), numbers.len()), Vec::new());
            for (column, name) in header.columns() {
                let (number, value) = (numbers[&**name], row.value(column));
                if std::mem::replace(&mut values[number], value) != value {
                    changes.push((number, format!("={value:x}")));
                }
            }
            changes.sort();
            let leading: Vec<_> = row.words[..7].iter().map(|word| format!("{word:x}")).collect();
            let _ = write!(text, "\nchip {} {label}{}", leading.join(","), runs(changes));
        }
        text.push('\n');
    }
    text
}

/// Each number with its suffix, and consecutive numbers that share a suffix as a range.
fn runs(items: impl IntoIterator<Item = (usize, String)>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    let run = |run: &[(usize, String)]| match run {
        [(first, _), .., (last, suffix)] => format!(" {first}-{last}{suffix}"),
        _ => format!(" {}{}", run[0].0, run[0].1),
    };
    items.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1).map(run).collect()
}

/// The headers in `text`, or the first line that is malformed.
pub fn read(text: &'static str) -> Result<Vec<Header>, &'static str> {
    let mut reader = Reader::default();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        reader.line(line).ok_or(line)?;
    }
    Ok(reader.headers)
}

#[derive(Default)]
struct Reader {
    headers: Vec<Header>,
    names: Vec<&'static str>,
    /// The field numbers of the current header's scalars and then its flags.
    layout: Vec<usize>,
    history: History,
}

impl Reader {
    fn line(&mut self, line: &'static str) -> Option<()> {
        let mut words = line.split(' ');
        match words.next()? {
            "header" => {
                self.layout.clear();
                self.headers.push(Header {
                    generated: words.next()?.into(),
                    sha256: words.next()?.parse().ok()?,
                    source: words.collect::<Vec<_>>().join(" "),
                    scalars: Vec::new(),
                    flags: Vec::new(),
                    table: ChipTable::with_columns(0, 0),
                    labels: Vec::new(),
                });
            }
            "fields" => self.names.extend(words),
            keyword @ ("scalars" | "flags") => {
                let header = self.headers.last_mut()?;
                let names = if keyword == "flags" { &mut header.flags } else { &mut header.scalars };
                for word in words {
                    names.extend(self.names.get(range(word)?)?.iter().map(|name| Name::Borrowed(name)));
                    self.layout.extend(range(word)?);
                }
                header.table = ChipTable::with_columns(header.scalars.len(), header.flags.len());
            }
            "chip" => {
                let leading: Vec<_> = words.next()?.split(',').map(hex).collect::<Option<_>>()?;
                let [identity @ .., patch, formal] = <[u32; 7]>::try_from(leading).ok()?;
                let (header, key) = (self.headers.last_mut()?, (identity.into(), patch));
                header.labels.push(words.next()?.into());
                let values = self.history.values_of(key, self.names.len());
                for change in words {
                    let (numbers, value) = change.split_once('=')?;
                    values.get_mut(range(numbers)?)?.fill(hex(value)?);
                }
                header.table.push(key, formal != 0, self.layout.iter().map(|number| values[*number]));
            }
            _ => return None,
        }
        Some(())
    }
}

fn range(word: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    Some(first.parse().ok()?..=last.parse().ok()?)
}

fn hex(word: &str) -> Option<u32> {
    u32::from_str_radix(word, 16).ok()
}

#[cfg(test)]
mod tests {
    use npuscope_fixtures::vivante::Table;

    use super::*;

    #[test]
    fn headers_survive_the_compact_form() {
        let mut later = Table::synthetic(5).with(0x2000_0001, "NNCoreCount", 0x30);
        later.flags.swap(3, 200);
        later.flags[7] = "RENAMED".into();
        let headers =
            [Table::synthetic(3), later].map(|table| Header::parse("a b", table.header().as_bytes()).unwrap());
        let read = read(write(&headers).leak()).unwrap();
        assert_eq!(read.len(), 2);
        for (read, written) in read.iter().zip(&headers) {
            assert!(read.same_layout(written) && read.table.same_content(&written.table));
            assert_eq!((&read.source, read.sha256, &read.labels), (&written.source, written.sha256, &written.labels));
        }
    }
}
