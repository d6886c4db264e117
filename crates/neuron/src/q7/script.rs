//! Writes the linker support package of a custom op: five linker scripts and a `specs` file.

use super::{Map, Region, Slot};
use crate::Generation;

/// The name of the region that holds a custom op's vectors.
pub(super) const VECTOR_REGION: &str = "iram0_0_seg";
/// The name of the region that holds everything else.
pub(super) const SLICE_REGION: &str = "sram0_0_seg";

const VECTORS: [&str; 4] = ["DispatchVector", "ResetVector", "ResetHandler", "DispatchHandler"];

/// The sections of the slice in AWS's order, each with its statements. An empty list collects the section itself.
const LOADED: [(&str, &[&str]); 16] = [
    (
        ".text",
        &[
            "_stext = .;",
            "*(.entry.text)",
            "*(.init.literal) KEEP (*(.init))",
            "*(.literal .text .literal.* .text.* .gnu.linkonce.literal.* .gnu.linkonce.t.*)",
            "*(.fini.literal) KEEP (*(.fini))",
            "_etext = .;",
        ],
    ),
    (".clib.rodata", &[]),
    (".rtos.rodata", &[]),
    (".clib.data", &[]),
    (".eh_frame", &["KEEP (*(.eh_frame))"]),
    (
        ".ctors",
        &["KEEP (*crtbegin.o(.ctors))", "KEEP (*(EXCLUDE_FILE (*crtend.o) .ctors SORT(.ctors.*)))", "KEEP (*(.ctors))"],
    ),
    (
        ".dtors",
        &["KEEP (*crtbegin.o(.dtors))", "KEEP (*(EXCLUDE_FILE (*crtend.o) .dtors SORT(.dtors.*)))", "KEEP (*(.dtors))"],
    ),
    (
        ".rodata",
        &[
            "*(.rodata .rodata.* .rodata1 .gnu.linkonce.r.*)",
            "__XT_EXCEPTION_TABLE__ = ABSOLUTE(.);",
            "KEEP (*(.xt_except_table .gcc_except_table .gcc_except_table.* .gnu.linkonce.e.*))",
            "__XT_EXCEPTION_DESCS__ = ABSOLUTE(.);",
            "*(.xt_except_desc .gnu.linkonce.h.*)",
            "__XT_EXCEPTION_DESCS_END__ = ABSOLUTE(.);",
            "*(.xt_except_desc_end)",
            "/* The start-up code zeroes the ranges in this table. */",
            ". = ALIGN(4);",
            "_bss_table_start = ABSOLUTE(.);",
            "LONG(_bss_start) LONG(_bss_end)",
            "_bss_table_end = ABSOLUTE(.);",
        ],
    ),
    (".clib.text", &["*(.clib.literal .clib.text)"]),
    (".rtos.text", &["*(.rtos.literal .rtos.text)"]),
    (".clib.percpu.data", &[]),
    (".rtos.percpu.data", &[]),
    (".rtos.data", &[]),
    (".interp", &[]),
    (
        ".data",
        &[
            "*(.data .data.* .data1 .gnu.linkonce.d.*)",
            "*(.sdata .sdata.* .sdata2 .sdata2.*)",
            "KEEP (*(.jcr))",
            "*(__llvm_prf_*)",
        ],
    ),
    (".note.gnu.build-id", &["KEEP (*(.note.gnu.build-id))"]),
];

const BSS: &str = "*(.dynsbss .sbss .sbss.* .scommon .dynbss .bss .bss.* .gnu.linkonce.b.* COMMON)";

const NOT_LOADED: &str = "  /* Not loaded. */
  .xt.insn 0 : { KEEP (*(.xt.insn .gnu.linkonce.x.*)) }
  .xt.prop 0 : { KEEP (*(.xt.prop .xt.prop.* .gnu.linkonce.prop.*)) }
  .xt.lit 0 : { KEEP (*(.xt.lit .xt.lit.* .gnu.linkonce.p.*)) }
  .xtensa.info 0 : { *(.xtensa.info) }
  .comment 0 : { KEEP (*(.comment)) }
  .note.GNU-stack 0 : { *(.note.GNU-stack) }
";

const SPECS: &str = "*startfile:\ncrti%O%s crtbegin%O%s\n\n*endfile:\ncrtend%O%s crtn%O%s\n\n*lib:\n\n";

/// A custom op's share of instruction RAM.
pub(super) fn vectors() -> &'static Region {
    Map::of(Generation::Sunda).local_named("vectors").expect("a test writes the scripts")
}

/// The script for an ordinary link: `elf32xtensa.x`.
pub fn script(slot: Slot) -> String {
    placed(slot, "an ordinary link")
}

