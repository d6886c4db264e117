//! `--html`: a command's result as one page that needs no other file and makes no request.
//!
//! The answer, the layers and the picture are plain markup. The lists that can be long (files, facts, chips) are drawn
//! by `report.js` from the ledger, which the page carries as JSON.

mod chips;
mod layers;
mod markup;

use std::collections::BTreeMap;

use markup::Markup;
use npuscope_core::{
    Ledger, Settings,
    ledger::{ArtifactId, Digest},
    neuron::{
        Generation,
        neff::facts::TargetFact,
        q7::{
            Slot,
            locate::Place,
            picture::picture,
            profile::{GenerationRecord, Viewpoint},
        },
    },
};
use serde::Serialize;

use crate::{
    page::{Block, Page, Text, Tone, is_numeric},
    views,
};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

/// What the script draws from.
#[derive(Serialize)]
struct Data<'a> {
    ledger: &'a Ledger,
    /// A line about each artifact that is NPU content.
    summaries: BTreeMap<ArtifactId, String>,
    chips: Option<chips::Comparison>,
}

/// The page for `ledger`, which opens with what the terminal shows.
pub fn report(ledger: &Ledger, page: &Page, settings: &Settings) -> String {
    let summaries = views::scan::npu_content(ledger).into_iter().map(|(artifact, line)| (artifact.id, line)).collect();
    let data = Data { ledger, summaries, chips: chips::compare(ledger, settings) };
    let (headline, blocks) = match page.blocks.split_first() {
        Some((Block::Line(first), rest)) => (first.clone(), rest),
        _ => (format!("npuscope {}", ledger.request.command).into(), &page.blocks[..]),
    };
    let drawn_by_script = |is_there: bool| is_there.then(Markup::default);
    let sections = [
        ("answer", "Summary", Some(answer(blocks)).filter(|markup| !markup.is_empty())),
        ("chips", "Chips side by side", drawn_by_script(data.chips.is_some())),
        ("layers", "Work by engine", layers::by_engine(ledger)),
        ("cores", "Q7 cores", cores(ledger)),
        ("files", "Files", drawn_by_script(!ledger.artifacts().is_empty())),
        ("checks", "Checks", drawn_by_script(!ledger.checks.is_empty())),
        ("findings", "Findings", drawn_by_script(!ledger.findings.is_empty())),
        ("facts", "Facts and evidence", drawn_by_script(!ledger.facts().is_empty())),
    ];
    let sections: Vec<_> = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?))).collect();

    let mut html = Markup::default();
    html.trusted(&head());
    html.text_in("title", "", &headline.text);
    html.element("header", &[], |html| {
        html.text_in("p", "faint", &format!("npuscope {} {}", ledger.producer.version, ledger.request.command));
        html.text_in("h1", class(headline.tone), &headline.text);
    });
    html.element("nav", &[], |html| {
        for (id, title, _) in &sections {
            html.element("a", &[("href", &format!("#{id}"))], |html| html.text(title));
        }
    });
    html.element("main", &[], |html| {
        html.text_in("noscript", "", "The lists of files, chips and facts need JavaScript.");
        for (id, title, body) in &sections {
            html.element("section", &[("id", id)], |html| {
                html.text_in("h2", "", title);
                html.append(body);
            });
        }
    });
    html.data("data", &data);
    html.trusted(&format!("<script>{SCRIPT}</script>\n</html>\n"));
    html.finish()
}

/// The policy lets the page run its own script and nothing else, and load nothing.
fn head() -> String {
    let script = data_encoding::BASE64.encode(&Digest::of(SCRIPT.as_bytes()).0);
    let policy = format!("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script}'");
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<style>{STYLE}</style>\n"
    )
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Doubtful => "doubtful",
        Tone::Bad => "bad",
    }
}

fn answer(blocks: &[Block]) -> Markup {
    let mut html = Markup::default();
    for block in blocks {
        match block {
            Block::Heading(text) => html.text_in("h3", "", text),
            Block::Line(Text { text, tone }) => html.text_in("p", class(*tone), text),
            Block::Table { header, rows } => table(&mut html, header, rows),
            Block::Verbatim(text) => html.element("pre", &[], |html| html.lines(text)),
            Block::Gap => {}
        }
    }
    html
}

fn table(html: &mut Markup, header: &[String], rows: &[Vec<Text>]) {
    let numeric: Vec<_> = (0..header.len()).map(|column| is_numeric(rows, column)).collect();
    let align = |column: usize| if numeric.get(column) == Some(&true) { "number " } else { "" };
    html.element("table", &[], |html| {
        if !header.is_empty() {
            html.element("tr", &[], |html| {
                header.iter().enumerate().for_each(|(column, title)| html.text_in("th", align(column), title));
            });
        }
        for row in rows {
            html.element("tr", &[], |html| {
                for (column, cell) in row.iter().enumerate() {
                    html.text_in("td", &[align(column), class(cell.tone)].concat(), &cell.text);
                }
            });
        }
    });
}

/// The picture of `q7 map`, for a result that is about a Neuron chip, one model for it, or code for its Q7 cores.
fn cores(ledger: &Ledger) -> Option<Markup> {
    let stated = ledger.facts_named("neuron.generation").last().and_then(|fact| fact.value_as::<GenerationRecord>());
    let asked = || Generation::from_name(ledger.request.query.as_ref()?);
    let custom_op = || ["q7.library", "q7.script"].iter().any(|name| ledger.facts_named(name).next().is_some());
    let model =
        || ledger.facts_about(ArtifactId(0)).find(|fact| fact.name() == TargetFact::NAME)?.value_as::<TargetFact>();
    let generation = (stated.map(|record| record.name).or_else(asked))
        .or_else(|| custom_op().then_some(Generation::Sunda))
        .or_else(|| Generation::from_name(&model()?.generation))?;

    let option = |name: &str| ledger.request.options.get(name)?.as_str();
    let named = option("core").and_then(|core| core.parse().ok()).map(Slot::core);
    let core = named.or_else(|| ledger.value::<Place>("q7.address")?.core);
    let mut html = Markup::default();
    html.trusted(&picture(&Viewpoint::new(generation, option("cluster"), core).ok()?));
    Some(html)
}
