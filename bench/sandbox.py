"""What the sandbox adds to a command, beside bubblewrap without limits; and a whole `probe` and `compile`."""

import shutil
import statistics
import subprocess

from bench.harness import ROOT, Bench, Command, duration, example_program, print_table, wheel

BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/"]
SDK = "acuitylib/vsi_sdk.tar.gz::vsi_sdk/prebuilt-sdk/x86_64_linux"


def run(bench: Bench) -> None:
    commands: dict[str, Command] = {
        "alone": ["true"],
        "in bubblewrap, without limits": [*BARE_BUBBLEWRAP, "true"],
        "in the sandbox": [example_program("confine", "--release", "--package=npuscope-sandbox"), "true"],
    }
    costs = bench.compare(commands, runs=25)
    print_table(["`true`", "Time"], ([name, duration(cost.wall)] for name, cost in costs.items()))

    extract: Command = [bench.npuscope, "extract", f"{wheel()}::{SDK}", "-o", bench.scratch / "sdk"]
    subprocess.run(extract, check=True, stdout=subprocess.DEVNULL)
    model, compilations = ROOT / "examples/classifier.nb", []
    for _ in range(bench.runs):
        arguments = ["--chip", "A733", "--sdk", "sdk", "--input", str(model), "-o", "out", "--", "cp", str(model), "."]
        compilations.append(bench.time("compile", *arguments, runs=1).wall)
        shutil.rmtree(bench.scratch / "out")
    rows = [
        ["`probe`, 13 cases", duration(bench.time("probe", "--sdk", "sdk").wall)],
        ["`compile`, around a `cp`", duration(statistics.median(compilations))],
    ]
    print_table(["With the unpacked SDK", "Time"], rows)
