"""`scan` beside bsdtar, which is the fastest way to only hash the same files. Needs bsdtar."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench.harness import ROOT, Bench, Command, duration, megabytes, print_table, wheel

SDK = "acuitylib/vsi_sdk.tar.gz"
MANIFEST = 'manifest() { bsdtar cf - --format=mtree --options="!all,sha256,size" "@$1"; }; manifest "$1"'
NESTED_MANIFEST = f'{MANIFEST}; bsdtar xOf "$1" {SDK} | manifest -'
LARGE = 5_000_000_000


def write_large_archive(path: Path, sdk: bytes) -> None:
    """A tar.gz of 5 GB: the SDK's files over and over, and one member too large to be held in memory."""
    files = gzip.decompress(sdk)
    header = tarfile.TarInfo("large.txt")
    with tarfile.open(fileobj=io.BytesIO(files)) as archive:
        members = archive.getmembers()
        end = members[-1].offset_data + -(-members[-1].size // 512) * 512
        headers = (archive.extractfile(member) for member in members if member.name.endswith(".h"))
        text = b"".join(file.read() for file in headers if file)
    text = text[: len(text) // 512 * 512]
    text_copies = LARGE // 5 // len(text)
    header.size = text_copies * len(text)
    # A gzip file may be many streams in a row, so each part is compressed once.
    packed_files, packed_text = gzip.compress(files[:end], 6), gzip.compress(text, 6)
    with path.open("wb") as out:
        out.writelines([packed_files] * -(-(LARGE - header.size) // end))
        out.writelines([gzip.compress(header.tobuf()), *[packed_text] * text_copies, gzip.compress(bytes(1024))])


def rows(bench: Bench) -> Iterator[list[str]]:
    with zipfile.ZipFile(wheel()) as archive:
        sdk = archive.read(SDK)
    (bench.scratch / "sdk.tar.gz").write_bytes(sdk)
    write_large_archive(bench.scratch / "large.tar.gz", sdk)
    inputs = [
        ("the example package", ROOT / "examples/synthetic-sdk.zip", MANIFEST, None),
        ("the SDK's tar.gz, 99 MB", bench.scratch / "sdk.tar.gz", MANIFEST, None),
        ("the acuitylite 6.57.1 wheel, 701 MB", wheel(), NESTED_MANIFEST, None),
        ("a generated tar.gz, 5 GB", bench.scratch / "large.tar.gz", MANIFEST, 1),
    ]
    for name, path, script, runs in inputs:
        commands: dict[str, Command] = {
            "ours": [bench.npuscope, "scan", "--json", path],
            "peer": ["bash", "-c", script, "-", path],
        }
        ours, peer = bench.compare(commands, runs=runs).values()
        ratio = f"{peer.wall / ours.wall:.1f}x"
        yield [name, duration(ours.wall), duration(peer.wall), ratio, megabytes(ours.heap), megabytes(ours.written)]


def run(bench: Bench) -> None:
    print_table(["Input, expanded size", "npuscope", "bsdtar", "Faster by", "Heap", "Written"], rows(bench))
