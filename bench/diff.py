"""`diff` beside diffoscope, after one bit of one chip's core count is flipped. Needs diffoscope and binutils."""

import io
import json
import subprocess
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Command, duration, megabytes, print_table, wheel

SDK = "acuitylib/vsi_sdk.tar.gz"
LIBRARY = "vsi_sdk/prebuilt-sdk/x86_64_linux/lib/libNNArchPerf.so"
CHIP = "0x1000000e"


def core_count_offset(bench: Bench, sdk: Path) -> int:
    """Where the chip's NN core count lies in the library."""
    command = [str(bench.npuscope), "chip", CHIP, "--json", "--sdk", f"{sdk}::{LIBRARY}"]
    facts = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["facts"]
    count = next(fact for fact in facts if fact["name"] == "chip.feature.NNCoreCount")
    return int(count["sources"][0]["offset"], 16)


def write_flipped_sdk(old: Path, new: Path, offset: int) -> None:
    with tarfile.open(old) as source, tarfile.open(new, "w:gz", compresslevel=6, format=tarfile.GNU_FORMAT) as out:
        for member in source:
            file = source.extractfile(member) if member.isfile() else None
            content = bytearray(file.read() if file else b"")
            if member.name == LIBRARY:
                content[offset] ^= 1
            out.addfile(member, io.BytesIO(content))


def write_wheel_with(sdk: Path, new: Path) -> None:
    with zipfile.ZipFile(wheel()) as source, zipfile.ZipFile(new, "w") as out:
        for member in source.infolist():
            out.writestr(member, sdk.read_bytes() if member.filename == SDK else source.read(member))


def rows(bench: Bench) -> Iterator[list[str]]:
    old_sdk, new_sdk, new_wheel = (bench.scratch / name for name in ["old.tar.gz", "new.tar.gz", "new.whl"])
    with zipfile.ZipFile(wheel()) as archive:
        old_sdk.write_bytes(archive.read(SDK))
    write_flipped_sdk(old_sdk, new_sdk, core_count_offset(bench, old_sdk))
    write_wheel_with(new_sdk, new_wheel)
    for name, old, new in [("the SDK's tar.gz", old_sdk, new_sdk), ("the acuitylite 6.57.1 wheel", wheel(), new_wheel)]:
        report = subprocess.run([bench.npuscope, "diff", old, new], capture_output=True, text=True, check=False).stdout
        if f"NNCoreCount 4 -> 5: {CHIP}" not in report:
            raise RuntimeError(f"the flipped bit is not named:\n{report}")
        commands: dict[str, Command] = {
            "ours": [bench.npuscope, "diff", old, new],
            "peer": ["diffoscope", "--text", "-", old, new],
        }
        ours, peer = bench.compare(commands, statuses=[1]).values()
        ratio = f"{peer.wall / ours.wall:.0f}x"
        yield [name, duration(ours.wall), duration(peer.wall), ratio, megabytes(ours.heap), megabytes(peer.written)]


def run(bench: Bench) -> None:
    print_table(["Two copies of", "npuscope", "diffoscope", "Faster by", "Heap", "diffoscope writes"], rows(bench))