/// The files of one slot's package, by their path in its folder.
pub fn package(slot: Slot) -> [(&'static str, String); 6] {
    [
        ("ldscripts/elf32xtensa.x", script(slot)),
        ("ldscripts/elf32xtensa.xn", placed(slot, "ld -n")),
        ("ldscripts/elf32xtensa.xbn", placed(slot, "ld -N")),
        ("ldscripts/elf32xtensa.xr", relocatable("ld -r")),
        ("ldscripts/elf32xtensa.xu", relocatable("ld -Ur")),
        ("specs", SPECS.into()),
    ]
}

fn placed(slot: Slot, purpose: &str) -> String {
    let (low, slice) = (vectors(), slot.slice());
    let iram_end = Map::of(Generation::Sunda).local_at(low.start.0).map_or(low.end(), Region::end);
    let (low_start, low_size, low_end) = (low.start, low.size, low.end());
    let (start, size, end) = (slice.start, slice.size, slice.end());
    let mut text = format!(
        "/* A Q7 custom op for {slot}, for {purpose}. Written by `npuscope q7 script`.
   The runtime supplies the stack and the heaps. */
MEMORY
{{
  {VECTOR_REGION} : org = {:#010x}, len = {low_size:#x}
  {SLICE_REGION} : org = {start}, len = {size:#x}
}}

PHDRS
{{
  iram0_0_phdr PT_LOAD;
  sram0_0_phdr PT_LOAD;
  sram0_0_bss_phdr PT_LOAD;
}}

ENTRY(_start)

_memmap_mem_iram0_start = {low_start};
_memmap_mem_iram0_end = {iram_end:#x};
_memmap_mem_sram0_start = {start};
_memmap_mem_sram0_end = {end:#x};
_memmap_seg_iram0_0_start = {low_start};
_memmap_seg_iram0_0_max = {low_end:#x};
_memmap_seg_sram0_0_start = {start};
_memmap_seg_sram0_0_max = {end:#x};
_memmap_region_map = 0x00000011;
PROVIDE(_memmap_reset_vector = {low_start});
PROVIDE(_memmap_vecbase_reset = {low_start});

SECTIONS
{{
",
        low_start.0
    );
    for name in VECTORS {
        let inputs = format!("KEEP (*(.{name}.literal .{name}.text))");
        text += &section(&format!(".{name}.text"), "", &[&inputs], VECTOR_REGION, "iram0_0_phdr");
    }
    text += "  _memmap_seg_iram0_0_end = ALIGN(8);\n  _memmap_mem_iram0_max = ABSOLUTE(.);\n\n";
    for (name, statements) in LOADED {
        let itself = [format!("*({name})")];
        let itself = itself.each_ref().map(String::as_str);
        text +=
            &section(name, "", if statements.is_empty() { &itself } else { statements }, SLICE_REGION, "sram0_0_phdr");
    }
    let bss = [
        ". = ALIGN(8);",
        "_bss_start = ABSOLUTE(.);",
        BSS,
        "*(.clib.bss .clib.percpu.bss .rtos.percpu.bss .rtos.bss)",
        ". = ALIGN(8);",
        "_bss_end = ABSOLUTE(.);",
        "_memmap_seg_sram0_0_end = ALIGN(8);",
    ];
    text += &section(".bss", " (NOLOAD)", &bss, SLICE_REGION, "sram0_0_bss_phdr");
    text + "  _memmap_mem_sram0_max = ABSOLUTE(.);\n\n" + NOT_LOADED + "}\n"
}

fn section(name: &str, kind: &str, statements: &[&str], region: &str, header: &str) -> String {
    let body: String = statements.iter().map(|statement| format!("    {statement}\n")).collect();
    format!("  {name}{kind} : ALIGN(4)\n  {{\n{body}  }} >{region} :{header}\n\n")
}

fn relocatable(purpose: &str) -> String {
    format!(
        "/* A Q7 custom op, for {purpose}: no addresses, so it serves every core. Written by `npuscope q7 script`. */
SECTIONS
{{
  .text 0 : {{ *(.literal .text) }}
  .bss 0 : {{ *(.dynsbss .sbss .scommon .dynbss .bss COMMON) }}
}}
"
    )
}

#[cfg(test)]
mod tests {
    use npuscope_binary::ldscript::Script;

    use super::*;

    #[test]
    fn every_variant_reads_back_with_its_slice_or_with_no_address() {
        for (name, text) in package(Slot::Core(5)).iter().filter(|(name, _)| *name != "specs") {
            let script = Script::parse(text).unwrap();
            let regions: Vec<_> = script.regions.iter().map(|it| (it.name, it.origin.value, it.length.value)).collect();
            let placed = [("iram0_0_seg", Some(0), Some(0x1000)), ("sram0_0_seg", Some(0x84a0_0000), Some(0x20_0000))];
            assert_eq!(regions, if name.ends_with(['r', 'u']) { &[][..] } else { &placed }, "{name}");
        }
    }
}
