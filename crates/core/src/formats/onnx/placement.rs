//! The checks and facts of placing a model on a chip.

use npuscope_ledger::{Check, Confidence, Fact, FactId, Finding, Ledger, Severity, Source, Status, text};
use npuscope_onnx::{Advice, Cause, Model, Placed, Placement, Target, place};
use npuscope_vivante::{chip::Profile, op_types::Release};

use crate::{
    CheckOptions, Result, Settings,
    chip::{ChipOptions, Chips, record_input, sdk_of},
    formats::op_types::{self, Loaded},
    package::{File, Package, Reading},
};

/// The header that the driver needs to compile a shader.
const SHADER_HEADER: &str = "cl_viv_vx_ext.h";

/// The chip and the ovxlib that models are placed for.
pub(super) struct Board {
    chip: Profile,
    types: Loaded,
    /// Whether the SDKs hold the shader header, if any was named.
    has_shader_header: Option<bool>,
    /// The facts that placement rests on.
    grounds: Vec<FactId>,
}

impl Board {
    /// The tables come from the runtime, or else the first SDK that has any, or else the newest built-in release.
    pub fn load(query: &str, options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<Self> {
        let mut chips = Chips::load(&ChipOptions { sdks: Vec::new(), ..options.chip_options() }, settings, ledger)?;
        let mut types = None;
        if let Some(path) = &options.runtime {
            types = Some(op_types::load(path, "runtime", settings, ledger)?.ok_or_else(|| op_types::no_tables(path))?);
        }
        let mut has_shader_header = None;
        for path in &options.sdks {
            if op_types::built_in(path).is_some() {
                types = types.or(op_types::load(path, "sdk", settings, ledger)?);
                continue;
            }
            let package = Package::open(path, Reading::NPU_CONTENT, settings, ledger)?;
            let (sdk, tables) = (sdk_of(&package, ledger), Loaded::of_package(&package, ledger));
            if sdk.table().is_none() && tables.is_none() {
                return Err(op_types::no_tables(path));
            }
            record_input("sdk", &sdk.name, ledger);
            chips.sdks.extend(sdk.table().is_some().then_some(sdk));
            types = types.or(tables);
            // A lone library says nothing of the headers beside it.
            if package.files.iter().all(|file| file.id != package.root) {
                let found = ledger.artifacts()[package.root.0..].iter().any(|file| file.file_name() == SHADER_HEADER);
                has_shader_header = has_shader_header.max(Some(found));
            }
        }
        let types = types.unwrap_or_else(|| Loaded::of_release(Release::all().last().expect("releases are built in")));
        let chip = chips.profile(query, settings, ledger)?;
        let grounds = chip.cite(ledger);
        let mut board = Self { chip, types, has_shader_header, grounds };
        let features = board.target().features().iter().map(|name| board.chip.feature_fact(name)).collect::<Vec<_>>();
        board.grounds.extend(ledger.add_facts(features));
        board.grounds.push(ledger.add_fact(board.types.fact("onnx.type_tables", &board.types.tables.label, None)));
        Ok(board)
    }

    fn target(&self) -> Target<'_> {
        Target::new(&|name| self.chip.feature(name), &self.types.tables)
    }

    /// Adds the facts of each node, `onnx.placement`, and with `strict` also `onnx.npu_only`.
    pub fn check(&self, model: &Model, file: &File, strict: bool, ledger: &mut Ledger) {
        let placed = place(model, &self.target());
        let facts = state(&placed, file, ledger);
        let check = |name, status, summary| {
            Check::new(name, status, summary).about(file.id).resting_on(self.grounds.iter().chain(&facts).cloned())
        };

        let status = match placed.nodes.iter().map(|node| node.placement).min() {
            Some(Placement::WillFail) => Status::Fail,
            Some(Placement::Unknown) => Status::Unknown,
            _ if placed.advice.is_empty() => Status::Pass,
            _ => Status::Limited,
        };
        let placement = check("onnx.placement", status, tally(&placed));
        // Each line of advice is one finding of this check.
        ledger.findings.extend(placed.advice.iter().map(|advice| finding(advice, &placement)));
        ledger.checks.push(placement);
        if strict {
            let check = match placed.advice.iter().map(Advice::nodes).sum() {
                0 => check("onnx.npu_only", Status::Pass, "every node is on the NPU's fast engines".into()),
                others => {
                    let summary = format!(
                        "{others} of {} not soundly on the fast engines",
                        text::count(placed.nodes.len(), "node")
                    );
                    check("onnx.npu_only", Status::Fail, summary)
                }
            };
            ledger.add_check(check, "onnx.not_on_npu", "Make the changes that are listed, or leave --strict out.");
        }
        ledger.findings.extend(self.shader_compiler(&placed).map(|finding| finding.about(file.id)));
    }

