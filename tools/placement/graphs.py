"""One-node graphs, each written twice: as an ONNX model, and as the ovxlib calls that ONNX
Runtime's VSINPU provider makes for that model (statements for probe.c)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = tuple[int, ...]

DTYPES = {
    "u8": np.uint8,
    "i8": np.int8,
    "i32": np.int32,
    "f16": np.float16,
    "f32": np.float32,
    "bool": np.bool_,
}


@dataclass(frozen=True)
class Tensor:
    """An operand. `kind` is a type, after `q` if quantised per tensor or `c` if per channel."""

    kind: str
    shape: Shape
    constant: bool = False
    scale: float = 0.125

    @property
    def quantised(self) -> bool:
        return self.kind[0] in "qc"

    @property
    def per_channel(self) -> bool:
        return self.kind[0] == "c"

    @property
    def element(self) -> str:
        return self.kind[1:] if self.quantised else self.kind

    @property
    def zero_point(self) -> int:
        return {"qu8": 128, "cu8": 128, "qi8": -3}.get(self.kind, 0)

    def statement(self, role: str) -> str:
        """The line that makes this tensor in probe.c."""
        per_channel = "channel-asymmetric" if self.zero_point else "channel"
        quantisation = {"q": "asymmetric", "c": per_channel}.get(self.kind[0], "none")
        sizes = " ".join(map(str, self.shape[::-1] or (1,)))
        return f"tensor {role} {self.element} {quantisation} {self.scale} {self.zero_point} {sizes}"


@dataclass
class Graph:
    """An ONNX node beside the ovxlib node that it becomes."""

    op: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    kernel: str
    attributes: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    # Constant ONNX inputs after `inputs`, which become parameters of the ovxlib node.
    arguments: Sequence[Any] = ()
    # The order in which the ovxlib node takes `inputs`, if it differs.
    order: Sequence[int] = ()
    # Whether a Relu comes before each input, which puts the node inside the graph.
    fed: bool = False

    def statements(self) -> list[str]:
        """The graph for probe.c."""
        operands = list(self.inputs)
        if self.op in ("Conv", "Gemm") and operands[2:] and operands[2].kind == "f16":
            operands[2] = replace(operands[2], kind="f32")  # TIM-VX widens the bias.
        lines = [t.statement("constant" if t.constant else "input") for t in operands]
        lines += [t.statement("output") for t in self.outputs]
        ins = list(self.order or range(len(operands)))
        outs = range(len(operands), len(lines))
        if self.op == "Gemm" and not self.attributes["transB"]:
            weights = replace(operands[1], shape=operands[1].shape[::-1])
            ins[1] = len(lines)
            lines += [
                weights.statement("inner"),
                f"node PERMUTE 1 {ins[1]} permute.perm=1,0 permute.dim_num=2",
            ]
        if self.fed:
            ins = list(range(len(lines), len(lines) + len(operands)))
            lines += [tensor.statement("inner") for tensor in operands]
            lines += [f"node RELU {source} {inner}" for source, inner in enumerate(ins)]
        settings = " ".join(f"{k}={listed(v)}" for k, v in self.parameters.items())
        return [*lines, f"node {self.kernel} {listed(ins)} {listed(outs)} {settings}"]

    def model(self) -> onnx.ModelProto:
        """The graph as ONNX, with its quantised operands in QDQ form. The node is named `node`."""
        builder = ModelBuilder()
        if self.op == "QuantizeLinear":
            source = builder.source("x", self.inputs[0])
            builder.convert(self.op, source, builder.sink("y", self.outputs[0]), self.outputs[0])
        elif self.op == "DequantizeLinear":
            source = builder.source("x", self.inputs[0])
            builder.convert(self.op, source, builder.sink("y", self.outputs[0]), self.inputs[0])
        else:
            ins = [builder.operand(f"x{i}", t) for i, t in enumerate(self.inputs)]
            if self.fed:
                ins = [builder.feed(*pair) for pair in zip(ins, self.inputs, strict=True)]
            ins += [builder.constant(f"a{i}", np.asarray(a)) for i, a in enumerate(self.arguments)]
            outs = [f"y{i}.real" if t.quantised else f"y{i}" for i, t in enumerate(self.outputs)]
            builder.nodes.append(helper.make_node(self.op, ins, outs, "node", **self.attributes))
            for i, tensor in enumerate(self.outputs):
                name = builder.sink(f"y{i}", tensor)
                if tensor.quantised:
                    builder.convert("QuantizeLinear", outs[i], name, tensor, f"q{i}")
        return builder.finish()


class ModelBuilder:
    """Collects the parts of an ONNX graph."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, name: str, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def source(self, name: str, tensor: Tensor) -> str:
        if tensor.constant:
            return self.constant(name, np.ones(tensor.shape, DTYPES[tensor.element]))
        self.inputs.append(declaration(name, tensor))
        return name

    def sink(self, name: str, tensor: Tensor) -> str:
        self.outputs.append(declaration(name, tensor))
        return name

    def operand(self, name: str, tensor: Tensor) -> str:
        self.source(name, tensor)
        if not tensor.quantised:
            return name
        self.convert("DequantizeLinear", name, f"{name}.real", tensor, f"{name}.dq")
        return f"{name}.real"

    def feed(self, source: str, tensor: Tensor) -> str:
        relu, stored, real = (f"{source}.{step}" for step in ("relu", "stored", "fed"))
        self.nodes.append(helper.make_node("Relu", [source], [relu], relu))
        self.convert("QuantizeLinear", relu, stored, tensor, stored)
        self.convert("DequantizeLinear", stored, real, tensor, real)
        return real

    def convert(self, op: str, source: str, to: str, like: Tensor, name: str = "node") -> None:
        shape = like.shape[:1] if like.per_channel else ()
        scale = self.constant(f"{to}.scale", np.full(shape, like.scale, np.float32))
        zero = self.constant(f"{to}.zero", np.full(shape, like.zero_point, DTYPES[like.element]))
        self.nodes.append(helper.make_node(op, [source, scale, zero], [to], name, axis=0))

    def finish(self) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "probe", self.inputs, self.outputs, self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def declaration(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_code(tensor.element), tensor.shape)


def element_code(element: str) -> int:
    """ONNX's number for an element type."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(DTYPES[element]))


def listed(value: Any) -> str:
    return ",".join(str(item) for item in np.ravel(value).tolist())
