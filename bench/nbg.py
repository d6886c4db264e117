"""`check` of a 4 MB NBG, beside `sha256sum`, which only reads and hashes it. The vendor's parser refuses most files."""

from bench.harness import Bench, Command, corpus, duration, print_table

MODELS = [("mobilenet_ssd_uint8.nb", "0xad"), ("face_detector_int16.nb", "A733")]


def run(bench: Bench) -> None:
    rows = []
    for name, chip in MODELS:
        model = corpus(f"nbg/{name}")
        check: Command = [bench.npuscope, "check", model, "--chip", chip, "--runtime", "viplite-2.0.3"]
        ours, peer = bench.compare({"ours": check, "peer": ["sha256sum", model]}, runs=25).values()
        rows.append([f"{name}, {model.stat().st_size / 1e6:.1f} MB", duration(ours.wall), duration(peer.wall)])
    print_table(["Model", "npuscope check", "sha256sum"], rows)
