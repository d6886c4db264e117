"""Runs probe.c on the vendor's simulator."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from graphs import Graph

# A row of the operation list that the driver prints: its number, its layer and its engine.
OPERATION = re.compile(r"^ *\d+ \( *\d+\) +(\w+) \[", re.MULTILINE)
# Operators that may need no operation at all.
VIEWS = ("CONCAT", "RESHAPE2", "SPLIT", "SQUEEZE", "STRIDED_SLICE")


@dataclass(frozen=True)
class Outcome:
    """What the simulator made of one graph."""

    verdict: str  # "accepted", "refused setup", "refused verify" or "crashed"
    engines: tuple[str, ...]

    @property
    def placement(self) -> str:
        """The outcome in npuscope's words. One shader operation is enough to make it `shader`."""
        if self.verdict != "accepted":
            return "will-fail"
        if "SW" in self.engines:
            return "cpu"
        return "shader" if "SH" in self.engines else "npu"


def build_probe(sdk: Path, folder: Path) -> Path:
    """Compiles probe.c against the SDK's `x86_64_linux` folder."""
    probe, source = folder / "probe", Path(__file__).with_name("probe.c")
    flags = [f"-I{sdk}/include", f"-I{sdk}/include/ovxlib", f"-L{sdk}/lib", f"-Wl,-rpath-link,{sdk}/lib"]
    subprocess.run(["cc", "-O1", source, *flags, "-lovxlib", "-lOpenVX", "-o", probe], check=True)
    return probe


def engines(log: str, graph: Graph) -> tuple[str, ...]:
    """The engines of the node's own operations.

    ovxlib converts each quantised int8 input and output of a whole graph from or to uint8. Those
    operations belong to the graph's edge, whatever node is there, and are left out.
    """
    found = OPERATION.findall(log.partition("End Initial Groups Info")[0])
    before = sum(tensor.kind == "qi8" and not tensor.constant for tensor in graph.inputs)
    after = sum(tensor.kind == "qi8" for tensor in graph.outputs)
    if len(found) > before + after or (len(found) == before + after and graph.kernel in VIEWS):
        found = found[before : len(found) - after]
    return tuple(sorted(set(found)))


def simulate(probe: Path, sdk: Path, config: str, graphs: dict[str, Graph]) -> dict[str, Outcome]:
    """Verifies all graphs in one process, and starts another only after a crash."""
    environment = os.environ | {
        "LD_LIBRARY_PATH": f"{sdk}/lib",
        "VIVANTE_SDK_DIR": str(sdk),
        "VSIMULATOR_CONFIG": config,
        "VIV_VX_DEBUG_LEVEL": "1",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # The simulator clears 4 GB when it starts.
    }
    outcomes: dict[str, Outcome] = {}
    while pending := [name for name in graphs if name not in outcomes]:
        lines = [line for name in pending for line in (f"graph {name}", *graphs[name].statements(), "verify")]
        run = subprocess.run([probe], input="\n".join(lines) + "\n", env=environment, cwd=probe.parent,
                             capture_output=True, text=True, errors="replace", check=False)  # fmt: skip
        head, *logs = run.stdout.split("\n@graph ")
        if run.returncode == 2 or not logs:
            raise RuntimeError(f"the probe failed: {run.stderr}")
        # An unknown config only warns, and then models another chip.
        simulated, asked = re.search(r"pid=0x(\w+)", head), re.search(r"PID0X([0-9A-F]+)", config)
        if not simulated or not asked or int(simulated[1], 16) != int(asked[1], 16):
            raise RuntimeError(f"the simulator does not model {config}: {head.strip()}")
        for log in logs:
            verdict = re.search(r"^@(accepted|refused \w+)$", log, re.MULTILINE)
            name = log.split()[0]
            outcomes[name] = Outcome(verdict[1] if verdict else "crashed", engines(log, graphs[name]))
    return outcomes
