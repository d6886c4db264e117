//! What a view has to say, apart from how it is drawn. Renderers escape every string, so views never need to.

use std::collections::{BTreeMap, HashMap};

use npuscope_core::{
    Ledger,
    ledger::{Check, Finding, Outcome, Severity, Status, text},
};

/// Findings of one code beyond this many are counted and not listed.
const MOST_OF_A_CODE: usize = 8;
/// Lists of short items are wrapped at this width.
const WIDTH: usize = 96;

/// More members than this that pass the same checks are counted and not listed.
const MOST_PASSING_MEMBERS: usize = 3;

/// How a piece of text stands out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Doubtful,
    Bad,
}

impl Tone {
    pub fn on(self, text: impl ToString) -> Text {
        Text { text: text.to_string(), tone: self }
    }
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass => Self::Good,
            Status::Limited | Status::Unknown => Self::Doubtful,
            Status::Fail => Self::Bad,
        }
    }
}

impl From<Outcome> for Tone {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Good,
            Outcome::Incomplete => Self::Doubtful,
            Outcome::Failed => Self::Bad,
        }
    }
}

/// A line, or a cell of a table. Anything that can be displayed converts to a plain one.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    pub tone: Tone,
}

impl<T: std::fmt::Display> From<T> for Text {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

/// A table row of anything that converts to [`Text`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::page::Text::from($cell)),*] };
}
pub(crate) use row;

/// Rows that hold `items`, wrapped, with `label` on the first. A repeated item is given once, with its count.
pub fn listed(label: Text, items: Vec<String>) -> Vec<Vec<Text>> {
    let mut lines: Vec<String> = Vec::new();
    for same in items.chunk_by(|a, b| a == b) {
        let item = if same.len() == 1 { same[0].clone() } else { format!("{} (x{})", same[0], same.len()) };
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < WIDTH => *line += &format!(", {item}"),
            last => {
                last.into_iter().for_each(|line| line.push(','));
                lines.push(item);
            }
        }
    }
    let labels = std::iter::once(label).chain(std::iter::repeat(Text::default()));
    labels.zip(lines).map(|(label, line)| vec![label, line.into()]).collect()
}

pub enum Block {
    /// Starts a section, whose blocks are indented.
    Heading(String),
    Line(Text),
    /// With no header, the rows stand alone. A column of numbers is aligned to the right.
    Table {
        header: Vec<String>,
        rows: Vec<Vec<Text>>,
    },
    /// Lines that keep their own layout, such as code or a file's content. They are never indented.
    Verbatim(String),
    Gap,
}

/// A command's result for a person: the answer first.
#[derive(Default)]
pub struct Page {
    pub blocks: Vec<Block>,
    /// Goes to standard error, for a command whose output is a file's content.
    pub aside: Vec<Block>,
}

impl Page {
    pub fn line(&mut self, text: impl Into<Text>) {
        self.blocks.push(Block::Line(text.into()));
    }

    pub fn heading(&mut self, text: impl ToString) {
        self.blocks.push(Block::Heading(text.to_string()));
    }

