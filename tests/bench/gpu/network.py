"""A network in no runtime's terms, so that it is described once and written out for each."""

from dataclasses import dataclass, field
from typing import Literal

from known_models import Array

Activation = Literal["none", "relu", "relu6"]
Precision = Literal["exact", "reduced"]


@dataclass(frozen=True)
class Input:
    example: Array


@dataclass(frozen=True)
class Constant:
    value: Array


@dataclass(frozen=True)
class Convolution:
    """Square, and padded by half its size on every side."""

    weights: Array  # By output, input, row and column. A depthwise one has 1 input.
    bias: Array
    stride: int
    activation: Activation

    @property
    def size(self) -> int:
        return int(self.weights.shape[-1])

    @property
    def groups(self) -> int:
        return len(self.bias) if self.weights.shape[1] == 1 else 1


@dataclass(frozen=True)
class MaxPool:
    """Padded as a convolution is."""

    size: int
    stride: int


@dataclass(frozen=True)
class Mean:
    """Over all pixels."""


@dataclass(frozen=True)
class Add:
    activation: Activation = "none"


@dataclass(frozen=True)
class Dense:
    weights: Array  # By output and input.
    bias: Array


@dataclass(frozen=True)
class Embedding:
    table: Array


@dataclass(frozen=True)
class LayerNorm:
    gains: Array
    biases: Array
    epsilon: float


@dataclass(frozen=True)
class Gelu:
    """With erf."""


@dataclass(frozen=True)
class SelfAttention:
    """Takes the tokens, and a mask of shape [1, 1, 1, tokens] that is added to the scores."""

    heads: int
    query: Dense
    key: Dense
    value: Dense
    output: Dense


Layer = (
    Input
    | Constant
    | Convolution
    | MaxPool
    | Mean
    | Add
    | Dense
    | Embedding
    | LayerNorm
    | Gelu
    | SelfAttention
)


@dataclass(frozen=True, eq=False)
class Node:
    """A layer and its one result. A picture is NHWC, and tokens are the rows of a matrix."""

    layer: Layer
    inputs: tuple["Node", ...]
    shape: tuple[int, ...]


@dataclass
class Network:
    nodes: list[Node] = field(default_factory=list)  # In order. The last one is the output.

    def add(self, layer: Layer, *inputs: Node) -> Node:
        self.nodes.append(Node(layer, inputs, _result_shape(layer, inputs)))
        return self.nodes[-1]

    @property
    def examples(self) -> list[Array]:
        return [node.layer.example for node in self.nodes if isinstance(node.layer, Input)]

    @property
    def takes_picture(self) -> bool:
        return any(isinstance(node.layer, Convolution) for node in self.nodes)


def _result_shape(layer: Layer, inputs: tuple[Node, ...]) -> tuple[int, ...]:
    if isinstance(layer, Input):
        return layer.example.shape
    if isinstance(layer, Constant):
        return layer.value.shape
    shape = inputs[0].shape
    match layer:
        case Convolution() | MaxPool():
            side = -(-shape[1] // layer.stride)
            return 1, side, side, len(layer.bias) if isinstance(layer, Convolution) else shape[-1]
        case Mean():
            return 1, shape[-1]
        case Dense():
            return shape[0], len(layer.bias)
        case Embedding():
            return shape[0], layer.table.shape[1]
        case _:
            return shape
