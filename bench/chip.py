"""`chip` with and without an SDK. No other tool names a chip's fields, so the peer only hashes the same input."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Command, duration, print_table, wheel

LIBRARIES = "acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux/lib"


def rows(bench: Bench) -> Iterator[list[str]]:
    yield ["none", duration(bench.time("chip", "VIM3").wall), "-"]
    inputs: dict[str, Path] = {}
    for name in ("libNNArchPerf.so", "libEmulator.so"):
        path = bench.scratch / name
        command: Command = [bench.npuscope, "extract", f"{wheel()}::{LIBRARIES}/{name}", "-o", path]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        inputs[f"{name} of acuitylite 6.57.1"] = path
    inputs["the whole acuitylite 6.57.1 wheel"] = wheel()
    for name, path in inputs.items():
        commands: dict[str, Command] = {
            "ours": [bench.npuscope, "chip", "VIM3", "--sdk", path],
            "peer": ["sha256sum", path],
        }
        ours, peer = bench.compare(commands).values()
        yield [name, duration(ours.wall), duration(peer.wall)]


def run(bench: Bench) -> None:
    print_table(["`--sdk`", "`chip VIM3`", "`sha256sum` of the file"], rows(bench))
