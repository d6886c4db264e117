//! From what a user has at hand to the identity words that it gives.

use std::collections::BTreeMap;

use npuscope_ledger::{Digest, EvidenceClass, Source, Subject, text};

use super::{Board, Capability, Knowledge, Log, PartialIdentity, Word, knowledge::Hit, tokens::shown};
use crate::config::{self, ConfigError, hex_word};

/// What a query was taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryKind {
    /// The name of a board or system-on-chip.
    Board,
    /// A name from the simulator's catalog.
    CatalogName,
    /// A customer ID.
    CustomerId,
    /// Five words.
    Identity,
    /// A config file.
    Config,
    /// A device's log or capability record.
    Log,
    /// A compiled model, which names its target.
    Model,
    /// A saved profile.
    Profile,
}

/// The words that a query gives, and the evidence for them.
#[derive(Clone, Debug)]
pub struct Query {
    /// What it was taken for.
    pub kind: QueryKind,
    /// The words.
    pub identity: PartialIdentity,
    /// How they are known.
    pub class: EvidenceClass,
    /// Where they come from.
    pub source: Source,
    /// The board or catalog name that was meant, in its proper spelling.
    pub name: Option<String>,
    /// Caveats about how it was read.
    pub notes: Vec<String>,
    /// What the user's own device said.
    pub observation: Option<Observation>,
}

/// What a log says about the one core of interest.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Its identity, as far as it is logged.
    pub identity: PartialIdentity,
    /// Its capabilities.
    pub capabilities: BTreeMap<Capability, u32>,
    /// The log, by its hash.
    pub source: Source,
}

/// Why a query names no chip.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// No board, catalog name or file is called that.
    #[error("no chip, board or file is called `{query}`{}", suggestion(.nearest))]
    Unknown {
        /// What was asked for.
        query: String,
        /// The nearest names.
        nearest: Vec<String>,
    },
    /// Numbers that are no identity.
    #[error("an identity is five hex words (model, revision, product, eco, customer), but {0}")]
    Words(String),
    /// A customer ID that cannot be one.
    #[error("the customer ID {0}")]
    Customer(String),
    /// A faulty config.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A log or another file that says nothing about a core.
    #[error("it names no Vivante core; expected a config, or a log line with a model and revision or a customer ID")]
    NoIdentity,
    /// A log of several cores.
    #[error("it names several cores ({0}); keep only the lines about one")]
    SeveralCores(String),
}

fn suggestion(nearest: &[String]) -> String {
    match nearest {
        [] => "; `npuscope chip` lists the chips, and --sdk adds an SDK's names".into(),
        names => format!("; did you mean {}?", names.join(", ")),
    }
}

impl Query {
    /// A query that is nothing but words and their evidence.
    pub fn new(kind: QueryKind, identity: PartialIdentity, class: EvidenceClass, source: Source) -> Self {
        Self { kind, identity, class, source, name: None, notes: Vec::new(), observation: None }
    }

    fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Reads a query that was typed or pasted.
    pub fn of_text(query: &str, knowledge: Knowledge) -> Result<Self, QueryError> {
        let given = |kind, identity| Self::new(kind, identity, EvidenceClass::Carried, Source::citation("the query"));
        let trimmed = query.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if let Some(mut found) = Self::of_name(trimmed, knowledge) {
            if let Some(name) =
                found.name.as_ref().filter(|name| found.kind == QueryKind::CatalogName && *name != trimmed)
            {
                found.notes.push(format!("The simulator accepts this name only as {name}."));
            }
            return Ok(found);
        }
        if let Some(customer) = customer_id(trimmed) {
            return Ok(given(
                QueryKind::CustomerId,
                PartialIdentity::of_customer(customer.map_err(QueryError::Customer)?),
            ));
        }
        if let Some(identity) = five_words(trimmed) {
            return Ok(given(QueryKind::Identity, identity.map_err(QueryError::Words)?));
        }
        if config::is_config(trimmed.as_bytes()) {
            return Ok(given(QueryKind::Config, config::read(trimmed)?.into()));
        }
        let source = Source::citation(format!("the pasted text, SHA-256 {}", Digest::of(query.as_bytes())));
        match Self::of_log(trimmed, source, knowledge) {
            Err(QueryError::NoIdentity) if !trimmed.contains(['\n', '=']) => Self::of_unlisted_name(trimmed, knowledge),
            read => read,
        }
    }

    /// Reads a config or a log. A file called `*.config` is always taken for a config.
    pub fn of_file(name: &str, file: Subject, knowledge: Knowledge) -> Result<Self, QueryError> {
        let text = text::decode(file.bytes);
        if name.ends_with(config::EXTENSION) || config::is_config(file.bytes) {
            return Ok(Self::new(
                QueryKind::Config,
                config::read(&text)?.into(),
                EvidenceClass::StaticVerified,
                file.whole(),
            ));
        }
        Self::of_log(&text, file.whole(), knowledge)
    }

