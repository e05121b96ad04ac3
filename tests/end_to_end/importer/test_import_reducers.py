"""StableHLO's scatter and reduce_window, which name a graph to combine elements with."""

from typing import Any

import numpy as np
import pytest
from import_graphs import F, I, L, reducer
from programs import NNHAL, run
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, run_litert, save

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

ARITHMETIC = [f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")]


def numbers(kind: str, shape: Any, seed: int = 0) -> Any:
    values = np.random.default_rng(seed).uniform(-4, 4, shape)
    return np.array(values > -3 if kind == "bool" else values).astype(kind)


def model_of(
    builtin: str, inputs: list[Any], body: Graph, options: Any, is_open: bool = False
) -> bytes:
    graph = Graph()
    for values in inputs:
        if is_open and values.ndim:
            graph.input(values.dtype.name, [1] * values.ndim, shapeSignature=[-1] * values.ndim)
        else:
            graph.input(values.dtype.name, values.shape)
    table = builtin.title().replace("_", "")
    kind, shape = inputs[0].dtype.name, [1] * inputs[0].ndim
    graph.outputs = [graph.apply(builtin, graph.inputs, kind, shape, table, **options)]
    return encode(graph, body)


def assert_gives(expected: Any, builtin: str, inputs: list[Any], body: Graph, options: Any) -> None:
    """With fixed and with open sizes. Without `expected`, LiteRT gives it."""
    fixed, opened = (model_of(builtin, inputs, body, options, is_open) for is_open in (False, True))
    expected = run_litert(fixed, inputs) if expected is None else [expected]
    for file, device in ((fixed, "cpu"), (opened, "cpu"), (opened, "reference")):
        assert_close(list(nnhal.load(file, device=device).run(inputs)), expected)


def slices(window: Any, collapsed: Any, indexed: Any, index_axis: int, unique: bool = False) -> Any:
    return {
        "updateWindowDims": window,
        "insertedWindowDims": collapsed,
        "scatterDimsToOperandDims": indexed,
        "indexVectorDim": index_axis,
        "uniqueIndices": unique,
        "updateComputationSubgraphIndex": 1,
    }


# The operand's shape, the indices, the updates' shape, and the options.
SCATTERS = {
    "rows": ((5, 3), np.int32([[3], [0], [3], [9], [3]]), (5, 3), slices([1], [0], [0], 1)),
    "columns": ((3, 6), np.int64([[4], [1], [0]]), (3, 3), slices([0], [1], [1], 1, unique=True)),
    "overlaps": (
        (3, 4, 2),
        np.int32([[[0, 2], [1, 0], [2, 1]], [[0, 1], [1, 0], [3, 2]]]),
        (2, 3, 2, 2),
        slices([2, 3], [0], [1, 0], 2),
    ),
    "elements": (
        (4, 4),
        np.int32([[0, 3, 2], [1, 3, 0]]),
        (3,),
        slices([], [0, 1], [0, 1], 0, True),
    ),
    "one_box": ((4, 5), np.int32([1, 3]), (2, 3), slices([0, 1], [], [0, 1], 0)),
}


@pytest.mark.parametrize("name", SCATTERS)
@pytest.mark.parametrize("builtin", [None, *ARITHMETIC])
def test_scatter(name: str, builtin: str | None) -> None:
    shape, indices, updates, options = SCATTERS[name]
    for kind in (F, L) if name in ("rows", "columns") else (F,):
        inputs = [numbers(kind, shape), indices, numbers(kind, updates, 1)]
        assert_gives(None, "STABLEHLO_SCATTER", inputs, reducer(builtin, kind), options)


@pytest.mark.parametrize("builtin", [None, "STABLEHLO_ADD"])
def test_scatter_drops_what_lies_outside(builtin: str | None) -> None:
    """As StableHLO specifies. LiteRT does not check negative indices."""
    starts = np.int32([[0, -1], [1, 2], [-1, 0], [2**31 - 1, 0], [1, 2**31 - 1]])
    inputs = [np.zeros((2, 3), F), starts, np.arange(1, 11, dtype=F).reshape(5, 2)]
    expected = np.float32([[2, 0, 0], [0, 0, 3]])
    assert_gives(
        expected, "STABLEHLO_SCATTER", inputs, reducer(builtin), slices([1], [0], [0, 1], 1)
    )


@pytest.mark.parametrize("builtin", [None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_scatter_of_nothing(builtin: str | None) -> None:
    inputs = [numbers(F, (2, 3)), np.zeros((0, 1), I), np.zeros((0, 3), F)]
    assert_gives(inputs[0], "STABLEHLO_SCATTER", inputs, reducer(builtin), slices([1], [0], [0], 1))


def test_an_index_vector_may_have_no_axis() -> None:
    """LiteRT may crash on this."""
    inputs = [np.zeros(4, F), np.int32([3, 1]), np.float32([5, 6])]
    options = slices([], [0], [0], 1)
    assert_gives(np.float32([0, 6, 0, 5]), "STABLEHLO_SCATTER", inputs, reducer(None), options)


WINDOWS = {
    "pool": ((2, 7, 6, 3), {"windowDimensions": [1, 3, 2, 1], "windowStrides": [1, 2, 2, 1]}),
    "running": ((5,), {"windowDimensions": [5], "padding": [4, 0]}),
    "all_options": (
        (4, 6),
        {
            "windowDimensions": [2, 3],
            "windowStrides": [3, 1],
            "baseDilations": [2, 1],
            "windowDilations": [1, 2],
            "padding": [2, -1, -1, 3],
        },
    ),
    "only_strides": ((5, 4), {"windowDimensions": [1, 1], "windowStrides": [2, 3]}),
    "too_large": ((2, 4), {"windowDimensions": [3, 2]}),
}


@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize(
    ("builtin", "kind"),
    [*((builtin, F) for builtin in ARITHMETIC), (ARITHMETIC[0], I), ("LOGICAL_AND", "bool")],
)
def test_reduce_window(name: str, builtin: str, kind: str) -> None:
    shape, options = WINDOWS[name]
    inputs = [numbers(kind, shape), np.array(1.5).astype(kind)]
    options = {**options, "bodySubgraphIndex": 1}
    assert_gives(None, "STABLEHLO_REDUCE_WINDOW", inputs, reducer(builtin, kind), options)


def test_a_maximum_may_be_infinite() -> None:
    inputs = [np.float32([-np.inf, -np.inf, 1, np.inf]), np.array(-np.inf, F)]
    options = {"windowDimensions": [2], "padding": [1, 0], "bodySubgraphIndex": 1}
    assert_gives(None, "STABLEHLO_REDUCE_WINDOW", inputs, reducer("STABLEHLO_MAXIMUM"), options)


@pytest.mark.parametrize(
    ("builtin", "changes", "message"),
    [
        ("SUB", {}, "it must combine elements by one sum, product, maximum or minimum"),
        (None, {"updateComputationSubgraphIndex": 2}, "there is no graph 2 among 2"),
        (None, {"insertedWindowDims": [2]}, "the collapsed axes must be distinct axes among 2"),
        (None, {"scatterDimsToOperandDims": [0, 1]}, "an index vector needs 2 values"),
        (None, {"updateWindowDims": [0]}, "the updates need one slice for each index vector"),
    ],
)
def test_names_the_fault_of_a_scatter(builtin: str | None, changes: Any, message: str) -> None:
    shape, indices, updates, options = SCATTERS["rows"]
    inputs = [numbers(F, shape), indices, numbers(F, updates)]
    model = model_of("STABLEHLO_SCATTER", inputs, reducer(builtin), {**options, **changes})
    assert message in run(NNHAL, "validate", *save(model, [])).stderr
