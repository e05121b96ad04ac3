"""Each operator on the other types, rank 0 and empty tensors, wherever LiteRT runs it on them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers

from import_cases.case import BOOL, SCALAR, USUAL, Case, F, Tensor, const, given, to, x

ELEMENTWISE = """ABS ADD ADD_N ATAN2 CAST CEIL COS DEQUANTIZE DIV ELU EQUAL EXP FAKE_QUANT FLOOR
    FLOOR_DIV FLOOR_MOD GELU GREATER GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG
    LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM MUL NEG NOT_EQUAL POW QUANTIZE RELU
    RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SELECT SELECT_V2 SIGN SIN SQRT SQUARE
    SQUARED_DIFFERENCE SUB TANH"""
REDUCTIONS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"
MOVES = """BROADCAST_TO DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL MIRROR_PAD
    RESHAPE SELECT SELECT_V2 SHAPE SLICE SQUEEZE STRIDED_SLICE TILE TRANSPOSE"""
BLOCKS = "BATCH_TO_SPACE_ND DEPTH_TO_SPACE SPACE_TO_BATCH_ND SPACE_TO_DEPTH"

# The first case of each of these builtins is varied.
RANK_ZERO = f"{ELEMENTWISE} {REDUCTIONS} BROADCAST_TO EXPAND_DIMS RANK SHAPE ZEROS_LIKE"
NO_ROWS = f"""{ELEMENTWISE} {REDUCTIONS} {BLOCKS} ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL
    CONCATENATION CONV_2D CONV_3D CUMSUM DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED GATHER
    L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX LSTM MATRIX_DIAG
    MATRIX_SET_DIAG MAX_POOL_2D PACK PAD PADV2 PRELU RANK RESHAPE RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RNN SHAPE SOFTMAX SPLIT SPLIT_V SQUEEZE TILE
    TOPK_V2 TRANSPOSE UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN WHERE ZEROS_LIKE"""
OTHER_TYPES = {
    "huge": f"""{BLOCKS} EXPAND_DIMS FLOOR_MOD HASHTABLE_LOOKUP MATRIX_SET_DIAG MEAN REDUCE_MAX
        REDUCE_MIN REVERSE_SEQUENCE SPARSE_TO_DENSE SPLIT STRIDED_SLICE WHERE""",
    "int32": f"{BLOCKS} RESIZE_NEAREST_NEIGHBOR",
    "raw_int8": f"""{MOVES} {BLOCKS} ARG_MAX CONCATENATION GATHER MATRIX_DIAG MAXIMUM NEG PAD
        RESIZE_NEAREST_NEIGHBOR TOPK_V2""",
    "raw_uint8": f"""{MOVES} {BLOCKS} GATHER_ND MINIMUM REDUCE_MAX RESIZE_NEAREST_NEIGHBOR
        SCATTER_ND""",
    "raw_int16": f"{MOVES} ABS BATCH_TO_SPACE_ND LESS MUL PACK UNPACK",
    "uint16": f"{MOVES} CAST",
    "uint32": f"{MOVES} CAST CONCATENATION MUL PACK WHERE",
    "uint64": MOVES,
    "float16": f"{MOVES} ADD CAST COS GATHER HASHTABLE_LOOKUP LESS MAXIMUM MUL PAD",
    "float64": f"{MOVES} ATAN2 BATCH_TO_SPACE_ND CAST SIGN",
    "bool": """MIRROR_PAD PAD REDUCE_MAX REDUCE_MIN RESIZE_NEAREST_NEIGHBOR SCATTER_ND
        SPACE_TO_BATCH_ND""",
}


def is_data(tensor: Tensor | None) -> bool:
    return bool(tensor and not tensor.constant and tensor.values is None)


def reshaped(case: Case, change: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Case:
    inputs = [replace(t, shape=change(t.shape)) if t and is_data(t) else t for t in case.inputs]
    return replace(case, inputs=inputs, types=case.types.split()[0])


def with_rank_zero(case: Case) -> Case:
    return reshaped(case, lambda _: ())


def with_no_rows(case: Case) -> Case:
    """Empties the first axis of the first input, and of the others that share it."""
    first = next((t.shape for t in case.inputs if t and is_data(t)), ())
    return reshaped(case, lambda s: (0, *s[1:]) if s and s[:1] == first[:1] else s)


def casts() -> list[Case]:
    """Floats saturate, and integers wrap."""
    integers = ("raw_int8", "raw_uint8", "raw_int16", "uint16", "int32", "uint32", "int64")
    reals = [-1e30, -3e9, -70000, -200.5, -1.9, -0.5, 0.5, 127.9, 255.5, 300, 70000, 3e9, 5e9, 1e30]
    whole = [-(2**62) - 1, -(2**31) - 1, -129, -1, 255, 2**16 + 3, 2**32 + 5, 2**53 + 1]
    return [
        Case("CAST", [given(values, source)], outputs=to(kind))
        for values, source in ((reals, F), (reals, "float64"), (whole, "int64"))
        for kind in (*integers, F, "float64", "bool")
    ]


def overflows() -> list[Case]:
    large = [[2_000_000_000, 2_000_000_000, 100], [-2_000_000_000, -2_000_000_001, -7]]
    longs = given([7, -5000, 2**53 + 1], "int64")
    return [
        *(
            Case(builtin, [given(large), const([1])], "int32", "Reducer")
            for builtin in ("MEAN", "SUM", "REDUCE_PROD")
        ),
        *(
            Case(name.upper(), [given(large), given(large[::-1])], "int32", name)
            for name in ("Sub", "Mul")
        ),
        *(Case(b, [longs, const(-1000, "int64")], "int64") for b in ("FLOOR_MOD", "MAXIMUM")),
        Case("MUL", [longs, const(1000, "int64")], "int64", "Mul"),
        Case("POW", [given([2, -3, 7]), given([30, 3, 0])], "int32"),
        *(
            Case("RANGE", [given(v, "int64") for v in (2**60, 2**60 + 7 * s, 3 * s)], "int64")
            for s in (1, -1)
        ),
    ]


def unusual_floats() -> list[Case]:
    tiny = given(np.outer([1e-9, 1e-6, 0, 1], [3, -4]), F)
    return [
        Case("L2_NORMALIZATION", [tiny], F, "L2Norm"),
        *(
            Case(builtin, [given([1, np.nan, -3], F), second([np.nan, np.nan, 2], F)])
            for builtin in ("MAXIMUM", "MINIMUM")
            for second in (given, const)
        ),
    ]


def unusual_shapes() -> list[Case]:
    none = given(np.zeros(0), "int64")
    return [
        Case("CONCATENATION", [x(1, 0, 4), x(1, 2, 4)], f"{F} huge", "Concatenation", {"axis": 1}),
        Case("GATHER", [x(3, 2), none], f"{F} huge", "Gather"),
        Case("GATHER", [x(3), given(2, "int64")], "huge", "Gather"),
        Case(
            "GATHER",
            [x(2, 3), given([[2], [0]], "int64")],
            F,
            "Gather",
            {"axis": 1, "batchDims": 1},
        ),
        Case("PACK", [SCALAR] * 2, "huge", "Pack", {"valuesCount": 2}),
        Case("UNPACK", [x(2)], f"{F} bool", "Unpack", {"num": 2}, (Tensor(),) * 2),
        Case("ARG_MAX", [x(5), const(0)], F, "ArgMax", {"outputType": 4}, to("int64")),
        Case("LESS", [SCALAR, x(0, 3)], f"{F} huge", outputs=BOOL),
        *(Case("FILL", [f([2, 0]), SCALAR]) for f in (const, given)),
        Case("FILL", [const([]), SCALAR], f"{F} huge"),
        Case("RESHAPE", [x(2, 0, 3), const([0, -1])]),
        Case("SQUEEZE", [x(1, 1)], f"{F} huge", "Squeeze"),
        Case("SLICE", [x(2, 3), const([1, 3]), const([1, 0])], outputs=(x(1, 0),)),
        Case(
            "STRIDED_SLICE",
            [x(0, 4), const([0, 3]), const([5, 0]), const([1, -2])],
            F,
            "StridedSlice",
        ),
        Case("TILE", [x(2, 3), const([0, 2], "int64")]),
        Case("PAD", [x(0, 2), const([[1, 1], [0, 1]], "int64")], f"{F} huge"),
        Case("RANGE", [given(3), const(3), const(1)], "int32"),
        *(
            Case(builtin, [x(3, 0), const([1])], f"{F} int32", "Reducer")
            for builtin in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
        ),
    ]


def axes_from_data() -> list[Case]:
    three = (Tensor(),) * 3
    return [
        *(Case("EXPAND_DIMS", [x(2, 3), given(axis)]) for axis in ([1], -1)),
        Case("REVERSE_V2", [x(2, 3, 4), given([-2])], f"{F} huge"),
        Case("SPLIT", [given(-1), x(2, 6)], F, "Split", {"numSplits": 3}, three),
        *(
            Case("SPLIT_V", [x(6, 2, 6), sizes, axis], F, "SplitV", {"numSplits": 3}, three)
            for sizes, axis in ((const([1, -1, 2]), given(-1)), (given([3, 2, 1]), given([0])))
        ),
    ]


def buckets() -> list[Case]:
    edge = given([-np.inf, -1, 0, 0.5, 2, np.inf, np.nan], F)
    return [
        Case("BUCKETIZE", [data], types, "Bucketize", {"boundaries": boundaries}, to("int32"))
        for data, types, boundaries in (
            (x(4, 9), f"{F} float64 int32 int64", list(np.linspace(-40, 5, 20))),
            (edge, F, [-1, 0, 0, 2]),
            (edge, F, [-1, 0.5, 2]),
            (x(), F, [0]),
        )
    ]


def unusual_forms(first: dict[str, Case]) -> list[Case]:
    lstm = first["UNIDIRECTIONAL_SEQUENCE_LSTM"]
    diagonals = [*lstm.inputs[:5], *[x(4, constant=True, scale=0.005)] * 4, *lstm.inputs[9:]]
    verify = bytes(flexbuffers.Dumps({"tolerance": 5.0, "log_if_failed": False}))
    return [
        replace(lstm, inputs=diagonals, types=F, kernels=USUAL),
        *(
            Case("FULLY_CONNECTED", inputs, F, "FullyConnected", kernels=USUAL)
            for inputs in (
                [x(2, 0), x(3, 0, constant=True), None],
                [x(2, 4), x(0, 4, constant=True), None],
            )
        ),
        *(
            Case(
                "STRIDED_SLICE",
                [x(7), const([begin]), const([offset]), given([stride])],
                F,
                "StridedSlice",
                {"offset": True},
            )
            for begin, offset, stride in ((1, 5, 2), (5, -4, -1))
        ),
        Case(
            "NumericVerify",
            [x(2, 3), x(2, 3, type=F)],
            "int8",
            outputs=to(F),
            custom_options=verify,
            kernels=USUAL,
        ),
    ]


def edges(ordinary: list[Case]) -> list[Case]:
    first = {case.builtin: case for case in reversed(ordinary)}
    return [
        *(with_rank_zero(first[name]) for name in RANK_ZERO.split()),
        *(with_no_rows(first[name]) for name in NO_ROWS.split()),
        *(
            replace(first[name], types=kind)
            for kind, names in OTHER_TYPES.items()
            for name in names.split()
        ),
        *axes_from_data(),
        *buckets(),
        *casts(),
        *overflows(),
        *unusual_floats(),
        *unusual_forms(first),
        *unusual_shapes(),
    ]