    fn of_log(text: &str, source: Source, knowledge: Knowledge) -> Result<Self, QueryError> {
        let (observation, left_out) = Observation::read(text, source.clone(), knowledge)?;
        if observation.identity == PartialIdentity::default() {
            return Err(QueryError::NoIdentity);
        }
        let notes =
            left_out.iter().map(|core| format!("The log also names a core that is likely no NPU: {core}.")).collect();
        let query = Self::new(QueryKind::Log, observation.identity, EvidenceClass::ObservedLive, source);
        Ok(Self { notes, observation: Some(observation), ..query })
    }

    fn of_name(name: &str, knowledge: Knowledge) -> Option<Self> {
        let boards = knowledge.reference.boards();
        if let Some(board) = boards.iter().find(|board| board.is_called(name)) {
            return Some(Self::of_board(board, QueryKind::Board, knowledge).named(&board.title()));
        }
        Self::of_catalog(name, knowledge).or_else(|| {
            let mut names = boards.iter().flat_map(|board| board.catalog_names.iter().map(move |known| (board, known)));
            let (board, known) = names.find(|(_, known)| known.eq_ignore_ascii_case(name))?;
            let query = Self::of_board(board, QueryKind::CatalogName, knowledge).named(known);
            Some(Self { class: EvidenceClass::Carried, source: Source::citation("the built-in board table"), ..query })
        })
    }

    fn of_board(board: &Board, kind: QueryKind, knowledge: Knowledge) -> Self {
        let mut query = Self::new(kind, board.identity(), board.link.evidence_class(), Source::citation(&board.source));
        // An SDK may list the board's core under its catalog name only, with another eco word.
        if !knowledge.knows(query.identity)
            && let Some(listed) = board.catalog_names.iter().find_map(|name| Self::of_catalog(name, knowledge))
            && knowledge.knows(listed.identity)
        {
            query.notes.push(format!("The SDK has no row for {}, so the words are its catalog's.", query.identity));
            query.identity = listed.identity;
        }
        query
    }

    fn of_catalog(name: &str, knowledge: Knowledge) -> Option<Self> {
        knowledge.sdks.iter().flat_map(|sdk| &sdk.catalogs).find_map(|catalog| {
            let any_case = || catalog.catalog.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name));
            let entry = catalog.catalog.lookup(name).or_else(any_case)?;
            let source = catalog.entry_source(entry);
            Some(
                Self::new(QueryKind::CatalogName, entry.identity.into(), EvidenceClass::StaticVerified, source)
                    .named(&entry.name),
            )
        })
    }

    /// A catalog name ends in its customer ID. That is trusted only where no list of names could show it to be wrong.
    fn of_unlisted_name(name: &str, knowledge: Knowledge) -> Result<Self, QueryError> {
        let upper = name.to_ascii_uppercase();
        let customer = upper.rsplit_once("_PID").and_then(|(_, id)| hex_word(id).ok());
        let boards = knowledge.reference.boards();
        let entries = || knowledge.sdks.iter().flat_map(|sdk| &sdk.catalogs).flat_map(|known| &known.catalog.entries);
        let listed = entries().map(|entry| (entry.name.as_str(), Some(entry.identity.customer)));
        let built_in =
            boards.iter().flat_map(|b| b.catalog_names.iter().map(|name| (&**name, b.identity()[Word::Customer])));
        let catalog_names: Vec<_> = listed.chain(built_in).collect();
        let mut nearest: Vec<_> =
            catalog_names.iter().filter(|(_, id)| *id == customer).map(|(name, _)| *name).collect();

        if let Some(chip) = customer.map(PartialIdentity::of_customer)
            && nearest.is_empty()
            && entries().next().is_none()
            && knowledge.knows(chip)
        {
            let query = Self::new(QueryKind::CatalogName, chip, EvidenceClass::Inferred, Source::citation("the query"));
            let note = "No catalog is at hand to confirm the name, so only the customer ID at its end was used.";
            return Ok(Self { notes: vec![note.into()], ..query });
        }
        let names = boards.iter().flat_map(Board::names).chain(catalog_names.iter().map(|(name, _)| *name));
        nearest.extend(text::nearest(&shown(name), names, 3));
        let mut seen = std::collections::HashSet::new();
        let nearest = nearest.into_iter().filter(|name| seen.insert(*name)).take(3).map(String::from).collect();
        Err(QueryError::Unknown { query: shown(name), nearest })
    }
}

