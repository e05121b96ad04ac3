"""Activations with a scale per channel, and those of 16 bits with a zero point."""

from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate
from import_graphs import F, reals
from programs import BUILD, NNHAL, run
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, make, run_litert, save

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

SHAPE = (3, 2, 3)


def steps(scales: list[float], zero_points: list[int], axis: int = 0) -> Any:
    return make(
        "QuantizationParameters", scale=scales, zeroPoint=zero_points, quantizedDimension=axis
    )


def assert_agrees_everywhere(
    graph: Graph, inputs: list[Any], target: str, atol: Any = 1e-5
) -> None:
    file = encode(graph)
    expected = run_litert(file, inputs)
    for device in ("cpu", "reference"):
        assert_close(list(nnhal.load(file, device=device).run(inputs)), expected, atol)
    delegate = load_delegate(str(BUILD / "lib/libnnhal_delegate.so"), {"target": target})
    assert_close(run_litert(file, inputs, delegate=delegate), expected, atol)


@pytest.mark.parametrize(
    ("kind", "zero_points", "axis"),
    [("int8", [0, 0, 0], 0), ("int8", [-9, 0, 99], 2), ("uint8", [128, 3, 250], 0)],
)
def test_quantizes_each_channel(kind: str, zero_points: Any, axis: int, shared_daemon: str) -> None:
    graph = Graph()
    signature = [3, -1, 3]
    quantization = steps([1 / 256, 1 / 16, 1 / 2], zero_points, axis)
    stored = graph.tensor(kind, SHAPE, quantization=quantization, shapeSignature=signature)
    graph.node("QUANTIZE", [graph.input(F, SHAPE, shapeSignature=signature)], [stored])
    graph.outputs = [stored, graph.apply("DEQUANTIZE", [stored], F, signature)]
    values = np.round(reals(3, 7, 3) * 32) / 32  # Many lie halfway between two steps.
    assert_agrees_everywhere(graph, [values], shared_daemon)


def test_an_input_may_have_a_scale_per_channel(shared_daemon: str) -> None:
    graph = Graph()
    stored = graph.input("int8", SHAPE, quantization=steps([0.1, 0.3], [5, -7], 1))
    graph.outputs = [graph.apply("DEQUANTIZE", [stored], F, SHAPE)]
    assert_agrees_everywhere(graph, [(reals(*SHAPE) * 127).astype(np.int8)], shared_daemon)


@pytest.mark.parametrize("kind", ["int8", "uint8"])
def test_softmax_may_give_16_bits(kind: str, shared_daemon: str) -> None:
    graph = Graph()
    logits = graph.input(kind, SHAPE, quantization=steps([0.02], [0]))
    graph.outputs = [graph.tensor("int16", SHAPE, quantization=steps([2**-16], [-32768]))]
    graph.node("SOFTMAX", [logits], graph.outputs, "Softmax", beta=0.7)
    assert_agrees_everywhere(graph, [(abs(reals(*SHAPE)) * 127).astype(kind)], shared_daemon, 2)


@pytest.mark.parametrize("axis", [1, 3, -1])
def test_the_scales_must_fit_their_axis(axis: int) -> None:
    graph = Graph()
    stored = graph.input("int8", SHAPE, quantization=steps([1, 2, 3], [0, 0, 0], axis))
    graph.outputs = [graph.apply("DEQUANTIZE", [stored], F, SHAPE)]
    assert "cannot have 3 scales" in run(NNHAL, "validate", *save(encode(graph), [])).stderr
