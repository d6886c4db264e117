use npuscope_fixtures::onnx::model;

use super::*;

fn runner(description: &str) -> Result<Runner> {
    let weights: &[u8] = &[0, 0, 0x80, 0x3f, 0, 0, 0, 0x40];
    Runner::new(Model::parse(&model(description))?, &|name| (name == "w.bin").then_some(weights))
}

fn floats(values: &[f32]) -> Tensor {
    Tensor::from_f32(Dtype::F32, &[values.len()], values)
}

fn first(runner: &Runner, inputs: &[Tensor]) -> Vec<f32> {
    runner.run(inputs).unwrap()[0].1.to_f32()
}

#[test]
fn a_dynamic_model_follows_its_inputs() {
    let runner = runner("input x float32[n]; input w float32[n]; y = Add x w; output y float32[n]").unwrap();
    assert!(runner.inputs(&[], &[]).unwrap_err().to_string().ends_with("--shape n=N"));
    assert_eq!(runner.inputs(&[floats(&[0.0; 3]).spec("x")], &[]).unwrap()[1].shape, [3]);
    assert_eq!(first(&runner, &[floats(&[1.0]), floats(&[2.0])]), [3.0]);
    assert_eq!(first(&runner, &[floats(&[1.0, 2.0]), floats(&[2.0, 3.0])]), [3.0, 5.0]);
}

#[test]
fn a_built_in_condition_is_rebuilt_when_it_changes() {
    let description = "input c bool[]; input x float32[2]; graph t; a = Relu x; output a; end
        graph e; b = Neg x; output b; end; y = If c then_branch=@t else_branch=@e; output y";
    let runner = runner(description).unwrap();
    for (condition, wanted) in [(1.0, [1.0, 0.0]), (0.0, [-1.0, 2.0])] {
        assert_eq!(first(&runner, &[Tensor::from_f32(Dtype::Bool, &[], &[condition]), floats(&[1.0, -2.0])]), wanted);
    }
}

#[test]
fn sizes_come_out_as_int64() {
    let outputs =
        runner("input x float32[2]; y = Shape x; output y int64[1]").unwrap().run(&[floats(&[0.0; 2])]).unwrap();
    assert_eq!((outputs[0].1.dtype, outputs[0].1.to_f32()), (Dtype::I64, vec![2.0]));
}

#[test]
fn separate_weights_are_read_within_their_file() {
    let description = "input x float32[2]; const w float32[2] @w.bin; y = Mul x w; output y";
    assert_eq!(first(&runner(description).unwrap(), &[floats(&[3.0, 4.0])]), [3.0, 8.0]);
    assert!(matches!(runner(&description.replace("w float32[2]", "w float32[3]")), Err(OnnxError::Invalid(_))));
}

#[test]
fn qlinear_add_is_spelled_out() {
    let description = "input x uint8[2]; const s float32[] 0.5; const z uint8[] 10; const t float32[] 0.25
        y = com.microsoft.QLinearAdd x s z x s z t z; output y";
    assert_eq!(first(&runner(description).unwrap(), &[Tensor::from_f32(Dtype::U8, &[2], &[12.0, 0.0])]), [18.0, 0.0]);
}

#[test]
fn a_missing_operator_is_named() {
    let error = runner("input x float32[2]; n: y = Det x; output y").err().unwrap();
    assert_eq!(error, OnnxError::Unsupported("tract does not have Det (node \"n\")".into()));
}

#[test]
fn a_constant_of_shape_is_float32_by_default() {
    let outputs = runner("const s int64[1] 2; y = ConstantOfShape s; output y").unwrap().run(&[]).unwrap();
    assert_eq!(outputs[0].1, floats(&[0.0, 0.0]));
}

#[test]
fn what_tract_would_get_wrong_is_refused() {
    let refusal = |kind| runner(&format!("input x {kind}[1,4,2,2]; n: y = LRN x size=3; output y")).err();
    assert_eq!(refusal("float32"), None);
    assert_eq!(refusal("float16").unwrap().to_string(), "tract computes LRN of float16 wrongly (node \"n\")");
}

#[test]
fn a_tensor_beyond_the_limit_is_not_allocated() {
    let error = runner("input x float32[1]; const s float32[1] 2e9; y = Resize x - s; output y").err().unwrap();
    assert!(error.to_string().starts_with("the model has a tensor of float32[2000000000]"), "{error}");
}
