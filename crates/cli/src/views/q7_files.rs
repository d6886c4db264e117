//! Q7 libraries and linker scripts in `scan`, `show` and `check`.

use npuscope_core::{
    ledger::{Hex, text},
    neuron::q7::{
        binary_size,
        custom_op::{Headroom, LibraryRecord},
        script_set::{ScriptRecord, SliceRecord},
    },
};

use super::{About, FormatView};
use crate::page::{Page, Tone, row};

pub struct Q7Files;

impl FormatView for Q7Files {
    fn summary(&self, about: &About) -> Option<String> {
        if let Some(library) = about.value::<LibraryRecord>("q7.library") {
            let core = library.core.map(|core| format!(" for core {core}")).unwrap_or_default();
            return Some(format!("Q7 custom op{core} at {}, {} with .bss", library.base, text::size(library.size)));
        }
        let slice = about.value::<SliceRecord>("q7.script")?;
        Some(format!("linker script for a Q7 custom op: {} at {}", binary_size(slice.size), slice.base))
    }

    fn show(&self, about: &About, page: &mut Page) {
        if let Some(script) = about.value("ldscript.script") {
            show_script(&script, page);
        }
    }

    /// One table for all libraries, which the first of them draws.
    fn check(&self, about: &About, page: &mut Page) {
        let ledger = about.ledger;
        let Some((own, _)) = about.named::<Headroom>("q7.headroom").into_iter().next() else { return };
        if ledger.facts_named("q7.headroom").next().is_none_or(|first| first.id() != own.id()) {
            return;
        }
        let rows = ledger.facts_named("q7.headroom").filter_map(|fact| {
            let (room, file) = (fact.value_as::<Headroom>()?, ledger.artifact(fact.subject()?).file_name());
            let free = format!("{}{}", if room.free < 0 { "-" } else { "" }, text::grouped(room.free.unsigned_abs()));
            let share = format!("{}%", room.used * 100 / room.size.max(1));
            Some(row![file, room.region, text::grouped(room.size), text::grouped(room.used), free, share])
        });
        page.heading("Headroom");
        page.table(&["library", "region", "bytes", "used", "free", "full"], rows);
    }
}

fn show_script(script: &ScriptRecord, page: &mut Page) {
    let hex = |value: Option<Hex>| value.map_or("?".into(), |value| format!("{:#010x}", value.0));
    let includes = (!script.includes.is_empty()).then(|| ("includes, not read", script.includes.join(", ")));
    page.fields(script.entry.clone().map(|entry| ("entry", entry)).into_iter().chain(includes));

    page.heading(text::count(script.regions.len(), "region"));
    let rows = script.regions.iter().map(|region| {
        let end = region.origin.zip(region.length).map(|(origin, length)| Hex(origin.0.wrapping_add(length)));
        row![&region.name, hex(region.origin), hex(end), region.length.map_or("?".into(), binary_size)]
    });
    page.table(&["name", "origin", "end", "size"], rows);

    page.heading(text::count(script.program_headers.len(), "program header"));
    let flags = |flags: Option<Hex>| flags.map(|flags| format!("flags {flags}")).unwrap_or_default();
    page.table(&[], script.program_headers.iter().map(|header| row![&header.name, &header.kind, flags(header.flags)]));

    page.heading(text::count(script.sections.len(), "section"));
    let (unloaded, placed): (Vec<_>, Vec<_>) = script
        .sections
        .iter()
        .partition(|it| !script.regions.is_empty() && it.address.as_deref() == Some("0") && it.region.is_none());
    let rows = placed.into_iter().map(|section| {
        let stored = section.load_region.as_ref().map(|region| format!("stored in {region}"));
        let pinned = section.address.as_ref().map(|address| format!("at {address}"));
        let notes: Vec<_> = [pinned, stored, section.no_load.then(|| "NOLOAD".into())].into_iter().flatten().collect();
        row![
            &section.name,
            section.region.as_deref().unwrap_or("-"),
            section.program_headers.join(" "),
            notes.join(", ")
        ]
    });
    page.table(&["name", "region", "program header", ""], rows);
    if !unloaded.is_empty() {
        page.line(Tone::Faint.on(format!("and {} at address 0, for debuggers and tools", unloaded.len())));
    }

    let (fixed, relative): (Vec<_>, Vec<_>) = script.symbols.iter().partition(|symbol| symbol.value.is_some());
    page.heading(text::count(script.symbols.len(), "symbol"));
    page.table(&[], fixed.into_iter().map(|symbol| row![&symbol.name, hex(symbol.value)]));
    if !relative.is_empty() {
        page.line(Tone::Faint.on(format!("and {} that depend on the objects; --json lists them", relative.len())));
    }
}
