"""Compares `npuscope run` with ONNX Runtime, its graph optimisations off, on real models.

Needs NPUSCOPE_CORPUS, and the silero-vad 6.3 wheel in NPUSCOPE_WHEELS. Exits with 1 if an output is too far off.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

FLOAT_TOLERANCE = 1e-4
SILERO_WHEEL = "silero_vad-6.3-py3-none-any.whl"

# What a model leaves open: the shape of a float input, or the value of an integer one.
Choices = dict[str, tuple[int, ...] | int]

SILERO: list[tuple[str, Choices]] = [
    ("silero_vad.onnx", {"input": (1, 576), "state": (2, 1, 128), "sr": 16000}),
    ("silero_vad.onnx", {"input": (3, 288), "state": (2, 3, 128), "sr": 8000}),
    ("silero_vad_16k_op15.onnx", {"input": (1, 576), "state": (2, 1, 128), "sr": 16000}),
    ("silero_vad_16k_sequence.onnx", {"input": (8, 576)}),
]


def cases(scratch: Path) -> Iterator[tuple[Path, Choices]]:
    for model in sorted(Path(os.environ["NPUSCOPE_CORPUS"], "onnx").glob("*.onnx")):
        yield model, {}
    with zipfile.ZipFile(Path(os.environ["NPUSCOPE_WHEELS"], SILERO_WHEEL)) as wheel:
        for name, choices in SILERO:
            yield Path(wheel.extract(f"silero_vad/data/{name}", scratch)), choices


def made_inputs(session: onnxruntime.InferenceSession, choices: Choices, reach: float) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(0)
    chosen = {port.name: choices.get(port.name, port.shape) for port in session.get_inputs()}
    return {
        name: np.array(it, np.int64) if isinstance(it, int) else random.uniform(-reach, reach, it).astype(np.float32)
        for name, it in chosen.items()
    }


def steps(graph: onnx.GraphProto, name: str) -> float:
    """The sum of the scales of the quantised tensors that the value `name` is computed from."""
    node = next((node for node in graph.node if name in node.output), None)
    if node is None:
        return 0
    if node.op_type == "DequantizeLinear":
        scale = next(tensor for tensor in graph.initializer if tensor.name == node.input[1])
        return float(onnx.numpy_helper.to_array(scale).max())
    return sum(steps(graph, operand) for operand in node.input)


def compare(npuscope: Path, model: Path, choices: Choices, scratch: Path) -> Iterator[tuple[str, float, float]]:
    """Each output's name, its error and the largest that passes, both over the largest expected value."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    graph = onnx.load(model).graph
    is_quantised = any(node.op_type == "DequantizeLinear" for node in graph.node)
    # Inputs within a few steps of zero would hide every difference in rounding.
    inputs = made_inputs(session, choices, 20 if is_quantised else 1)
    np.savez(scratch / "inputs.npz", allow_pickle=False, **inputs)
    command = [str(npuscope), "run", str(model), f"--inputs={scratch}/inputs.npz", f"--outputs={scratch}/outputs.npz"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    ours = np.load(scratch / "outputs.npz")
    for port, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        largest = np.abs(expected).max()
        error = np.abs(ours[port.name] - expected).max() / largest if ours[port.name].shape == expected.shape else 1
        yield port.name, error, FLOAT_TOLERANCE + (steps(graph, port.name) / largest if is_quantised else 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuscope", type=Path, required=True)
    npuscope, agrees = parser.parse_args().npuscope, True
    print("| Model | Output | Error | Allowed |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for model, choices in cases(Path(scratch)):
            for name, error, allowed in compare(npuscope, model, choices, Path(scratch)):
                print(f"| {model.name} | {name} | {error:.1e} | {allowed:.1e} |", flush=True)
                agrees &= bool(error <= allowed)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
