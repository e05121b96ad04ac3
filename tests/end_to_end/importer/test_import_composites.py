"""The composites of litert-torch, in a file and through the delegate."""

import re
from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate
from ai_edge_litert.schema_py_generated import TensorType
from flatbuffers import flexbuffers
from import_graphs import F, I, reals, taking
from programs import BUILD
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, run_litert, save

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

NORM = "odml.rms_norm"
GROUPS = "odml.group_norm"
ATTENTION = "odml.scaled_dot_product_attention"


def norm_of(shape: Any, gains: Any, epsilon: float, hidden: Any = None) -> Graph:
    graph, (x, w) = taking((F, shape), (F, gains))
    column = (*shape[:-1], 1)
    squares = [graph.apply("SQUARE", [x], F, shape), graph.constant([-1])]
    mean = graph.apply("MEAN", squares, F, column, "Reducer", keepDims=True)
    mean = graph.apply("ADD", [mean, graph.constant(epsilon, F)], F, column, "Add")
    x = graph.apply("MUL", [x, graph.apply("RSQRT", [mean], F, column)], F, shape, "Mul")
    if hidden is not None:
        x = graph.apply("MUL", [x, graph.constant(hidden, F)], F, shape, "Mul")
    graph.outputs = [graph.apply("MUL", [x, w], F, shape, "Mul")]
    return graph


def attention_of(shapes: Any, scale: float, cap: float | None = None) -> Graph:
    graph, inputs = taking(*((F, shape) for shape in shapes))
    tensors, masks = inputs[:3], inputs[3:]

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
    for mask in masks:
        scores = apply("ADD", [scores, mask], "Add")
    shares = apply("SOFTMAX", [scores], "Softmax", beta=1)
    graph.outputs = [
        apply("TRANSPOSE", [apply("BATCH_MATMUL", [shares, values], "BatchMatMul"), order])
    ]
    return graph


def group_norm_of(shape: Any, grouped: Any, axes: list[int]) -> Graph:
    """Normalizes along `axes` of the shape `grouped`, with an epsilon of 0.25."""
    graph, (x, gains, biases) = taking((F, shape), (F, shape[-1:]), (F, shape[-1:]))

    def apply(builtin: str, *inputs: int, **options: Any) -> int:
        table = {"MEAN": "Reducer", "ADD": "Add", "SUB": "Sub", "MUL": "Mul"}.get(builtin, "")
        return graph.apply(builtin, inputs, F, (-1,) * len(grouped), table, **options)

    x = apply("RESHAPE", x, graph.constant(grouped))
    x = apply("SUB", x, apply("MEAN", x, graph.constant(axes), keepDims=True))
    variance = apply("MEAN", apply("SQUARE", x), graph.constant(axes), keepDims=True)
    x = apply("MUL", x, apply("RSQRT", apply("ADD", variance, graph.constant(0.25, F))))
    x = apply("RESHAPE", x, graph.constant(shape))
    graph.outputs = [apply("ADD", apply("MUL", x, gains), biases)]
    return graph


def cache_update_of(turns_values: bool) -> Graph:
    values = (1, 2, 1, 4) if turns_values else (1, 2, 4, 1)
    caches = [(1, 2, 5, 4), (1, 2, 4, 5)]
    graph, (k, v, _, *rest) = taking(
        (F, (1, 2, 1, 4)), (F, values), (I, (7,)), *((F, c) for c in caches), *[(I, (4,))] * 2
    )
    if turns_values:
        v = graph.apply("TRANSPOSE", [v, graph.constant([0, 1, 3, 2])], F, (1, 2, 4, 1))
    graph.outputs = [
        graph.apply("DYNAMIC_UPDATE_SLICE", [rest[i], update, rest[2 + i]], F, caches[i])
        for i, update in enumerate((k, v))
    ]
    return graph


def product_of() -> Graph:
    graph, (a, b, _) = taking((F, (1, 2, 3, 4)), (F, (1, 2, 5, 4)), (I, (7,)))
    graph.outputs = [graph.apply("BATCH_MATMUL", [a, b], F, (1, 2, 3, 5), "BatchMatMul", adjY=True)]
    return graph


def softmax_of() -> Graph:
    graph, inputs = taking((F, (2, 5)))
    graph.outputs = [graph.apply("SOFTMAX", inputs, F, (2, 5), "Softmax", beta=1)]
    return graph