impl Observation {
    /// Reads a log. Beside the NPU it may name other cores, which are returned too.
    pub fn read(text: &str, source: Source, knowledge: Knowledge) -> Result<(Self, Vec<PartialIdentity>), QueryError> {
        let log = Some(Log::read(text)).filter(|log| !log.is_empty()).ok_or(QueryError::NoIdentity)?;
        // A core ranks as surely an NPU, perhaps one, or surely none.
        let rank = |core: &PartialIdentity| {
            let hits = Hit::in_headers(knowledge.reference, *core);
            let npus = hits.iter().filter(|hit| hit.value(knowledge.reference, "NNCoreCount") > Some(0)).count();
            let is_npu_model = core[Word::Model].is_none_or(|model| matches!(model & 0xffff, 0x8000 | 0x9000));
            if hits.is_empty() { 2 * u8::from(is_npu_model) } else { u8::from(npus > 0) + u8::from(npus == hits.len()) }
        };
        let best = log.cores.iter().map(rank).max();
        let (cores, left_out): (Vec<PartialIdentity>, _) = log.cores.iter().partition(|core| Some(rank(core)) == best);
        let identity = cores.iter().fold(PartialIdentity::default(), |merged, core| merged.or(*core));
        if cores.iter().any(|core| core.or(identity) != identity) {
            return Err(QueryError::SeveralCores(cores.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")));
        }
        Ok((Self { identity, capabilities: log.capabilities, source }, left_out))
    }
}

/// `0x88`, `1000000e`, `PID0X88` or `cid=0x88`. `A734` is a mistyped board rather than a number.
fn customer_id(query: &str) -> Option<Result<u32, String>> {
    let lower = query.to_ascii_lowercase();
    let number = ["pid", "cid"].iter().find_map(|label| lower.strip_prefix(label)).unwrap_or(&lower);
    let number = number.trim_start_matches([' ', '=', ':']);
    let is_number = match number.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|digit| digit.is_ascii_alphanumeric()),
        None => {
            number.bytes().all(|digit| digit.is_ascii_hexdigit())
                && (number.starts_with(|first: char| first.is_ascii_digit()) || number.len() == 2)
        }
    };
    is_number.then(|| hex_word(number))
}

/// Words with commas, slashes or spaces between them. `?` stands for one that is not known.
fn five_words(query: &str) -> Option<Result<PartialIdentity, String>> {
    let words: Vec<_> =
        query.split(|c: char| c.is_whitespace() || c == ',' || c == '/').filter(|w| !w.is_empty()).collect();
    let is_word = |word: &&str| *word == "?" || word.starts_with("0x") || hex_word(word).is_ok();
    if words.len() < 2 || !words.iter().all(is_word) || words.iter().all(|word| *word == "?") {
        return None;
    }
    if words.len() != Word::ALL.len() {
        return Some(Err(format!("there are {}; write ? for a word that is not known", words.len())));
    }
    let mut known = Word::ALL.into_iter().zip(words).filter(|(_, text)| *text != "?");
    Some(known.try_fold(PartialIdentity::default(), |identity, (word, text)| {
        Ok(identity.with(word, hex_word(text).map_err(|problem| format!("the {} {problem}", word.name()))?))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chip::Reference;

    fn read(query: &str) -> Result<String, String> {
        let query = Query::of_text(query, Knowledge { reference: Reference::built_in(), sdks: &[] });
        query.map(|query| query.identity.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn numbers_are_hex_in_any_usual_spelling() {
        for query in ["0xee", "EE", "PID0XEE", "pid=0xee", "cid: 0x000000ee", "?,?,?,?,ee"] {
            assert_eq!(read(query).unwrap(), "customer 0xee", "{query}");
        }
        assert_eq!(read("1, 2, 3, 4, 5"), read("0x1/0x2/0x3/0x4/0x5"));
        assert_eq!(read("1 2 3 4 5").unwrap(), "model 0x1, revision 0x2, product 0x3, eco 0x4, customer 0x5");
    }

    #[test]
    fn faulty_numbers_are_explained() {
        assert!(read("1,2,3,4").unwrap_err().contains("there are 4"));
        assert!(read("1,2,3,0x100000000,5").unwrap_err().contains("the eco is `0x100000000`, which overflows"));
        assert!(read("0xzz").unwrap_err().contains("not a hex number"));
    }

    #[test]
    fn a_wrong_name_is_never_taken_for_a_chip() {
        assert!(read("A734").unwrap_err().contains("did you mean A733"));
        assert!(read("VIPNANOQI_PID0X99").unwrap_err().contains("did you mean VIPPICO_V3_PID0X99"));
        assert_eq!(read("VIPNANOQI_PID0XA1").unwrap(), "customer 0xa1");
    }

    #[test]
    fn the_npu_is_picked_from_among_a_board_s_cores() {
        let dmesg = "etnaviv-gpu 38000000.gpu: model: GC7000, revision: 6204\n\
                     etnaviv-gpu 38008000.gpu: model: GC520, revision: 5341\n\
                     etnaviv-gpu 38500000.npu: model: GC8000, revision: 8002\n";
        assert_eq!(read(dmesg).unwrap(), "model 0x8000, revision 0x8002");
        assert!(read("cid=0x88\ncid=0x99").unwrap_err().contains("several cores"));
    }
}
