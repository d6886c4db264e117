//! Compiled VeriSilicon models in `scan`, `show` and `check`.

use npuscope_core::{
    formats::nbg::TargetFact,
    ledger::text,
    vivante::nbg::{Checksum, Engine, HeaderFact, Layer, Memory, NetworkFact, Port, TableFact, name},
};

use super::{About, FormatView};
use crate::page::{Page, Tone, row};

pub struct Nbgs;

impl FormatView for Nbgs {
    fn summary(&self, about: &About) -> Option<String> {
        let header: HeaderFact = about.value(name::HEADER)?;
        let target = about.value::<TargetFact>(TargetFact::NAME).map_or(header.target.to_string(), |it| it.label());
        let layers =
            about.value::<NetworkFact>(name::NETWORK).map(|it| format!(", {}", text::count(it.layers, "layer")));
        Some(format!("NBG model for {target}, format version {}{}", header.version, layers.unwrap_or_default()))
    }

    fn show(&self, about: &About, page: &mut Page) {
        if about.value::<HeaderFact>(name::HEADER).is_none() {
            return;
        }
        page.heading("Model");
        page.fields(fields(about).into_iter().filter(|(_, value)| !value.is_empty()));

        let ports = [("input", name::INPUTS), ("output", name::OUTPUTS)].into_iter().flat_map(|(role, fact)| {
            about.value::<Vec<Port>>(fact).into_iter().flatten().enumerate().map(move |(index, port)| {
                let quantization = port.quantization.map_or("none".into(), |it| it.to_string());
                row![format!("{role} {index}"), &port.name, port.shape_text(), &port.dtype, quantization]
            })
        });
        let ports: Vec<_> = ports.collect();
        if !ports.is_empty() {
            page.heading("Inputs and outputs");
            page.table(&["", "name", "shape", "type", "quantisation"], ports);
        }
        if let Some(layers) = about.value::<Vec<Layer>>(name::LAYERS) {
            page.heading("Layers");
            page.table(&["#", "uid", "kind", "engine", "operations"], layers.iter().enumerate().map(layer_row));
        }
        if let Some(tables) = about.value::<Vec<TableFact>>(name::TABLES) {
            page.heading("Tables");
            let rows = tables.iter().map(|table| row![table.offset, text::grouped(table.size as u64), &table.name]);
            page.table(&["offset", "bytes", "content"], rows);
        }
    }

    fn check(&self, about: &About, page: &mut Page) {
        // Of several models, the line could not be told apart from its neighbours'.
        let only = about.ledger.checks.iter().all(|check| check.subject.is_none_or(|id| id == about.artifact.id));
        for finding in about.ledger.findings.iter().filter(|finding| only && finding.code == "nbg.no_known_cause") {
            if finding.subject == Some(about.artifact.id) {
                page.gap();
                page.line(Tone::Faint.on(format!("Note: {}.", finding.message)));
            }
        }
    }
}

fn fields(about: &About) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    if let Some(network) = about.value::<NetworkFact>(name::NETWORK) {
        let engines: Vec<_> = network.engines.iter().map(|(engine, layers)| format!("{layers} on {engine}")).collect();
        fields.extend([("name", network.name), ("layers", engines.join(", "))]);
    }
    if let Some(target) = about.value::<TargetFact>(TargetFact::NAME) {
        fields.extend([("boards", target.boards.join(", ")), ("config", target.config_names.join(", "))]);
    }
    if let Some(memory) = about.value::<Memory>(name::MEMORY) {
        let bytes = |size| format!("{} bytes", text::grouped(size));
        fields.extend([
            ("memory pool", bytes(memory.pool)),
            ("VIP SRAM", memory.vip_sram.map(bytes).unwrap_or_default()),
            ("AXI SRAM", bytes(memory.axi_sram)),
            ("VIP cores", memory.cores.map(|cores| cores.to_string()).unwrap_or_default()),
        ]);
    }
    let checksum = about.value(name::CHECKSUM).map(|checksum| match checksum {
        Checksum::Absent => "none in this version, so altered weights would go unnoticed".into(),
        Checksum::Matches { stored, .. } => format!("{stored}, right"),
        Checksum::Differs { stored, computed, .. } => format!("{stored}, WRONG: the file has {computed}"),
        Checksum::NotChecked { stored } => format!("{stored}, not checked: this version's rule is not known"),
    });
    fields.extend(checksum.map(|text| ("checksum", text)));
    fields
}

fn layer_row((index, layer): (usize, &Layer)) -> Vec<crate::page::Text> {
    let tone = if layer.engines.contains_key(&Engine::Shader) { Tone::Doubtful } else { Tone::Plain };
    let uid = layer.uid.map(|uid| uid.to_string()).unwrap_or_default();
    row![index, uid, &layer.name, tone.on(layer.engines_text()), layer.engines.values().sum::<usize>()]
}
