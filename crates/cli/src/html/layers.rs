//! Which engine does what: a square for each layer of a model, or a bar of a NEFF's instructions.

use npuscope_core::{
    Ledger,
    ledger::text,
    neuron::neff::facts::SubgraphFact,
    vivante::nbg::{Layer, name},
};
use serde::Deserialize;

use super::markup::Markup;
use crate::views::About;

/// More models than this are counted and not drawn.
const MOST_MODELS: usize = 24;

/// The engines with a colour of their own in `report.css`, by how their names start.
/// Green is the fast path, red the slowest, and ink what will fail.
const COLOURS: [(&str, &str); 11] = [
    ("nn", "green"),
    ("pe", "green"),
    ("tp", "blue"),
    ("dve", "blue"),
    ("sp", "violet"),
    ("shader", "amber"),
    ("act", "amber"),
    ("pool", "teal"),
    ("npu", "green"),
    ("cpu", "red"),
    ("will", "ink"),
];

/// The part of an `onnx.node` fact that is drawn. The ONNX crate is optional, so its own type cannot be named here.
#[derive(Deserialize)]
struct Node {
    name: String,
    op: String,
    placement: Option<String>,
}

/// Some of a model's work.
struct Work {
    label: String,
    engine: String,
    amount: u64,
}

pub fn by_engine(ledger: &Ledger) -> Option<Markup> {
    let mut models = About::all(ledger).filter_map(|about| Some((about.artifact, work(&about)?)));
    let mut html = Markup::default();
    for (artifact, (noun, work)) in models.by_ref().take(MOST_MODELS) {
        html.text_in("h3", "", &artifact.path);
        draw(&mut html, noun, &work);
    }
    if let more @ 1.. = models.count() {
        html.text_in("p", "faint", &format!("and {}; `show` draws any of them", text::count(more, "more model")));
    }
    Some(html).filter(|html| !html.is_empty())
}

/// What a model's work is counted in, and that work in order.
fn work(about: &About) -> Option<(&'static str, Vec<Work>)> {
    let layers = about.value::<Vec<Layer>>(name::LAYERS).into_iter().flatten();
    let layers = layers.map(|layer| Work { engine: layer.engines_text(), label: layer.name, amount: 1 });
    let nodes = about.values::<Node>("onnx.node").into_iter().filter_map(|node| {
        Some(Work { engine: node.placement?, label: format!("{} {}", node.op, node.name), amount: 1 })
    });
    let streams = about.values::<SubgraphFact>(SubgraphFact::NAME).into_iter().flat_map(|subgraph| subgraph.engines);
    let streams = streams.flat_map(|stream| {
        let engine = stream.engine.to_string();
        stream.opcodes.into_iter().map(move |(label, amount)| Work { label, engine: engine.clone(), amount })
    });
    let kinds: [(_, Vec<_>); 3] =
        [("layer", layers.collect()), ("node", nodes.collect()), ("instruction", streams.collect())];
    kinds.into_iter().find(|(_, work)| !work.is_empty())
}

fn draw(html: &mut Markup, noun: &str, work: &[Work]) {
    let is_bar = noun == "instruction";
    html.element("div", &[("class", if is_bar { "bar" } else { "squares" })], |html| {
        for (index, Work { label, engine, amount }) in work.iter().enumerate() {
            let (title, style) = match is_bar {
                true => (
                    format!("{engine}: {} {label}", text::grouped(*amount)),
                    format!("flex:{amount};{}", paint(engine)),
                ),
                false => (format!("{index}. {label}: {engine}"), paint(engine)),
            };
            html.element("i", &[("title", &title), ("style", &style)], |_| {});
        }
    });
    let mut totals: Vec<(&str, u64)> = Vec::new();
    for Work { engine, amount, .. } in work {
        match totals.iter_mut().find(|(known, _)| known == engine) {
            Some((_, total)) => *total += amount,
            None => totals.push((engine, *amount)),
        }
    }
    html.element("p", &[("class", "legend")], |html| {
        for (engine, total) in totals {
            html.element("span", &[], |html| {
                html.element("i", &[("style", &paint(engine))], |_| {});
                html.text(&format!("{engine}: {}", text::count(total as usize, noun)));
            });
        }
    });
}

/// The style of an engine's square. A layer that two engines share shows both colours.
fn paint(engines: &str) -> String {
    let colour = |engine: &str| {
        let known = COLOURS.iter().find(|(name, _)| engine.to_ascii_lowercase().starts_with(name));
        format!("var(--{})", known.map_or("grey", |(_, colour)| colour))
    };
    match engines.rsplit_once(" + ") {
        Some((first, last)) => format!("background:linear-gradient(135deg,{} 50%,{} 50%)", colour(first), colour(last)),
        None => format!("background:{}", colour(engines)),
    }
}
