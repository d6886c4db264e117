//! NEFFs in `scan` and `show`.

use npuscope_core::{
    ledger::text,
    neuron::{
        Generation,
        neff::{
            Digest,
            facts::{self, EngineFact, FeatureFact, HeaderFact, SubgraphFact, TargetFact, TensorFact},
        },
    },
};

use super::{About, FormatView};
use crate::page::{Page, Tone, row};

const MOST_TENSORS: usize = 16;
const MOST_OPCODES: usize = 4;

pub struct Neffs;

impl FormatView for Neffs {
    fn summary(&self, about: &About) -> Option<String> {
        about.value::<HeaderFact>(HeaderFact::NAME)?;
        let Some(target) = about.value::<TargetFact>(TargetFact::NAME) else {
            return Some("NEFF, not read whole".into());
        };
        let compiler = about.value::<String>(facts::COMPILER).map(|version| format!(", compiler {version}"));
        let subgraphs = about.values::<SubgraphFact>(SubgraphFact::NAME);
        let slots: u64 = subgraphs.iter().flat_map(|it| &it.engines).map(|stream| stream.instructions).sum();
        Some(format!(
            "NEFF for {target}{}, {}",
            compiler.unwrap_or_default(),
            text::count(slots as usize, "instruction")
        ))
    }

    fn show(&self, about: &About, page: &mut Page) {
        let Some(header) = about.value::<HeaderFact>(HeaderFact::NAME) else { return };
        let digest = match about.value(facts::DIGEST) {
            Some(Digest::Md5) => "matches (MD5)".into(),
            Some(Digest::Md5WordSwapped) => "matches (MD5, each word reversed)".into(),
            Some(Digest::Sha256) => "matches (SHA-256)".into(),
            Some(Digest::Mismatch) | None => Tone::Bad.on("DOES NOT MATCH: the file changed after it was compiled"),
        };
        let features = about.values::<FeatureFact>(FeatureFact::NAME);
        let features: Vec<_> = features.iter().map(|it| format!("{} (bit {})", it.name, it.bit)).collect();
        let label = |text| Tone::Faint.on(text);
        page.gap();
        page.table(
            &[],
            [
                row![label("name"), header.name],
                row![label("UUID"), header.uuid],
                vec![label("digest"), digest],
                row![label("features"), format!("{}: {}", header.features, features.join(", ")).trim_end_matches(": ")],
            ],
        );

        for (fact, noun) in [(facts::INPUTS, "input"), (facts::OUTPUTS, "output")] {
            about.value::<Vec<_>>(fact).into_iter().for_each(|tensors| list_tensors(&tensors, noun, page));
        }
        let generation =
            about.value::<TargetFact>(TargetFact::NAME).and_then(|it| Generation::from_name(&it.generation));
        for subgraph in about.values(SubgraphFact::NAME) {
            describe_subgraph(&subgraph, generation, page);
        }
    }
}

fn list_tensors(tensors: &[TensorFact], noun: &str, page: &mut Page) {
    page.heading(text::count(tensors.len(), noun));
    let rows = tensors.iter().take(MOST_TENSORS).map(|tensor| {
        let alias = tensor.alias_of.as_ref().map(|input| format!(", in place of {input}")).unwrap_or_default();
        row![&tensor.name, format!("{}{:?}", tensor.dtype, tensor.shape), text::size(tensor.bytes) + &alias]
    });
    page.table(&[], rows);
    if tensors.len() > MOST_TENSORS {
        page.line(Tone::Faint.on(format!("and {} more; --json lists them all", tensors.len() - MOST_TENSORS)));
    }
}

fn describe_subgraph(subgraph: &SubgraphFact, generation: Option<Generation>, page: &mut Page) {
    let memory = generation.and_then(Generation::memory);
    let share = |used: u64, has: Option<u32>| {
        let of = has.map(|has| format!(" of {}", text::grouped(has.into()))).unwrap_or_default();
        format!("up to byte {}{of} in a partition", text::grouped(used))
    };
    let (constants, scratch) = (text::size(subgraph.constant_bytes), text::size(subgraph.scratch_bytes));
    let mut fields = vec![
        ("SBUF", share(subgraph.sbuf_partition_bytes, memory.map(|it| it.sbuf_partition_bytes))),
        ("PSUM", share(subgraph.psum_partition_bytes, memory.map(|it| it.psum_partition_bytes))),
        (
            "device",
            format!(
                "{constants} of constants, {scratch} of scratch, {}",
                text::count(subgraph.transfers, "queued transfer")
            ),
        ),
    ];
    fields.extend((!subgraph.custom_ops.is_empty()).then(|| ("custom ops", subgraph.custom_ops.join(", "))));
    page.heading(format!("Subgraph {}", subgraph.name));
    page.fields(fields);
    let rows = subgraph.engines.iter().map(|it| row![it.engine, text::grouped(it.instructions), commonest(it)]);
    page.table(&["engine", "instructions", "most often"], rows);
}

fn commonest(stream: &EngineFact) -> String {
    let mut opcodes: Vec<_> = stream.opcodes.iter().collect();
    opcodes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let listed = opcodes.iter().take(MOST_OPCODES).map(|(name, count)| format!("{name} {}", text::grouped(**count)));
    listed.collect::<Vec<_>>().join(", ")
}
