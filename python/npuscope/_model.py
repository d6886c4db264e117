"""Running a model on NumPy arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from npuscope import _native
from npuscope._commands import Option, Path, as_arguments
from npuscope._errors import IncompleteRunError, InputError, RunError
from npuscope._ledger import Ledger

# NumPy is imported on first use, because that takes longer than most commands do.
if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

_INCOMPLETE = 3


class TensorSpec(NamedTuple):
    name: str
    dtype: numpy.dtype[Any]
    shape: tuple[int, ...]


class Outputs(dict[str, "NDArray[Any]"]):
    """A run's output arrays by name, in the model's order."""

    ledger: Ledger
    """What the run rests on, and any semantics that it had to assume."""


class Model:
    """A NEFF or ONNX model, decoded once. It can run any number of times, also from several threads."""

    def __init__(self, path: Path, **options: Option) -> None:
        """`options` can set the limits on reading the file, such as `max_size`."""
        self._model = _native.Model(os.fspath(path), as_arguments(options))

    @property
    def inputs(self) -> list[TensorSpec]:
        return [_spec(*spec) for spec in self._model.inputs()]

    @property
    def outputs(self) -> list[TensorSpec] | None:
        """None if only a run can tell."""
        specs = self._model.outputs()
        return None if specs is None else [_spec(*spec) for spec in specs]

    def run(self, inputs: Mapping[str, ArrayLike] | Path | None = None, **options: Option) -> Outputs:
        """Runs on arrays by name, on a file of them, or on seeded inputs (`seed=N`). A bad run raises RunError.

        float32 is accepted for any narrower float input. `options` are those of `npuscope run`, such as `sanitize`.
        """
        import numpy

        arrays = None
        if isinstance(inputs, str | os.PathLike):
            options["inputs"] = inputs
        elif inputs is not None:
            arrays = [_input(name, numpy.asarray(array)) for name, array in inputs.items()]
        answer, tensors = self._model.run(arrays, as_arguments(options))
        if status := answer.status():
            raise (IncompleteRunError if status == _INCOMPLETE else RunError)(Ledger(answer))
        outputs = Outputs()
        outputs.ledger = Ledger(answer)
        for (name, dtype, shape), data in tensors:
            outputs[name] = numpy.asarray(data).view(_dtype(dtype)).reshape(shape)
        return outputs


def run(model: Path, inputs: Mapping[str, ArrayLike] | Path | None = None, **options: Option) -> Outputs:
    """Loads a model and runs it once. See `Model.run`."""
    return Model(model, **options).run(inputs, **options)


def _input(name: str, array: NDArray[Any]) -> tuple[str, str, tuple[int, ...], NDArray[Any]]:
    if array.dtype.hasobject:
        raise InputError(f"input {name} holds Python objects, which no model takes")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return name, _name(array.dtype), array.shape, array.ravel().view("u1")


def _spec(name: str, dtype: str, shape: list[int]) -> TensorSpec:
    return TensorSpec(name, _dtype(dtype), tuple(shape))


@cache
def _name(dtype: numpy.dtype[Any]) -> str:
    return dtype.name


@cache
def _dtype(name: str) -> numpy.dtype[Any]:
    import ml_dtypes  # noqa: F401 (importing it teaches NumPy the names of bfloat16 and the 8-bit floats)
    import numpy

    return numpy.dtype(name)
