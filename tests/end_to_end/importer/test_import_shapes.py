"""Open sizes, unknown ranks and other shapes than the file's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate
from import_cases import CASES
from import_cases.case import Case
from import_cases.models import build, limits_of
from import_graphs import GRAPHS, F, I, call, counting_to, increment, reals, taking
from programs import BUILD
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_agrees, assert_close, encode, run_litert

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

# With these the data may have any rank, and the others need it at import.
ANY_RANK = """ABS ADD ADD_N ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL CAST CONCATENATION CONV_2D
    CUMSUM DEPTHWISE_CONV_2D DIV EXPAND_DIMS FULLY_CONNECTED GATHER GELU LESS LOGISTIC MAXIMUM
    MAX_POOL_2D MEAN MUL PACK PAD POW RANK REDUCE_MAX RESHAPE RESIZE_BILINEAR SELECT_V2 SHAPE SLICE
    SOFTMAX SPLIT SQUARE SQUARED_DIFFERENCE SQUEEZE SUM TILE TRANSPOSE ZEROS_LIKE"""
# The given numbers of these are data or indices, and not a list with an entry for each axis.
INDEXED = (
    "CAST",
    "EMBEDDING_LOOKUP",
    "GATHER",
    "HASHTABLE_LOOKUP",
    "MAXIMUM",
    "MINIMUM",
    "ONE_HOT",
)


def data_of(case: Case, graph: Graph) -> Iterator[Any]:
    """The inputs that are no weights, and whose length is no rank."""
    given = [t for t in case.inputs if t and not t.constant and not t.variable]
    for position, (tensor, index) in enumerate(zip(given, graph.inputs, strict=True)):
        is_list = tensor.values is not None and tensor.type and case.builtin not in INDEXED
        if not is_list and not (case.builtin == "FULLY_CONNECTED" and position > 0):
            yield graph.tensors[index]


def declare_open(tensor: Any) -> None:
    """As a converter writes sizes that it does not know."""
    tensor.shapeSignature = [-1] * len(tensor.shape) or None
    tensor.shape = [1] * len(tensor.shape)


def assert_runs_open(
    file: bytes, inputs: list[Any], expected: list[Any], limits: Any = 1e-5
) -> Any:
    for device in ("cpu", "reference"):
        model = nnhal.load(file, device=device)
        assert_close(list(model.run(inputs)), expected, limits)
    return model


def one_case_of_each_type() -> list[Any]:
    return [
        pytest.param(case, kind, id=f"{case.builtin}-{kind}-")
        for case in CASES
        for kind in case.types.split()
        if kind in (case.types.split()[0], "int8", "hybrid")
        if case.builtin != "STABLEHLO_RNG_BIT_GENERATOR"  # Only the file gives its result's shape.
    ]


@pytest.mark.parametrize(("case", "kind"), one_case_of_each_type())
def test_every_operator_takes_open_sizes(case: Case, kind: str) -> None:
    graph, inputs = build(case, kind)
    expected = run_litert(encode(graph), inputs, case.kernels)
    for index, values in zip(graph.outputs, expected, strict=True):
        graph.tensors[index].shape = list(values.shape)
        declare_open(graph.tensors[index])
    opened = list(data_of(case, graph))
    for tensor in opened:
        channels = tensor.shape[-1:]
        declare_open(tensor)
        if case.builtin == "CONV_2D":  # Groups follow from the channels, which a converter knows.
            tensor.shape[-1:] = tensor.shapeSignature[-1:] = channels
    model = assert_runs_open(encode(graph), inputs, expected, limits_of(case, kind, expected))
    open_sizes = sum(tensor.shape_signature.count(None) for tensor in model.inputs)
    assert open_sizes == sum((tensor.shapeSignature or []).count(-1) for tensor in opened)


@pytest.mark.parametrize("builtin", ANY_RANK.split())
def test_an_operator_takes_any_rank(builtin: str) -> None:
    case = next(case for case in CASES if case.builtin == builtin)
    kind = case.types.split()[0]
    graph, inputs = build(case, kind)
    expected = run_litert(encode(graph), inputs, case.kernels)
    for tensor in (*data_of(case, graph), *(graph.tensors[index] for index in graph.outputs)):
        tensor.shape, tensor.hasRank = [], False
    limits = limits_of(case, kind, expected)
    assert_runs_open(encode(graph), inputs, expected, limits)
    assert_agrees(encode(graph), inputs, expected, limits)


@pytest.mark.parametrize(
    ("builtin", "table", "axis"),
    [
        ("SUM", "Reducer", 0),
        ("MEAN", "Reducer", -1),
        ("ARG_MAX", "ArgMax", 0),
        ("SQUEEZE", "Squeeze", None),
    ],
)
def test_a_result_of_unknown_rank_may_be_a_scalar(
    builtin: str, table: str, axis: int | None
) -> None:
    graph, inputs = taking((F, ()))
    inputs += [] if axis is None else [graph.constant(axis)]
    options = {"outputType": 2} if builtin == "ARG_MAX" else {}
    graph.outputs = [graph.apply(builtin, inputs, I if options else F, (), table, **options)]
    for index in graph.inputs + graph.outputs:
        graph.tensors[index].hasRank = False
    for arrays in ([reals(*shape)] for shape in [(1,), (3,), (2, 1, 3)]):
        assert_runs_open(encode(graph), arrays, run_litert(encode(graph), arrays))


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_takes_open_sizes(name: str) -> None:
    example = GRAPHS[name]()
    expected = [run_litert(encode(*example.graphs), run, example.kernels) for run in example.runs]
    main = example.graphs[0]
    for index in main.inputs:
        declare_open(main.tensors[index])
    for inputs, results in zip(example.runs, expected, strict=True):
        assert_runs_open(encode(*example.graphs), inputs, results)


def fully_convolutional() -> list[Graph]:
    """No window fits the declared picture. It is then scaled by 1.5, by way of floats."""
    graph, (x,) = taking((F, (-1, -1, -1, 3)))
    image = (F, (-1, -1, -1, 4))
    valid = {"padding": 1, "strideW": 1, "strideH": 1}
    filters = [graph.constant(reals(4, 3, 3, 3), F), graph.constant(reals(4), F)]
    x = graph.apply("CONV_2D", [x, *filters], *image, "Conv2D", **valid)
    x = graph.apply("MAX_POOL_2D", [x], *image, "Pool2D", filterWidth=2, filterHeight=2, **valid)
    shape = graph.apply("SHAPE", [x], I, (4,), "Shape", outType=2)
    size = graph.apply("SLICE", [shape, graph.constant([1]), graph.constant([2])], I, (2,))
    size = graph.apply("CAST", [size], F, (2,))
    size = graph.apply("MUL", [size, graph.constant(1.5, F)], F, (2,), "Mul")
    size = graph.apply("CAST", [graph.apply("ROUND", [size], F, (2,))], I, (2,))
    graph.outputs = [
        graph.apply("RESIZE_BILINEAR", [x, size], *image, "ResizeBilinear"),
        graph.apply("RESIZE_NEAREST_NEIGHBOR", [x, size], *image, "ResizeNearestNeighbor"),
    ]
    return [graph]


def best_half() -> list[Graph]:
    graph, (x,) = taking((F, (-1, -1)))
    shape = graph.apply("SHAPE", [x], I, (2,), "Shape", outType=2)
    length = graph.apply("GATHER", [shape, graph.constant(1)], I, (), "Gather")
    k = graph.apply("FLOOR_DIV", [length, graph.constant(2)], I, ())
    graph.outputs = [graph.tensor(kind, (1, 1), shapeSignature=[-1, -1]) for kind in (F, I)]
    graph.node("TOPK_V2", [x, k], graph.outputs)
    return [graph]


def sum_in_a_loop() -> list[Graph]:
    """The sum starts as one row, and the subgraphs do not say that their sizes vary."""
    values = [(I, ()), (I, ()), (F, (1, 3)), (F, (1, 3))]
    main, (x,) = taking((F, (-1, 3)))
    body, (i, limit, total, rows) = taking(*values)
    body.outputs = [
        increment(body, i),
        limit,
        body.apply("ADD", [total, rows], F, (1, 3), "Add"),
        rows,
    ]
    arguments = [main.constant(0), main.constant(3), main.constant(np.ones((1, 3)), F), x]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)[2:3]
    return [main, counting_to(1, *values), body]


@pytest.mark.parametrize(
    ("build_graphs", "shapes"),
    [
        (fully_convolutional, [(1, 8, 6, 3), (2, 4, 12, 3)]),
        (best_half, [(2, 7), (3, 4)]),
        (sum_in_a_loop, [(4, 3), (1, 3), (2, 3)]),
    ],
)
def test_the_declared_1_is_no_size(build_graphs: Any, shapes: Any) -> None:
    file = encode(*build_graphs())
    model = nnhal.load(file)
    delegate = load_delegate(str(BUILD / "lib/libnnhal_delegate.so"))
    for shape in shapes:
        inputs = [reals(*shape)]
        expected = run_litert(file, inputs)
        assert_close(list(model.run(inputs)), expected)
        assert_close(run_litert(file, inputs, delegate=delegate), expected)
        assert_agrees(file, inputs, expected)
        if build_graphs is not sum_in_a_loop:  # The shapes are known before the run.
            buffers = model.execution([shape]).outputs
            assert [buffer.shape for buffer in buffers] == [result.shape for result in expected]


def test_a_size_may_come_from_the_data() -> None:
    graph, inputs = taking((F, (1, 4, 5, 2)), (I, (2,)))
    graph.outputs = [graph.apply("RESIZE_BILINEAR", inputs, F, (1, -1, -1, 2), "ResizeBilinear")]
    model = nnhal.load(encode(graph))
    for size in ([7, 3], [2, 9]):
        arrays = [reals(1, 4, 5, 2), np.array(size, I)]
        assert_close(list(model.run(arrays)), run_litert(encode(graph), arrays))
    with pytest.raises(nnhal.Error, match="height must be at least 1, got -2"):
        model(reals(1, 4, 5, 2), [-2, 2])


def fixed_batch(rows: int) -> bytes:
    """Flattens [1, 2, 3] to `rows` rows. The file says that the batch is 1 throughout."""
    graph, (x,) = taking((F, (1, 2, 3)))
    x = graph.apply("RESHAPE", [x, graph.constant([rows, 6])], F, (1, 6))
    weights = graph.constant(reals(4, 6), F)
    graph.outputs = [graph.apply("FULLY_CONNECTED", [x, weights, -1], F, (1, -1), "FullyConnected")]
    return encode(graph)


@pytest.mark.parametrize("batch", [5, None])
def test_a_fixed_batch_may_be_overridden(batch: int | None) -> None:
    model = nnhal.load(fixed_batch(-1), input_shapes=[(batch, 2, 3)])
    assert model.outputs[0].shape == (batch or 1, 4)
    for inputs in ([reals(size, 2, 3)] for size in ([batch] if batch else [5, 2])):
        assert_close(list(model.run(inputs)), run_litert(fixed_batch(-1), inputs))


def test_names_the_node_that_cannot_follow() -> None:
    message = r"cannot take input 0 as \[5, 2, 3\]: node 0 \(RESHAPE\): .* 30 elements"
    with pytest.raises(nnhal.InvalidArgumentError, match=message):
        nnhal.load(fixed_batch(1), input_shapes=[(5, 2, 3)])
