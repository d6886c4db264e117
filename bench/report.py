"""The size of the wheel's HTML report, and how long it takes to open. Needs chromium."""

import os
from pathlib import Path

from bench.harness import Bench, duration, megabytes, print_table, wheel

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def open_in_browser(page: Path) -> list[str | Path]:
    """Starts a browser, loads the page, runs its script and ends."""
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    flags = ["--headless", "--disable-gpu", "--no-first-run", *OFFLINE, *as_root, profile]
    return ["chromium", *flags, "--dump-dom", page.as_uri()]


def run(bench: Bench) -> None:
    report, empty = bench.scratch / "wheel.html", bench.scratch / "empty.html"
    empty.write_text("<!doctype html>")
    costs = bench.compare(
        {
            "scan": [bench.npuscope, "scan", wheel()],
            "scan --html": [bench.npuscope, "scan", wheel(), "--html", report],
            "Chromium, an empty page": open_in_browser(empty),
            "Chromium, the report": open_in_browser(report),
        }
    )
    print_table(["Command", "Time"], ([name, duration(cost.wall)] for name, cost in costs.items()))
    print(f"The report has {megabytes(report.stat().st_size)}.")
