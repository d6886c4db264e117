"""The graphs on which placement is compared with the simulator."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from math import prod

import numpy as np
from graphs import DTYPES, Graph, Shape, Tensor, element_code

PLAIN_UNARY = ["Abs", "Ceil", "Exp", "Floor", "Log", "Neg", "Relu", "Round", "Sigmoid", "Sin", "Sqrt"]
# ONNX operator: the ovxlib operator and its parameters.
UNARY: dict[str, tuple[str, dict[str, float]]] = {
    **{op: (op.upper(), {}) for op in PLAIN_UNARY},
    "HardSigmoid": ("HARD_SIGMOID", {"hard_sigmoid.alpha": 0.2, "hard_sigmoid.beta": 0.5}),
    "HardSwish": ("SWISH", {"swish.type": 1, "swish.beta": 1}),
    "LeakyRelu": ("LEAKY_RELU", {"activation.leaky_ratio": 0.01}),
    "Tanh": ("TANH", {"tanh.scale_a": 1, "tanh.scale_b": 1}),
}
BINARY: dict[str, tuple[str, dict[str, float]]] = {
    "Add": ("ADD", {}),
    "Sub": ("SUBTRACT", {}),
    "Mul": ("MULTIPLY", {"multiply.scale": 1}),
    "Div": ("DIVIDE", {"divide.scale": 1}),
    "Pow": ("POW", {}),
    "Max": ("MAXIMUM", {}),
    "Min": ("MINIMUM", {}),
}
# vx_enum values of OpenVX's neural network extension.
POOLS = {"Max": 0x1B000, "Average": 0x1B001}
REAL = ("qu8", "qi8", "f16", "f32")
ANY = (*REAL, "i32", "u8", "i8")
WEIGHTED = (*REAL, "qi8+ci8", "qu8+ci8", "qu8+qi8", "qu8+cu8")
ODD_SHAPES = {
    "rank1": (100,),
    "rank3": (3, 10, 20),
    "rank5": (2, 3, 4, 5, 6),
    "rank6": (1, 3, 2, 2, 3, 11),
    "batch": (3, 4, 8, 8),
    "tiny": (1, 2, 4, 4),
    "wide": (1, 2, 2, 70001),
}

Recipe = Callable[[str, Shape], Graph]


def operands(kind: str) -> tuple[str, str]:
    """`a+b` names the kinds of the first and second operand."""
    first, _, second = kind.partition("+")
    return first, second or first


def same_kind(op: str, kernel: str, kind: str, shape: Shape, result: Shape) -> Graph:
    return Graph(op, [Tensor(kind, shape)], [Tensor(kind, result)], kernel)


def unary(op: str, kind: str, shape: Shape) -> Graph:
    kernel, parameters = UNARY[op]
    result = Tensor(kind, shape, scale=0.0625)
    return Graph(op, [Tensor(kind, shape)], [result], kernel, {}, dict(parameters))


def binary(op: str, other: str, kind: str, shape: Shape) -> Graph:
    first, second = operands(kind)
    if second[0] == "c":
        shape = with_size(shape, 0, 2)  # The provider takes a single scale as per tensor.
    shapes = {"channel": (1, *shape[1:2], 1, 1), "scalar": (1,), "bias": shape[-1:]}
    constant = other in ("scalar", "bias", "constant")
    pair = [Tensor(first, shape), Tensor(second, shapes.get(other, shape), constant, 0.1)]
    kernel, parameters = BINARY[op]
    result = Tensor(first, shape, scale=0.25)
    return Graph(op, pair, [result], kernel, {}, dict(parameters), fed=other == "inner")


def weighted(kind: str, shape: Shape, weights: Shape, units: int, fixed: bool = True) -> list[Tensor]:
    first, second = operands(kind)
    bias = f"{second[0]}i32" if first[0] == "q" else first
    return [Tensor(first, shape), Tensor(second, weights, fixed), Tensor(bias, (units,), True, 0.125**2)]


def conv(kind: str, shape: Shape, size: int = 3, stride: int = 1, dilation: int = 1,
         group: int = 1, rank: int = 2, fixed: bool = True) -> Graph:  # fmt: skip
    shape = shape[: 2 + rank]
    channels, depthwise = shape[1], group == 0
    units, group = (channels, channels) if depthwise else (2 * channels, group)
    reach = dilation * (size - 1)
    result = (shape[0], units, *((n + reach // 2 * 2 - reach - 1) // stride + 1 for n in shape[2:]))
    inputs = weighted(kind, shape, (units, channels // group, *[size] * rank), units, fixed)
    pads, strides, dilations = [reach // 2] * 2 * rank, [stride] * rank, [dilation] * rank
    name = f"conv{rank}d" if depthwise or group == 1 else f"grouped_conv{rank}d"
    settings = {"stride": strides, "pad": pads, "dilation": dilations}
    settings |= {"group": [1 if depthwise else group], "multiplier": [int(depthwise)]}
    attributes = {"pads": pads, "strides": strides, "dilations": dilations, "group": group}
    parameters = {f"{name}.{key}": value for key, value in settings.items()}
    return Graph("Conv", inputs, [Tensor(inputs[0].kind, result)], name.upper(), attributes, parameters)


def gemm(kind: str, shape: Shape, rows: int = 1, transposed: int = 1) -> Graph:
    depth, units = shape[1] * shape[2], 2 * shape[3]
    inputs = weighted(kind, (rows, depth), (units, depth) if transposed else (depth, units), units)
    result = Tensor(inputs[0].kind, (rows, units))
    return Graph("Gemm", inputs, [result], "FCL2", {"transB": transposed}, {"fcl.axis": 0, "fcl.weights": units})


def matmul(kind: str, shape: Shape, rank: int = 2, fixed: bool = False) -> Graph:
    first, second = operands(kind)
    batch = shape[4 - rank : 2]
    right = Tensor(second, (*(() if fixed else batch), shape[3], shape[1]), fixed)
    result = Tensor(first, (*batch, shape[2], shape[1]), scale=0.5)
    return Graph("MatMul", [Tensor(first, (*batch, *shape[2:])), right], [result], "MATRIXMUL")


def pool(mode: str, kind: str, shape: Shape, size: int = 0, stride: int = 1, pad: int = 0) -> Graph:
    """A size of 0 pools over the whole image."""
    window = (size, size) if size else shape[2:]
    result = (*shape[:2], *((n + 2 * pad - k) // stride + 1 for n, k in zip(shape[2:], window, strict=True)))
    graph = same_kind(f"{'' if size else 'Global'}{mode}Pool", "POOL", kind, shape, result)
    if size:
        graph.attributes = {"kernel_shape": window, "strides": [stride] * 2, "pads": [pad] * 4}
    graph.parameters = {"pool.type": POOLS[mode], "pool.ksize": window[::-1], "pool.round_type": 1,
                        "pool.stride": [stride] * 2, "pool.pad": [pad] * 4}  # fmt: skip
    return graph


def softmax(axis: int, kind: str, shape: Shape, rank: int = 4) -> Graph:
    shape = shape if rank == 4 else (shape[0], prod(shape[1:3]))
    result = Tensor(kind, shape, scale=1 / 256)
    parameters = {"softmax.axis": rank - 1 - axis, "softmax.beta": 1}
    return Graph("Softmax", [Tensor(kind, shape)], [result], "SOFTMAX", {"axis": axis}, parameters)


def reduce_mean(axes: list[int], kind: str, shape: Shape) -> Graph:
    result = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
    graph = same_kind("ReduceMean", "REDUCE", kind, shape, result)
    graph.attributes = {"axes": axes}
    graph.parameters = {"reduce.type": 1, "reduce.axis": sorted(3 - axis for axis in axes),
                        "reduce.axis_num": len(axes), "reduce.keep_dim": 1}  # fmt: skip
    return graph


def reshape(op: str, kind: str, shape: Shape) -> Graph:
    result = (1, *shape) if op == "Unsqueeze" else (shape[0], prod(shape[1:]))
    graph = same_kind(op, "RESHAPE2", kind, shape, result)
    arguments: dict[str, list[Shape]] = {"Reshape": [result], "Unsqueeze": [(0,)], "Flatten": []}
    graph.arguments = arguments[op]
    graph.parameters = {"reshape2.size": result[::-1], "reshape2.dim_num": len(result)}
    return graph


def squeeze(kind: str, shape: Shape) -> Graph:
    graph = same_kind("Squeeze", "SQUEEZE", kind, (1, *shape[1:]), shape[1:])
    graph.arguments, graph.parameters = [[0]], {"squeeze.axis": 3, "squeeze.axis_num": 1}
    return graph


def transpose(perm: list[int], kind: str, shape: Shape) -> Graph:
    graph = same_kind("Transpose", "PERMUTE", kind, shape, tuple(shape[axis] for axis in perm))
    graph.attributes = {"perm": perm}
    graph.parameters = {"permute.perm": [len(perm) - 1 - axis for axis in perm[::-1]], "permute.dim_num": len(perm)}
    return graph


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def concat(axis: int, kind: str, shape: Shape) -> Graph:
    pair = [Tensor(kind, shape), Tensor(kind, shape, scale=0.25)]
    result = Tensor(kind, with_size(shape, axis, 2 * shape[axis]))
    return Graph("Concat", pair, [result], "CONCAT", {"axis": axis}, {"concat.axis": 3 - axis})


def split(kind: str, shape: Shape) -> Graph:
    half = Tensor(kind, with_size(shape, 1, shape[1] // 2))
    parameters = {"split.axis": 2, "split.slices": [shape[1] // 2] * 2, "split.slices_num": 2}
    return Graph("Split", [Tensor(kind, shape)], [half, half], "SPLIT", {"axis": 1}, parameters)


def strided_slice(step: int, kind: str, shape: Shape) -> Graph:
    result = with_size(shape, 3, len(range(1, shape[3], step)))
    graph = same_kind("Slice", "STRIDED_SLICE", kind, shape, result)
    graph.arguments = [[1], [shape[3]], [3], [step]]
    for name, values in (("begin", (1, 0, 0, 0)), ("end", shape[::-1]), ("stride", (step, 1, 1, 1))):
        graph.parameters |= {f"strided_slice.{name}_dims": values, f"strided_slice.{name}_dims_num": 4}
    return graph


def pad(mode: str, kind: str, shape: Shape) -> Graph:
    graph = same_kind("Pad", "PAD2", kind, shape, (*shape[:2], shape[2] + 2, shape[3] + 2))
    graph.attributes, graph.arguments = {"mode": mode}, [[0, 0, 1, 1] * 2]
    graph.parameters = {"pad2.mode": {"constant": 0, "edge": 1, "reflect": 3}[mode], "pad2.dim_num": 4,
                        "pad2.front_size": (1, 1, 0, 0), "pad2.back_size": (1, 1, 0, 0)}  # fmt: skip
    return graph


def resize(mode: str, factor: float, kind: str, shape: Shape) -> Graph:
    result = (*shape[:2], int(shape[2] * factor), int(shape[3] * factor))
    graph = same_kind("Resize", "RESIZE", kind, shape, result)
    graph.attributes = {"mode": mode}
    graph.arguments = [np.zeros(0, np.float32), np.array([1, 1, factor, factor], np.float32)]
    graph.parameters = {"resize.type": int(mode == "linear"), "resize.size": result[:1:-1],
                        "resize.half_pixel_centers": 1}  # fmt: skip
    return graph


def tile(kind: str, shape: Shape) -> Graph:
    graph = same_kind("Tile", "TILE", kind, shape, with_size(shape, 2, 2 * shape[2]))
    graph.arguments = [[1, 1, 2, 1]]
    graph.parameters = {"tile.multiples": (1, 2, 1, 1), "tile.multiples_num": 4}
    return graph


def gather(kind: str, shape: Shape) -> Graph:
    graph = same_kind("Gather", "GATHER", kind, shape, with_size(shape, 1, 3))
    graph.inputs.append(Tensor("i32", (3,)))
    graph.attributes, graph.parameters = {"axis": 1}, {"gather.axis": len(shape) - 2}
    return graph


def unfold(kind: str, shape: Shape) -> Graph:
    """The second Gather that PyTorch exports for `Unfold`, whose result has six axes."""
    source, indices = (*shape[:2], 1, 2, shape[3]), (3, shape[3] - 2)
    graph = same_kind("Gather", "GATHER", kind, source, (*source[:4], *indices))
    graph.inputs.append(Tensor("i32", indices, True))
    graph.attributes, graph.parameters = {"axis": 4}, {"gather.axis": 0}
    return graph


def clip(low: int, high: int, kind: str, shape: Shape) -> Graph:
    graph = same_kind("Clip", "CLIP", kind, shape, shape)
    graph.arguments = [np.array(bound, DTYPES.get(kind, np.float32)) for bound in (low, high)]
    graph.parameters = {"clip.min": low, "clip.max": high}
    return graph


def batch_norm(kind: str, shape: Shape) -> Graph:
    graph = same_kind("BatchNormalization", "BATCH_NORM", kind, shape, shape)
    graph.inputs += [Tensor("f16" if kind == "f16" else "f32", shape[1:2], True)] * 4
    graph.order, graph.parameters = (0, 3, 4, 1, 2), {"batch_norm.eps": 1e-5}
    return graph


def convert(op: str, kind: str, shape: Shape) -> Graph:
    source, target = operands(kind)
    attributes = {"to": element_code(target)} if op == "Cast" else {}
    return Graph(op, [Tensor(source, shape)], [Tensor(target, shape)], "DATACONVERT", attributes)


def on_shape(recipe: Recipe, shape: Shape, kind: str, _drawn: Shape) -> Graph:
    return recipe(kind, shape)


def recipes() -> Iterator[tuple[str, Recipe, tuple[str, ...]]]:
    """Each family of graphs, with the operand kinds that it is tried on."""
    for op in UNARY:
        yield op, partial(unary, op), (*REAL, "i32", "i8") if op in ("Abs", "Neg", "Relu") else REAL
    yield "Not", lambda kind, shape: same_kind("Not", "LOGICAL_NOT", kind, shape, shape), ("bool",)
    for op in BINARY:
        yield op, partial(binary, op, "same"), (*REAL, "i32") if op == "Pow" else (*ANY, "qu8+ci8")
        for other in ("channel", "scalar", "bias", "constant") if op in ("Add", "Mul") else ("scalar",):
            yield f"{op}-{other}", partial(binary, op, other), REAL
        yield f"{op}-inner", partial(binary, op, "inner"), ("qu8",)
    yield "Conv", conv, WEIGHTED
    yield "Conv-1x1", partial(conv, size=1), WEIGHTED
    yield "Conv-depthwise", partial(conv, group=0), WEIGHTED
    convolutions: dict[str, Recipe] = {
        "stride2": partial(conv, stride=2),
        "7x7-stride2": partial(conv, size=7, stride=2),
        "17x17": partial(conv, size=17),
        "dilated": partial(conv, dilation=2),
        "grouped": partial(conv, group=2),
        "depthwise-stride2": partial(conv, group=0, stride=2),
        "1d": partial(conv, rank=1),
        "1d-depthwise": partial(conv, rank=1, group=0),
        "1d-grouped": partial(conv, rank=1, group=2),
        "variable": partial(conv, fixed=False),
    }
    for name, recipe in convolutions.items():
        yield f"Conv-{name}", recipe, WEIGHTED[:5]
    yield "Gemm", gemm, WEIGHTED
    yield "Gemm-batch", partial(gemm, rows=8), WEIGHTED[:5]
    yield "Gemm-untransposed", partial(gemm, transposed=0), REAL
    yield "MatMul", matmul, (*REAL, "i32", "qu8+qi8")
    yield "MatMul-constant", partial(matmul, fixed=True), WEIGHTED[:7]
    yield "MatMul-batch", partial(matmul, rank=3), REAL
    for mode in POOLS:
        yield f"Global{mode}Pool", partial(pool, mode), REAL
        for size, stride, border in ((2, 2, 0), (3, 2, 1), (3, 1, 1), (5, 1, 2)):
            yield f"{mode}Pool-{size}-{stride}", partial(pool, mode, size=size, stride=stride, pad=border), REAL
    yield "Softmax", partial(softmax, 1, rank=2), REAL
    for axis in (1, 3):
        yield f"Softmax-{axis}", partial(softmax, axis), REAL
        yield f"Concat-{axis}", partial(concat, axis), ANY
        yield f"ReduceMean-{axis}", partial(reduce_mean, [axis]), REAL
    yield "ReduceMean-image", partial(reduce_mean, [2, 3]), REAL
    yield "Reshape", partial(reshape, "Reshape"), (*ANY, "bool")
    for op in ("Flatten", "Unsqueeze"):
        yield op, partial(reshape, op), REAL
    yield "Squeeze", squeeze, REAL
    yield "Transpose", partial(transpose, [0, 2, 3, 1]), (*ANY, "bool")
    yield "Transpose-inner", partial(transpose, [0, 1, 3, 2]), REAL
    yield "Split", split, ANY
    yield "Slice", partial(strided_slice, 1), (*ANY, "bool")
    yield "Slice-step2", partial(strided_slice, 2), REAL
    for mode in ("constant", "reflect", "edge"):
        yield f"Pad-{mode}", partial(pad, mode), ANY if mode == "constant" else REAL
    for mode in ("nearest", "linear"):
        for factor in (2, 0.5):
            yield f"Resize-{mode}-{factor}", partial(resize, mode, factor), (*REAL, "u8")
    yield "Tile", tile, (*ANY, "bool")
    yield "Gather", gather, (*ANY, "bool")
    yield "Gather-unfold", unfold, REAL
    yield "Clip-relu6", partial(clip, 0, 6), REAL
    yield "Clip", partial(clip, 1, 5), ANY
    for name, shape in ODD_SHAPES.items():
        odd: dict[str, Recipe] = {op: partial(unary, op) for op in ("Relu", "Sigmoid", "Exp")}
        odd |= {op: partial(binary, op, "same") for op in ("Add", "Mul", "Div")}
        odd["Reshape"] = partial(reshape, "Reshape")
        if len(shape) > 1:
            odd["Gather"] = gather
            odd["Transpose"] = partial(transpose, [*range(len(shape))][::-1])
        if len(shape) == 4:
            odd |= {"Conv": conv, "MaxPool": partial(pool, "Max", size=2, stride=2), "Softmax": partial(softmax, 3)}
        for op, recipe in odd.items():
            yield f"{op}-{name}", partial(on_shape, recipe, shape), ("qu8", "f32")
    yield "BatchNormalization", batch_norm, ("f16", "f32")
    yield "QuantizeLinear", partial(convert, "QuantizeLinear"), ("f32+qu8", "f32+qi8")
    yield "DequantizeLinear", partial(convert, "DequantizeLinear"), ("qu8+f32", "qi8+f32")
    yield "Cast", partial(convert, "Cast"), tuple(f"{a}+{b}" for a in DTYPES for b in DTYPES if a != b)


def cases(seed: int | None = None) -> dict[str, Graph]:
    """Every recipe on every kind: on one fixed shape, or with a seed on shapes drawn at random."""
    draw = random.Random(seed)

    def shape() -> Shape:
        if seed is None:
            return (1, 8, 16, 16)
        return (1, draw.choice((2, 4, 16, 32)), draw.choice((4, 7, 14, 28)), draw.choice((4, 10, 20, 40)))

    return {f"{name}.{kind}": recipe(kind, shape()) for name, recipe, kinds in recipes() for kind in kinds}