def gated_unit_of(is_gelu: bool) -> Graph:
    graph, (x,) = taking((F, (2, 6)))
    gate, up = (graph.tensor(F, (2, 3)) for _ in range(2))
    graph.node("SPLIT", [graph.constant(1), x], [gate, up], "Split", numSplits=2)
    if is_gelu:
        gate = graph.apply("GELU", [gate], F, (2, 3), "Gelu", approximate=True)
    else:
        share = graph.apply("LOGISTIC", [gate], F, (2, 3))
        gate = graph.apply("MUL", [gate, share], F, (2, 3), "Mul")
    graph.outputs = [graph.apply("MUL", [gate, up], F, (2, 3), "Mul")]
    return graph


LAYER = group_norm_of((2, 3, 8), (2, 3, 8), [2])
IMAGE = group_norm_of((2, 3, 2, 6), (2, 6, 3, 2), [1, 3])
CACHE = {"kv_cache_batch_size": 2, "cache_size": 5, "head_size": 4}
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
        (ATTENTION, {"scale": 0.7, "logit_cap": 0.5}, 0, attention_of(PLAIN, 0.7, 0.5), True),
        (ATTENTION, {"scale": 0.7, "logit_cap": 2}, 0, attention_of(GROUPED[:3], 0.7, 2), True),
        (ATTENTION, {"scale": 0.7}, 0, attention_of(PLAIN[:3], 0.7), False),
        (NORM, {"epsilon": 0.25}, 0, norm_of((3, 8), (8,), 0.25, np.ones(8)), True),
        (NORM, {"epsilon": 0.25}, 0, norm_of((3, 8), (8,), 0.25, reals(8)), False),
        (GROUPS, {"epsilon": 0.25, "sub_type": 1}, 0, LAYER, True),
        (GROUPS, {"epsilon": 0.25, "num_groups": 1, "channel_axis": 1}, 0, LAYER, True),
        (GROUPS, {"epsilon": 0.25, "num_groups": 3, "channel_axis": 3}, 0, IMAGE, True),
        (GROUPS, {"epsilon": 0.25, "num_groups": 3, "channel_axis": 1}, 0, IMAGE, False),
        ("odml.cache_update", CACHE, 0, cache_update_of(True), True),
        ("odml.cache_update", CACHE | {"v_update_ts_idx": 3}, 0, cache_update_of(False), True),
        ("odml.cache_update", CACHE | {"is_ring_buffer": True}, 0, cache_update_of(True), False),
        ("odml.runtime_bmm", {"is_global": True, "is_src": False}, 0, product_of(), True),
        ("odml.softmax", {"axis": -1}, 0, softmax_of(), True),
        ("odml.swiglu", {"gate_size": 3}, 0, gated_unit_of(False), True),
        ("odml.swiglu", {"gate_size": 3, "activation": "gelu_tanh"}, 0, gated_unit_of(True), True),
        ("odml.swiglu", {"gate_size": 3, "activation": "other"}, 0, gated_unit_of(True), False),
    ],
)
def test_a_composite_is_known_only_in_its_usual_form(
    name, attributes, version, inner, is_known, shared_daemon, capfd, monkeypatch
) -> None:
    declared = [
        (F if tensor.type == TensorType.FLOAT32 else I, tensor.shapeSignature)
        for tensor in (inner.tensors[index] for index in inner.inputs)
    ]
    values = [
        (reals(*np.abs(shape)) * (i + 1) if kind == F else np.full(shape, 2, I))
        for i, (kind, shape) in enumerate(declared)
    ]
    expected = run_litert(encode(inner), values)
    main, inputs = taking(*declared)
    options = {
        "name": name,
        "version": version,
        "decompositionSubgraphIndex": 1,
        "compositeAttributes": list(flexbuffers.Dumps(attributes)),
    }
    main.outputs = [
        main.tensor(F, result.shape, shapeSignature=[-1] * result.ndim) for result in expected
    ]
    main.node("STABLEHLO_COMPOSITE", inputs, main.outputs, "StableHLOComposite", **options)
    file = encode(main, inner)
    save(file, [])  # For the fuzzer's seeds.
    for device in ("cpu", "reference"):
        assert_close(list(nnhal.load(file, device=device).run(values)), expected)

    monkeypatch.setenv("NNHAL_LOG", "1")
    delegate = load_delegate(str(BUILD / "lib/libnnhal_delegate.so"), {"target": shared_daemon})
    assert_close(run_litert(file, values, delegate=delegate), expected)
    # The decomposition is delegated only if LiteRT will run it.
    counts = re.findall(r"delegated (\d+) of", capfd.readouterr().err)
    assert (counts[0], len(counts)) == (("1", 1) if is_known else ("0", 2))
