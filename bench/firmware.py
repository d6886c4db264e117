"""Carving, comparing and decoding firmware, beside binutils. Needs cargo, gcc and xtensa-lx106-elf-objdump."""

import subprocess
from collections.abc import Iterator

from bench.harness import Bench, Command, corpus, duration, example_program, print_table

# Only the first step of a comparison by hand: finding each blob, and hashing it.
CARVE_BY_HAND = r"""
objdump -d --no-show-raw-insn -j .text "$1" |
    awk '/lea .*_get.data/ { at = $(NF - 1) }
         /movq +\$.*rsi/ && at { split($3, size, /[$,]/); print at, size[2]; at = "" }' |
    while read -r at size; do
        dd if="$1" iflag=skip_bytes,count_bytes bs=1M skip=$((0x$at)) count=$((size)) status=none | sha256sum
    done
"""
CUSTOM_OP = "sg00/libbuiltincustomop_cpu0.stripped.so"


def rows(bench: Bench) -> Iterator[list[str]]:
    subprocess.run([example_program("firmware", "--package=npuscope-fixtures"), bench.scratch], check=True)
    member = f"{corpus('neff/custom-op/model.neff')}::{CUSTOM_OP}"
    subprocess.run([bench.npuscope, "extract", member, "-o", bench.scratch / "op.so"], check=True, capture_output=True)

    generations = ["--old", "CAYMAN", "--new", "MARIANA"]
    jobs: list[tuple[str, list[str], Command | None]] = [
        ("carve, hash and decode", ["scan", "--json", "full.so"], ["bash", "-c", CARVE_BY_HAND, "-", "full.so"]),
        ("the same, stripped", ["scan", "--json", "full.stripped.so"], None),
        ("compare two generations", ["diff", "full.stripped.so", "full.stripped.so", *generations], None),
        ("compare two releases in which every core differs", ["diff", "full.so", "full-next.so"], None),
        (
            "list a real custom operator, 443 kB of code",
            ["disasm", "op.so"],
            ["xtensa-lx106-elf-objdump", "-d", "op.so"],
        ),
    ]
    for name, arguments, peer in jobs:
        commands: dict[str, Command] = {"ours": [bench.npuscope, *arguments], **({"peer": peer} if peer else {})}
        costs = bench.compare(commands, statuses=(0, 1))
        yield [name, duration(costs["ours"].wall), duration(costs["peer"].wall) if peer else ""]


def run(bench: Bench) -> None:
    print_table(["Job", "npuscope", "binutils"], rows(bench))
