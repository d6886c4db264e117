//! ELF files in `show`.

use npuscope_core::{
    formats::elf::{Dynamic, Header, Part},
    ledger::text,
};

use super::{About, FormatView};
use crate::page::{Page, row};

pub struct Elves;

impl FormatView for Elves {
    fn show(&self, about: &About, page: &mut Page) {
        let Some(header) = about.value::<Header>("elf.header") else { return };
        let sections = about.value::<Vec<Part>>("elf.sections").unwrap_or_default();
        let symbols = if header.stripped { "stripped" } else { "not stripped" };
        let description = format!("{}-bit {}, {}, {symbols}", header.class, header.machine, header.file_type);
        let mut fields =
            vec![("type", description), ("entry", header.entry.to_string()), ("sections", sections.len().to_string())];
        if let Some(dynamic) = about.value::<Dynamic>("elf.dynamic") {
            fields.extend(dynamic.soname.map(|soname| ("soname", soname)));
            fields.extend((!dynamic.needed.is_empty()).then(|| ("needs", dynamic.needed.join(", "))));
            fields.push(("exports", text::count(dynamic.exports, "symbol")));
        }
        page.heading("ELF");
        page.fields(fields);
        let segments = about.value::<Vec<Part>>("elf.segments").unwrap_or_default();
        let rows = segments.iter().map(|part| row![&part.name, part.address, part.offset, text::grouped(part.size)]);
        page.table(&["segment", "address", "offset", "bytes"], rows);
    }
}
