"""Runs the operator examples of the `onnx` package through `npuscope run --expect`, and lists those that differ."""

import argparse
import subprocess
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

OUTCOMES = {0: "agree", 1: "differ", 3: "are refused"}


def is_plain(value: object) -> bool:
    """Whether a .npz can hold it: no sequence, string or type that NumPy lacks."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub" and value.dtype.isbuiltin == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuscope", type=Path, required=True)
    npuscope = parser.parse_args().npuscope.resolve()
    with warnings.catch_warnings(action="ignore"):
        # An expanded example repeats another with its operator spelled out.
        cases = [case for case in collect_testcases() if "expanded" not in case.name]
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            if not (case.model and case.data_sets and all(is_plain(it) for side in case.data_sets[0] for it in side)):
                continue
            onnx.save(case.model, Path(scratch, case.name))
            ports = (case.model.graph.input, case.model.graph.output)
            for file, named, values in zip(("in.npz", "out.npz"), ports, case.data_sets[0], strict=True):
                arrays = {port.name: np.asarray(value) for port, value in zip(named, values, strict=False)}
                np.savez(Path(scratch, file), allow_pickle=False, **arrays)
            command = [str(npuscope), "run", case.name, "--inputs", "in.npz", "--expect", "out.npz"]
            run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
            counts[OUTCOMES.get(run.returncode, "end in an error")] += 1
            if run.returncode not in (0, 3):
                print((run.stdout + run.stderr).splitlines()[0])
    print(f"Of {counts.total()} examples, {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}.")


if __name__ == "__main__":
    main()
