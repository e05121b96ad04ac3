"""A model that is ready to run."""

from __future__ import annotations

import contextlib
import itertools
import operator
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnhal import _native
from nnhal._compilation import Compilation, Compiler, check_seconds
from nnhal._errors import InvalidArgumentError, UnsupportedError
from nnhal._execution import Execution
from nnhal._tensors import Array, Arrays, Port, Shape, TensorInfo

_MOST_SHAPES_KEPT = 8


def _check_count(ports: Sequence[Port], given: Sequence[object], noun: str, what: str) -> None:
    if len(given) != len(ports):
        has = f"{len(ports)} {noun}" + ("" if len(ports) == 1 else "s")
        raise InvalidArgumentError(f"the model has {has}, but {what} {len(given)}")


def _checked_shapes(
    ports: Sequence[Port], shapes: Sequence[Sequence[int]] | None, noun: str
) -> tuple[Shape, ...]:
    if shapes is None:
        return ()
    _check_count(ports, shapes, noun, f"`{noun}_shapes` has")
    checked = tuple(tuple(map(operator.index, shape)) for shape in shapes)
    for port, shape in zip(ports, checked, strict=True):
        port.check_shape(shape)
        if not all(0 <= size < 2**31 for size in shape):
            raise port.error(f"cannot have the shape {list(shape)}")
    return checked


