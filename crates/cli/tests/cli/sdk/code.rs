use npuscope_fixtures::{elf::Machine, vivante::Table};
use serde_json::json;

use crate::support::Scratch;

/// A library with a table of nine rows, and a lookup that claims `rows` of them.
fn library(rows: u8) -> (Vec<u8>, usize) {
    let table = Table::synthetic(9);
    let stride = table.bytes(8).len() / 9;
    // xor esi, esi; 1: add esi, 1; add rax, stride; and edx, 0xfff0; cmp esi, rows; jne 1b; ret
    let code = [
        &[0x31, 0xf6, 0x83, 0xc6, 0x01, 0x48, 0x05][..],
        &(stride as u32).to_le_bytes(),
        &[0x81, 0xe2, 0xf0, 0xff, 0, 0, 0x83, 0xfe, rows, 0x75, 0xec, 0xc3],
    ];
    (table.library(Machine::X86_64).function("CreateAPModel", &code.concat()).build(), stride)
}

#[test]
fn the_lookup_corroborates_a_table_only_if_it_agrees() {
    let scratch = Scratch::new();
    for (rows, state) in [(9, "corroborated"), (8, "single-source")] {
        let (bytes, stride) = library(rows);
        let scan = scratch.scan("lib.so", bytes);
        let expected = json!({"function": "CreateAPModel", "stride": stride, "rows": rows, "revision_mask": "0xfff0"});
        assert_eq!(scan.value("vivante.lookup"), &expected);
        assert_eq!(scan.facts("vivante.lookup")[0]["validation_state"], state);
    }
}

#[test]
fn a_function_is_listed_and_a_misspelt_one_suggested() {
    let scratch = Scratch::new();
    scratch.write("lib.so", library(9).0);
    let run = scratch.run(&["disasm", "lib.so", "--function", "CreateAPModel"]);
    assert!(run.status == 0 && run.stdout.contains("and edx, 0xfff0") && run.stdout.contains("agrees"), "{run:#?}");
    let run = scratch.run(&["disasm", "lib.so", "--function", "CreateApModel"]);
    assert!(run.status == 2 && run.stderr.contains("try CreateAPModel"), "{run:#?}");
}

#[test]
#[cfg(target_os = "linux")]
fn sizes_are_read_from_what_the_c_compiler_makes() {
    let scratch = Scratch::new();
    scratch.write(
        "model.c",
        "#include <stdlib.h>\n#include <string.h>\n\
         void *CreateAPModel(const void *in) {\n\
           void **info = malloc(176); if (!info) abort();\n\
           *info = malloc(240); memcpy(*info, in, 240); return info; }\n",
    );
    for flags in ["-shared -fPIC", "-shared -fPIC -fno-plt -s", "-c"] {
        scratch.shell(&format!("cc -O2 -fno-builtin {flags} model.c -o model.so"));
        let listing = scratch.json(&["disasm", "model.so", "--function", "CreateAPModel"]);
        let sizes: Vec<_> =
            listing.facts("vivante.structure_size").iter().map(|fact| &fact["value"]["bytes"]).collect();
        assert_eq!(sizes, [176, 240], "{flags}");
    }
}
