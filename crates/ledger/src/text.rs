//! Text in and out: the one decoder for users' files, and the wording that messages share.

use std::{borrow::Cow, fmt::Write};

/// A user's text file as a string: UTF-8, or whatever its byte-order mark says. Invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether `bytes` open as no text does. Decoding noise is slow, so what is offered every file asks this first.
pub fn is_binary(bytes: &[u8]) -> bool {
    const HEAD: usize = 64;
    // One stray control character is allowed, and a coloured log's escapes.
    let mut controls = bytes.iter().take(HEAD).filter(|byte| **byte < b' ' && !b"\t\n\x0b\x0c\r\x1b".contains(byte));
    encoding_rs::Encoding::for_bom(bytes).is_none() && controls.nth(1).is_some()
}

/// `text` with the characters that could steer a terminal or reorder a line written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// A name of unknown encoding as a string. Invalid bytes become `\xNN`, so that different names stay different.
pub fn name_from_bytes(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(name, "\\x{byte:02x}");
        }
    }
    name
}

/// Whether a member's name is absolute or climbs with `..`, so that writing it out could leave the output folder.
pub fn escapes_its_folder(name: &str) -> bool {
    // Windows' separator and drive letters count too, since archives travel between systems.
    let is_absolute =
        matches!(name.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..]);
    is_absolute || name.split(['/', '\\']).any(|component| component == "..")
}

/// A number with thousands separators: `262,144`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count with its noun, which takes a plain `s` in the plural: `1 file`, `2,380 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u64), if number == 1 { "" } else { "s" })
}

/// A size to three or four digits, in decimal units: `812 B`, `18.5 MB`.
pub fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(scale, _)| bytes as f64 >= *scale) {
        Some((scale, unit)) => format!("{:.1} {unit}", bytes as f64 / scale),
        None => format!("{bytes} B"),
    }
}

/// Up to `most` of `names` that are spelled nearly like `wanted`, nearest first.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>, most: usize) -> Vec<&'a str> {
    let wanted = wanted.to_lowercase();
    let score = |name: &'a str| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name);
    let mut scored: Vec<_> = names.into_iter().map(score).filter(|(score, _)| *score > 0.75).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(most).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_honoured() {
        assert_eq!(decode(b"\xef\xbb\xbfa"), "a");
        assert_eq!(decode(b"\xff\xfea\0"), "a");
    }

    #[test]
    fn names_cannot_steer_a_terminal() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
        assert_eq!(name_from_bytes(b"caf\xe9"), "caf\\xe9");
    }

    #[test]
    fn escapes_are_told_from_odd_names() {
        assert!(["../a", "a/../../b", "/etc/a", "a\\..\\b", "C:\\a"].into_iter().all(escapes_its_folder));
        assert!(!["a..b", "..a/b", "Foo::Bar.3", "c:d"].into_iter().any(escapes_its_folder));
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!([count(1, "file"), count(2380, "file"), size(18_512_000)], ["1 file", "2,380 files", "18.5 MB"]);
    }
}
