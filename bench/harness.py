"""Times whole processes, side by side. Linux only, because it reads memory use from /proc."""

import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NEW_WHEEL = "acuitylite-6.57.1-cp310-cp310-manylinux2010_x86_64.whl"
OLD_WHEEL = "acuitylite-6.33.0-cp38-cp38-manylinux2010_x86_64.whl"
SAMPLE_SECONDS = 0.01

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """What one command took. Times are seconds and sizes are bytes."""

    wall: float
    cpu: float
    heap: float
    """The peak of anonymous memory, sampled. Mapped input files are not in it."""
    resident: float
    """The peak of all resident memory, sampled."""
    written: float


@dataclass(frozen=True)
class Bench:
    """What a topic gets: the binary under test, an empty folder, and how often to run each command."""

    npuscope: Path
    scratch: Path
    runs: int

    def compare(
        self,
        commands: Mapping[str, Command],
        *,
        runs: int | None = None,
        statuses: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> dict[str, Cost]:
        """The median cost of each command. They take turns, so that a change in load hits all alike."""
        rounds = [
            {name: _run_once(command, self.scratch, statuses, env) for name, command in commands.items()}
            for _ in range(runs or self.runs)
        ]
        return {name: _median([costs[name] for costs in rounds]) for name in commands}

    def time(self, *arguments: str | Path, runs: int | None = None, statuses: Collection[int] = (0,)) -> Cost:
        """The median cost of npuscope with these arguments."""
        return self.compare({"": [self.npuscope, *arguments]}, runs=runs, statuses=statuses)[""]


def corpus(relative: str) -> Path:
    """A file of the corpus of real models."""
    return _below("NPUSCOPE_CORPUS", relative)


def external(relative: str) -> Path:
    """A file gathered from the corpus's external manifests."""
    return _below("NPUSCOPE_EXTERNAL", relative)


def wheel(name: str = NEW_WHEEL) -> Path:
    """One of the acuitylite wheels."""
    return _below("NPUSCOPE_WHEELS", name)


def example_program(name: str, *options: str) -> Path:
    """Builds one of the workspace's examples, with these options for Cargo."""
    subprocess.run(["cargo", "build", "--quiet", "--locked", *options, "--example", name], cwd=ROOT, check=True)
    return ROOT / "target" / ("release" if "--release" in options else "debug") / "examples" / name


def median_seconds(call: Callable[[], object], count: int) -> float:
    """The median time of a call in this process."""
    return statistics.median(timeit.repeat(call, number=1, repeat=count))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _below(variable: str, relative: str) -> Path:
    path = Path(os.environ.get(variable, ""), relative)
    if variable not in os.environ or not path.exists():
        sys.exit(f"set {variable} to the folder that holds {relative} (see docs/development.md)")
    return path.resolve()


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(getattr(cost, field.name) for cost in costs) for field in fields(Cost)))


def _run_once(command: Command, folder: Path, statuses: Collection[int], env: Mapping[str, str] | None) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=errors)
        # The kernel's own peak would include this interpreter, from which the command was forked.
        peaks = {"RssAnon": 0, "VmHWM": 0}
        with os.fdopen(os.pidfd_open(process.pid)) as ended:
            while not select.select([ended], [], [], SAMPLE_SECONDS)[0]:
                status = Path(f"/proc/{process.pid}/status").read_text()
                for name, kilobytes in re.findall(r"(RssAnon|VmHWM):\s*(\d+)", status):
                    peaks[name] = max(peaks[name], int(kilobytes) * 1024)
        wall = time.perf_counter() - start
        _, code, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(code)
        if process.returncode not in statuses:
            errors.seek(0)
            sys.exit(f"{command} ended with status {process.returncode}\n{errors.read().decode(errors='replace')}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peaks["RssAnon"], peaks["VmHWM"], usage.ru_oublock * 512)
