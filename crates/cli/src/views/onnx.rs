//! ONNX models in `scan`, `show` and `check`.

use std::cmp::Reverse;

use npuscope_core::{
    ledger::text,
    onnx::{Advice, Cause, NodeVerdict, Partition, Placement, Port, Summary},
};

use super::{About, FormatView};
use crate::page::{Page, Text, Tone, row};

const MOST_PORTS: usize = 16;
const MOST_OPERATORS: usize = 40;
const MOST_ADVICE: usize = 10;
const MOST_PARTITIONS: usize = 6;
const MOST_NODES: usize = 24;

pub struct Models;

impl FormatView for Models {
    fn summary(&self, about: &About) -> Option<String> {
        let model: Summary = about.value("onnx.model")?;
        let opset = model.opsets.get("ai.onnx").map(|version| format!(", operator set {version}")).unwrap_or_default();
        let (nodes, weights) = (text::count(model.nodes, "node"), text::size(model.weight_bytes as u64));
        Some(format!("ONNX model{opset}, {nodes}, {weights} of weights"))
    }

    fn show(&self, about: &About, page: &mut Page) {
        let Some(model) = about.value::<Summary>("onnx.model") else { return };
        let opsets: Vec<_> = model.opsets.iter().map(|(domain, version)| format!("{domain} {version}")).collect();
        let fields = [
            ("producer", model.producer),
            ("IR version", model.ir_version.to_string()),
            ("operator sets", opsets.join(", ")),
            (
                "subgraphs",
                Some(model.subgraphs).filter(|&count| count > 0).map(|it| it.to_string()).unwrap_or_default(),
            ),
            ("weights in", Vec::from_iter(model.external_files).join(", ")),
        ];
        page.gap();
        page.fields(fields.into_iter().filter(|(_, value)| !value.is_empty()));
        for (fact, noun) in [("onnx.inputs", "input"), ("onnx.outputs", "output")] {
            let ports: Vec<Port> = about.value(fact).unwrap_or_default();
            page.heading(text::count(ports.len(), noun));
            list(page, &[], &ports, MOST_PORTS, |port| row![&port.name, port.signature()]);
        }
        let mut operators = Vec::from_iter(model.operators);
        operators.sort_by_key(|(_, nodes)| Reverse(*nodes));
        page.heading(text::count(operators.len(), "operator"));
        list(page, &[], &operators, MOST_OPERATORS, |(op, nodes)| row![op, text::grouped(*nodes as u64)]);
    }

    fn check(&self, about: &About, page: &mut Page) {
        let Some(advice) = about.value::<Vec<Advice>>("onnx.advice") else { return };
        // In a folder, the sections of several models follow each other.
        let of = about.artifact.parent.map(|_| format!(" of {}", about.artifact.file_name())).unwrap_or_default();
        if !advice.is_empty() {
            page.heading(format!("What to change first{}", of.replacen("of", "in", 1)));
            page.table(&[], advice.iter().take(MOST_ADVICE).flat_map(advice_rows));
            more(page, advice.len(), MOST_ADVICE);
        }
        let partitions: Vec<Partition> = about.value("onnx.partitions").unwrap_or_default();
        if partitions.len() > 1 {
            page.heading(format!("{}{of}, with the CPU between them", text::count(partitions.len(), "partition")));
            list(page, &["", "nodes", "first", "last"], &partitions, MOST_PARTITIONS, |partition| {
                let nodes: Vec<_> = partition.nodes.iter().rev().map(|(on, count)| format!("{count} {on}")).collect();
                row![partition.number.to_string(), nodes.join(", "), &partition.first, &partition.last]
            });
        }
        let nodes: Vec<NodeVerdict> = about.values("onnx.node");
        if (1..=MOST_NODES).contains(&nodes.len()) {
            page.heading(format!("{}{of}", text::count(nodes.len(), "node")));
            page.table(&[], nodes.iter().flat_map(node_rows));
        }
        page.gap();
        let findings = about.ledger.findings.iter().filter(|finding| finding.subject == Some(about.artifact.id));
        for finding in findings.filter(|finding| finding.code == "onnx.shader_compiler") {
            page.line(Tone::Faint.on(format!("Note: {}.", finding.message)));
            page.line(Tone::Faint.on(finding.fix.as_deref().unwrap_or_default()));
        }
        if let Some(tables) = about.ledger.value::<String>("onnx.type_tables") {
            let each = if nodes.len() > MOST_NODES { " --json has every node." } else { "" };
            page.line(Tone::Faint.on(format!("Placed as by ONNX Runtime's VSINPU provider with {tables}.{each}")));
        }
    }
}

fn toned(placement: Placement, cause: Cause) -> Text {
    match placement {
        Placement::WillFail => Tone::Bad,
        Placement::Npu if cause != Cause::TableSkipped => Tone::Good,
        _ => Tone::Doubtful,
    }
    .on(placement)
}

fn advice_rows(advice: &Advice) -> Vec<Vec<Text>> {
    let example = if advice.nodes() == 1 { format!(" ({})", advice.example) } else { String::new() };
    let first = format!("{}{example}: {}", advice.operator_counts(), advice.reason);
    let fix = advice.fix.iter().map(|fix| row!["", format!("Fix: {fix}")]);
    [row![toned(advice.placement, advice.cause), first]].into_iter().chain(fix).collect()
}

/// The first reason of a node that is not on the NPU is in the advice already.
fn node_rows(node: &NodeVerdict) -> Vec<Vec<Text>> {
    let op = if node.qdq { format!("{} (QDQ)", node.op) } else { node.op.clone() };
    let notes = node.reasons.iter().skip(1).map(|note| row!["", "", Tone::Faint.on(note)]);
    [row![toned(node.placement, node.cause), op, &node.name]].into_iter().chain(notes).collect()
}

fn list<T>(page: &mut Page, header: &[&str], items: &[T], most: usize, row: impl Fn(&T) -> Vec<Text>) {
    page.table(header, items.iter().take(most).map(row));
    more(page, items.len(), most);
}

fn more(page: &mut Page, count: usize, shown: usize) {
    if count > shown {
        page.line(Tone::Faint.on(format!("and {} more; --json lists them all", count - shown)));
    }
}
