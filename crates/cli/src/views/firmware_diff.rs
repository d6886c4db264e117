//! Firmware in `diff`: a verdict for each core, then each core's topics.

use npuscope_core::{
    Ledger,
    ledger::{Fact, Finding, text},
    neuron::firmware::diff::{Comparison, CoreDiff, Outcome, Topic, Verdict},
};

use crate::page::{Page, Text, Tone, row};

/// Without `--all`, a topic's list stops here.
const MOST_ITEMS: usize = 24;
/// What a verdict mentions, whether or not it differs. Other topics are mentioned only for want of these.
const HEADLINES: [Topic; 6] =
    [Topic::Reset, Topic::Opcodes, Topic::Handlers, Topic::Kernels, Topic::Generators, Topic::Cam];

/// Whether this view presents what `finding` says.
pub(super) fn presents(finding: &Finding, ledger: &Ledger) -> bool {
    finding.code.starts_with(CoreDiff::NAME)
        && ledger.facts_named(CoreDiff::NAME).any(|fact| fact.subject() == finding.subject)
}

pub(super) fn show(ledger: &Ledger, all: bool, page: &mut Page) {
    let diffs: Vec<(&Fact, CoreDiff)> =
        ledger.facts_named(CoreDiff::NAME).filter_map(|fact| Some((fact, fact.value_as()?))).collect();
    let is_in_package = |fact: &Fact| fact.subject().map(|id| ledger.artifact(id)).filter(|file| file.parent.is_some());
    let title = |(fact, diff): &(&Fact, CoreDiff)| match is_in_package(fact) {
        Some(file) => format!("{}: {}", file.file_name(), diff.generations()),
        None => diff.generations(),
    };
    for group in diffs.chunk_by(|a, b| title(a) == title(b)) {
        page.heading(title(&group[0]));
        page.table(&[], group.iter().flat_map(|(_, diff)| verdict(diff)));
    }
    for entry @ (_, diff) in diffs.iter().filter(|(_, diff)| !diff.comparisons.is_empty()) {
        page.heading(format!("{} {}", title(entry), diff.core));
        page.table(&[], diff.comparisons.iter().flat_map(|comparison| topic(comparison, all)));
    }
}

fn verdict(diff: &CoreDiff) -> Vec<Vec<Text>> {
    let (word, plain) = match diff.verdict {
        Verdict::Identical => (Tone::Good.on("identical"), "every image has the same bytes"),
        Verdict::Rebuilt => (Tone::Plain.on("rebuilt"), "other bytes, and no change that can be read"),
        Verdict::Changed => (Tone::Strong.on("changed"), ""),
        Verdict::Incomplete => {
            (Tone::Doubtful.on("incomplete"), "no change in the images that could be carved and named")
        }
        Verdict::Added => (Tone::Strong.on("added"), "only the new side has it"),
        Verdict::Removed => (Tone::Strong.on("removed"), "only the old side has it"),
    };
    let phrases = |wanted: &dyn Fn(&Comparison) -> bool| {
        let summaries =
            diff.comparisons.iter().filter(|comparison| wanted(comparison)).map(|comparison| &comparison.summary);
        summaries.map(|summary| without_asides(summary)).collect::<Vec<_>>().join("; ")
    };
    let is_headline = |comparison: &Comparison| HEADLINES.contains(&comparison.topic);
    let is_news =
        |it: &Comparison| it.outcome == Outcome::Changed || (it.outcome == Outcome::Moved && it.topic == Topic::Reset);
    let news = [phrases(&|it| is_headline(it) && is_news(it)), phrases(&is_news), plain.into()]
        .into_iter()
        .find(|news| !news.is_empty());
    let kept = phrases(&|it| is_headline(it) && !is_news(it) && it.outcome != Outcome::Unknown);
    let second = (!kept.is_empty()).then(|| row!["", Tone::Faint.on("unchanged"), kept]);
    let unread = phrases(&|it| it.outcome == Outcome::Unknown);
    let third = (!unread.is_empty()).then(|| row!["", Tone::Doubtful.on("unknown"), unread]);
    std::iter::once(row![&diff.core, word, news.unwrap_or_default()]).chain(second).chain(third).collect()
}

/// `summary` without what it says in brackets after a space.
fn without_asides(summary: &str) -> String {
    let mut pieces = summary.split(" (");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + piece.split_once(')').map_or("", |(_, rest)| rest))
}

fn topic(comparison: &Comparison, all: bool) -> Vec<Vec<Text>> {
    let outcome = match comparison.outcome {
        Outcome::Unknown => Tone::Doubtful.on("unknown"),
        Outcome::Same => Tone::Faint.on("same"),
        Outcome::Moved => Tone::Plain.on("moved"),
        Outcome::Changed => Tone::Strong.on("changed"),
    };
    let mut rows = vec![row![comparison.topic.to_string().replace('_', " "), outcome, &comparison.summary]];
    // That every record of a disarmed CAM is gone is the summary over again.
    let most = if all {
        usize::MAX
    } else if comparison.topic == Topic::Cam {
        4
    } else {
        MOST_ITEMS
    };
    for (mark, items) in [("- ", &comparison.removed), ("+ ", &comparison.added), ("", &comparison.details)] {
        rows.extend(items.iter().take(most).map(|item| row!["", "", format!("  {mark}{item}")]));
        let more = items.len().saturating_sub(most);
        rows.extend(
            (more > 0).then(|| {
                row!["", "", Tone::Faint.on(format!("  {mark}and {} more (--all)", text::grouped(more as u64)))]
            }),
        );
    }
    rows
}
