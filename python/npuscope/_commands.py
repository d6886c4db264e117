"""The commands that give a ledger. Keywords become the command line's options, so each is defined once."""

import os
from collections.abc import Mapping, Sequence

from npuscope import _native
from npuscope._ledger import Ledger

Path = str | os.PathLike[str]
Option = Path | bool | int | float | Sequence[Path] | None
"""True sets a flag, a list repeats the option, and None or False leaves it out."""


def as_arguments(options: Mapping[str, Option]) -> list[str]:
    arguments = []
    for name, given in options.items():
        option = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                arguments.append(option)
            elif value is not None and value is not False:
                arguments.append(f"{option}={os.fspath(value) if isinstance(value, os.PathLike) else value}")
    return arguments


def _ask(command: str, operands: Sequence[Path], options: Mapping[str, Option]) -> Ledger:
    # After `--`, a file whose name starts with a dash is still a file.
    return Ledger(_native.answer([command, *as_arguments(options), "--", *(os.fspath(path) for path in operands)]))


def _in_hex(value: Path | int | None) -> Path | None:
    """The command line reads customer IDs and masks as hex."""
    return hex(value) if isinstance(value, int) else value


def scan(*paths: Path, **options: Option) -> Ledger:
    """Lists and hashes everything inside, and recognises the NPU content."""
    return _ask("scan", paths, options)


def show(path: Path, **options: Option) -> Ledger:
    """Describes one artifact in full."""
    return _ask("show", [path], options)


def diff(old: Path, new: Path, /, **options: Option) -> Ledger:
    """Says what changed. The ledger is true if nothing did."""
    return _ask("diff", [old, new], options)


def verify(ledger: Path, *paths: Path, **options: Option) -> Ledger:
    """Tests whether a saved ledger still follows from these files."""
    return _ask("verify", [ledger, *paths], options)


def chip(query: Path | int | None = None, *, sdk: Path | Sequence[Path] = (), **options: Option) -> Ledger:
    """Describes a chip, or lists the chips."""
    named = _in_hex(query)
    return _ask("chip", [] if named is None else [named], {"sdk": sdk, **options})


def check(
    path: Path,
    *,
    chip: Path | int | None = None,
    sdk: Path | Sequence[Path] = (),
    runtime: Path | None = None,
    feature_mask: int | str | None = None,
    **options: Option,
) -> Ledger:
    """Checks whether a model, library, config or SDK fits a chip. The ledger is true if the known checks pass."""
    named = {"chip": _in_hex(chip), "sdk": sdk, "runtime": runtime, "feature_mask": _in_hex(feature_mask)}
    return _ask("check", [path], {**named, **options})
