"""Each Q7 command, and `replay` on longer and longer scripts. No other tool does these jobs."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.harness import ROOT, Bench, corpus, duration, megabytes, print_table


def write_script(path: Path, steps: int) -> None:
    """Rounds of eight steps on changing cores. Stores land all over HBM, so the record of writes keeps growing."""
    choose = random.Random(7)
    with path.open("w") as out:
        for _ in range(steps // 8):
            out.write(
                f"core {choose.randrange(8)}\n"
                f"p = translate {choose.randrange(1 << 27) * 64:#x}\n"
                f"q = translate {choose.randrange(1 << 27) * 64:#x}\n"
                f"b = allocate dataram {choose.randrange(64, 4096)}\n"
                "load p 64\nstore b 64\nstore q 64\nfree b\n"
            )


def commands(bench: Bench) -> Iterator[list[str]]:
    model = corpus("neff/custom-op/model.neff")
    library = bench.scratch / "op_cpu3.so"
    scripts = bench.scratch / "lsp"
    for setup in (
        ["extract", f"{model}::sg00/libbuiltincustomop_cpu3.stripped.so", "-o", str(library)],
        ["q7", "script", "-o", str(scripts)],
    ):
        subprocess.run([bench.npuscope, *setup], check=True, capture_output=True)
    cases: dict[str, list[str | Path]] = {
        "chip": ["chip", "trn2"],
        "q7 map": ["q7", "map", "--chip", "trn2"],
        "q7 map --format svg": ["q7", "map", "--chip", "trn1", "--format", "svg"],
        "q7 locate --image": ["q7", "locate", "0x846095fc", "--chip", "trn1", "--image", library],
        "q7 replay, 13 steps": ["q7", "replay", ROOT / "examples/kernel.q7"],
        "q7 script": ["q7", "script", "--core", "3"],
        "show, one script": ["show", scripts / "lsp_fll_load_cpu3/ldscripts/elf32xtensa.x"],
        "check, 45 scripts": ["check", scripts],
        "check, one 555 kB library": ["check", library, "--chip", "trn1"],
        "check, a NEFF with eight": ["check", model, "--chip", "trn1"],
    }
    for name, arguments in cases.items():
        yield [name, duration(bench.time(*arguments, statuses=(0, 1)).wall)]


def replays(bench: Bench) -> Iterator[list[str]]:
    for steps in (10_000, 100_000, 1_000_000, 10_000_000):
        write_script(bench.scratch / "long.q7", steps)
        cost = bench.time("q7", "replay", bench.scratch / "long.q7", statuses=(0, 1))
        yield [f"{steps:,}", duration(cost.wall), f"{cost.wall / steps * 1e9:.0f} ns", megabytes(cost.heap)]


def run(bench: Bench) -> None:
    print_table(["Command", "Time"], commands(bench))
    print_table(["Steps", "Time", "A step", "Heap"], replays(bench))
