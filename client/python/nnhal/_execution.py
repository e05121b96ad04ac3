"""Runs on buffers that are filled in place."""

import threading
from collections.abc import Sequence

from nnhal._compilation import Compilation, check_seconds
from nnhal._errors import InvalidArgumentError
from nnhal._tensors import Array, Arrays, Port, Shape


def _complete_shapes(ports: list[Port], given: Sequence[Shape]) -> list[Shape]:
    shapes = []
    for index, port in enumerate(ports):
        shape = given[index] if index < len(given) else port.fixed_shape
        if shape is None:
            raise port.error("has no fixed shape, so the execution must be given one")
        shapes.append(shape)
    return shapes


def _named(ports: list[Port], arrays: list[Array]) -> Arrays:
    return Arrays(arrays[: len(ports)], tuple(port.info.name for port in ports))


class Execution:
    """A run that is set up once, on arrays in memory that the daemon shares. Nothing is copied.

    Model.execution makes one. Fill `inputs`, call `run`, and read `outputs`, which the next run
    overwrites. Each thread needs its own. A stateful model has a separate state in each.
    """

    def __init__(
        self,
        compilation: Compilation,
        input_shapes: Sequence[Shape],
        output_shapes: Sequence[Shape],
    ) -> None:
        self._compilation = compilation
        ports = (compilation.inputs, compilation.outputs)
        shapes = list(map(_complete_shapes, ports, (input_shapes, output_shapes)))
        self._native, *memory = compilation.compiled.create_execution(*shapes)
        inputs, outputs = (list(map(Port.view, ports[i], memory[i], shapes[i])) for i in (0, 1))
        self._inputs = _named(compilation.own_inputs, inputs)
        self._outputs = _named(compilation.own_outputs, outputs)
        self._state = inputs[len(self._inputs) :]
        self._next_state = outputs[len(self._outputs) :]
        self._running = threading.Lock()
        self.reset_state()

    @property
    def inputs(self) -> Arrays:
        """Write into these, as in `inputs[0][...] = picture`."""
        return self._inputs

    @property
    def outputs(self) -> Arrays:
        return self._outputs

    def run(self, *, deadline: float | None = None, loop_timeout: float | None = None) -> Arrays:
        """Runs the model on `inputs`, and returns `outputs`. The options are Model.run's."""
        check_seconds("deadline", deadline)
        check_seconds("loop_timeout", loop_timeout)
        if not self._running.acquire(blocking=False):
            raise InvalidArgumentError("the execution is running; each thread needs its own")
        try:
            self._native.run(deadline, loop_timeout)
            for state, following in zip(self._state, self._next_state, strict=True):
                state[...] = following
        finally:
            self._running.release()
            self._compilation.raise_warnings()
        return self._outputs

    def reset_state(self) -> None:
        """Makes the next run start from the model's initial state."""
        with self._running:
            for state, initial in zip(self._state, self._compilation.initial_state, strict=True):
                state[...] = initial
