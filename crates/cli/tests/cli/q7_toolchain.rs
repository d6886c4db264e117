//! Our scripts and checks against GNU's Xtensa tools (Debian's gcc-xtensa-lx106).

use serde_json::json;

use crate::support::Scratch;

const KERNEL: &str = r#"
static const int weights[] = {1, 2, 3, 5};
int total = 7, scratch[1000];
int *cursor = &scratch[10];
int sum(int n) { return total += weights[n & 3] + *cursor + scratch[n]; }
int (*hook)(int) = sum;
void _start(void) { hook(total); }
"#;

const VECTOR: &str = r#"__attribute__((section(".ResetVector.text"))) void reset(void) {}"#;

const BANDS: &str = "
PHDRS { code PT_LOAD FLAGS(5); data PT_LOAD FLAGS(7); link PT_LOAD FLAGS(3); dynamic PT_DYNAMIC FLAGS(6); }
ENTRY(_start)
SECTIONS {
  .text 0x01000000 : { *(.literal .text .literal.* .text.*) } :code
  .data 0x02000000 : { *(.rodata*) *(.data*) } :data
  .bss : { *(.bss COMMON) } :data
  .dynamic 0x03000000 : { *(.dynamic) } :link :dynamic
  .rela.dyn : { *(.rela*) } :link
  .tables : { *(.got* .hash .gnu.hash .dynsym .dynstr .interp) } :link
}";

const LINK: &str = "xtensa-lx106-elf-gcc -O1 -nostdlib";

/// The address of a symbol, by `nm`.
fn address_of(scratch: &Scratch, file: &str, symbol: &str) -> u64 {
    let line = scratch.shell(&format!("xtensa-lx106-elf-nm {file} | grep ' {symbol}$'"));
    u64::from_str_radix(&line[..8], 16).unwrap()
}

#[test]
#[ignore = "needs gcc-xtensa-lx106"]
fn real_gnu_ld_links_with_all_nine_scripts_and_readelf_agrees() {
    let scratch = Scratch::new();
    scratch.write("kernel.c", [KERNEL, VECTOR].concat());
    scratch.run(&["q7", "script", "-o", "lsp"]);
    scratch.shell(&format!("mkdir out; {LINK} -c kernel.c"));
    for (index, core) in ["0", "1", "2", "3", "4", "5", "6", "7", "single"].into_iter().enumerate() {
        let suffix = if core == "single" { "cpu_single".into() } else { format!("cpu{core}") };
        let (scripts, file) =
            (format!("lsp/lsp_fll_load_{suffix}/ldscripts/elf32xtensa"), format!("out/k_{suffix}.so"));
        scratch.shell(&format!("{LINK} -T {scripts}.x -Wl,--build-id kernel.o -o {file}"));
        for (variant, flag) in [("xn", "-n"), ("xbn", "-N"), ("xr", "-r"), ("xu", "-Ur")] {
            scratch.shell(&format!("xtensa-lx106-elf-ld {flag} -T {scripts}.{variant} kernel.o -o variant"));
        }
        let answer = scratch.json(&["check", &file, "--chip", "trn1", "--core", core]);
        assert_eq!((answer.status, answer.codes()), (0, vec![]));
        assert_eq!(answer.value("q7.library")["base"], format!("{:#x}", 0x8400_0000 + index % 8 * 0x20_0000));

        let allocated = r"sed -nE 's/^ *\[ *[0-9]+\] (\S+) +\S+ +(\S+) \S+ \S+ \S+ +W?AX? .*/\1 \2/p'";
        let sections = scratch.shell(&format!("xtensa-lx106-elf-readelf -SW {file} | {allocated}"));
        assert!(sections.lines().count() >= 5, "{sections}");
        for (name, address) in sections.lines().filter_map(|line| line.split_once(' ')) {
            let found = scratch.json(&["q7", "locate", &format!("0x{address}"), "--chip", "trn1", "--image", &file]);
            assert_eq!(*found.value("q7.section"), json!({"name": name, "offset": "0x0"}));
        }
        let found = scratch.json(&["q7", "locate", "scratch+8", "--chip", "trn1", "--image", &file]);
        assert_eq!(found.value("q7.address")["address"], format!("{:#x}", address_of(&scratch, &file, "scratch") + 8));
        assert_eq!(*found.value("q7.symbol"), json!({"name": "scratch", "offset": "0x8"}));
    }
    let all = scratch.json(&["check", "out", "--chip", "trn1"]);
    assert_eq!((all.status, all.check("q7.siblings")), (0, "pass"));
}

#[test]
#[ignore = "needs gcc-xtensa-lx106"]
fn real_gnu_kernel_library_is_staged_as_ld_would_link_it_and_a_large_one_is_refused() {
    let scratch = Scratch::new();
    scratch.write("kernel.c", KERNEL);
    scratch.write("bands.ld", BANDS);
    scratch.write("placed.ld", BANDS.replace("0x01000000", "0x18000").replace("0x02000000", "0xbe000"));
    scratch
        .shell(&format!("{LINK} -pie -T bands.ld kernel.c -o small.so; {LINK} -pie -T placed.ld kernel.c -o placed"));
    let answer = scratch.json(&["check", "small.so", "--chip", "trn2"]);
    assert_eq!((answer.status, answer.codes()), (0, vec![]));
    assert!(answer.value("q7.prelink")["relocations"].as_u64().unwrap() >= 4);

    scratch.run(&["extract", "small.so", "--prelink", "-o", "staged"]);
    let staged = scratch.read("staged");
    let field = |index: usize| u32::from_le_bytes(staged[4 * index..][..4].try_into().unwrap()) as usize;
    for (section, offset) in [("text", field(1)), ("data", field(3))] {
        scratch.shell(&format!("xtensa-lx106-elf-objcopy -O binary -j .{section} placed part"));
        assert!(staged[offset..].starts_with(&scratch.read("part")), "{section}");
    }
    assert_eq!(field(7) as u64, address_of(&scratch, "placed", "_start"));

    scratch.write("large.c", r#"__asm__(".text\n.space 0x8000");"#);
    scratch.shell(&format!("{LINK} -pie -T bands.ld kernel.c large.c -o large.so"));
    let large = scratch.json(&["check", "large.so", "--chip", "trn2"]);
    assert_eq!((large.status, large.codes()), (1, vec!["q7.prelink_region"]));
}

#[test]
#[ignore = "needs gcc-xtensa-lx106"]
fn real_gnu_scripts_are_read_to_their_end() {
    let answer = Scratch::new().json(&["check", "/usr/lib/xtensa-lx106-elf/ldscripts"]);
    assert!(answer.list("checks").len() > 10);
    assert_eq!((answer.status, answer.codes()), (0, vec![]));
}
