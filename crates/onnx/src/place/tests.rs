use npuscope_fixtures::onnx::model;

use super::engine::{RULES, Subject};
use super::traits::CLASSES;
use super::*;

/// The features that are not zero in chips of three generations.
const PLAIN: &str = "NNCoreCount NN_STRIDE_SUPPORT NN_FIRST_PIXEL_POOLING NN_DEPTHWISE_SUPPORT TPEngine_CoreCount";
const FLOAT: &str = "NNCoreCount NN_STRIDE_SUPPORT NN_PER_CHANNEL_QUANT NNCoreCount_BFLOAT NN_FLOAT32_IO";
const STREAMING: &str = "NNCoreCount NN_STRIDE_SUPPORT NN_PER_CHANNEL_QUANT SP_VECTOR_DEPTH LUT_ACT_LANES";

fn placed(description: &str, features: &str) -> Placed {
    let feature = |name: &str| features.split(' ').any(|listed| listed == name).then_some(1);
    place(&Model::parse(&model(description)).unwrap(), &Target::new(&feature, TypeTables::latest()))
}

/// Each node as `op placement`, and its partition's number if there are several.
fn outline(description: &str, features: &str) -> String {
    let placed = placed(description, features);
    let node = |node: &NodeVerdict| match node.partition.filter(|_| placed.partitions.len() > 1) {
        Some(number) => format!("{} {} {number}", node.op, node.placement),
        None => format!("{} {}", node.op, node.placement),
    };
    placed.nodes.iter().map(node).collect::<Vec<_>>().join(", ")
}

fn conv(weights: &str, zero_points: &str) -> String {
    format!(
        "input x uint8[1,2,8,8]; const w {weights}[2,2,3,3] 1; dq x; dq w {zero_points}
         y = Conv x.real w.real; q y uint8; output y.q"
    )
}

#[test]
fn the_data_files_are_consistent() {
    for operator in &PROVIDER.operators {
        assert!(PROVIDER.sources.contains_key(&operator.source), "{}", operator.op);
        assert!(TypeTables::latest().operator(&operator.kernel).is_some(), "{}", operator.kernel);
    }
    assert_eq!(PROVIDER.operators.len() + PROVIDER.operators.iter().filter(|it| it.qlinear).count(), 55);
    for rule in &RULES.rules {
        for name in &rule.ops {
            let ops = name.strip_prefix('@').map_or(std::slice::from_ref(name), |group| &RULES.groups[group]);
            assert!(ops.iter().all(|op| provider::operator(op).is_some()), "{name}");
        }
        assert!(rule.types.iter().flat_map(|class| class.split('>')).all(|class| CLASSES.contains(&class)));
        for condition in &rule.when {
            if let Subject::Chip(ability) = &condition.subject {
                assert!(RULES.abilities.contains_key(ability), "{ability}");
            }
        }
        assert!(rule.placement != Placement::Npu || !rule.types.is_empty(), "a name alone earns npu: {}", rule.reason);
    }
}

#[test]
fn a_qdq_group_is_one_node_and_its_engine_follows_the_chip() {
    assert_eq!(outline(&conv("uint8", "128"), PLAIN), "Conv npu");
    assert_eq!(outline(&conv("int8", "0 0"), PLAIN), "Conv shader");
    assert_eq!(outline(&conv("int8", "0 0"), FLOAT), "Conv npu");
    assert_eq!(outline(&conv("uint8", "128 128"), FLOAT), "Conv will-fail");
    assert_eq!(outline(&conv("uint8", "128"), ""), "Conv unknown");
    assert_eq!(placed(&conv("int8", "0 0"), PLAIN).advice[0].fix.as_deref(), Some("quantise the weights per tensor"));
}

#[test]
fn int8_per_tensor_is_judged_as_the_uint8_that_ovxlib_makes_of_it() {
    let signed = "input x int8[1,2,8]; const w int8[2,2,3] 1; dq x; dq w; y = Conv x.real w.real; q y int8; output y.q";
    assert_eq!(outline(signed, PLAIN), "Conv npu");
    assert_eq!(outline(&conv("int8", "0"), PLAIN), "Conv npu");
}

#[test]
fn six_axes_are_placed_and_seven_are_not() {
    assert_eq!(outline("input x float16[1,2,1,2,1,2]; y = Transpose x; output y", PLAIN), "Transpose npu");
    assert_eq!(outline("input x float16[1,2,1,2,1,2,1]; y = Transpose x; output y", PLAIN), "Transpose unknown");
}

#[test]
fn a_shared_dequantize_stays_only_for_readers_outside_groups() {
    let shared =
        "input x uint8[1,8]; dq x; a = Relu x.real; q a uint8; b = Tanh x.real; q b uint8; output a.q; output b.q";
    assert_eq!(outline(shared, PLAIN), "Relu npu, Tanh npu");
    assert_eq!(outline(&format!("{shared}; output x.real"), PLAIN), "DequantizeLinear shader, Relu npu, Tanh npu");
}

#[test]
fn qlinear_nodes_count_as_their_float_operator() {
    let description = "input x uint8[1,2,8,8]; const w uint8[2,2,1,1] 1; const s float32[] 1; const z uint8[] 0
        a = QLinearConv x s z w s z s z; b = com.microsoft.QLinearAdd a s z a s z s z
        c = com.microsoft.QLinearSigmoid b s z s z; d = MaxPool c kernel_shape=[1,1] dilations=[1,1]; output d";
    assert_eq!(outline(description, PLAIN), "QLinearConv npu, QLinearAdd npu, QLinearSigmoid cpu, MaxPool cpu");
}

