import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def command():
    """Runs the `npuscope` that pip installed."""

    def run(*arguments):
        return subprocess.run([Path(sys.executable).with_name("npuscope"), *arguments], capture_output=True, text=True)

    return run
