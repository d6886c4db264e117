//! `chip`: one chip on one screen, or the list of chips.

use npuscope_core::{
    Ledger,
    ledger::{EvidenceClass, Fact, Severity, text},
    vivante::chip::{
        BoardFact, Capability, CatalogNameFact, ComparisonFact, FEATURE_PREFIX, LayoutFact, ListedChip, MatchKind,
        Naming, PartialIdentity, Profile, RowFact, SRAM_UNIT, Word,
    },
};

use crate::page::{Page, Text, Tone, row};

/// More rows than this that fit a partial identity are counted, unless all are asked for.
const MOST_CANDIDATES: usize = 10;

pub fn page(ledger: &Ledger, all: bool) -> Page {
    if ledger.facts_named("neuron.generation").next().is_some() {
        return if all { super::q7::map(ledger) } else { super::q7::chip(ledger) };
    }
    let Some(asked) = ledger.value::<PartialIdentity>(Profile::IDENTITY) else { return list(ledger, all) };
    let mut page = Page::default();
    page.line(Tone::Strong.on(title(ledger, asked)));
    page.gap();
    page.fields(names(ledger, asked).chain(hardware(ledger)).chain(evidence(ledger)));
    candidates(ledger, all, &mut page);
    if all {
        page.heading("Fields");
        let is_field =
            |fact: &&Fact| fact.name().starts_with(FEATURE_PREFIX) || fact.name().starts_with("chip.column.");
        let field = |fact: &Fact| {
            let value = fact.value_as().map_or("-".into(), text::grouped);
            row![
                value,
                fact.name().rsplit('.').next().unwrap_or_default(),
                fact.evidence_class(),
                fact.notes().join(" ")
            ]
        };
        page.table(&["value", "field", "evidence"], ledger.facts().iter().filter(is_field).map(field));
    }
    page.checks(ledger);
    page.problems(ledger);
    page
}

fn values<T: serde::de::DeserializeOwned>(ledger: &Ledger, name: &str) -> Vec<T> {
    ledger.facts_named(name).filter_map(Fact::value_as).collect()
}

fn title(ledger: &Ledger, asked: PartialIdentity) -> String {
    let board = ledger.value::<BoardFact>(BoardFact::NAME).map(|board| match board.products.first() {
        Some(product) => format!("{} ({product})", board.name),
        None => board.name,
    });
    let name = ledger.value::<CatalogNameFact>(CatalogNameFact::NAME).map(|known| known.name);
    let name = board.or(name).or(ledger.value::<RowFact>(RowFact::NAME).and_then(|row| row.names.into_iter().next()));
    let name = name.unwrap_or(asked.to_string());
    if let Some(rows) = ledger.value::<Vec<RowFact>>(RowFact::CANDIDATES) {
        return format!("{asked}: {} rows fit; only what they agree on is shown", rows.len());
    }
    match (feature(ledger, "NNCoreCount"), ledger.value::<RowFact>(RowFact::NAME)) {
        (Some(0), _) => format!("{name}: a Vivante core with no NN engine"),
        (Some(cores), _) => format!("{name}: a VeriSilicon NPU with {}", text::count(cores as usize, "NN core")),
        (None, Some(_)) => format!("{name}: a Vivante core whose fields could not be named"),
        (None, None) => format!("{name}: no table at hand has a row for it"),
    }
}