#[test]
fn a_skipped_table_is_reported() {
    let mixed = "input x uint8[2,4]; input w int8[2,4]; dq x; dq w 0 0; y = Add x.real w.real; q y uint8; output y.q";
    assert_eq!(outline(mixed, PLAIN), "Add will-fail");
    let node = &placed(mixed, STREAMING).nodes[0];
    assert_eq!(node.cause, Cause::TableSkipped);
    assert!(node.reasons[0].contains("may compute wrong values"));
}

#[test]
fn a_wrong_bias_scale_fails() {
    let biased =
        conv("uint8", "0").replace("y = Conv x.real w.real", "const b int32[2] 1; dq b; y = Conv x.real w.real b.real");
    assert_eq!(outline(&biased, PLAIN), "Conv will-fail");
    let right = "const s float32[] 0.25; b.real = DequantizeLinear b s";
    assert_eq!(outline(&biased.replace("dq b", right), PLAIN), "Conv npu");
}

#[test]
fn constants_are_folded_before_placing() {
    let description = "input x float16[2,3,4]; const first int64[1] 0; const rest int64[1] -1
        s = Shape x; n = Gather s first; shape = Concat n rest axis=0; same = Identity x; y = Reshape same shape; output y";
    assert_eq!(outline(description, PLAIN), "Reshape npu");
    assert_eq!(placed(description, PLAIN).folded, 4);
    let dynamic = placed(&description.replace("[2,3,4]", "[batch,3,4]"), PLAIN);
    let reshape = dynamic.nodes.last().unwrap();
    assert_eq!((reshape.placement, reshape.cause), (Placement::Cpu, Cause::DynamicShape));
    assert!(reshape.fix.as_ref().unwrap().ends_with("--shape batch=N"));
}

#[test]
fn a_huge_constant_is_not_computed() {
    let description =
        "input x float32[1]; const s int64[2] 1000000 1000000; c = ConstantOfShape s; y = Add x c; output y";
    assert_eq!(outline(description, PLAIN), "Add unknown");
}

#[test]
fn bodies_stay_on_the_cpu_unless_the_branch_is_known() {
    let branches = "input x float16[4]; graph t; a = Relu x; output a; end; graph e; b = Neg x; output b; end
        y = If c then_branch=@t else_branch=@e; z = Abs y; output z";
    assert_eq!(outline(&format!("input c bool[]; {branches}"), PLAIN), "Relu cpu, Neg cpu, If cpu, Abs npu");
    assert_eq!(outline(&format!("const c bool[] 0; {branches}"), PLAIN), "Neg npu, Abs npu");
}

#[test]
fn only_a_cpu_node_on_the_path_splits_a_partition() {
    let chain = "input x float16[4]; a = Relu x; b = Erf a; c = Tanh b; output c";
    assert_eq!(outline(chain, PLAIN), "Relu npu 1, Erf cpu, Tanh npu 2");
    assert_eq!(
        outline(&chain.replace("Erf a; c = Tanh b", "Erf x; c = Add a b"), PLAIN),
        "Relu npu, Erf cpu, Add shader"
    );
}

#[test]
fn shapes_after_an_unknown_operator_are_unknown_unless_declared() {
    let description = "input x float16[4]; a = com.microsoft.Mystery x; b = Relu a; output b";
    assert_eq!(outline(description, PLAIN), "Mystery cpu, Relu unknown");
    assert_eq!(outline(&format!("{description}; output a float16[4]"), PLAIN), "Mystery cpu, Relu npu");
}

#[test]
fn operands_that_do_not_fit_earn_nothing() {
    let description = "input x float16[4]; input w float16[5]; y = Add x w; output y float16[4]";
    assert_eq!(outline(description, STREAMING), "Add unknown");
}

#[test]
fn the_providers_restrictions_send_nodes_to_the_cpu() {
    let cases = [
        ("const w float32[1] @w.bin; y = Add x w", Cause::ExternalData),
        ("opset 23; y = Transpose x", Cause::Opset),
        ("opset 9; y = Slice x starts=[0] ends=[1]", Cause::Opset),
        ("input s int64[1]; y = Reshape x s", Cause::Parameter),
        ("input s int64[1]; const s int64[1] -1; y = Reshape x s", Cause::Parameter),
        ("y = Cast x to=7", Cause::Type),
        ("input i int64[1]; y = Gather x i", Cause::Type),
        ("y = MaxPool x kernel_shape=[2,2] dilations=[1,1]", Cause::Attribute),
        ("const s int64[2] 1 3; y z = Split x s axis=2", Cause::Attribute),
        ("const p int64[8] 0 0 0 0 0 0 0 -1; y = Pad x p", Cause::Attribute),
        ("const e int32[] 2; y = Pow x e", Cause::Attribute),
        ("const s float32[4] 1 1 2 2; y = Resize x - s mode=\"cubic\"", Cause::Attribute),
    ];
    for (nodes, cause) in cases {
        let node = placed(&format!("input x float32[1,2,4,4]; {nodes}; output y"), STREAMING).nodes.remove(0);
        assert_eq!((node.placement, node.cause), (Placement::Cpu, cause), "{nodes}: {:?}", node.reasons);
    }
}
