"""A loaded model's repeated run, from Python beside Rust. Needs cargo, the package and the external corpus."""

import hashlib
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy

import npuscope
from bench.harness import ROOT, Bench, corpus, example_program, external, median_seconds, print_table

CASES = ["matmul-small", "attention-fused", "xla-141cf3"]
NETWORK = "0d7e556be86c"
SECONDS_A_TURN = 0.1


def row(bench: Bench, repeat: Path, name: str, path: Path, inputs: Path) -> list[str]:
    model = npuscope.Model(path)
    stored = numpy.load(inputs)
    arrays = {spec.name: stored[spec.name].astype(spec.dtype) for spec in model.inputs}
    digest = hashlib.sha256(b"".join(output.tobytes() for output in model.run(arrays).values())).hexdigest()
    count = max(1, int(SECONDS_A_TURN / median_seconds(lambda: model.run(arrays), 3)))
    turns = []
    for _ in range(bench.runs):
        answer = subprocess.run([repeat, path, inputs, str(count)], check=True, capture_output=True, text=True)
        seconds, rust_digest = answer.stdout.split()
        if rust_digest != digest:
            raise RuntimeError(f"{name} gives other bytes from Python than from Rust")
        turns.append((float(seconds), median_seconds(lambda: model.run(arrays), count)))
    rust, python = map(statistics.median, zip(*turns, strict=True))
    return [name, f"{rust * 1000:.3f} ms", f"{python * 1000:.3f} ms", f"{python / rust - 1:+.1%}"]


def rows(bench: Bench) -> Iterator[list[str]]:
    repeat = example_program("repeat", "--release", "--package=npuscope-python")
    yield row(bench, repeat, "examples/dense.neff", ROOT / "examples/dense.neff", ROOT / "examples/dense-inputs.npz")
    for case in CASES:
        yield row(bench, repeat, case, corpus(f"neff/{case}/model.neff"), corpus(f"neff/{case}/inputs.npz"))
    network = external(f"neff/{NETWORK}/model.neff")
    yield row(bench, repeat, f"the network {NETWORK}", network, external(f"neff-cases/{NETWORK}/inputs.npz"))


def run(bench: Bench) -> None:
    print_table(["Model", "Rust", "Python", "Added"], rows(bench))