type Field = (&'static str, String);

fn names(ledger: &Ledger, asked: PartialIdentity) -> impl Iterator<Item = Field> {
    let row = ledger.value::<RowFact>(RowFact::NAME);
    let others = ledger.value::<Vec<RowFact>>(RowFact::CANDIDATES).unwrap_or_default();
    let identity = asked.or(PartialIdentity::common(row.iter().chain(&others).map(|row| row.identity)));
    let name = |known: CatalogNameFact| match known.identity.filter(|own| !identity.fits_family_of(*own)) {
        Some(own) => format!("{} (which selects {own})", known.name),
        None => known.name,
    };
    let names: Vec<_> = values(ledger, CatalogNameFact::NAME).into_iter().map(name).collect();
    let row = row.map(|row| {
        let revision = row.identity.revision;
        let by_family = row.kind == MatchKind::RevisionFamily && identity[Word::Revision] != Some(revision);
        let how =
            if by_family { format!(", by revision family: the row has revision {revision:#x}") } else { String::new() };
        match row.sha256 {
            Some(digest) => format!("{} of {} (SHA-256 {}){how}", row.index, row.table, digest.short()),
            None => format!("{} of the header in {}{how}", row.index, row.table),
        }
    });
    let names = (!names.is_empty()).then(|| ("Config name", names.join(", ")));
    names.into_iter().chain([("Identity", identity.to_string())]).chain(row.map(|row| ("Row", row)))
}

fn feature(ledger: &Ledger, name: &str) -> Option<u64> {
    ledger.value(&format!("{FEATURE_PREFIX}{name}"))
}

fn hardware(ledger: &Ledger) -> impl Iterator<Item = Field> {
    let labelled = |fields: &[(&str, &str)], joint: &str| {
        let part = |(name, label): &(&str, &str)| {
            let unit = ledger.value(SRAM_UNIT).filter(|_| name.ends_with("_SRAM_SIZE")).unwrap_or(1);
            Some(label.replace("{}", &text::grouped(feature(ledger, name)? * unit)))
        };
        fields.iter().filter_map(part).collect::<Vec<_>>().join(joint)
    };
    let precisions = [
        ("NNCoreCount_INT8", "int8 {}"),
        ("NNCoreCount_INT16", "int16 {}"),
        ("NNCoreCount_UINT16", "uint16 {}"),
        ("NNCoreCount_FLOAT16", "float16 {}"),
        ("NNCoreCount_BFLOAT", "bfloat16 {}"),
    ];
    let other_cores = [
        ("TPEngine_CoreCount", "tensor processor {}"),
        ("TPLite_CoreCount", "TP-lite {}"),
        ("NumShaderCores", "shader {}"),
        ("CoreCount", "VIP {}"),
    ];
    let capability = |capability: Capability| match ledger.value(&format!("chip.capability.{}", capability.name()))? {
        serde_json::Value::Bool(true) => Some(capability.to_string()),
        serde_json::Value::Bool(false) => (capability != Capability::Evis1).then(|| format!("no {capability}")),
        size => Some(format!("{capability} {size}")),
    };
    let is_fix = |fact: &&Fact| fact.name().starts_with(FEATURE_PREFIX) && fact.name().contains("_FIX");
    let fixes: Vec<u64> = ledger.facts().iter().filter(is_fix).filter_map(Fact::value_as).collect();
    let errata = format!("{} of {} known _FIX flags are set", fixes.iter().sum::<u64>(), fixes.len());
    let size = match feature(ledger, "NNCoreCount") {
        Some(_) => "{} multiply-adders a core",
        None => "number not known, {} multiply-adders a core",
    };
    [
        ("NN cores", labelled(&[("NNCoreCount", "{}"), ("NNMadPerCore", size)], ", ")),
        ("By precision", labelled(&precisions, ", ")),
        ("Other cores", labelled(&other_cores, ", ")),
        ("SRAM", labelled(&[("VIP_SRAM_SIZE", "VIP {} bytes"), ("AXI_SRAM_SIZE", "AXI {} bytes")], ", ")),
        ("Capabilities", Capability::ALL.into_iter().filter_map(capability).collect::<Vec<_>>().join(", ")),
        ("Errata", if fixes.is_empty() { String::new() } else { errata }),
    ]
    .into_iter()
    .filter(|(_, value)| !value.is_empty())
}

fn evidence(ledger: &Ledger) -> impl Iterator<Item = Field> {
    let mut fields = Vec::new();
    for fact in ledger.facts_named(LayoutFact::NAME) {
        let Some(layout) = fact.value_as::<LayoutFact>() else { continue };
        let how = match layout.naming {
            _ if fact.evidence_class() == EvidenceClass::Carried => "carried from the header",
            Naming::Exact => "named by a header that matches this table",
            Naming::Aligned => "named by alignment with other layouts (inferred)",
            Naming::Dimensions => "named from the row's size alone (inferred, low confidence)",
            Naming::None => "named: too few chips; try the folder with libNNArchPerf.so as --sdk",
        };
        let share = |named: usize, all: usize| if named == all { all.to_string() } else { format!("{named} of {all}") };
        let (scalars, flags) = (share(layout.named_scalars, layout.scalars), share(layout.named_flags, layout.flags));
        fields.push(("Fields", format!("{scalars} scalars and {flags} flags {how}")));
    }
    for other in values::<ComparisonFact>(ledger, ComparisonFact::NAME) {
        let parting =
            other.layouts_part_at.map_or("are not seen to part".into(), |word| format!("part at word {word}"));
        let (agreeing, differing) = (other.agreeing, other.differing.len());
        fields.push((
            "Compared with",
            format!("row {} of {}: {agreeing} fields agree, {differing} differ", other.index, other.sdk),
        ));
        fields.push(("", format!("the rows share {} leading words; the layouts {parting}", other.shared_words)));
    }
    for board in values::<BoardFact>(ledger, BoardFact::NAME) {
        fields.push(("Board", format!("the link to {} is {}", board.name, board.link)));
    }
    let notes = ledger.findings.iter().filter(|finding| finding.severity == Severity::Info);
    fields.extend(notes.map(|finding| ("Note", finding.message.clone())));
    fields.push(("Not known", "tensor alignment, and the SRAM that a graph gets; --all shows every field".into()));
    fields.into_iter()
}

/// The rows that a partial identity fits, each as a query that selects it.
pub fn candidates(ledger: &Ledger, all: bool, page: &mut Page) {
    let Some(rows) = ledger.value::<Vec<RowFact>>(RowFact::CANDIDATES) else { return };
    let shown = if all { rows.len() } else { MOST_CANDIDATES };
    page.heading("Rows that fit");
    let line = |row: &RowFact| row![row.index, row.identity, row.names.join(", ")];
    page.table(&["row", "model,revision,product,eco,customer", "names"], rows.iter().take(shown).map(line));
    if rows.len() > shown {
        page.line(Tone::Faint.on(format!("and {} more; `chip --all` lists them all", rows.len() - shown)));
    }
}

fn list(ledger: &Ledger, all: bool) -> Page {
    let mut page = Page::default();
    let header = ["NN cores", "model,revision,product,eco,customer", "names"];
    let line = |chip: &ListedChip| -> Vec<Text> {
        let words = Word::ALL.map(|word| chip.identity[word].map_or("?".into(), |value| format!("{value:#x}")));
        let cores = chip.nn_cores.map_or("-".into(), |cores| cores.to_string());
        row![cores, words.join(","), chip.names.join(", ")]
    };
    page.table(&header, values::<Vec<ListedChip>>(ledger, ListedChip::BOARDS).concat().iter().map(line));
    super::q7::generations(ledger, &mut page);
    for fact in ledger.facts_named(ListedChip::ROWS) {
        let chips = fact.value_as::<Vec<ListedChip>>().unwrap_or_default();
        let (count, library) = (text::count(chips.len(), "chip"), fact.subject().map(|id| &ledger.artifact(id).path));
        if library.is_none() && !all {
            page.gap();
            page.line(
                Tone::Faint.on(format!("--all lists the {count} of the public headers, and --sdk those of an SDK")),
            );
            continue;
        }
        page.heading(format!("{count} in {}", library.map_or("the public headers", |path| path)));
        page.table(&header, chips.iter().map(line));
    }
    page.problems(ledger);
    page
}
