"""`run --sanitize` beside a plain run, and how its cost grows with the program. Needs the external corpus."""

import csv
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, corpus, duration, external, megabytes, print_table

INCOMPLETE = 3


def large_models() -> Iterator[tuple[str, Path]]:
    """The convolutions and the whole networks of the external manifest."""
    with corpus("external/neff.tsv").open() as manifest:
        for row in csv.DictReader(manifest, delimiter="\t"):
            is_network = row["tolerance"] in ("5e-2", "unexplained")
            if is_network or row["reference"].startswith("conv"):
                digest = row["sha256"][:12]
                name = "network" if is_network else row["reference"]
                yield f"{name} {digest}", external(f"neff/{digest}/{Path(row['path']).name}")


def instructions(bench: Bench, model: Path) -> int:
    ledger = json.loads(
        subprocess.run([bench.npuscope, "show", "--json", model], capture_output=True, check=True).stdout
    )
    subgraphs = (fact["value"] for fact in ledger["facts"] if fact["name"] == "neff.subgraph")
    return sum(stream["instructions"] for subgraph in subgraphs for stream in subgraph["engines"])


def cost_rows(bench: Bench) -> Iterator[list[str]]:
    for name, model in large_models():
        plain_run: list[str | Path] = [bench.npuscope, "run", model]
        plain, checked = bench.compare({"plain": plain_run, "checked": [*plain_run, "--sanitize"]}).values()
        times = [duration(plain.wall), duration(checked.wall), f"{checked.wall / plain.wall:.1f}x"]
        sizes = [megabytes(plain.resident), megabytes(checked.resident), f"{checked.resident / plain.resident:.1f}x"]
        yield [name, f"{instructions(bench, model):,}", *times, *sizes]


def growth_rows(bench: Bench) -> Iterator[list[str]]:
    """The longest program, stopped after ever more of its instructions."""
    length, model = max((instructions(bench, model), model) for _, model in large_models())
    for steps in (length // 8, length // 4, length // 2, length - 1):
        plain_run: list[str | Path] = [bench.npuscope, "run", model, "--max-steps", str(steps)]
        commands = {"plain": plain_run, "checked": [*plain_run, "--sanitize"]}
        plain, checked = bench.compare(commands, statuses=[INCOMPLETE]).values()
        yield [f"{steps:,}", duration(plain.wall), duration(checked.wall), megabytes(checked.heap - plain.heap)]


def run(bench: Bench) -> None:
    print_table(
        ["Model", "Instructions", "Plain", "Sanitized", "Ratio", "Memory", "Sanitized", "Ratio"], cost_rows(bench)
    )
    print_table(["Instructions run", "Plain", "Sanitized", "Added memory"], growth_rows(bench))
