"""A model that is ready to run."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnhal._errors import InvalidArgumentError
from nnhal._execution import Execution
from nnhal._family import Family
from nnhal._instance import Compiled, Instance, check_count, check_seconds
from nnhal._tensors import Array, Arrays, Names, Port, Shape, TensorInfo, as_complex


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


def _in_order(
    names: Names, first: Sequence[ArrayLike], named: Mapping[str, ArrayLike]
) -> list[ArrayLike]:
    by_place = {names.places.get(name): value for name, value in named.items()}
    rest = range(len(first), len(names.names))
    if len(by_place) != len(named) or by_place.keys() != set(rest):
        given = [*names.names[: len(first)], *named]
        raise InvalidArgumentError(f"the model's inputs are {list(names.names)}, got {given}")
    return [*first, *(by_place[place] for place in rest)]


class Signatures(Mapping[str, "Model"]):
    """A file's signatures by their keys. Asking for one that cannot be loaded raises its error."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def __getitem__(self, key: str) -> Model:
        if key not in self:
            raise KeyError(f"{key!r} is not among the signatures {list(self)}")
        return Model(self._family, self._family.find(key))

    def __contains__(self, key: object) -> bool:
        return key in self._family.keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._family.keys)

    def __len__(self) -> int:
        return len(self._family.keys)

    def __repr__(self) -> str:
        return f"<signatures {list(self)}>"


class Model(Instance):
    """What `load` returns. Threads may share one, and their runs overlap."""

    def __init__(self, family: Family, compiled: Compiled | None) -> None:
        self._family = family
        self._own = compiled  # None if the file has several signatures, and none is the default.
        if compiled is not None:
            self._raise_warnings()

    @property
    def _compiled(self) -> Compiled:
        if self._own is None:
            raise self._family.no_default()
        return self._own

    @property
    def signatures(self) -> Mapping[str, Model]:
        """A model for each of the file's signatures. They share their weights and their state."""
        return Signatures(self._family)

    @property
    def signature(self) -> str | None:
        """The key of the one that this model runs."""
        return None if self._own is None else self._own.key

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._compiled.ports.inputs)

    @property
    def optional_inputs(self) -> tuple[str, ...]:
        """The names of those that have a default. A call may give any of them by name."""
        return tuple(self._family.optional_inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._compiled.ports.outputs)

    @property
    def device(self) -> str:
        """The name of the device that it runs on."""
        return self._compiled.device

    def __repr__(self) -> str:
        def listed(tensors: tuple[TensorInfo, ...]) -> str:
            return ", ".join(f"{tensor.dtype}{tensor.shape_signature}" for tensor in tensors)

        if self._own is None:
            return f"<nnhal.Model with the signatures {list(self.signatures)}>"
        return f"<nnhal.Model {listed(self.inputs)} -> {listed(self.outputs)} on {self.device}>"

    def __call__(self, /, *inputs: ArrayLike, **named: Any) -> Any:
        """Like `run`, with its options, but a model with one output gives that array itself.

        Inputs go in order, and those that are left by name. Such a name wins over an option's.
        """
        if named and (model := self._taking(named)) is not self:
            return model(*inputs, **named)
        ports = self._compiled.ports
        arrays: Sequence[ArrayLike] = inputs
        options = {}
        if named:
            for option in ("out", "deadline", "loop_timeout"):
                if option in named and ports.input_names.places.get(option, -1) < len(inputs):
                    options[option] = named.pop(option)
        if named:
            arrays = _in_order(ports.input_names, inputs, named)
        outputs = self._run(arrays, **options)
        return outputs[0] if len(outputs) == 1 else Arrays(outputs, ports.output_names)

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
        ports = self._compiled.ports
        if isinstance(inputs, Mapping):
            if (model := self._taking(inputs)) is not self:
                return model.run(inputs, out=out, deadline=deadline, loop_timeout=loop_timeout)
            inputs = _in_order(ports.input_names, (), inputs)
        return Arrays(self._run(inputs, out, deadline, loop_timeout), ports.output_names)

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
        native, ports = self._compiled.native, self._compiled.ports
        inputs = _completed(
            ports.inputs,
            _checked_shapes(ports.inputs, input_shapes, "input"),
            [port.default_shape for port in ports.inputs],
        )
        given = _checked_shapes(ports.outputs, output_shapes, "output")
        inferred = ports.output_shapes(native, inputs) if None in given else given
        outputs = _completed(ports.outputs, given, inferred)
        execution = Execution(self._compiled, inputs, outputs)
        self._family.adopt(execution)
        return execution

    def reset_state(self) -> None:
        """Makes the next run, of any signature, start from the initial state."""
        self._family.first().reset_state()

    @property
    def closed(self) -> bool:
        return self._family.closed

    def close(self) -> None:
        """Closes all signatures and their executions, which frees what the daemon holds for them.

        It waits up to a second for calls in other threads. Later ones raise InvalidArgumentError.
        """
        self._family.close()

    def _taking(self, names: Iterable[str]) -> Model:
        """The model that has inputs for the optional ones among `names`, compiled at first use."""
        if given := [name for name in names if name in self._family.optional_inputs]:
            compiled = self._family.find_with(given)
            if compiled is not self._own:
                return Model(self._family, compiled)
        return self

    def _run(
        self,
        inputs: Sequence[ArrayLike],
        out: Array | Sequence[Array] | None = None,
        deadline: float | None = None,
        loop_timeout: float | None = None,
    ) -> list[Array]:
        compiled = self._compiled
        if deadline is not None or loop_timeout is not None:
            check_seconds("deadline", deadline)
            check_seconds("loop_timeout", loop_timeout)
        check_count(compiled.ports.inputs, inputs, "input", "got")
        arrays = list(map(Port.to_stored, compiled.ports.inputs, inputs))
        ports = compiled.ports.outputs
        outputs: list[Any]
        if out is None:
            outputs = [
                None if shape is None else np.empty(shape, dtype)
                for shape, dtype in compiled.ports.output_layouts
            ]
        else:
            out = [out] if isinstance(out, np.ndarray) else out
            check_count(ports, out, "output", "`out` has")
            out = list(map(Port.check_destination, ports, out))
            outputs = [array if array.flags.c_contiguous else None for array in out]
        try:
            for index, lent in compiled.native.run(arrays, outputs, deadline, loop_timeout):
                outputs[index] = ports[index].view(*lent)
        finally:
            self._raise_warnings()
        if out is not None:
            return list(map(Port.deliver, ports, outputs, out))
        for index in compiled.ports.complex_outputs:
            outputs[index] = as_complex(outputs[index])
        return outputs
