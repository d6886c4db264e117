"""Compares `npuscope check` with the vendor's simulator on one-node graphs.

Exits with 1 if npuscope passes a graph that the simulator refuses, or if it falls short of the agreement below.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx
from cases import cases
from simulator import build_probe, simulate

CHIPS = ["VIP8000NANOSI_PLUS_PID0X9F", "VIP9000NANOS_PID0X1000000E", "VIP9000NANODI_PLUS_PID0X1000003B"]
ON_NPU = ("npu", "shader")
LEAST_PLACED, LEAST_RIGHT = 0.8, 0.9


def placements(npuscope: Path, models: Path, chip: str, sdk: Path | None) -> dict[str, str]:
    """Where npuscope places the node called `node` of each model in a folder."""
    command = [npuscope, "check", models, "--chip", chip, "--json", *(["--sdk", sdk] if sdk else [])]
    run = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=False)
    ledger = json.loads(run.stdout)
    return {
        Path(ledger["artifacts"][fact["subject"]]["path"]).stem: fact["value"]["placement"]
        for fact in ledger["facts"]
        if fact["name"] == "onnx.node" and fact["value"]["name"] == "node"
    }


def tally(ours: dict[str, str], theirs: dict[str, str]) -> Counter[str]:
    """Counts the graphs of each outcome, and prints those on which the two differ."""
    counts = Counter(graphs=len(theirs))
    for name, truth in theirs.items():
        refused, placed = truth == "will-fail", ours[name] in ON_NPU
        counts.update(
            refused=refused,
            foreseen=refused and ours[name] == "will-fail",
            wrongly_passed=refused and placed,
            accepted=not refused,
            placed=not refused and placed,
            right=placed and ours[name] == truth,
        )
        if ours[name] != truth:
            print(f"  {name}: npuscope {ours[name]}, simulator {truth}", file=sys.stderr)
    return counts


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuscope", type=Path, required=True, help="a build with the onnx feature")
    parser.add_argument("--sdk", type=Path, required=True, help="an unpacked vsi_sdk/prebuilt-sdk/x86_64_linux")
    parser.add_argument("--chip", action="append", help="a catalog name; may be repeated")
    parser.add_argument("--seed", type=int, help="draw the shapes at random")
    parser.add_argument("--sample", type=int, help="take this many graphs, drawn anew for each chip")
    parser.add_argument("--only", default="", help="take the graphs whose names match this pattern")
    parser.add_argument("--built-in", action="store_true", help="do not give npuscope the SDK")
    return parser.parse_args()


def main() -> int:
    options = arguments()
    sdk = options.sdk.resolve()
    every = {name: graph for name, graph in cases(options.seed).items() if re.search(options.only, name)}
    total: Counter[str] = Counter()
    print("| Chip | Graphs | Refused | Foreseen | Wrongly passed | Accepted | Placed | Right engine |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for chip in options.chip or CHIPS:
        names = random.Random(chip).sample(list(every), options.sample) if options.sample else list(every)
        with tempfile.TemporaryDirectory() as scratch:
            models = Path(scratch, "models")
            models.mkdir()
            for name in names:
                onnx.save(every[name].model(), models / f"{name}.onnx")
            ours = placements(options.npuscope, models, chip, None if options.built_in else sdk)
            outcomes = simulate(build_probe(sdk, Path(scratch)), sdk, chip, {name: every[name] for name in names})
        counts = tally(ours, {name: outcome.placement for name, outcome in outcomes.items()})
        print(f"| {chip} | {' | '.join(map(str, counts.values()))} |", flush=True)
        total.update(counts)
    print(f"| all | {' | '.join(map(str, total.values()))} |")
    agrees = total["placed"] >= LEAST_PLACED * total["accepted"] and total["right"] >= LEAST_RIGHT * total["placed"]
    return 0 if agrees and not total["wrongly_passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
