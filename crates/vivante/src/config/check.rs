//! `check FILE.config`: does the vendor's parser read what the file means, and is that a chip?

use npuscope_ledger::{Check, Fact, Finding, Ledger, Status, Subject, text};

use super::{Lookup, Outcome, VendorResult, line, read_all, vendor::Reading};
use crate::chip::{Identity, Knowledge, PartialIdentity, Profile, Word, tokens::shown};

/// The canonical lines have 36 bytes. The vendor's parser has no limit, which a checker must not copy.
const LONGEST_LINE: usize = 1024;

/// What the vendor's parser, and the lookup that follows it, make of `bytes`.
pub fn predict(bytes: &[u8], knowledge: Knowledge) -> VendorResult {
    let reading = Reading::of(bytes);
    let outcome = reading.outcome();
    let identity = if outcome == Outcome::Ignored { PartialIdentity::default() } else { reading.words };
    let lookup = match outcome {
        Outcome::Ignored => Lookup::NotMade,
        _ if knowledge.knows(identity.or(Identity::default())) => Lookup::Found,
        _ => Lookup::Error,
    };
    VendorResult { outcome, identity, lookup }
}

/// Checks the config `subject`, and with `wanted` also that it selects that chip.
pub fn check(subject: Subject, knowledge: Knowledge, wanted: Option<&Profile>, ledger: &mut Ledger) {
    let reading = Reading::of(subject.bytes);
    let (meant, errors) = read_all(&text::decode(subject.bytes));
    let result = predict(subject.bytes, knowledge);
    let VendorResult { outcome, identity, .. } = result;
    let facts = vec![ledger.add_fact(Fact::read(VendorResult::NAME, result, subject.whole()))];

    let mut add = |name: &str, verdict: Result<String, (&str, String)>, fix: String| {
        let (status, code, summary) = match verdict {
            Ok(summary) => (Status::Pass, "", summary),
            Err((code, summary)) => (Status::Fail, code, summary),
        };
        ledger.add_check(Check::new(name, status, summary).about(subject.id).resting_on(facts.clone()), code, fix);
    };

    let corrected = corrected(meant, knowledge);
    let fix = format!("Write exactly these lines, as plain ASCII:\n{corrected}");
    let parser = parser_verdict(subject.bytes, &reading);
    let form = form_verdict(subject.bytes, &reading);
    let is_sound = parser.is_ok() && form.is_ok();
    add("config.vendor_parser", parser, fix.clone());
    if matches!(outcome, Outcome::Accepted | Outcome::Altered) {
        add("config.form", form, fix);
    }
    // Where the file is ignored, the user still wants to know whether mending its form would be enough.
    if let Some(chip) = identity.complete().or(meant.complete()) {
        let (verdict, fix) = match knowledge.knows(chip.into()) {
            true => (Ok(format!("{chip} has a row in {}", knowledge.tables())), String::new()),
            false => {
                let summary =
                    format!("{chip} has no row in {}; the vendor logs an error and goes on", knowledge.tables());
                (Err(("config.unknown_chip", summary)), knowledge.advice(chip.into()))
            }
        };
        add("config.in_table", verdict, fix);
        if let Some(wanted) = wanted {
            let verdict = match wanted.identity.fits_family_of(chip) {
                true => Ok(format!("it describes {}", wanted.title())),
                false => Err((
                    "config.wrong_chip",
                    format!("it describes {chip}, not {} ({})", wanted.title(), wanted.identity),
                )),
            };
            add("config.chip", verdict, "`npuscope config QUERY` writes the config for a chip.".into());
        }
    }
    if !is_sound {
        ledger.add_fact(Fact::inferred("config.corrected", corrected, subject.whole()));
        ledger
            .findings
            .extend(errors.iter().map(|error| Finding::info("config.field", error.to_string()).about(subject.id)));
    }
}

/// The canonical text, with any word that the file leaves open taken from the one chip that has the others.
fn corrected(meant: PartialIdentity, knowledge: Knowledge) -> String {
    let words = if meant.known().count() >= 3 { knowledge.complete(meant) } else { meant };
    let open = |word: Word| line(word, 0).replace("00000000", "????????");
    Word::ALL.map(|word| words[word].map_or_else(|| open(word), |value| line(word, value))).join("\n")
}

fn parser_verdict(bytes: &[u8], reading: &Reading) -> Result<String, (&'static str, String)> {
    if let Some((word, wanted)) = &reading.abandoned {
        let lacks_semicolon = *word != Word::Model && !bytes[..reading.end].trim_ascii_end().ends_with(b";");
        let wanted =
            if lacks_semicolon && wanted.contains(word.config_key()) { "`;` right after the number" } else { wanted };
        let (line, found) = (line_of(bytes, reading.end), describe(&bytes[reading.end..]));
        let summary =
            format!("line {line}: the vendor's parser wants {wanted}, finds {found}, and silently ignores the file");
        return Err(("config.ignored_by_vendor", summary));
    }
    if let Some(first) = reading.words.missing().next() {
        let (line, key) = (line_of(bytes, reading.end), first.config_key());
        let summary = format!(
            "line {line}: the file ends before {key} is read; the vendor's parser keeps old values from there on"
        );
        return Err(("config.half_read", summary));
    }
    match reading.altered.first() {
        Some(&(word, offset)) => {
            let (line, value) = (line_of(bytes, offset), reading.words[word].unwrap_or_default());
            let (key, written) = (word.config_key(), describe(&bytes[offset..]));
            Err((
                "config.value_altered",
                format!("line {line}: the vendor's parser reads {key} {written} as {value:#x}"),
            ))
        }
        None => Ok("the vendor's parser reads all five words as written".into()),
    }
}

fn form_verdict(bytes: &[u8], reading: &Reading) -> Result<String, (&'static str, String)> {
    let lines = bytes.split(|byte| *byte == b'\n').zip(1..);
    if let Some((text, line)) = lines.into_iter().find(|(text, _)| text.len() > LONGEST_LINE) {
        let length = text::grouped(text.len() as u64);
        return Err(("config.overlong_line", format!("line {line} has {length} bytes; the limit is {LONGEST_LINE}")));
    }
    let rest = bytes[reading.end..].trim_ascii_start();
    if rest.is_empty() {
        return Ok("no trailing content and no overlong line".into());
    }
    let (line, found) = (line_of(bytes, bytes.len() - rest.len()), describe(rest));
    Err((
        "config.trailing_content",
        format!("line {line}: the vendor's parser stops before {found} and never reads it"),
    ))
}

fn line_of(bytes: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &bytes[..offset]).count()
}

/// What stands at the start of `rest`, in words where it cannot be seen.
fn describe(rest: &[u8]) -> String {
    match rest {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "a byte-order mark".into(),
        [b'\n' | b'\r', ..] => "a line break".into(),
        [b' ' | b'\t', ..] => "a space".into(),
        [b'#', ..] | [b'/', b'/' | b'*', ..] => "a comment".into(),
        _ => {
            let length = rest.iter().skip(1).take(200).take_while(|byte| !b" \t\r\n;=".contains(byte)).count() + 1;
            format!("`{}`", shown(&text::name_from_bytes(&rest[..length.min(rest.len())])))
        }
    }
}
