use npuscope_fixtures::Random;
use npuscope_fixtures::onnx::model;
use npuscope_vivante::op_types::TypeTables;

use super::*;
use crate::{ShapeOption, Target, diff, fix_shapes, place};

const SMALL: &str = "
    input x float32[batch,2,4,4]; const w float32[3,2,1,1] 1; const c bool[] 1
    graph then; t = Relu y; output t; end
    graph else; e = Neg y; output e; end
    y = Conv x w pads=[0,0,0,0]
    z = If c then_branch=@then else_branch=@else
    output z float32[batch,3,4,4]";

fn error(description: &str) -> String {
    Model::parse(&model(description)).unwrap_err().to_string()
}

#[test]
fn a_summary_counts_subgraphs() {
    let parsed = Model::parse(&model(SMALL)).unwrap();
    let summary = parsed.summary();
    assert_eq!((summary.nodes, summary.subgraphs, summary.weight_bytes), (4, 2, 25));
    assert_eq!(summary.opsets["ai.onnx"], 17);
    assert_eq!(parsed.inputs()[0].signature(), "float32[batch, 2, 4, 4]");
}

#[test]
fn only_models_are_taken_for_models() {
    assert!(is_model(&model(SMALL)));
    for other in [&b""[..], b"\x08", b"\x08\x07", b"\x08\x07\x3a\x00", b"\x08\x07\x18\x01\x3a\x01\x0a", b"\x7fELF"] {
        assert!(!is_model(other), "{other:?}");
    }
}

#[test]
fn broken_rules_are_named() {
    let cases = [
        ("input x float32[1]; n: y = Relu ghost; output y", "node \"n\" (Relu) needs \"ghost\""),
        (
            "input x bool[]; graph b; n: t = Relu ghost; output t; end; y = If x then_branch=@b; output y",
            "\"n\" (Relu)",
        ),
        ("input x float32[1]; y = Relu x; y = Neg x; output y", "\"y\" is defined twice"),
        ("input x float32[1]; a = Add x b; b = Neg a; output b", "has a cycle"),
        ("input x float32[1]; output y", "needs \"y\""),
        ("input x float32[1]; y = Relu x", "has no outputs"),
        ("const w float32[3] 1 2; output w", "takes 12 bytes, but holds 8"),
        ("const w float32[3] @../w.bin; output w", "outside the model's folder"),
        ("input x float32[1]; y = my.ops.Relu x; output y", "my.ops, which is not imported"),
    ];
    for (description, wanted) in cases {
        assert!(error(description).contains(wanted), "{description}: {}", error(description));
    }
}

#[test]
fn unsorted_nodes_are_sorted() {
    let parsed = Model::parse(&model("input x float32[1]; b = Neg a; a = Relu x; output b")).unwrap();
    assert_eq!(parsed.graph.node.iter().map(NodeExt::label).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn a_cut_file_names_the_place() {
    let message = Model::parse(&model(SMALL)[..60]).unwrap_err().to_string();
    assert!(
        message.starts_with("damaged at offset 0xb: the graph is ") && message.ends_with("only 46 follow"),
        "{message}"
    );
}

#[test]
fn deep_nesting_is_a_limit() {
    let mut description = "input c bool[]; graph g0; output c; end".to_owned();
    for depth in 1..20 {
        description += &format!("; graph g{depth}; y = If c then_branch=@g{}; output y; end", depth - 1);
    }
    let nested = model(&format!("{description}; z = If c then_branch=@g19; output z"));
    assert!(matches!(Model::parse(&nested), Err(OnnxError::Limit(_))));
}

#[test]
fn shapes_are_fixed_by_input_or_by_dimension() {
    let fixed = |option: &str| {
        let mut parsed = Model::parse(&model(SMALL)).unwrap();
        let option: ShapeOption = option.parse()?;
        fix_shapes(&mut parsed, &[option]).map_err(|error| error.to_string())?;
        Ok::<_, String>(parsed.outputs()[0].signature())
    };
    for option in ["batch=5", "x=5x2x4x4", "x = [5, 2, 4, 4]"] {
        assert_eq!(fixed(option).unwrap(), "float32[5, 3, 4, 4]");
    }
    assert!(fixed("x=5x3x4x4").unwrap_err().contains("does not fit"));
    assert!(fixed("bach=1").unwrap_err().contains("x float32[batch, 2, 4, 4]"));
    assert!(fixed("batch=-1").unwrap_err().contains("expected INPUT="));
}

#[test]
fn a_diff_names_what_changed() {
    let changes = |new: &str| {
        let (old, new) = (Model::parse(&model(SMALL)).unwrap(), Model::parse(&model(new)).unwrap());
        diff(&old, &new).into_iter().map(|change| change.message).collect::<Vec<_>>()
    };
    assert_eq!(changes(SMALL), [""; 0]);
    assert_eq!(changes(&SMALL.replace("1,1] 1", "1,1] 2")), ["1 initializer changed: w"]);
    assert_eq!(changes(&SMALL.replace("[0,0,0,0]", "[1,1,1,1]")), ["1 node changed: y"]);
    assert_eq!(
        changes(&SMALL.replace("Neg", "Abs")),
        ["Abs added: 1 node", "Neg removed: was 1 node", "1 node changed: e"]
    );
    assert_eq!(
        changes(&SMALL.replace("[batch,2", "[1,2")),
        ["input x: float32[batch, 2, 4, 4] -> float32[1, 2, 4, 4]"]
    );
}

#[test]
fn mutated_models_never_panic() {
    let quantised = "input x uint8[1,2,4,4]; const w int8[2,2,1,1] 1; const s int64[2] 2 -1; dq x; dq w 0 0
        y = Conv x.real w.real strides=[1,1]; q y uint8; dq y.q; p = MaxPool y.q.real kernel_shape=[2,2]
        r = Reshape p s; a b = Split r axis=0; c = Concat a b axis=1; output c";
    let target = Target::new(&|_| Some(1), TypeTables::latest());
    let mut random = Random(8);
    let mut placed = 0;
    for original in [model(&SMALL.replace("batch", "1")), model(quantised)] {
        for _ in 0..1500 {
            let mut bytes = original.clone();
            let at = random.below(bytes.len());
            bytes[at] = random.below(12) as u8;
            for bytes in [bytes, random.mutate(&original)] {
                placed += Model::parse(&bytes).map_or(0, |parsed| place(&parsed, &target).nodes.len().min(1));
            }
        }
    }
    assert!(placed > 200, "only {placed} mutants were placed");
}
