"""Runs on buffers that are filled in place."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from nnhal._errors import InvalidArgumentError
from nnhal._instance import Compiled, Instance, check_seconds
from nnhal._tensors import Arrays, Port, Shape


class Execution(Instance):
    """A run that is set up once, on arrays in memory that the daemon shares. Nothing is copied.

    Model.execution makes one. Fill `inputs`, call `run`, and read `outputs`, which the next run
    overwrites. Each thread needs its own. A stateful model has a separate state in each.
    """

    def __init__(
        self, model: Compiled, input_shapes: Sequence[Shape], output_shapes: Sequence[Shape]
    ) -> None:
        native, memory = model.native.create_execution(input_shapes, output_shapes)
        self._own = replace(model, native=native)
        ports = model.ports
        inputs = map(Port.view, ports.inputs, memory, input_shapes)
        outputs = map(Port.view, ports.outputs, memory[len(ports.inputs) :], output_shapes)
        self._inputs = Arrays(inputs, ports.input_names)
        self._outputs = Arrays(outputs, ports.output_names)
        self._running = threading.Lock()

    @property
    def _compiled(self) -> Compiled:
        return self._own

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
            self._own.native.run_execution(deadline, loop_timeout)
        finally:
            self._running.release()
            self._raise_warnings()
        return self._outputs
