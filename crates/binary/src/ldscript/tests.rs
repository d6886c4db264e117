use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const SAMPLE: &str = r#"/* A comment before anything. */
OUTPUT_FORMAT("elf32-xtensa-le", "a)b")
slot = 3;
MEMORY
{
  low (rx!w) : ORIGIN = 0, LENGTH = 4K
  high :  org = 0x84000000 + slot * 2M, len = 0x200000
}
REGION_ALIAS("main", high)
PHDRS { code PT_LOAD FILEHDR PHDRS FLAGS(0x4 | 0x1); rest PT_LOAD; }
ENTRY(_start)
PROVIDE(top = ORIGIN(high) + LENGTH(high));
SECTIONS
{
  .vectors : ALIGN(4) { KEEP (*(.a .b)) . = ALIGN (4); note-id_end = ABSOLUTE(.); } >low :code =0x90
  /DISCARD/ : { *(.note.GNU-stack) }
  .text :
  {
    KEEP (*(EXCLUDE_FILE (*crtend.o) .ctors))
    *(SORT(.text.*), COMMON)/* glued */
    libc.a:*.o(.libc) SORT(CONSTRUCTORS) LONG(top - 4)
  } >main AT>low :rest
  OVERLAY 0x1000 : NOCROSSREFS AT (0x4000) { .one { a.o(.x) } .two { b.o(.x) } } >high
  .bss (NOLOAD) : { *(.bss) inner = 8; } >high
  .debug 0 : { *(.debug) }
  ASSERT(. < top, "too large")
}
INCLUDE more.ld
"#;

fn value_of(expression: &str) -> Option<u64> {
    Script::parse(&format!("x = 6; x -= 1; y = {expression};")).unwrap().assignments[2].expression.value
}

#[test]
fn every_part_of_a_script_is_read() {
    let script = Script::parse(SAMPLE).unwrap();
    let regions: Vec<_> =
        script.regions.iter().map(|r| (r.name, r.attributes, r.origin.value, r.length.value)).collect();
    assert_eq!(regions, [("low", "rx!w", Some(0), Some(4096)), ("high", "", Some(0x8460_0000), Some(0x20_0000))]);
    assert_eq!((script.entry, script.includes), (Some("_start"), vec!["more.ld"]));
    assert_eq!(script.program_headers[0].flags, Some(Expression { text: "0x4 | 0x1", value: Some(5) }));

    let placed: Vec<_> = script.sections.iter().map(|section| (section.name, section.region)).collect();
    let high = Some("high");
    let tail = [(".text", high), (".one", high), (".two", high), (".bss", high), (".debug", None)];
    assert_eq!(placed, [&[(".vectors", Some("low")), ("/DISCARD/", None)], &tail[..]].concat());
    let text = &script.sections[2];
    assert_eq!(text.inputs, [".ctors", ".text.*", "COMMON", ".libc"]);
    assert_eq!((text.load_region, &text.program_headers[..]), (Some("low"), &["rest"][..]));
    assert!(script.sections[5].no_load && !text.no_load);

    let symbols: Vec<_> = script.assignments.iter().map(|a| (a.symbol, a.expression.value, a.provided)).collect();
    let relative = [("note-id_end", None, false), ("inner", None, false)];
    assert_eq!(symbols, [[("slot", Some(3), false), ("top", Some(0x8480_0000), true)], relative].concat());
}

#[test]
fn expressions_follow_c() {
    let cases = [("1 + 2 * 3 << 1", 14), ("10 - 3 - 2", 5), ("x > 4 && !0 ? 010 : 1", 8), ("~0 & 0ffh", 255)];
    for (text, value) in cases.into_iter().chain([("ALIGN(x, 4)", 8), ("MAX(x, 1K)", 1024), ("-8 / 2 + 5", 1)]) {
        assert_eq!(value_of(text), Some(value), "{text}");
    }
    for text in [". + 4", "ALIGN(8)", "1 / 0", "1 << 64", "SIZEOF(.text)", "elsewhere"] {
        assert_eq!(value_of(text), None, "{text}");
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let error = |text: &str| Script::parse(text).unwrap_err().to_string();
    assert_eq!(
        error("MEMORY {\n  a : org = 1, size = 2 }"),
        "line 2, column 16: expected `LENGTH` or `len`, found `size`"
    );
    assert!(error("SECTIONS { .a : { *(.a) }").ends_with("expected `}`, found the end of the file"));
    assert!(error("a = 1; /* b = 2;").ends_with("a comment that is never closed"));
    assert!(error("MEMORY { } trailing words").starts_with("line 1, column 12"));
    assert!(error(&format!("a = {}1;", "(-".repeat(100_000))).contains("levels of nesting"));
}

#[test]
fn line_ends_do_not_matter() {
    assert_eq!(Script::parse(&SAMPLE.replace('\n', "\r\n")), Script::parse(SAMPLE));
}

#[test]
fn scripts_are_told_from_other_text() {
    assert!(could_start_script(SAMPLE) && could_start_script("MEMORY\n{"));
    assert!(!could_start_script("MEMORY is cheap") && !could_start_script("/* c */ int main() {}"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_gives_a_script_or_an_error_inside_the_text(at in 0..SAMPLE.len(), cut in 0..40usize, patch in "[ -~é]{0,3}") {
        let text = [&SAMPLE[..at], &patch, &SAMPLE[(at + cut).min(SAMPLE.len())..]].concat();
        if let Err(error) = Script::parse(&text) {
            prop_assert!(error.line <= text.split('\n').count());
        }
    }
}
