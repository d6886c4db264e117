"""Input past each stated limit, with caps on memory and processor time. Needs cargo, gcc, zstd and the onnx package."""

import gzip
import subprocess
from collections.abc import Iterator
from pathlib import Path

import onnx

from bench.harness import Bench, Command, duration, example_program, megabytes, print_table

SECONDS = 60
GIGABYTE = 10**9
# What is past the limit, the command, the finding that it must give, and the cap on its memory in gigabytes.
CASES = [
    ("16 levels", "scan deep.gz", "limit.depth", 1),
    ("A ratio of 2,000, in 27 GB of zeros", "scan bomb.gz", "limit.size", 1),
    ("`--max-size 1GB`", "scan zeros.gz --max-size 1GB", "limit.size", 1),
    ("4,000,000 members", "scan many.cpio", "limit.members", 6),
    ("384 MB, by a window of 2 GiB", "scan window.zst", "limit.memory", 1),
    ("20,000,000 steps", "run endless.neff", "limit.steps", 1),
    ("The same, sanitized", "run endless.neff --sanitize", "limit.steps", 1),
    ("2,000,000 slices of a trace", "run endless.neff --trace trace.json", "limit.trace", 1),
    ("16 GiB of tensors", "run vast.neff", "limit.size", 1),
    ("2,000,000 parts of an ONNX model", "check wide.onnx --json", "limit.size", 1),
    ("16 nested graphs", "check nested.onnx --json", "limit.size", 1),
    ("2^30 elements of an ONNX tensor", "run vast.onnx", "run.unsupported", 1),
    ("200 different `op_check` errors", "check errors.log --json", "ovxlib.too_many_errors", 1),
]


def write_containers(folder: Path) -> None:
    deep = b"text"
    for _ in range(40):
        deep = gzip.compress(deep)
    (folder / "deep.gz").write_bytes(deep)
    zeros = gzip.compress(bytes(1 << 26)) * 400
    (folder / "zeros.gz").write_bytes(zeros)
    (folder / "bomb.gz").write_bytes(gzip.compress(zeros))
    header = b"070701" + b"".join(b"%08x" % field for field in [1, 0o100644, 0, 0, 1, 0, 0, 0, 0, 0, 0, 10, 0])
    with (folder / "many.cpio").open("wb") as out:
        out.writelines(header + b"%09d\0" % index for index in range(4_000_100))
    window = subprocess.run(["zstd", "--long=31"], input=b"text", capture_output=True, check=True)
    (folder / "window.zst").write_bytes(window.stdout)


def write_models(folder: Path) -> None:
    def save(name: str, nodes: str, repeated: int = 0) -> None:
        head = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x, bool c) => (float[n] y)'
        model = onnx.parser.parse_model(f"{head} {{ {nodes} }}")
        # A protobuf message that is repeated adds its nodes to the graph.
        more = onnx.ModelProto(graph=onnx.GraphProto(node=model.graph.node)).SerializeToString() * repeated
        (folder / name).write_bytes(model.SerializeToString() + more)

    save("wide.onnx", "y = Relu(x)", 2_100_000)
    nodes = "y = Relu(x)"
    for _ in range(20):
        nodes = f"y = If(c) <then_branch = g () => (y) {{ {nodes} }}>"
    save("nested.onnx", nodes)
    save("vast.onnx", "s = Constant<value = float[1] {2e9}>() y = Resize(x, , s)")
    line = "E [op_check_add:1]Inputs/Outputs data type not support: FLOAT32, INT8\nE Check node[{0}] OP{0} fail\n"
    (folder / "errors.log").write_text("".join(line.format(index) for index in range(100_000)))


def rows(bench: Bench) -> Iterator[list[str]]:
    subprocess.run([example_program("workload"), bench.scratch, "1"], check=True)
    write_containers(bench.scratch)
    write_models(bench.scratch)
    for name, line, code, gigabytes in CASES:
        command: Command = ["prlimit", f"--data={gigabytes * GIGABYTE}", f"--cpu={SECONDS}", bench.npuscope]
        text = subprocess.run([*command, *line.split()], cwd=bench.scratch, capture_output=True, text=True, check=False)
        if code not in text.stdout:
            raise RuntimeError(f"{line} does not give {code}: {text.stdout[:500]}{text.stderr[:500]}")
        cost = bench.compare({name: [*command, *line.split()]}, runs=1, statuses=(1, 3))[name]
        yield [name, f"`{code}`", f"{gigabytes} GB", duration(cost.wall), megabytes(cost.heap)]


def run(bench: Bench) -> None:
    print_table(["Past", "Finding", "Cap", "Time", "Heap"], rows(bench))
