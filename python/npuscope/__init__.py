"""Inspects, checks and runs software for closed NPUs without the hardware.

Each function is the command of the same name. Its keywords are the command's options, with `_` for `-`.
"""

from npuscope._commands import check, chip, diff, scan, show, verify
from npuscope._errors import Error, IncompleteRunError, InputError, OutputError, RunError, UsageError
from npuscope._ledger import Artifact, Check, Fact, Finding, Ledger
from npuscope._model import Model, Outputs, TensorSpec, run
from npuscope._native import VERSION

__version__ = VERSION

__all__ = [
    "Artifact",
    "Check",
    "Error",
    "Fact",
    "Finding",
    "IncompleteRunError",
    "InputError",
    "Ledger",
    "Model",
    "OutputError",
    "Outputs",
    "RunError",
    "TensorSpec",
    "UsageError",
    "check",
    "chip",
    "diff",
    "run",
    "scan",
    "show",
    "verify",
]
