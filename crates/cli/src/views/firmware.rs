//! Firmware containers in `scan` and `show`.

use std::collections::HashMap;

use npuscope_core::{
    formats::firmware::Reconciliation,
    ledger::{Hex, text},
    neuron::firmware::{
        ImageName, Packaging,
        facts::{self, ContainerFact, DispatchFact, ImageFact, OfImage},
    },
};

use super::{About, FormatView, firmware_image};
use crate::page::{Page, Tone, listed, row};

pub struct Containers;

impl FormatView for Containers {
    fn summary(&self, about: &About) -> Option<String> {
        let container: ContainerFact = about.value(facts::CONTAINER)?;
        let kind = if container.packaging == Packaging::Library { "library" } else { "archive" };
        let images = text::count(container.images, "image");
        let mut summary = format!(
            "Neuron firmware {kind} for {}: {images}, {} of them empty",
            container.generations.join(", "),
            container.empty
        );
        for Reconciliation { archive, identical, different, only_in_library, only_in_archive } in
            about.values(Reconciliation::NAME)
        {
            summary += &format!(
                "; {identical} identical to those of {}",
                archive.rsplit(['/', ':']).next().unwrap_or(&archive)
            );
            let others = [(different, "different"), (only_in_library, "only here"), (only_in_archive, "only there")];
            summary.extend(
                others
                    .iter()
                    .filter(|(names, _)| !names.is_empty())
                    .map(|(names, how)| format!(", {} {how}", names.len())),
            );
        }
        Some(summary)
    }

    fn show(&self, about: &About, page: &mut Page) {
        let Some(container) = about.value::<ContainerFact>(facts::CONTAINER) else { return };
        let described = About::all(about.ledger)
            .filter_map(|image| Some((image.artifact.file_name(), firmware_image::describe(&image)?)));
        let contents: HashMap<_, _> = described.collect();
        let tables = about.values::<OfImage<DispatchFact>>(facts::DISPATCH);
        let images = about.values::<ImageFact>(facts::IMAGE);
        let core =
            |image: &ImageFact| ImageName::parse(&image.name).map(|name| format!("{}_{}_", name.generation, name.core));
        let mut first_with_digest = HashMap::new();

        for images in images.chunk_by(|a, b| core(a) == core(b)) {
            let prefix = core(&images[0]).unwrap_or_default();
            page.heading(if prefix.is_empty() { "Without a name" } else { prefix.trim_end_matches('_') });
            let (empty, filled): (Vec<_>, Vec<_>) = images.iter().partition(|image| image.size == 0);
            let rows = filled.into_iter().map(|image| {
                let content = match *first_with_digest.entry(image.sha256).or_insert(&image.name) {
                    first if std::ptr::eq(first, &image.name) => {
                        contents.get(image.name.as_str()).cloned().unwrap_or_default().into()
                    }
                    first => Tone::Faint.on(format!("identical to {}", first.strip_prefix(&prefix).unwrap_or(first))),
                };
                row![
                    &image.name[prefix.len()..],
                    image.offset,
                    text::grouped(image.size as u64),
                    image.sha256.short(),
                    content
                ]
            });
            page.table(&["image", "offset", "bytes", "SHA-256", "content"], rows);

            let mut notes = listed(
                Tone::Faint.on("empty"),
                empty.iter().map(|image| image.name[prefix.len()..].to_owned()).collect(),
            );
            let own: Vec<_> =
                tables.iter().filter(|table| !prefix.is_empty() && table.image.starts_with(&prefix)).collect();
            for alike in own.chunk_by(|a, b| a.value.handled == b.value.handled) {
                notes.extend(alike.iter().map(|table| {
                    row![Tone::Faint.on("dispatch"), dispatch(&table.image[prefix.len()..], &table.value)]
                }));
                notes.extend(listed(
                    Tone::Faint.on("handled"),
                    alike[0].value.handled.iter().map(Hex::to_string).collect(),
                ));
            }
            page.table(&[], notes);
        }
        if !container.undefined.is_empty() {
            page.heading("Left to another library");
            container.undefined.iter().for_each(|name| page.line(name));
        }
    }
}

fn dispatch(image: &str, table: &DispatchFact) -> String {
    let site = table.site.map_or("no site (inferred from its shape)".into(), |site| format!("site {site}"));
    let (handled, base) = (table.handled.len(), table.base.unwrap_or_default());
    format!(
        "{image}: {handled} of {} slots from {base}, table {}, default {}, {site}",
        table.slots, table.table, table.default
    )
}
