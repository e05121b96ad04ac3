"""A model that is ready to run."""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnhal import _native
from nnhal._errors import InvalidArgumentError
from nnhal._execution import Execution
from nnhal._instance import Instance, check_count, check_seconds
from nnhal._ports import Ports, names_of
from nnhal._tensors import Array, Arrays, Port, Shape, TensorInfo


def _checked_shapes(
    ports: Sequence[Port], shapes: Sequence[Sequence[int] | None] | None, noun: str
) -> list[Shape | None]:
    if shapes is None:
        return [None] * len(ports)
    check_count(ports, shapes, noun, f"`{noun}_shapes` has")
    checked = [None if shape is None else tuple(map(operator.index, shape)) for shape in shapes]
    for port, shape in zip(ports, checked, strict=True):
        if shape is not None:
            port.check_shape(shape)
            if not all(0 <= size < 2**31 for size in shape):
                raise port.error(f"cannot have the shape {list(shape)}")
    return checked


def _completed(
    ports: Sequence[Port], given: Sequence[Shape | None], defaults: Sequence[Shape | None]
) -> list[Shape]:
    shapes = []
    for port, shape, default in zip(ports, given, defaults, strict=True):
        chosen = default if shape is None else shape
        if chosen is None:
            raise port.error("has no fixed shape, so the execution must be given one")
        shapes.append(chosen)
    return shapes


class Model(Instance):
    """What `load` returns. Threads may share one, and their runs overlap."""

    def __init__(self, native: _native.Instance, ports: Ports) -> None:
        super().__init__(native, ports)
        self._device = native.device()
        self._output_names = names_of(ports.outputs)
        self._layouts = [(port.fixed_shape, port.info.dtype) for port in ports.outputs]
        self._executions: weakref.WeakSet[Execution] = weakref.WeakSet()
        self._executions_lock = threading.RLock()
        self._raise_warnings()

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._ports.inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._ports.outputs)

    @property
    def device(self) -> str:
        """The name of the device that it runs on."""
        return self._device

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
            names = list(names_of(self._ports.inputs))
            if len(inputs) != len(names) or inputs.keys() != set(names):
                raise InvalidArgumentError(f"the model's inputs are {names}, got {list(inputs)}")
            inputs = [inputs[name] for name in names]
        return Arrays(self._run(inputs, out, deadline, loop_timeout), self._output_names)

    def execution(
        self,
        input_shapes: Sequence[Sequence[int] | None] | None = None,
        output_shapes: Sequence[Sequence[int] | None] | None = None,
    ) -> Execution:
        """Buffers to fill in place.

        Args:
            input_shapes: A shape for each input, or None for the one in `inputs`.
            output_shapes: A shape for each output, or None for the one that the inputs' give.
        """
        ports = self._ports
        inputs = _completed(
            ports.inputs,
            _checked_shapes(ports.inputs, input_shapes, "input"),
            [port.default_shape for port in ports.inputs],
        )
        given = _checked_shapes(ports.outputs, output_shapes, "output")
        inferred = ports.output_shapes(self._native, inputs) if None in given else given
        outputs = _completed(ports.outputs, given, inferred)
        with self._executions_lock:
            execution = Execution(self._native, ports, inputs, outputs)
            self._executions.add(execution)
        return execution

    def close(self) -> None:
        """Closes the model and its executions, which frees all that the daemon holds for them.

        It waits for the calls in other threads. Later ones raise InvalidArgumentError.
        """
        super().close()
        with self._executions_lock:
            executions = list(self._executions)
        for execution in executions:
            execution.close()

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
        check_count(self._ports.inputs, inputs, "input", "got")
        arrays = list(map(Port.to_stored, self._ports.inputs, inputs))
        ports = self._ports.outputs
        outputs: list[Any]
        if out is None:
            outputs = [
                None if shape is None else np.empty(shape, dtype) for shape, dtype in self._layouts
            ]
        else:
            out = [out] if isinstance(out, np.ndarray) else out
            check_count(ports, out, "output", "`out` has")
            out = list(map(Port.check_destination, ports, out))
            outputs = [array if array.flags.c_contiguous else None for array in out]
        try:
            for index, lent in self._native.run(arrays, outputs, deadline, loop_timeout):
                outputs[index] = ports[index].view(*lent)
        finally:
            self._raise_warnings()
        return outputs if out is None else list(map(Port.deliver, ports, outputs, out))
