import csv
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import npuscope


@pytest.fixture
def dense():
    return npuscope.Model("examples/dense.neff")


@pytest.fixture
def x():
    return np.load("examples/dense-inputs.npz")["x"]


@pytest.fixture
def y():
    return np.load("examples/dense-expected.npz")["y"]


def test_a_model_names_its_tensors(dense):
    assert dense.inputs == [("x", np.float32, (64, 32))]
    assert dense.outputs == [("y", np.float32, (16, 32))]


def test_any_layout_of_an_array_gives_the_same_result(dense, x, y):
    for given in x, np.asfortranarray(x), x.astype(">f4"), np.repeat(x, 2, axis=1)[:, ::2]:
        np.testing.assert_array_equal(dense.run({"x": given})["y"], y)
    np.testing.assert_array_equal(dense.run(np.load("examples/dense-inputs.npz"))["y"], y)
    np.testing.assert_array_equal(dense.run("examples/dense-inputs.npz")["y"], y)


def test_a_run_gives_the_commands_bytes(dense, command, tmp_path):
    assert command("run", "examples/dense.neff", "--seed", "7", "-o", tmp_path / "y.npy").returncode == 0
    assert dense.run(seed=7)["y"].tobytes() == np.load(tmp_path / "y.npy").tobytes()


def test_outputs_outlive_the_model_and_later_runs(x, y):
    model = npuscope.Model("examples/dense.neff")
    first = model.run({"x": x})["y"]
    model.run({"x": -x})
    del model
    np.testing.assert_array_equal(first, y)


def test_threads_share_a_model(dense):
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: dense.run(seed=seed)["y"].tobytes(), range(16)))
    assert together == [dense.run(seed=seed)["y"].tobytes() for seed in range(16)]


def test_other_threads_run_during_a_call(tmp_path):
    """The call reads a pipe that only this interpreter can fill, so it would never end if it kept the GIL."""
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Timer(0.2, (tmp_path / "pipe").write_bytes, [Path("examples/dense.neff").read_bytes()])
    writer.start()
    assert npuscope.Model(tmp_path / "pipe").inputs[0].name == "x"


def test_a_wrong_input_says_what_was_expected(dense, x):
    for given in {"x": x[1:]}, {"x": x.astype("f8")}, {"z": x}:
        with pytest.raises(npuscope.InputError, match=r"float32\[64, 32\]"):
            dense.run(given)
    for odd in np.array(["text"]), np.array([None]):
        with pytest.raises(npuscope.InputError, match="no model takes"):
            dense.run({"x": odd})


def test_a_bad_run_raises_with_its_findings(dense):
    with pytest.raises(npuscope.RunError, match="Activation") as raised:
        npuscope.run("examples/dense-racy.neff", sanitize=True)
    assert "run.race" in [finding["code"] for finding in raised.value.ledger.findings]
    with pytest.raises(npuscope.IncompleteRunError):
        dense.run(max_steps=1)


def test_an_onnx_model_takes_its_shapes_from_the_arrays(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> relu (float[batch, 2] x) => (float[batch, 2] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "relu.onnx")
    model = npuscope.Model(tmp_path / "relu.onnx")
    for batch in 1, 3:
        given = np.arange(-1, 2 * batch - 1, dtype="f4").reshape(batch, 2)
        np.testing.assert_array_equal(model.run({"x": given})["y"], np.maximum(given, 0))


def test_a_command_does_not_wait_for_numpy():
    script = "import sys, npuscope; npuscope.chip('VIM3'); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.real
def test_real_bfloat16_goes_in_and_comes_out():
    corpus = Path(os.environ["NPUSCOPE_CORPUS"], "neff")
    with (corpus / "cases.tsv").open() as table:
        cases = [
            row for row in csv.DictReader(table, delimiter="\t") if (corpus / row["case"] / "expected.npz").exists()
        ]
    models = ((row, npuscope.Model(corpus / row["case"] / "model.neff")) for row in cases)
    row, model = next(pair for pair in models if pair[1].outputs[0].dtype == ml_dtypes.bfloat16)
    stored, expected = (np.load(corpus / row["case"] / name) for name in ["inputs.npz", "expected.npz"])
    name = model.outputs[0].name
    output = model.run({spec.name: stored[spec.name].astype(spec.dtype) for spec in model.inputs})[name]
    assert output.dtype == ml_dtypes.bfloat16
    assert output.tobytes() == model.run(stored)[name].tobytes()
    assert abs(output.astype("f4") - expected[name]).max() <= float(row["tolerance"]) * abs(expected[name]).max()