    /// Without its headers the driver fails to verify a graph with a shader node, and gives no reason.
    fn shader_compiler(&self, placed: &Placed) -> Option<Finding> {
        let nodes = Some(placed.count(Placement::Shader)).filter(|&nodes| nodes > 0)?;
        let need = format!("the driver compiles shaders for {} at run time", text::count(nodes, "node"));
        let (severity, header) = match self.has_shader_header {
            None => (Severity::Info, format!("which needs {SHADER_HEADER}")),
            Some(true) => (Severity::Info, format!("and the SDK has the {SHADER_HEADER} that this needs")),
            Some(false) => (Severity::Warning, format!("but the SDK lacks the {SHADER_HEADER} that this needs")),
        };
        let fix = format!("On the board, set VIVANTE_SDK_DIR to the folder that holds include/CL/{SHADER_HEADER}.");
        Some(Finding::new(severity, "onnx.shader_compiler", format!("{need}, {header}")).fix(fix))
    }
}

/// Adds the facts, and returns those about the whole model. No board has confirmed them, so all are inferred.
fn state(placed: &Placed, file: &File, ledger: &mut Ledger) -> Vec<FactId> {
    let source = file.subject().whole();
    for node in &placed.nodes {
        let fact = Fact::inferred("onnx.node", node, source.clone());
        ledger.add_fact(if node.placement == Placement::Unknown {
            fact.with_confidence(Confidence::Low)
        } else {
            fact
        });
    }
    let facts = [
        Fact::inferred("onnx.folded", placed.folded, source.clone()),
        Fact::inferred("onnx.partitions", &placed.partitions, source.clone()),
        Fact::inferred("onnx.advice", &placed.advice, source),
    ];
    let cited = |fact| placed.sources.iter().copied().map(Source::citation).fold(fact, Fact::also_from);
    ledger.add_facts(facts.map(cited))
}

/// Such as `14 nodes: 12 npu, 2 cpu; 3 partitions`.
fn tally(placed: &Placed) -> String {
    if placed.nodes.is_empty() {
        return "nothing is left to compute once the constants are folded".into();
    }
    let order = [Placement::WillFail, Placement::Npu, Placement::Shader, Placement::Cpu, Placement::Unknown];
    let counts =
        order.into_iter().map(|placement| (placed.count(placement), placement)).filter(|(nodes, _)| *nodes > 0);
    let counts: Vec<_> = counts.map(|(nodes, placement)| format!("{nodes} {placement}")).collect();
    let (nodes, partitions) =
        (text::count(placed.nodes.len(), "node"), text::count(placed.partitions.len(), "partition"));
    format!("{nodes}: {}; {partitions}", counts.join(", "))
}

fn finding(advice: &Advice, check: &Check) -> Finding {
    let (severity, code) = match advice.placement {
        _ if advice.cause == Cause::TableSkipped => (Severity::Warning, "onnx.may_compute_wrong_values"),
        Placement::WillFail => (Severity::Error, "onnx.will_fail"),
        Placement::Unknown => (Severity::Warning, "onnx.not_placed"),
        Placement::Cpu => (Severity::Warning, "onnx.on_cpu"),
        Placement::Shader | Placement::Npu => (Severity::Warning, "onnx.on_shader"),
    };
    let message = format!("{}, first {}: {}", advice.operator_counts(), advice.example, advice.reason);
    let fix = advice.fix.as_deref().unwrap_or("no change to these nodes is known to help");
    Finding { severity, message, ..check.finding(code, fix) }
}
