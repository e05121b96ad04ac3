"""The composites of litert-torch, in a file and through the delegate."""

from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate
from flatbuffers import flexbuffers
from import_graphs import F, reals, taking
from programs import BUILD
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, run_litert

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

NORM = "odml.rms_norm"
ATTENTION = "odml.scaled_dot_product_attention"


def norm_of(shape: Any, gains: Any, epsilon: float) -> Graph:
    graph, (x, w) = taking((F, shape), (F, gains))
    column = (*shape[:-1], 1)
    squares = [graph.apply("SQUARE", [x], F, shape), graph.constant([-1])]
    mean = graph.apply("MEAN", squares, F, column, "Reducer", keepDims=True)
    mean = graph.apply("ADD", [mean, graph.constant(epsilon, F)], F, column, "Add")
    x = graph.apply("MUL", [x, graph.apply("RSQRT", [mean], F, column)], F, shape, "Mul")
    graph.outputs = [graph.apply("MUL", [x, w], F, shape, "Mul")]
    return graph


def attention_of(shapes: Any, scale: float, cap: float | None = None) -> Graph:
    graph, (*tensors, mask) = taking(*((F, shape) for shape in shapes))

    def apply(builtin: str, inputs: list[int], table: str = "", **options: Any) -> int:
        return graph.apply(builtin, inputs, F, (-1,) * 4, table, **options)

    heads, order = shapes[0][2], graph.constant([0, 2, 1, 3])
    queries, keys, values = (
        apply("GATHER", [apply("TRANSPOSE", [tensor, order]), picked], "Gather", axis=1)
        for tensor, shape in zip(tensors, shapes[:3], strict=True)
        for picked in [graph.constant(np.arange(heads) * shape[2] // heads)]
    )
    scores = apply("BATCH_MATMUL", [queries, keys], "BatchMatMul", adjY=True)
    scores = apply("MUL", [scores, graph.constant(scale, F)], "Mul")
    if cap:
        scores = apply("TANH", [apply("DIV", [scores, graph.constant(cap, F)], "Div")])
        scores = apply("MUL", [scores, graph.constant(cap, F)], "Mul")
    shares = apply("SOFTMAX", [apply("ADD", [scores, mask], "Add")], "Softmax", beta=1)
    graph.outputs = [
        apply("TRANSPOSE", [apply("BATCH_MATMUL", [shares, values], "BatchMatMul"), order])
    ]
    return graph


PLAIN = [(2, 3, 2, 4), (2, 5, 2, 4), (2, 5, 2, 4), (2, 1, 3, 5)]
GROUPED = [(1, -3, 6, 4), (1, -5, 2, 4), (1, -5, 2, 4), (1, 1, -3, -5)]


@pytest.mark.parametrize(
    ("name", "attributes", "version", "inner", "is_known"),
    [
        (NORM, {"epsilon": 0.25}, 0, norm_of((2, -3, 8), (8,), 0.25), True),
        (NORM, {"epsilon": 0.25}, 0, norm_of((3, 8), (3, 1), 0.25), False),
        (NORM, {"epsilon": 0.25}, 1, norm_of((3, 8), (8,), 0.5), False),
        (NORM, {}, 0, norm_of((3, 8), (8,), 0.5), False),
        (ATTENTION, {"scale": 0.7}, 0, attention_of(PLAIN, 0.7), True),
        (ATTENTION, {"scale": 0.5}, 0, attention_of(GROUPED, 0.5), True),
        (ATTENTION, {"scale": 0.7, "logit_cap": 0.5}, 0, attention_of(PLAIN, 0.7, 0.5), False),
    ],
)
def test_a_composite_is_known_only_in_its_usual_form(
    name, attributes, version, inner, is_known, shared_daemon, capfd, monkeypatch
) -> None:
    shapes = [inner.tensors[index].shapeSignature for index in inner.inputs]
    main, inputs = taking(*((F, shape) for shape in shapes))
    options = {
        "name": name,
        "version": version,
        "decompositionSubgraphIndex": 1,
        "compositeAttributes": list(flexbuffers.Dumps(attributes)),
    }
    main.outputs = [
        main.apply("STABLEHLO_COMPOSITE", inputs, F, shapes[0], "StableHLOComposite", **options)
    ]
    file = encode(main, inner)
    values = [reals(*np.abs(shape)) * (i + 1) for i, shape in enumerate(shapes)]
    expected = run_litert(encode(inner), values)
    for device in ("cpu", "reference"):
        assert_close(list(nnhal.load(file, device=device).run(values)), expected)

    monkeypatch.setenv("NNHAL_LOG", "1")
    delegate = load_delegate(str(BUILD / "lib/libnnhal_delegate.so"), {"target": shared_daemon})
    assert_close(run_litert(file, values, delegate=delegate), expected)
    assert ("delegated 1 of 1 " in capfd.readouterr().err) == is_known