class Model:
    """What `load` returns. Threads may share one, and their runs overlap."""

    def __init__(
        self,
        loaded: _native.LoadedModel,
        compiler: Compiler,
        input_shapes: Sequence[Sequence[int]] | None,
        deadline: float | None,
    ) -> None:
        fields = loaded.inputs()
        self._resizable = [bool(each["signature"]) for each in fields]
        declared = [Port("input", *numbered) for numbered in enumerate(fields)]
        shapes = _checked_shapes(declared, input_shapes, "input")
        if shapes or loaded.initial_state():
            loaded = loaded.reimport(self._resized_only(shapes), True)
        self._compiler = compiler
        self._first = Compilation(loaded, compiler(loaded, deadline))
        self._inputs = self._first.own_inputs
        self._output_names = tuple(port.info.name for port in self._first.own_outputs)

        self._source = loaded if any(self._resizable) else None
        self._first_shapes = self._resized_only([port.fixed_shape or () for port in self._inputs])
        self._compiling = threading.Lock()
        self._by_shapes: dict[tuple[Shape, ...], Compilation] = {}  # The latest comes last.
        self._for_any_shape: Compilation | None = None
        self._may_stay_open = not self._first.initial_state

        self._state_lock = threading.Lock()
        self._state: list[Array] | None = None

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._first.own_outputs)

    @property
    def device(self) -> str:
        """The name of the device that it runs on."""
        return self._first.compiled.device()

    @property
    def is_stateful(self) -> bool:
        """Whether each run goes on from the last, as in an LSTM. Such runs take turns."""
        return bool(self._first.initial_state)

    def __repr__(self) -> str:
        def listed(tensors: tuple[TensorInfo, ...]) -> str:
            return ", ".join(f"{tensor.dtype}{tensor.shape_signature}" for tensor in tensors)

        return f"<nnhal.Model {listed(self.inputs)} -> {listed(self.outputs)} on {self.device}>"

    def __call__(
        self,
        *inputs: ArrayLike,
        out: Array | Sequence[Array] | None = None,
        deadline: float | None = None,
        loop_timeout: float | None = None,
    ) -> Any:
        """Like `run`, but a model with one output gives that array itself."""
        outputs = self._run(inputs, out, deadline, loop_timeout)
        return outputs[0] if len(outputs) == 1 else Arrays(outputs, self._output_names)

    def run(
        self,
        inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike],
        *,
        out: Array | Sequence[Array] | None = None,
        deadline: float | None = None,
        loop_timeout: float | None = None,
    ) -> Arrays:
        """Runs the model once, on inputs that are given in order or by name.

        Args:
            out: An array for each output, to be filled instead of new ones.
            deadline: Seconds from now, after which DeadlineExceededError is raised.
            loop_timeout: The seconds that each WHILE may take: 2 by default, and at most 15.
        """
        if isinstance(inputs, np.ndarray):
            raise InvalidArgumentError("`run` takes a list or a dict of arrays, not one array")
        if isinstance(inputs, Mapping):
            names = [port.info.name for port in self._inputs]
            if len(inputs) != len(names) or inputs.keys() != set(names):
                raise InvalidArgumentError(f"the model's inputs are {names}, got {list(inputs)}")
            inputs = [inputs[name] for name in names]
        return Arrays(self._run(inputs, out, deadline, loop_timeout), self._output_names)

    def execution(
        self,
        input_shapes: Sequence[Sequence[int]] | None = None,
        output_shapes: Sequence[Sequence[int]] | None = None,
    ) -> Execution:
        """Buffers to fill in place. Shapes are needed only where the model leaves them open."""
        shapes = _checked_shapes(self._inputs, input_shapes, "input")
        compilation = self._compilation_at(shapes, None, exact=True) if shapes else self._first
        results = _checked_shapes(compilation.own_outputs, output_shapes, "output")
        return Execution(compilation, shapes, results)

    def reset_state(self) -> None:
        """Makes the next run start from the initial state."""
        with self._state_lock:
            self._state = None

    def _run(
        self,
        inputs: Sequence[ArrayLike],
        out: Array | Sequence[Array] | None,
        deadline: float | None,
        loop_timeout: float | None,
    ) -> list[Array]:
        if deadline is not None or loop_timeout is not None:
            check_seconds("deadline", deadline)
            check_seconds("loop_timeout", loop_timeout)
        _check_count(self._inputs, inputs, "input", "got")
        arrays = list(map(Port.to_stored, self._inputs, inputs))
        compilation = self._first
        if self._source is not None:
            started = time.monotonic()
            compilation = self._compilation_at([array.shape for array in arrays], deadline)
            if deadline is not None:
                deadline -= time.monotonic() - started
        ports = compilation.own_outputs
        targets: Sequence[Array] = ()
        if out is not None:
            targets = [out] if isinstance(out, np.ndarray) else out
            _check_count(ports, targets, "output", "`out` has")
            targets = list(map(Port.check_destination, ports, targets))

        if not compilation.initial_state:
            outputs = compilation.run(arrays, targets, deadline, loop_timeout)
        else:
            with self._state_lock:
                arrays += self._state_for(compilation)
                outputs = compilation.run(arrays, targets, deadline, loop_timeout)
                outputs, self._state = outputs[: len(ports)], outputs[len(ports) :]
        return list(map(Port.deliver, ports, outputs, targets or itertools.repeat(None)))

    def _state_for(self, compilation: Compilation) -> list[Array]:
        initial = compilation.initial_state
        if self._state is None:
            return initial
        if [value.shape for value in self._state] != [value.shape for value in initial]:
            raise InvalidArgumentError("these shapes need another state; call reset_state first")
        return self._state

    def _resized_only(self, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        pairs = zip(shapes, self._resizable, strict=False)
        return tuple(shape if is_resizable else () for shape, is_resizable in pairs)

    def _compilation_at(
        self, shapes: Sequence[Shape], deadline: float | None, *, exact: bool = False
    ) -> Compilation:
        key = self._resized_only(shapes)
        if self._source is None or key == self._first_shapes:
            return self._first
        # A RESHAPE to [n, -1] can tell the second size of an empty tensor only at import.
        exact = exact or any(0 in shape for shape in key)
        with self._compiling:
            if not exact and (for_any := self._compile_for_any_shape(self._source, deadline)):
                return for_any
            compilation = self._by_shapes.pop(key, None)
            if compilation is None:
                loaded = self._source.reimport(key, True)
                compilation = Compilation(loaded, self._compiler(loaded, deadline))
            self._by_shapes[key] = compilation
            if len(self._by_shapes) > _MOST_SHAPES_KEPT:
                del self._by_shapes[next(iter(self._by_shapes))]
            return compilation

    def _compile_for_any_shape(
        self, source: _native.LoadedModel, deadline: float | None
    ) -> Compilation | None:
        """One whose shapes share their weights in the daemon, if the operators allow that."""
        if self._may_stay_open:
            signatures = [port.info.shape_signature or () for port in self._inputs]
            shapes = [tuple(size or 0 for size in signature) for signature in signatures]
            with contextlib.suppress(UnsupportedError, InvalidArgumentError):
                loaded = source.reimport(self._resized_only(shapes), False)
                self._for_any_shape = Compilation(loaded, self._compiler(loaded, deadline))
            self._may_stay_open = False
        return self._for_any_shape
