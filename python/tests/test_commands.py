import pickle
import re
from pathlib import Path

import pytest

import npuscope

SDK = "examples/synthetic-sdk.zip"


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (lambda: npuscope.scan(Path(SDK), files=True), f"scan {SDK} --files"),
        (lambda: npuscope.show("examples/dense.neff"), "show examples/dense.neff"),
        (lambda: npuscope.chip(0x88), "chip 0x88"),
        (lambda: npuscope.chip("0x20000001", sdk=[SDK]), f"chip 0x20000001 --sdk {SDK}"),
        (lambda: npuscope.check("examples/dense.neff", chip="trn2"), "check examples/dense.neff --chip trn2"),
        (
            lambda: npuscope.diff("examples/dense.neff", "examples/dense-racy.neff"),
            "diff examples/dense.neff examples/dense-racy.neff",
        ),
    ],
)
def test_a_function_gives_what_its_command_gives(command, call, line):
    ledger, text = call(), command(*line.split())
    assert (ledger.status, str(ledger)) == (text.returncode, text.stdout.rstrip())
    assert ledger.to_json() == command(*line.split(), "--json").stdout


def test_a_failed_check_is_a_false_ledger():
    assert npuscope.check("examples/dense.neff", chip="trn1")
    refused = npuscope.check("examples/dense.neff", chip="trn2")
    assert not refused
    assert [finding["code"] for finding in refused.findings] == ["neff.wrong_chip"]


def test_facts_are_found_by_name():
    profile = npuscope.chip("VIM3")
    assert profile.value("chip.feature.NNCoreCount") == 8
    with pytest.raises(KeyError):
        profile.value("no.such.fact")


def test_a_saved_ledger_verifies(tmp_path):
    (tmp_path / "saved.json").write_text(npuscope.scan(SDK).to_json())
    assert npuscope.verify(tmp_path / "saved.json", SDK)


def test_errors_have_types(tmp_path):
    with pytest.raises(npuscope.InputError, match="-missing"):
        npuscope.scan("-missing")
    with pytest.raises(npuscope.UsageError, match="--colour"):
        npuscope.scan(SDK, colour=True)
    (tmp_path / "file").touch()
    with pytest.raises(npuscope.OutputError):
        npuscope.scan(SDK, html=tmp_path / "file/below")


def test_results_and_errors_cross_between_processes():
    ledger = npuscope.chip("VIM3")
    copy = pickle.loads(pickle.dumps(npuscope.RunError(ledger))).ledger
    assert (copy.status, str(copy), copy.data) == (ledger.status, str(ledger), ledger.data)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_in_the_docs_run(page):
    blocks = re.findall(r"```python\n(.*?)```", Path(page).read_text(), re.DOTALL)
    assert blocks
    names = {}
    exec("\n".join(blocks), names)
    for name, test in list(names.items()):
        if name.startswith("test_"):
            test()
