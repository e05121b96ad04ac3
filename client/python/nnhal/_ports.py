"""Which of a model's inputs and outputs are the caller's, and which carry state."""

from collections.abc import Sequence

from nnhal import _native
from nnhal._tensors import Names, Port, Shape, whole_shape


class Ports:
    """Each list is numbered as the caller sees it."""

    def __init__(self, source: _native.Source) -> None:
        inputs, outputs = source.inputs(), source.outputs()
        links = source.links()
        self._initial_shapes = {fed: tuple(shape) for _, fed, _, shape in links}
        self._fed_back = {output for _, _, output, _ in links}

        own_inputs = (each for i, each in enumerate(inputs) if i not in self._initial_shapes)
        own_outputs = (each for i, each in enumerate(outputs) if i not in self._fed_back)
        self.inputs = [Port("input", *numbered) for numbered in enumerate(own_inputs)]
        self.outputs = [Port("output", *numbered) for numbered in enumerate(own_outputs)]
        self.state = [
            Port("state", index, {**inputs[fed], "name": name, "shape": list(shape)})
            for index, (name, fed, _, shape) in enumerate(links)
        ]
        self.input_names = Names(self.inputs)
        self.output_names = Names(self.outputs)
        self.state_names = Names(self.state)
        self.complex_outputs = [i for i, port in enumerate(self.outputs) if port.info.is_complex]
        self.output_layouts = [(port.fixed_shape, port.info.dtype) for port in self.outputs]

    def output_shapes(
        self, instance: _native.Instance, input_shapes: Sequence[Shape]
    ) -> list[Shape | None]:
        """What a run from the initial state gives. None is a shape that follows the data."""
        if all(port.fixed_shape is not None for port in self.outputs) or (
            list(input_shapes) == [port.default_shape for port in self.inputs]
            and all(port.fixed_shape is not None for port in self.state)
        ):
            return [port.default_shape for port in self.outputs]
        shapes = list(input_shapes)
        for index, shape in sorted(self._initial_shapes.items()):
            shapes.insert(index, shape)
        inferred = enumerate(instance.infer_shapes(shapes))
        return [whole_shape(shape) for i, shape in inferred if i not in self._fed_back]
