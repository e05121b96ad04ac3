"""Weights of 8, 4 and 2 bits, with each kind of quantization and under each kind of reader.

LiteRT runs only some of these forms, and rounds the activations when it does. So the oracle is
LiteRT on the same model with the weights as float32, and LiteRT on the file itself where it can.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import load_delegate
from import_graphs import F, I, call, counting_to, increment, reals, taking
from programs import BUILD, NNHAL, run
from tflite_files import Graph, assert_agrees, assert_close, encode, make, run_litert, save

pytestmark = pytest.mark.usefixtures("shared_target")

RANGES = {
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int4": (-8, 7),
    "uint4": (0, 15),
    "int2": (-2, 1),
}


def packed(values: Any, kind: str) -> bytes:
    bits = int(kind.lstrip("uint"))
    columns = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(columns[:, :bits], bitorder="little").tobytes()


@dataclass(frozen=True)
class Form:
    kind: str
    scales: str = "channel"  # Or "tensor", or "blocks".
    has_zero_points: bool = False
    odd_scale: float | None = None  # That of the second channel or block.
    block: int | tuple[int, ...] = 4  # Along the last axis, or along the last few.
    scale_type: str = "float16"

    def add(self, graph: Graph, shape: tuple[int, ...], axis: int) -> tuple[int, Any]:
        """Gives the tensor, and the real numbers that it stands for."""
        rng = np.random.default_rng(3)
        lowest, highest = RANGES[self.kind]
        block = list(shape)
        if self.scales == "channel":
            block[axis] = 1
        elif self.scales == "blocks":
            block = [1] * (len(shape) - np.size(self.block)) + np.ravel(self.block).tolist()
        counts = -(-np.array(shape) // block)
        scales = (rng.uniform(0.5, 2, counts) / (highest - lowest)).astype(self.scale_type)
        if self.odd_scale is not None:
            scales.flat[min(1, scales.size - 1)] = self.odd_scale
        points = rng.integers(max(lowest, 1), highest + 1, counts) * self.has_zero_points
        values = rng.integers(lowest, highest + 1, shape)

        index = graph.tensor(self.kind, shape)
        graph.data[index] = packed(values, self.kind)
        fields: dict[str, Any] = {"scale": scales.ravel().tolist(), "quantizedDimension": axis}
        fields["zeroPoint"] = points.ravel().tolist()
        if self.scales == "blocks":
            details = make("BlockwiseQuantization", scales=graph.constant(scales, self.scale_type))
            details.zeroPoints = graph.constant(points) if self.has_zero_points else -1
            if isinstance(self.block, int):
                details.blockSize = self.block
            else:
                details.blockShape = block
            kind = schema.QuantizationDetails.BlockwiseQuantization
            fields = {"detailsType": kind, "details": details}
        graph.tensors[index].quantization = make("QuantizationParameters", **fields)
        at = tuple(np.indices(shape)[i] // size for i, size in enumerate(block))
        return index, ((values - points[at]) * scales[at].astype(F)).astype(F)


FORMS = [
    Form("int8", has_zero_points=True),
    Form("int8", odd_scale=0),
    Form("int8", "tensor", odd_scale=0),
    Form("int8", "blocks", scale_type=F, odd_scale=-0.01),
    Form("uint8", has_zero_points=True),
    Form("int4", "tensor"),
    Form("int4"),
    Form("int4", "blocks", odd_scale=0),
    Form("int4", "blocks", block=(2, 5)),
    Form("uint4", "blocks", has_zero_points=True),
    Form("int2"),
    Form("int2", "tensor", has_zero_points=True),
]
Weights = Callable[[Graph, tuple[int, ...], int], int]
Built = tuple[list[Graph], list[Any]]
UNIT = {"strideW": 1, "strideH": 1}


def layer(builtin: str, data: Any, shape: Any, axis: int, table: str, **options: Any) -> Any:
    def build(weights: Weights) -> Built:
        graph, inputs = taking((F, data))
        inputs.append(weights(graph, shape, axis))
        if builtin != "BATCH_MATMUL":
            inputs.append(graph.constant(reals(shape[axis]), F))
        graph.outputs = [graph.apply(builtin, inputs, F, (1,), table, **options)]
        return [graph], [reals(*data)]

    return build


def lookup(builtin: str, shape: Any, table: str = "") -> Any:
    def build(weights: Weights) -> Built:
        graph, (ids,) = taking((I, (4,)))
        rows = weights(graph, shape, 0)
        if builtin == "GATHER":
            is_real = graph.tensors[rows].quantization is None
            inputs = [rows if is_real else graph.apply("DEQUANTIZE", [rows], F, shape), ids]
        else:
            inputs = [ids, rows]
        graph.outputs = [graph.apply(builtin, inputs, F, (1,), table)]
        return [graph], [np.int32([4, 1, 0, 4])]

    return build


def in_a_loop(weights: Weights) -> Built:
    """The weights are an argument of WHILE."""
    values = [(I, ()), (I, ()), (F, (2, 8)), (F, (8, 8))]
    main, (limit, x) = taking(*values[1:3])
    body, (i, end, rows, matrix) = taking(*values)
    product = body.apply("FULLY_CONNECTED", [rows, matrix, -1], F, (2, 8), "FullyConnected")
    body.outputs = [increment(body, i), end, product, matrix]
    arguments = [main.constant(0), limit, x, weights(main, (8, 8), 0)]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)[2:3]
    return [main, counting_to(1, *values), body], [np.int32(3), reals(2, 8)]


READERS = {
    "dense": layer("FULLY_CONNECTED", (2, 3, 14), (5, 14), 0, "FullyConnected", keepNumDims=True),
    "product": layer("BATCH_MATMUL", (2, 3, 7), (7, 12), 1, "BatchMatMul"),
    "transposed": layer("BATCH_MATMUL", (3, 12), (7, 12), 0, "BatchMatMul", adjY=True),
    "convolution": layer("CONV_2D", (1, 5, 4, 8), (3, 3, 2, 8), 0, "Conv2D", **UNIT),
    "depthwise": layer(
        "DEPTHWISE_CONV_2D", (1, 5, 4, 6), (1, 3, 3, 6), 3, "DepthwiseConv2D", **UNIT
    ),
    "embedding": lookup("EMBEDDING_LOOKUP", (5, 11)),
    "deep_embedding": lookup("EMBEDDING_LOOKUP", (5, 2, 8)),
    "gather": lookup("GATHER", (5, 8), "Gather"),
    "loop": in_a_loop,
}


def stored(form: Form, reader: str) -> tuple[bytes, list[Any]]:
    graphs, inputs = READERS[reader](lambda *place: form.add(*place)[0])
    return encode(*graphs), inputs


def expected_of(form: Form, reader: str) -> list[Any]:
    def as_floats(graph: Graph, shape: tuple[int, ...], axis: int) -> int:
        return graph.constant(form.add(Graph(), shape, axis)[1], F)

    graphs, inputs = READERS[reader](as_floats)
    return run_litert(encode(*graphs), inputs)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form.kind}_{form.scales}")
def test_computes_with_the_real_values(form: Form, reader: str) -> None:
    assert_agrees(*stored(form, reader), expected_of(form, reader), 1e-4)


@pytest.mark.parametrize("reader", ["dense", "embedding"])
@pytest.mark.parametrize("form", [Form("int4"), Form("int4", "blocks", block=32), Form("int2")])
def test_reads_a_file_as_litert_and_the_delegate_do(form, reader, capfd, monkeypatch) -> None:
    build = {
        "dense": layer("FULLY_CONNECTED", (3, 64), (8, 64), 0, "FullyConnected"),
        "embedding": lookup("EMBEDDING_LOOKUP", (5, 64)),
    }[reader]
    graphs, inputs = build(lambda *place: form.add(*place)[0])
    model = encode(*graphs)
    expected = run_litert(model, inputs, "BUILTIN")
    limit = 0.02 * np.abs(expected[0]).max()
    assert_agrees(model, inputs, expected, limit)
    monkeypatch.setenv("NNHAL_LOG", "1")
    delegate = load_delegate(str(BUILD / "lib/libnnhal_delegate.so"))
    assert_close(run_litert(model, inputs, "BUILTIN", delegate), expected, limit)
    assert "delegated 1 of 1" in capfd.readouterr().err


@pytest.mark.parametrize("reader", ["dense", "convolution", "depthwise"])
@pytest.mark.parametrize("form", [Form("int8", odd_scale=0), Form("int4", odd_scale=0)])
def test_a_layer_of_integers_agrees_within_a_step(form: Form, reader: str) -> None:
    (graph,), (data,) = READERS[reader](lambda *place: form.add(*place)[0])
    x, weights, _ = graph.nodes[0][1].inputs
    for index, scale in ((x, 1 / 128), (graph.outputs[0], 1 / 32)):
        graph.tensors[index].type = schema.TensorType.INT8
        graph.tensors[index].quantization = make(
            "QuantizationParameters", scale=[scale], zeroPoint=[3]
        )
    scales = np.array(graph.tensors[weights].quantization.scale) / 128
    bias = graph.nodes[0][1].inputs[2] = graph.constant(np.arange(scales.size) * 50 - 90)
    graph.tensors[bias].quantization = make(
        "QuantizationParameters", scale=scales.tolist(), zeroPoint=[0] * scales.size
    )
    inputs = [(data * 127).astype(np.int8)]
    assert_agrees(encode(graph), inputs, run_litert(encode(graph), inputs), 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g, d: setattr(d, "scales", 99), "the scales: there is no tensor 99"),
        (lambda g, d: setattr(d, "scales", 0), "tensor 0 must be a dense constant of floats"),
        (lambda g, d: setattr(d, "blockSize", 0), "[5, 14] cannot have blocks of [1, 0]"),
        (lambda g, d: setattr(d, "blockSize", 7), "the scales: needs shape [5, 2], got [5, 4]"),
        (lambda g, d: setattr(d, "blockShape", [4]), "[5, 14] cannot have blocks of [4]"),
        (lambda g, d: setattr(d, "zeroPoints", d.scales), "must be a dense constant of integers"),
        (lambda g, d: setattr(d, "zeroPoints", g.constant(8)), "zero points, each -8 to 7"),
        (lambda g, d: g.data.update({1: bytes(34)}), "needs 35 bytes of data, got 34"),
        (lambda g, d: g.data.update({d.scales: b"\xff" * 40}), "scale 0 must be finite, got"),
    ],
)
def test_names_the_fault_of_blocks(damage: Any, message: str) -> None:
    (graph,), _ = READERS["dense"](lambda *place: Form("int4", "blocks").add(*place)[0])
    damage(graph, graph.tensors[1].quantization.details)
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.returncode == 1 and message in done.stderr, done.stderr
