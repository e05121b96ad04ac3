"""Writes a network as a model file for nnhal, in the operations that an exporter would use."""

from collections.abc import Sequence
from pathlib import Path
from typing import assert_never

import numpy as np
from known_models import Array

from gpu import network as nn
from gpu.model_message import Argument, ModelMessage, Tensor

_ACTIVATIONS = {"none": 0, "relu": 1, "relu6": 3}


def _dense(model: ModelMessage, layer: nn.Dense, x: Tensor) -> Tensor:
    shape = x.shape[0], len(layer.bias)
    return model.apply("FULLY_CONNECTED", [x, layer.weights, layer.bias, 0], shape)


def _attention(model: ModelMessage, layer: nn.SelfAttention, x: Tensor, mask: Tensor) -> Tensor:
    tokens, width = x.shape
    depth = width // layer.heads
    by_token, by_head = [1, tokens, layer.heads, depth], [1, layer.heads, tokens, depth]

    def heads_of(projection: nn.Dense) -> Tensor:
        y = model.apply("RESHAPE", [_dense(model, projection, x), by_token], by_token)
        return model.apply("TRANSPOSE", [y, [0, 2, 1, 3]], by_head)

    query, key, value = map(heads_of, (layer.query, layer.key, layer.value))
    square = [1, layer.heads, tokens, tokens]
    scores = model.apply("BATCH_MATMUL", [query, key, False, True], square)
    scores = model.apply("MUL", [scores, np.array([depth**-0.5], np.float32), 0], square)
    scores = model.apply("SOFTMAX", [model.apply("ADD", [scores, mask, 0], square), 1.0], square)
    y = model.apply("BATCH_MATMUL", [scores, value, False, False], by_head)
    y = model.apply("TRANSPOSE", [y, [0, 2, 1, 3]], by_token)
    return _dense(model, layer.output, model.apply("RESHAPE", [y, [tokens, width]], x.shape))


def _convolution(layer: nn.Convolution) -> tuple[str, list[Argument]]:
    rest: list[Argument] = [layer.bias, *[layer.size // 2] * 4, layer.stride, layer.stride]
    activation = _ACTIVATIONS[layer.activation]
    if layer.groups == 1:
        return "CONV_2D", [layer.weights.transpose(0, 2, 3, 1), *rest, activation]
    return "DEPTHWISE_CONV_2D", [layer.weights.transpose(1, 2, 3, 0), *rest, 1, activation]


def _lower(model: ModelMessage, node: nn.Node, inputs: list[Argument]) -> Argument:
    tensors = [each for each in inputs if isinstance(each, Tensor)]
    match layer := node.layer:
        case nn.Input():
            return model.input(node.shape, layer.example.dtype.name)
        case nn.Constant():
            return layer.value
        case nn.Convolution():
            kind, parameters = _convolution(layer)
            return model.apply(kind, inputs + parameters, node.shape)
        case nn.MaxPool():
            window = [layer.size // 2] * 4 + [layer.stride] * 2 + [layer.size] * 2
            return model.apply("MAX_POOL_2D", [*inputs, *window, 0], node.shape)
        case nn.Mean():
            return model.apply("MEAN", [*inputs, [1, 2], 0], node.shape)
        case nn.Add():
            return model.apply("ADD", [*inputs, _ACTIVATIONS[layer.activation]], node.shape)
        case nn.Dense():
            return _dense(model, layer, *tensors)
        case nn.Embedding():
            return model.apply("GATHER", [layer.table, 0, *inputs], node.shape)
        case nn.LayerNorm():
            arguments = [*inputs, layer.gains, layer.biases, layer.epsilon]
            return model.apply("LAYER_NORM", arguments, node.shape)
        case nn.Gelu():
            return model.apply("GELU", [*inputs, False], node.shape)
        case nn.SelfAttention():
            return _attention(model, layer, *tensors)
        case _:
            assert_never(layer)


def write(network: nn.Network, path: Path) -> None:
    model = ModelMessage()
    results: dict[nn.Node, Argument] = {}
    for node in network.nodes:
        results[node] = _lower(model, node, [results[each] for each in node.inputs])
    output = results[network.nodes[-1]]
    assert isinstance(output, Tensor)
    model.write(path, output)


def write_trivial(inputs: Sequence[Array], output_size: int, path: Path) -> None:
    """A model that fills its output with the sum of its inputs' first elements."""
    model = ModelMessage()
    total: Argument = np.ones(1, np.float32)
    for array in inputs:
        x = model.input([array.size], array.dtype.name)
        first = model.apply("SLICE", [x, [0], [1]], [1], x.dtype)
        total = model.apply("ADD", [model.apply("CAST", [first], [1]), total, 0], [1])
    model.write(path, model.apply("TILE", [total, [output_size]], [output_size]))