    /// An empty line, which also ends a section.
    pub fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    pub fn verbatim(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Verbatim(text.into()));
    }

    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<Text>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        if !rows.is_empty() {
            self.blocks.push(Block::Table { header: header.iter().map(ToString::to_string).collect(), rows });
        }
    }

    /// Labelled values, one a line.
    pub fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, String)>) {
        self.table(&[], fields.into_iter().map(|(label, value)| row![Tone::Faint.on(label), value]));
    }

    /// Findings under a heading, the worst first, each with its file and its fix. Nothing if there are none.
    pub fn findings<'a>(&mut self, heading: &str, ledger: &Ledger, findings: impl IntoIterator<Item = &'a Finding>) {
        let mut findings: Vec<_> = findings.into_iter().collect();
        if findings.is_empty() {
            return;
        }
        self.heading(heading);
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), &finding.code));
        for group in findings.chunk_by(|a, b| a.code == b.code && a.severity == b.severity) {
            let shown = &group[..group.len().min(MOST_OF_A_CODE)];
            for (index, finding) in shown.iter().enumerate() {
                let tone = match finding.severity {
                    Severity::Error => Tone::Bad,
                    Severity::Warning => Tone::Doubtful,
                    Severity::Info => Tone::Plain,
                };
                let place = finding.subject.map(|id| ledger.artifact(id).path.as_str()).unwrap_or_default();
                self.line(tone.on(format!("{} [{}] {place}", finding.severity, finding.code).trim_end()));
                self.indented(&finding.message);
                if shown.get(index + 1).is_none_or(|next| next.fix != finding.fix) {
                    finding.fix.iter().for_each(|fix| self.indented(&format!("Fix: {fix}")));
                }
            }
            if group.len() > shown.len() {
                let more = text::grouped((group.len() - shown.len()) as u64);
                self.line(Tone::Faint.on(format!("and {more} more of [{}]; --json lists them all", group[0].code)));
            }
        }
    }

    /// The ledger's warnings and errors that no check accounts for.
    pub fn problems(&mut self, ledger: &Ledger) {
        let is_problem = |finding: &&Finding| finding.severity > Severity::Info && finding.check.is_none();
        self.findings("Problems", ledger, ledger.findings.iter().filter(is_problem));
    }

    /// One line for each check, with the fix below one that does not pass, by file where there are several.
    ///
    /// Many members that pass the same checks share one line.
    pub fn checks(&mut self, ledger: &Ledger) {
        self.checks_where(ledger, |_| true);
    }

    /// The same for only some of the checks.
    pub fn checks_where(&mut self, ledger: &Ledger, is_shown: impl Fn(&Check) -> bool) {
        let mut checks: Vec<_> = ledger.checks.iter().filter(|check| is_shown(check)).collect();
        checks.sort_by_key(|check| check.subject);
        let mut groups: Vec<_> = checks.chunk_by(|a, b| a.subject == b.subject).collect();
        let is_several = groups.len() > 1;
        let passed = |group: &[&Check]| {
            let is_member = group[0].subject.is_some_and(|id| ledger.artifact(id).parent.is_some());
            let names = group.iter().map(|check| (check.status == Status::Pass).then_some(check.name.as_str()));
            names.collect::<Option<Vec<_>>>().filter(|_| is_member).map(|names| names.join(", "))
        };
        let mut alike = BTreeMap::<_, usize>::new();
        groups.iter().filter_map(|group| passed(group)).for_each(|names| *alike.entry(names).or_default() += 1);
        alike.retain(|_, members| *members > MOST_PASSING_MEMBERS);
        groups.retain(|group| passed(group).is_none_or(|names| !alike.contains_key(&names)));
        let mut fixes = HashMap::<_, Vec<_>>::new();
        // The view of a placement ranks its fixes in a section of their own.
        for finding in ledger.findings.iter().filter(|finding| finding.check.as_deref() != Some("onnx.placement")) {
            if let (Some(check), Some(fix)) = (&finding.check, &finding.fix) {
                fixes.entry((check, finding.subject)).or_default().push((&finding.message, fix));
            }
        }
        for group in &groups {
            let subject = group[0].subject.filter(|_| is_several);
            self.heading(subject.map_or("Checks", |id| &ledger.artifact(id).path));
            let mut rows = Vec::new();
            for check in *group {
                let optional = if check.required || check.status == Status::Pass { "" } else { " (not required)" };
                rows.push(row![
                    Tone::from(check.status).on(check.status),
                    &check.name,
                    format!("{}{optional}", check.summary)
                ]);
                // Where a file has several checks of one name, each takes the finding that repeats its summary.
                let all = fixes.entry((&check.name, check.subject)).or_default();
                let is_mine = |(message, _): &(&String, _)| **message == check.summary;
                let takes_all = group.iter().filter(|other| other.name == check.name).nth(1).is_none();
                let mut own: Vec<_> = all.extract_if(.., |it| takes_all || is_mine(it)).map(|(_, fix)| fix).collect();
                own.dedup();
                for fix in own.into_iter().take(MOST_OF_A_CODE) {
                    let text = format!("Fix: {fix}");
                    rows.extend(text.lines().map(|line| row!["", "", line]));
                }
            }
            self.table(&[], rows);
        }
        for (names, members) in alike {
            self.heading(text::count(members, "member"));
            self.table(&[], [row![Tone::Good.on(Status::Pass), names]]);
        }
    }

    fn indented(&mut self, text: &str) {
        text.lines().for_each(|line| self.line(format!("  {line}")));
    }
}

/// Whether a column holds only counts and sizes, and so is aligned to the right.
pub fn is_numeric(rows: &[Vec<Text>], column: usize) -> bool {
    rows.iter().filter_map(|row| row.get(column)).all(|cell| is_number(&cell.text))
}

/// A count or a size, such as `2,380` or `18.5 MB`.
fn is_number(text: &str) -> bool {
    let digits =
        text.strip_suffix('B').map_or(text, |rest| rest.trim_end_matches(['k', 'K', 'M', 'G', 'T', 'i']).trim_end());
    digits.chars().all(|c| c.is_ascii_digit() || matches!(c, ',' | '.' | '-' | '+' | '%'))
}
