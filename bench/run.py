"""`run` beside the NumPy interpreter that comes with the corpus, and beside OpenBLAS. Needs numpy and ml_dtypes.

The inputs of a large model are in NPUSCOPE_EXTERNAL/neff-cases/<12 hex digits>/, made by the corpus's neff_case.py.
"""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.harness import Bench, Command, corpus, duration, external, megabytes, print_table

# These two make OpenBLAS use slower code than the processor allows.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
}
SMALL = ["matmul-small", "attention-fused", "xla-141cf3"]
# A 3 x 3 convolution from 256 to 256 channels, on one 224 x 224 image.
CONVOLUTION_FLOPS = 2 * 9 * 256 * 256 * 222 * 222
SGEMM = """
import timeit, numpy
for rows, depth, columns in (128, 128, 444), (4096, 4096, 4096):
    a, b, c = (numpy.ones(shape, "f4") for shape in [(rows, depth), (depth, columns), (rows, columns)])
    flops = 2 * rows * depth * columns
    count = max(1, 10**10 // flops)
    seconds = min(timeit.repeat(lambda: numpy.matmul(a, b, out=c), number=count, repeat=3)) / count
    print(f"OpenBLAS sgemm, {rows} x {depth} x {columns}: {flops / seconds / 1e9:.0f} GFLOP/s")
"""
SIZES = """
import json, sys, neff_file
members = neff_file.members(sys.argv[1])
variables = json.loads(members["sg00/def.json"])["var"].values()
scratch = max((v["backing_variable_off"] + v["size"] for v in variables if v["type"] == "virtual"), default=0)
tensors = sum(v["size"] for v in variables if v["type"] in ("input", "output", "file"))
first = neff_file.tensors(members)[0]
print(json.dumps([tensors + scratch, str(first.dtype), first.shape[:1]]))
"""


class Case(NamedTuple):
    name: str
    model: Path
    inputs: Path
    is_convolution: bool = False


def cases() -> Iterator[Case]:
    """A few small kernels, then every large convolution and whole network of the external manifest."""
    for name in SMALL:
        yield Case(name, corpus(f"neff/{name}/model.neff"), corpus(f"neff/{name}/inputs.npz"))
    with corpus("external/neff.tsv").open(newline="") as manifest:
        rows = sorted(csv.DictReader(manifest, delimiter="\t"), key=lambda row: (row["reference"], row["generation"]))
    for row in rows:
        key, is_convolution = row["sha256"][:12], row["reference"].startswith("conv")
        if (is_convolution and "smaller" not in row["path"]) or row["tolerance"] in {"5e-2", "unexplained"}:
            name = f"{key}: {row['reference'] if is_convolution else 'network'}, {row['generation']}"
            model = external(f"neff/{key}/{Path(row['path']).name}")
            yield Case(name, model, external(f"neff-cases/{key}/inputs.npz"), is_convolution)


def python(script: str, *arguments: Path) -> str:
    command: Command = [sys.executable, "-c", script, *arguments]
    environment = {**ENVIRONMENT, "PYTHONPATH": str(corpus("../tools"))}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def rows(bench: Bench) -> Iterator[list[str]]:
    for name, model, inputs, is_convolution in cases():
        commands: dict[str, Command] = {
            "ours": [bench.npuscope, "run", model, "--inputs", inputs, "--outputs", "ours.npz"],
            "peer": [sys.executable, corpus("../tools/neff_model.py"), model, inputs, "peer.npz"],
        }
        ours, peer = bench.compare(commands, env=ENVIRONMENT).values()
        own_bytes, dtype, batch = json.loads(python(SIZES, model))
        rate = f"{batch[0] * CONVOLUTION_FLOPS / ours.wall / 1e9:.0f}" if is_convolution else ""
        # A short run ends before its memory is first sampled.
        memory = [megabytes(ours.resident), megabytes(own_bytes)] if ours.wall > 0.05 else ["", ""]
        times = [duration(ours.wall), duration(peer.wall), f"{peer.wall / ours.wall:.1f}x"]
        yield [f"{name}, {dtype}" if is_convolution else name, *times, rate, *memory]


def run(bench: Bench) -> None:
    header = ["Model", "npuscope", "NumPy", "Faster by", "GFLOP/s", "Peak memory", "Tensors and scratch"]
    print_table(header, rows(bench))
    print(f"\n{python(SGEMM)}", end="")
