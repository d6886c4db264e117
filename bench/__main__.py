"""Runs the benchmarks and prints their tables."""

import argparse
import importlib
import os
import pkgutil
import subprocess
import tempfile
from pathlib import Path

from bench.harness import ROOT, Bench


def main() -> None:
    modules = pkgutil.iter_modules([str(ROOT / "bench")])
    topics = sorted(module.name for module in modules if module.name not in {"__main__", "harness"})
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(topics)}; all by default")
    parser.add_argument("--npuscope", type=Path, help="the binary to time, in place of a fresh release build")
    parser.add_argument("--runs", type=int, default=5, help="runs of each command (default: 5)")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(topics):
        parser.error(f"no topic {', '.join(sorted(unknown))}")
    if arguments.npuscope is None:
        subprocess.run(["cargo", "build", "--release", "--locked", "-p", "npuscope"], cwd=ROOT, check=True)
    npuscope = (arguments.npuscope or ROOT / "target/release/npuscope").resolve()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; median of {arguments.runs} runs")
    for topic in arguments.topics or topics:
        print(f"\n## {topic}")
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"bench.{topic}").run(Bench(npuscope, Path(scratch), arguments.runs))


if __name__ == "__main__":
    main()
