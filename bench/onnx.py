"""`check` and `run` of ONNX models. No other tool places nodes without a board; `run` is beside ONNX Runtime."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from bench.harness import Bench, Command, corpus, duration, median_seconds, print_table

MODELS = ["gtcrn.onnx", "gtcrn_simple.onnx", "dtln_1.onnx", "qdq_convs.onnx"]
PEER = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.savez("theirs.npz", *session.run(None, dict(numpy.load("inputs.npz"))))
"""


def in_process(bench: Bench, model: Path) -> float:
    """What ONNX Runtime takes to load the model and run it once, in an interpreter that has started already."""
    inputs = dict(np.load(bench.scratch / "inputs.npz"))
    return median_seconds(lambda: onnxruntime.InferenceSession(model).run(None, inputs), bench.runs)


def rows(bench: Bench) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    for name in MODELS:
        model = corpus(f"onnx/{name}")
        ports = onnxruntime.InferenceSession(model).get_inputs()
        inputs = {port.name: random.uniform(-1, 1, port.shape).astype(np.float32) for port in ports}
        np.savez(bench.scratch / "inputs.npz", allow_pickle=False, **inputs)
        commands: dict[str, Command] = {
            "check": [bench.npuscope, "check", model, "--chip", "0x1000000e"],
            "run": [bench.npuscope, "run", model, "--inputs", "inputs.npz", "--outputs", "ours.npz"],
            "peer": [sys.executable, "-c", PEER, model],
        }
        check, ours, peer = (cost.wall for cost in bench.compare(commands).values())
        peers = [f"{duration(wall)} ({ours / wall:.2f})" for wall in (peer, in_process(bench, model))]
        yield [name, duration(check), duration(ours), *peers]


def run(bench: Bench) -> None:
    print_table(["Model", "`check`", "`run`", "ONNX Runtime, process", "ONNX Runtime, load and run only"], rows(bench))
