//! Single firmware images in `scan` and `show`.

use std::collections::BTreeSet;

use npuscope_core::{
    ledger::{Hex, text},
    neuron::{
        firmware::{
            Cam, Globstruct, ProfilerTable, Reset, Strings,
            facts::{self, CodeFact, KernelTableFact, LibraryFact, Names},
        },
        isa::Opcode,
    },
};

use super::{About, FormatView};
use crate::page::{Page, Tone, listed, row};

pub struct Images;

impl FormatView for Images {
    /// A container's own line speaks for its images.
    fn summary(&self, about: &About) -> Option<String> {
        let content = describe(about)?;
        let holders = std::iter::successors(about.artifact.parent, |id| about.ledger.artifact(*id).parent);
        let holders: Vec<_> = holders.take(2).collect();
        let is_carved = about
            .ledger
            .facts_named(facts::CONTAINER)
            .any(|fact| fact.subject().is_some_and(|id| holders.contains(&id)));
        (!is_carved).then(|| format!("Neuron firmware image: {content}"))
    }

    fn show(&self, about: &About, page: &mut Page) {
        if let Some(table) = about.value::<KernelTableFact>(facts::KERNEL_TABLE) {
            page.heading("Kernels, in the order of the search");
            let rows = table
                .entries
                .iter()
                .map(|row| row![row.key(), row.address, row.key().name(), row.function.as_deref().unwrap_or_default()]);
            page.table(
                &["key", "address", "operation"],
                rows.chain(table.named.iter().map(|kernel| row!["by name", kernel.address, &kernel.name])),
            );
        }
        if let Some(library) =
            about.value::<LibraryFact>(facts::LIBRARY).filter(|library| !library.relocations.is_empty())
        {
            page.heading(text::count(library.relocations.values().sum(), "relocation"));
            page.table(&[], library.relocations.iter().map(|(kind, count)| row![kind, count]));
        }
        if let Some(block) = about.value::<Globstruct>(facts::GLOBSTRUCT) {
            let list = |words: &[Hex]| words.iter().map(Hex::to_string).collect::<Vec<_>>().join(", ");
            page.heading(if block.claimed { ".globstruct, claimed by a host" } else { ".globstruct, ready" });
            page.fields([
                (
                    "log",
                    format!(
                        "{} bytes at {}, cursor {}, level {}",
                        block.log_size, block.log_address, block.log_cursor, block.log_level
                    ),
                ),
                ("DMA priorities", list(&block.dma_priorities)),
                ("mailboxes", list(&block.mailboxes)),
                ("PC bounds", list(&block.pc_bounds)),
            ]);
        }
        if let Some(strings) = about.value::<Strings>(facts::STRINGS) {
            show_strings(&strings, page);
        }
        if let Some(cam) = about.value::<Cam>(facts::CAM) {
            page.heading("Enabled records");
            let name = |opcode: Hex, mask: Hex| {
                if mask.0 == 0 {
                    "everything else"
                } else {
                    u8::try_from(opcode.0).ok().and_then(|it| Opcode(it).name()).unwrap_or_default()
                }
            };
            page.table(
                &["record", "opcode", "mask", "matches"],
                cam.records.iter().map(|it| row![it.index, it.opcode, it.mask, name(it.opcode, it.mask)]),
            );
        }
        if let Some(table) = about.value::<ProfilerTable>(facts::PROFILER_TABLE) {
            page.heading("Records, whose fields are not published");
            page.table(&[], table.records.iter().map(|record| row![record.index, &record.bytes]));
        }
    }
}

fn show_strings(strings: &Strings, page: &mut Page) {
    let kinds: [(_, &BTreeSet<String>); 6] = [
        ("handlers", &strings.handlers()),
        ("generators", &strings.generators),
        ("data types", &strings.data_types),
        ("dequantisation", &strings.dequantisation),
        ("dynamic load", &strings.dynamic_load),
        ("sources", &strings.sources),
    ];
    page.heading("Names");
    page.table(
        &[],
        kinds.into_iter().flat_map(|(label, names)| listed(Tone::Faint.on(label), names.iter().cloned().collect())),
    );
    if !strings.logs.is_empty() {
        page.heading(text::count(strings.logs.len(), "log string"));
        strings.logs.iter().for_each(|log| page.line(log));
    }
}

/// What an image holds, in a phrase; `None` for any other artifact.
pub(super) fn describe(about: &About) -> Option<String> {
    let is_image =
        about.artifact.kind == "firmware-image" || about.facts.iter().any(|fact| fact.name() == facts::KERNEL_TABLE);
    if !is_image {
        return None;
    }
    let address = |address: Option<Hex>| address.map_or("unknown".into(), |address| address.to_string());
    let parts = [
        about.value(facts::RESET).map(|reset: Reset| {
            format!("boot {}, halt {}, entry {}", reset.boot, address(reset.halt), address(reset.entry))
        }),
        about
            .value(facts::KERNEL_TABLE)
            .map(|table: KernelTableFact| text::count(table.entries.len() + table.named.len(), "kernel")),
        about.value(facts::CODE).map(|code: CodeFact| {
            let rule = match code.rule.as_str() {
                "either" | "neither" => format!("{} length rule", code.rule),
                rule => format!("length rule {rule}"),
            };
            format!("{}, {rule}", text::count(code.entries, "function"))
        }),
        about.value(facts::HANDLERS).map(|handlers: Names| text::count(handlers.names.len(), "handler")),
        about
            .value(facts::STRINGS)
            .filter(|strings: &Strings| !strings.logs.is_empty())
            .map(|strings| text::count(strings.logs.len(), "log string")),
        about.value(facts::DYNAMIC_LOAD).map(|_: Names| "loads kernels at run time".into()),
        about.value(facts::CAM).map(|cam: Cam| {
            if cam.armed {
                format!("armed for {}", text::count(cam.captures().count(), "opcode"))
            } else {
                "disarmed".into()
            }
        }),
        about
            .value(facts::PROFILER_TABLE)
            .map(|table: ProfilerTable| text::count(table.records.len(), "opaque record")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    Some(if parts.is_empty() { "data".into() } else { parts.join(", ") })
}
