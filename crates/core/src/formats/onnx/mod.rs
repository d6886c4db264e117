//! ONNX models in `scan`, `show`, `diff` and `check`.

mod placement;

use npuscope_ledger::{Check, Fact, Finding, Ledger, Status, text};
use npuscope_onnx::{Model, OnnxError, ShapeOption, fix_shapes, is_model};

use super::{Candidate, Format, Recognition};
use crate::{CheckOptions, Error, Result, Settings, package::File};
use placement::Board;

/// The kind of a model's artifact.
pub(crate) const KIND: &str = "onnx";

pub(super) struct Models;

/// Whether a file is to be read as a model. One whose fields are in an unusual order needs its name to say so.
pub(crate) fn claims(name: &str, bytes: &[u8]) -> bool {
    is_model(bytes) || (name.to_ascii_lowercase().ends_with(".onnx") && Model::parse(bytes).is_ok())
}

/// Reads the `--shape` options.
pub(crate) fn shape_options(shapes: &[String]) -> Result<Vec<ShapeOption>> {
    shapes.iter().map(|shape| shape.parse().map_err(Error::usage)).collect()
}

impl Format for Models {
    fn name(&self) -> &'static str {
        KIND
    }

    fn recognise(&self, file: &Candidate) -> Option<Recognition> {
        let mut recognition = claims(file.name, file.bytes).then(Recognition::default)?;
        recognition.kind = Some(KIND);
        match Model::parse(file.bytes) {
            Ok(model) => {
                let source = file.subject().whole();
                recognition.facts = vec![
                    Fact::read("onnx.model", model.summary(), source.clone()),
                    Fact::read("onnx.inputs", model.inputs(), source.clone()),
                    Fact::read("onnx.outputs", model.outputs(), source),
                ];
            }
            Err(error) => {
                let (_, code, fix) = explain(&error);
                recognition.gaps.push(Finding::warning(code, error.to_string()).fix(fix));
            }
        }
        Some(recognition)
    }

    fn needs_whole(&self, head: &[u8]) -> bool {
        is_model(head)
    }

    fn check(&self, files: &[&File], options: &CheckOptions, settings: &Settings, ledger: &mut Ledger) -> Result<()> {
        let shapes = shape_options(&options.shapes)?;
        let board = options.chip.as_ref().map(|query| Board::load(query, options, settings, ledger)).transpose()?;
        if board.is_none() && options.strict {
            return Err(Error::usage("--strict asks whether a model stays on the NPU, which needs --chip"));
        }
        for file in files {
            let Some(mut model) = check_structure(file, ledger) else { continue };
            fix_shapes(&mut model, &shapes).map_err(|error| file.error(error))?;
            if let Some(board) = &board {
                board.check(&model, file, options.strict, ledger);
            }
        }
        Ok(())
    }

    fn diff(&self, old: &File, new: &File) -> Vec<Finding> {
        let (Ok(old), Ok(new)) = (Model::parse(&old.bytes), Model::parse(&new.bytes)) else { return Vec::new() };
        npuscope_onnx::diff(&old, &new).into_iter().map(|change| Finding::info(change.code, change.message)).collect()
    }
}

fn check_structure(file: &File, ledger: &mut Ledger) -> Option<Model> {
    let check = |status, summary| Check::new("onnx.structure", status, summary).about(file.id);
    match Model::parse(&file.bytes) {
        Ok(model) => {
            let summary = model.summary();
            let bodies =
                (summary.subgraphs > 0).then(|| format!(" and {}", text::count(summary.subgraphs, "subgraph")));
            let summary =
                format!("a whole graph of {}{}", text::count(summary.nodes, "node"), bodies.unwrap_or_default());
            ledger.checks.push(check(Status::Pass, summary));
            Some(model)
        }
        Err(error) => {
            let (status, code, fix) = explain(&error);
            // The check takes the place of what `recognise` said.
            ledger.findings.retain(|finding| (finding.subject, &*finding.code) != (Some(file.id), code));
            ledger.add_check(check(status, error.to_string()), code, fix);
            None
        }
    }
}

/// The status, finding code and fix for a model that cannot be read.
fn explain(error: &OnnxError) -> (Status, &'static str, &'static str) {
    match error {
        OnnxError::Damaged { .. } => (Status::Fail, "onnx.damaged", "Copy or download the model again, as binary."),
        OnnxError::Limit(_) => (Status::Unknown, "limit.size", "Split the model, and check each part."),
        _ => (Status::Fail, "onnx.invalid", "Export the model again; onnx.checker may say more."),
    }
}
