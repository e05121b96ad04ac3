"""Turns a case into a model, and says how closely its results must agree."""

from dataclasses import replace
from typing import Any

import numpy as np
from tflite_files import Graph, make

from import_cases.case import Case, Tensor

# What the types that follow a test's become, where that is not the test's own.
FOLLOWERS = {
    "weights": {"int16": "int8", "hybrid": "int8"},
    "fine_weights": {"int8": "int16", "hybrid": "int8"},
    "norm_weights": {"int8": "int16"},
    "cell": {"int8": "int16"},
    "bias": {"int8": "bias32", "uint8": "bias32", "int16": "bias64"},
}
QUANTIZED = ("int4", "int8", "uint8", "int16", "bias32", "bias64")


def kind_of(tensor: Tensor, test_type: str) -> str:
    own = "float32" if test_type == "hybrid" else test_type
    if tensor.type in FOLLOWERS:
        return FOLLOWERS[tensor.type].get(test_type, own)
    return tensor.type or own


def quantization(tensor: Tensor, kind: str) -> Any:
    count = 1 if tensor.channel_axis is None else tensor.shape[tensor.channel_axis]
    is_fine = kind in ("int16", "bias64")
    scale = tensor.scale / (256 if is_fine else 1)
    zero_point = 0 if is_fine else tensor.zero_point + (128 if kind == "uint8" else 0)
    return make(
        "QuantizationParameters",
        scale=[scale * (1 + channel / 8) for channel in range(count)],
        zeroPoint=[zero_point] * count,
        quantizedDimension=tensor.channel_axis or 0,
    )


def seeded(tensor: Tensor, kind: str, element: str, rng: np.random.Generator) -> Any:
    if tensor.values is not None and tensor.type:
        return tensor.values
    steps = tensor.values
    if steps is None:
        steps = rng.integers(tensor.lowest, tensor.highest + 1, tensor.shape)
    if kind.startswith("float"):
        steps = (steps + 0.37) * tensor.scale
    elif kind.startswith("complex"):
        steps = (steps + 0.37 + 1j * rng.integers(-127, 128, tensor.shape)) * tensor.scale
    elif kind == "bool":
        steps = steps % 3 == 0
    elif kind in ("int16", "bias64"):
        steps = steps * 256 + rng.integers(0, 256, tensor.shape)
    elif element == "uint8":
        steps = steps + 128
    elif kind == "huge" and tensor.lowest < 0 < tensor.highest:  # A divisor stays small.
        steps = steps + np.where(steps % 2 == 0, 2**55, -(2**55))
    return np.array(steps).astype(element)


def build(case: Case, test_type: str) -> tuple[Graph, list[Any]]:
    rng = np.random.default_rng(1)
    graph = Graph()
    inputs = []

    def add(tensor: Tensor | None, is_result: bool = False) -> int:
        if tensor is None:
            return -1
        kind = kind_of(tensor, test_type)
        element = kind.removeprefix("raw_").replace("bias", "int").replace("huge", "int64")
        index = graph.tensor(element, tensor.shape, isVariable=tensor.variable)
        if kind in QUANTIZED:
            graph.tensors[index].quantization = quantization(tensor, kind)
        if is_result or tensor.variable:
            return index
        values = seeded(tensor, kind, element.replace("int4", "int8"), rng)
        if kind == "int4":
            values = values.ravel()[::2] & 15 | values.ravel()[1::2] << 4
        if tensor.constant:
            graph.data[index] = values.tobytes()
        else:
            graph.inputs.append(index)
            inputs.append(values)
        return index

    sources = [add(tensor) for tensor in case.inputs]
    graph.outputs = [add(tensor, is_result=True) for tensor in case.outputs]
    node = graph.node(case.builtin, sources, graph.outputs, case.table, **case.options)
    node.customOptions = list(case.custom_options) or None
    if test_type == "int8":
        node.intermediates = [add(replace(t, shape=(0,)), True) for t in case.intermediates]
    return graph, inputs


def tolerance(case: Case, test_type: str, output: Tensor, expected: Any) -> float:
    if test_type == "hybrid":  # LiteRT rounds the activations to 8 bits, and nnhal does not.
        return 0.02 * float(np.abs(expected).max())
    steps = {"int8": case.int8_steps, "uint8": case.int8_steps, "int16": case.int16_steps}
    return steps.get(kind_of(output, test_type), 1e-5)


def limits_of(case: Case, test_type: str, expected: list[Any]) -> list[float]:
    return [tolerance(case, test_type, *pair) for pair in zip(case.outputs, expected, strict=True)]
