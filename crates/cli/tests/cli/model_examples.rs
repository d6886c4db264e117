//! The example models for a VeriSilicon board. The NBGs have real tables around invented commands and weights.

use npuscope_fixtures::{
    nbg::{Model, engine},
    onnx,
};

use crate::support::assert_example_is_current;

/// A small quantised network, with nodes that an i.MX 8M Plus leaves to the shader or to the CPU.
const CLASSIFIER: &str = "input image float32[1,3,32,32]; q image uint8; dq image.q
    const w1 uint8[4,3,3,3] 1; dq w1
    stem: a = Conv image.q.real w1.real; q a uint8; dq a.q
    const w2 int8[4,4,1,1] 1 -1 0 0 0 1 0 0 0 0 -1 0 1 0 0 1; dq w2 0 0 0 0
    pointwise: b = Conv a.q.real w2.real; q b uint8; dq b.q
    const slope int8[1] 1; dq slope
    activation: c = PRelu b.q.real slope.real; q c uint8; dq c.q
    pool: d = MaxPool c.q.real kernel_shape=[2,2] strides=[2,2]; q d uint8
    features = DequantizeLinear d.q d.s d.z; output features float32[1,4,15,15]";

fn compiled(version: u32, target: u32) -> Vec<u8> {
    let convolution = ("ConvolutionReluPoolingLayer2", engine::NN);
    let layers =
        vec![convolution, convolution, ("FullyConnectedReluLayer", engine::NN), ("Softmax2Layer", engine::SHADER)];
    Model { input: vec![1, 3, 32, 32], output: vec![1, 10], layers, ..Model::new(version, target) }.build()
}

#[test]
fn the_committed_examples_are_current() {
    assert_example_is_current("classifier.nb", &compiled(0x2_0000, 0x1000_003b));
    assert_example_is_current("classifier-stm32.nb", &compiled(0x2_0005, 0x15));
    assert_example_is_current("classifier.onnx", &onnx::model(CLASSIFIER));
}
