"""A model that is compiled at one set of input shapes, and how it is run."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from nnhal import _native
from nnhal._errors import FallbackWarning, InvalidArgumentError
from nnhal._tensors import Array, Port

Compiler: TypeAlias = Callable[[_native.LoadedModel, float | None], _native.CompiledModel]


def check_seconds(name: str, seconds: float | None) -> None:
    if seconds is not None and seconds != seconds:
        raise InvalidArgumentError(f"{name} must be a number of seconds, got {seconds}")


def _callers_level() -> int:
    """The `stacklevel`, for the function that calls this, of the first frame outside nnhal."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


class Compilation:
    """Its last inputs and outputs are the state, if there is any."""

    def __init__(self, loaded: _native.LoadedModel, compiled: _native.CompiledModel) -> None:
        self.compiled = compiled
        self.inputs = [Port("input", *numbered) for numbered in enumerate(loaded.inputs())]
        self.outputs = [Port("output", *numbered) for numbered in enumerate(loaded.outputs())]
        initial = loaded.initial_state()
        self.initial_state = [
            np.frombuffer(value, port.info.dtype).reshape(port.fixed_shape or ())
            for value, port in zip(reversed(initial), reversed(self.inputs), strict=False)
        ][::-1]
        self.own_inputs = self.inputs[: len(self.inputs) - len(initial)]
        self.own_outputs = self.outputs[: len(self.outputs) - len(initial)]
        shapes = [port.fixed_shape for port in self.outputs]
        self._layouts = [
            (shape, port.info.dtype)
            for shape, port in zip(shapes, self.outputs, strict=True)
            if shape is not None and None not in shapes
        ]
        self.raise_warnings()

    def raise_warnings(self) -> None:
        for message in self.compiled.take_warnings():
            warnings.warn(message, FallbackWarning, stacklevel=_callers_level())

    def run(
        self,
        inputs: list[Array],
        out: Sequence[Array],
        deadline: float | None,
        loop_timeout: float | None,
    ) -> list[Array]:
        """The outputs are the arrays of `out` wherever those will do."""
        try:
            if not self._layouts:
                results = self.compiled.run(inputs, deadline, loop_timeout)
                return [
                    port.view(memory, tuple(shape))
                    for port, (memory, shape) in zip(self.outputs, results, strict=True)
                ]
            outputs = [np.empty(shape, dtype) for shape, dtype in self._layouts]
            for index, array in enumerate(out):
                if (array.shape, array.dtype) == self._layouts[index] and array.flags.c_contiguous:
                    outputs[index] = array
            self.compiled.run_on(inputs, outputs, deadline, loop_timeout)
            return outputs
        finally:
            self.raise_warnings()
