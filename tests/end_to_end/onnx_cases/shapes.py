"""Operators that make, move and pick elements."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx_files import Case, Const, Fixed, graph_case, integers, node_case, parse, reals

LOWEST, HIGHEST = -(2**63), 2**63 - 1
NONE = np.zeros(0, np.int64)


def both_ways(
    operator: str, data: list[Any], *parameters: Any, note: str = "", **options: Any
) -> list[Case]:
    """With its parameters as constants, and as inputs."""
    return [
        node_case(
            operator,
            *data,
            *(None if values is None else kind(values) for values in parameters),
            note=f"{note}-{kind.__name__}",
            **options,
        )
        for kind in (Const, Fixed)
    ]


def flags(*shape: int) -> Any:
    return integers(*shape, high=2).astype(bool)


def tensor(values: Any) -> TensorProto:
    return numpy_helper.from_array(np.asarray(values))


GENERATING = [
    node_case("Constant", value=tensor(reals(2, 3, dtype=np.float16)), note="tensor"),
    node_case("Constant", value_int=2**60 + 1, note="int"),
    node_case("Constant", value_ints=[1, -2], note="ints"),
    node_case(
        "Constant",
        sparse_value=helper.make_sparse_tensor(tensor(np.float32([7])), tensor(np.array([1])), [3]),
        oracle=[[0.0, 7.0, 0.0]],
        note="sparse",
    ),
    node_case("Constant", value_float=0.5, note="float"),
    node_case("Constant", value_floats=[0.5, -1.0], note="floats"),
    *both_ways("ConstantOfShape", [], [2, 3], note="zeros"),
    *both_ways("ConstantOfShape", [], [2, 0], value=tensor([True]), note="empty"),
    node_case("ConstantOfShape", Const(NONE), value=tensor([2**60 + 1]), note="scalar"),
    node_case("Identity", reals(2, 3)),
    node_case("Shape", reals(2, 3, 4)),
    node_case("Shape", reals(2, 3, 4), start=-2, end=9, note="part"),
    node_case("Shape", reals(2, 3, 4), start=2, end=1, note="empty"),
    node_case("Shape", reals(), note="scalar"),
    node_case("Size", reals(2, 3, 4)),
    node_case("Size", reals(), note="scalar"),
    *both_ways("Range", [], 2**60, 2**60 + 3, 1, note="up"),
    *both_ways("Range", [], *np.int32([10, 3, -3]), note="down"),
    *both_ways("Range", [], *np.int16([5, 3, 2]), note="away"),
    *both_ways("Range", [], 1.0, 2.1, 0.25, note="real"),
    *both_ways("Range", [], 1.0, 2.0, -0.25, note="real-away"),
    node_case("Range", 3, 7, Const(1), note="open-start"),
    node_case("Range", HIGHEST, LOWEST, Const(1), note="far-away", oracle=[NONE]),
    node_case("Range", *np.float16([1, 4, 1.5]), opset=27, oracle=[np.float16([1, 2.5])]),
    node_case("EyeLike", reals(3, 4)),
    node_case("EyeLike", reals(3, 4), k=-1, dtype=TensorProto.INT64, note="below"),
    node_case("Trilu", np.float32([[[1, 2], [np.nan, np.inf]]])),
    *both_ways("Trilu", [integers(2, 3, 4)], -1, upper=0, note="lower"),
    node_case("Trilu", reals(3, 3), Const(2**40), note="far"),
    *both_ways("OneHot", [[[0, -1], [5, -4]]], 3, [0.5, 2.0], axis=1),
    node_case("OneHot", [1.9, 0.0], Const([3.0]), Const([-1.0, 1.0]), note="real"),
]

RESHAPING = [
    *both_ways("Reshape", [reals(2, 3, 4)], [0, -1, 2], note="copied"),
    *both_ways("Reshape", [reals(0, 3, 4)], [3, 4, 0], allowzero=1, note="zero"),
    *both_ways("Reshape", [reals(2, 0)], [0, 0, 5], note="empty"),
    *both_ways("Reshape", [flags(1, 1)], NONE, note="scalar"),
    node_case("Flatten", reals(2, 3, 4)),
    node_case("Flatten", reals(2, 0, 4), axis=-1, note="empty"),
    node_case("Flatten", reals(2, 3), axis=2, note="end"),
    node_case("Flatten", reals(), axis=0, note="scalar", oracle="standard"),
    *both_ways("Squeeze", [reals(1, 3, 1, 1)], [-1, 0]),
    *both_ways("Squeeze", [integers(1)], [0], note="scalar"),
    node_case("Squeeze", reals(1, 3, 1, 2), note="all"),
    node_case("Squeeze", reals(1, 1), note="all-scalar"),
    node_case("Squeeze", reals(3, 1), axes=[1], opset=11),
    *both_ways("Unsqueeze", [reals(2, 3)], [3, 0, -1]),
    *both_ways("Unsqueeze", [integers()], [0], note="scalar"),
    node_case("Unsqueeze", reals(0, 2), axes=[1], opset=7),
    node_case("Transpose", reals(2, 3, 4)),
    node_case("Transpose", flags(2, 1, 3, 2, 2), perm=[3, 0, 4, 2, 1], note="perm"),
    node_case("Transpose", reals(), note="scalar"),
    node_case("DepthToSpace", reals(2, 8, 2, 3), blocksize=2),
    node_case("DepthToSpace", reals(2, 8, 2, 3), blocksize=2, mode="CRD", note="CRD"),
    node_case("DepthToSpace", reals(1, 8, 2, 3, dtype=float), blocksize=2, note="double"),
    node_case("SpaceToDepth", reals(2, 3, 4, 6), blocksize=2),
    node_case("SpaceToDepth", reals(2, 3, 4, 6, dtype=float), blocksize=2, note="double"),
    node_case(
        "SpaceToDepth", reals(1, 2, 4, 2), blocksize=2, mode="CRD", opset=28, oracle="standard"
    ),
    *both_ways("Tile", [integers(2, 3)], [2, 1]),
    *both_ways("Tile", [reals(2, 3)], [2, 0], note="empty"),
    *both_ways("Expand", [reals(3, 1, 2)], [2, 1, 4, 2]),
    *both_ways("Expand", [flags(3, 1)], [0], note="empty"),
    *both_ways("Expand", [integers()], [2, 2], note="scalar"),
]

SLICING = [
    node_case("Concat", reals(2, 1), reals(2, 0), Const(reals(2, 3)), axis=-1),
    node_case("Concat", Fixed([2**60]), Const([1, 2]), Const(NONE), axis=0, note="list"),
    node_case("Split", reals(2, 6), axis=1, outputs=3, opset=13),
    node_case("Split", reals(7, 2), num_outputs=3, outputs=3, note="uneven"),
    node_case("Split", reals(2, 5), axis=-1, split=[2, 3], outputs=2, opset=11),
    *both_ways("Split", [reals(2, 5)], [2, 0, 3], axis=1, outputs=3),
    *both_ways("Split", [reals(4)], [4, 0], outputs=2, note="empty-last"),
    node_case("Slice", reals(4, 5), starts=[1, -3], ends=[3, 100], opset=9),
    *both_ways("Slice", [reals(4, 5, 3)], [1, 0], [HIGHEST, -1], [-1, 0]),
    *both_ways("Slice", [integers(4, 5)], [-1, 9], [LOWEST, 0], [0, 1], [-1, -2], note="back"),
    *both_ways("Slice", [reals(4)], [-9], [LOWEST], None, [-1], note="before-first"),
    *both_ways("Slice", [reals(4, 2)], *np.int32([[3], [1]]), note="empty"),
]

PADDING = [
    node_case("Pad", reals(2, 3), pads=[0, 1, 2, 0], value=1.5, opset=7),
    *both_ways("Pad", [integers(2, 4)], [1, -1, 0, 2], 2**60 + 1),
    *both_ways("Pad", [reals(2, 3, 4)], [1, 2], None, [-2], note="axes"),
    *(
        case
        for mode in ("reflect", "edge", "wrap")
        for case in both_ways("Pad", [reals(3, 5)], [2, -1, 1, 3], mode=mode, note=mode)
    ),
    node_case("Pad", reals(2, 3), Const([1, 0, 1, 1]), mode="edge", note="edge-once"),
    *both_ways("CenterCropPad", [reals(5, 2, 3)], [5, 2], axes=[1, 0], oracle="standard"),
]

INDEXING = [
    *both_ways("Gather", [reals(3, 4, 2)], [[0, -1], [-4, 2]], axis=1),
    *both_ways("Gather", [integers(3)], np.int32(-1), note="scalar"),
    *both_ways("Gather", [reals(3, 2)], NONE, note="empty"),
    node_case("GatherElements", reals(3, 4), integers(2, 5, low=-4, high=4), axis=-1),
    node_case("GatherElements", flags(3, 2, 2), integers(4, 1, 2, high=3), note="smaller"),
    *both_ways("GatherND", [reals(2, 3, 4)], [[1, -1], [-2, 0]]),
    *both_ways("GatherND", [reals(2, 3, 4)], [[[-1], [0]], [[1], [1]]], batch_dims=1, note="batch"),
    *both_ways("GatherND", [reals(2, 3)], [1, 2], note="scalar"),
    node_case("Scatter", reals(2, 4), [[1, -1]], reals(1, 2), axis=1, opset=10),
    node_case("ScatterElements", flags(3, 2), [[2, -3]], flags(1, 2), note="bool"),
    *(
        node_case(operator, reals(3, 2), indices, reals(3, 2), reduction=kind, note=kind)
        for operator, indices in (
            ("ScatterElements", [[0, 1]] * 3),
            ("ScatterND", [[2], [-1], [0]]),
        )
        for kind in ("add", "mul", "max", "min")
    ),
    node_case("ScatterND", integers(2, 3), [[1, -1], [0, 0]], [2**60 + 1, 5]),
    node_case("ScatterND", reals(2, 3), NONE.reshape(0, 2), reals(0), note="empty"),
    node_case(
        "ScatterND",
        [1.0, 2.0],
        [[0], [0]],
        [2.0, 6.0],
        reduction="mean",
        opset=29,
        oracle=[[3.0, 2.0]],
    ),
    node_case(
        "ScatterElements",
        [HIGHEST, -1],
        [0, 1],
        [HIGHEST - 2, -2],
        reduction="mean",
        opset=29,
        oracle=[[HIGHEST - 1, -2]],
    ),
    node_case(
        "ScatterND", [1, 2], NONE.reshape(1, 0), [[3, 4]], opset=29, note="whole", oracle=[[3, 4]]
    ),
    node_case("TensorScatter", reals(2, 2, 4, 3), reals(2, 2, 2, 3), [0, 2], opset=24),
    node_case(
        "TensorScatter",
        reals(2, 4),
        reals(2, 3),
        [3, 6],
        axis=1,
        mode="circular",
        opset=24,
        note="ring",
    ),
    node_case("ReverseSequence", reals(4, 3, 2), [4, 1, 2]),
    node_case("ReverseSequence", integers(2, 3), [2, 3], batch_axis=0, time_axis=1, note="batch"),
]

SELECTING = [
    node_case("NonZero", np.float32([[0, np.nan, 1], [-0.0, 2, 0]])),
    node_case("NonZero", np.zeros((2, 3), bool), note="none"),
    node_case("NonZero", 1.0, note="scalar", oracle=[NONE.reshape(0, 1)]),
    node_case("Compress", reals(3, 4), [False, True, True], axis=-1),
    node_case("Compress", reals(3, 2), [False, False], note="none"),
    node_case("Unique", integers(3, 4, high=5), outputs=4),
    node_case(
        "Unique", [[2.0, 1.0, 2.0], [0.0, 3.0, 0.0]], axis=1, sorted=0, outputs=4, note="axis"
    ),
]

# How exporters compute shapes.
GRAPHS = [
    graph_case(
        "heads",
        parse(
            """g (float[b, s, 6] x, float[b, t] other) => (y, z) {
                shape = Shape(x)
                batch = Gather(shape, zero)
                first = Unsqueeze(batch, front)
                length = Shape<start = 1>(other)
                last = Shape<start = -1>(x)
                depth = Div(last, two)
                split = Concat<axis = 0>(first, length, two, depth)
                y = Reshape(x, split)
                z = Shape(y)
            }""",
            zero=0,
            front=[0],
            two=[2],
        ),
        reals(2, 3, 6),
        reals(2, length),
    )
    for length in (3, 0)  # A 0 that only the run shows copies the size too.
] + [
    graph_case(
        "expand",
        parse(
            """g (float[b, 1, s] x, float[t] other) => (y) {
                length = Shape(other)
                sizes = Concat<axis = 0>(keep, length, keep)
                count = Shape(sizes)
                ones = ConstantOfShape<value = int64[1] {1}>(count)
                marks = Mul(ones, keep)
                is_kept = Equal(sizes, marks)
                shape = Where(is_kept, ones, sizes)
                y = Expand(x, shape)
            }""",
            keep=[-1],
        ),
        reals(2, 1, 3),
        reals(4),
    ),
    graph_case(
        "wide-arithmetic",
        parse(
            """g (float[a, 2] x) => (wide, narrow, is_negative) {
                shape = Shape(x)
                wide = Mul(shape, large)
                narrow = Cast<to = 6>(wide)
                wrapped = Mul(wide, large)
                is_negative = Less(wrapped, zero)
            }""",
            large=2**31 + 1,
            zero=0,
        ),
        reals(3, 2),
    ),
    graph_case(
        "open-rank",
        parse(
            """g (float[a, b, c] x) => (shape, size, picked, flat) {
                squeezed = Squeeze(x)
                more = Unsqueeze(squeezed, last)
                joined = Concat<axis = 0>(more, more)
                shape = Shape<start = 1>(joined)
                size = Size(joined)
                picked = Gather<axis = -2>(joined, last)
                flat = Reshape(joined, rows)
            }""",
            last=[-1],
            rows=[0, -1],
        ),
        reals(2, 1, 3),
    ),
]

CASES = GENERATING + RESHAPING + SLICING + PADDING + INDEXING + SELECTING + GRAPHS

REFUSED = [
    (
        node_case("ScatterElements", [True], [0], [False], reduction=0.0, note="bool"),
        'attribute "reduction" must be a string',
    ),
    (node_case("Constant", value_string="text"), 'attribute "value_string" is not supported'),
    (node_case("ConstantOfShape", Const([2**20, 2**20])), "limit"),
    (node_case("Reshape", reals(2, 3), Const([4, -1])), "shape must hold the input's 6 elements"),
    (node_case("Squeeze", reals(2, 1), Const([0])), "axis 0 of [2, 1] is not 1"),
    (node_case("Squeeze", reals(2, 2), Fixed([0]), note="run"), "shape must hold"),
    (node_case("Unsqueeze", reals(2), Const([1, -2])), "axis 1 is repeated"),
    (node_case("Transpose", reals(2, 3), perm=[0]), "perm has 1 axes, and the input 2"),
    (node_case("Expand", reals(3), Const([2])), "does not broadcast to 2"),
    (node_case("Expand", reals(3), Fixed([6]), note="run"), "must be at least 0"),
    (node_case("Split", reals(5), Const([2, 2]), outputs=2), "the parts add up to 4, not to 5"),
    (node_case("Split", reals(5), Fixed([2, 2]), outputs=2, note="run"), "must be -1 to 3"),
    (node_case("Slice", reals(4), *map(Const, ([0], [4], [0], [0]))), "must not be 0"),
    (node_case("Pad", reals(4), Const([1, 1]), mode="other"), 'attribute "mode" must be one of'),
    (node_case("Pad", reals(2), Fixed([2, 0]), mode="reflect", note="far"), "must be at most 1"),
    (node_case("Gather", reals(3), [3], note="above"), "index"),
    (node_case("Gather", reals(3), [-4], note="below"), "index"),
    (node_case("GatherElements", reals(2, 3), [[3], [0]], axis=1), "index"),
    (node_case("ScatterND", reals(3), [[2**32]], [1.0]), "index"),
    (node_case("TensorScatter", reals(1, 3, 2), reals(1, 2, 2), [2], opset=24), "index"),
]
