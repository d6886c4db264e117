"""Every command on generated inputs of a usual size and of ten times that. Needs cargo, gcc and the package."""

import contextlib
import shutil
import subprocess
from collections.abc import Callable, Iterator

import npuscope
from bench.harness import Bench, duration, example_program, median_seconds, megabytes, print_table

SCALES = (1, 10)
CHIP = "0x20000007"
LIBRARY = "sdk.tar::lib/libEmulator.so"

# Each command line, and the same from Python where there is a function for it.
JOBS: dict[str, Callable[[], object] | None] = {
    "scan sdk.tar": lambda: npuscope.scan("sdk.tar"),
    "scan sdk.tar --json": lambda: npuscope.scan("sdk.tar").data,
    "scan sdk.tar --html out.html": lambda: npuscope.scan("sdk.tar", html="out.html"),
    f"show {LIBRARY}": lambda: npuscope.show(LIBRARY),
    f"extract {LIBRARY} -o out.so": None,
    "diff sdk.tar sdk-next.tar": lambda: npuscope.diff("sdk.tar", "sdk-next.tar"),
    "verify saved.json sdk.tar": lambda: npuscope.verify("saved.json", "sdk.tar"),
    f"check sdk.tar --chip {CHIP}": lambda: npuscope.check("sdk.tar", chip=CHIP),
    f"chip {CHIP} --sdk {LIBRARY}": lambda: npuscope.chip(CHIP, sdk=LIBRARY),
    "chip board.log": lambda: npuscope.chip("board.log"),
    "config board.log": None,
    "show model.nb": lambda: npuscope.show("model.nb"),
    "check model.nb --chip A733": lambda: npuscope.check("model.nb", chip="A733"),
    "check model.onnx --chip VIM3": lambda: npuscope.check("model.onnx", chip="VIM3"),
    "run model.onnx": lambda: npuscope.run("model.onnx"),
    "check model.neff --chip trn1": lambda: npuscope.check("model.neff", chip="trn1"),
    "disasm model.neff": None,
    "run model.neff": lambda: npuscope.run("model.neff"),
    "run model.neff --sanitize": lambda: npuscope.run("model.neff", sanitize=True),
    "show libnrtucode.so": lambda: npuscope.show("libnrtucode.so"),
    "diff libnrtucode.so libnrtucode.so --old trn2 --new trn3": lambda: npuscope.diff(
        "libnrtucode.so", "libnrtucode.so", old="trn2", new="trn3"
    ),
    "q7 replay kernel.q7": None,
}
# These read no input whose size could grow.
FIXED_JOBS = ["chip VIM3", "q7 map --chip trn1", "q7 locate 0x846095fc --chip trn1", "q7 script --core 0", "schema"]


def time_all(bench: Bench, scale: int) -> Iterator[tuple[float, float, float | None]]:
    """For each job, the command's time and heap, and the function's time."""
    folder = bench.scratch / "workload"
    subprocess.run([example_program("workload"), folder, str(scale)], check=True)
    with (folder / "saved.json").open("w") as saved:
        subprocess.run([bench.npuscope, "scan", "--json", "sdk.tar"], cwd=folder, stdout=saved, check=True)
    here = Bench(bench.npuscope, folder, bench.runs)
    with contextlib.chdir(folder):
        for line, function in JOBS.items():
            cost = here.time(*line.split(), statuses=(0, 1))
            yield cost.wall, cost.heap, median_seconds(function, bench.runs) if function else None
    shutil.rmtree(folder)


def rows(bench: Bench) -> Iterator[list[str]]:
    usual, large = (list(time_all(bench, scale)) for scale in SCALES)
    for line, (wall, _, called), (large_wall, heap, large_called) in zip(JOBS, usual, large, strict=True):
        in_python = [duration(seconds) if seconds else "" for seconds in (called, large_called)]
        growth = f"{large_wall / wall:.1f}x"
        yield [f"`{line}`", duration(wall), duration(large_wall), growth, megabytes(heap), *in_python]
    for line in FIXED_JOBS:
        yield [f"`{line}`", duration(bench.time(*line.split()).wall), *[""] * 5]


def run(bench: Bench) -> None:
    print_table(["Command", "Usual", "Ten times", "Growth", "Heap at ten", "Python", "Python at ten"], rows(bench))
