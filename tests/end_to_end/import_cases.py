"""One-operator models over the types and options of each builtin that is imported."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from flatbuffers import flexbuffers


@dataclass(frozen=True)
class Tensor:
    """Without a type, it takes that of the test. The quantization is written as for int8.

    The types "weights" and "bias" follow the test's too. "hybrid" is float32 with int8 weights, and
    "raw_int8" and the like have no scale.
    """

    shape: tuple[int, ...] = (1,)
    scale: float = 0.05
    zero_point: int = 3
    constant: bool = False
    channel_axis: int | None = None
    values: Any = None
    type: str | None = None
    lowest: int = -127  # Of the seeded values, in int8's steps.
    highest: int = 127
    variable: bool = False


@dataclass(frozen=True)
class Case:
    builtin: str
    inputs: list[Tensor | None]
    types: str = "float32"
    table: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[Tensor, ...] = (Tensor(),)
    intermediates: tuple[Tensor, ...] = ()
    custom_options: bytes = b""
    kernels: str = "BUILTIN_REF"
    int16_steps: int = 1  # More where LiteRT interpolates in a table.
    int8_steps: int = 1


def x(*shape: int, **fields: Any) -> Tensor:
    return Tensor(shape, **fields)


def weights(*shape: int, axis: int | None = None, scale: float = 0.002) -> Tensor:
    return Tensor(shape, scale, 0, constant=True, channel_axis=axis, type="weights")


def bias(size: int, axis: int | None = None, scale: float = 0.05 * 0.002) -> Tensor:
    return Tensor((size,), scale, 0, constant=True, channel_axis=axis, type="bias")


def given(values: Any, kind: str = "int32", constant: bool = False) -> Tensor:
    array = np.array(values, kind)
    return Tensor(array.shape, constant=constant, values=array, type=kind)


def const(values: Any, kind: str = "int32") -> Tensor:
    return given(values, kind, constant=True)


def to(kind: str | None = None, scale: float = 0.08, zero_point: int = -9) -> tuple[Tensor]:
    return (Tensor(scale=scale, zero_point=zero_point, type=kind),)


F = "float32"
Q8 = "int8 uint8"
REAL = f"{F} {Q8} int16"
INTS = "int32 int64"
ANY = f"{REAL} {INTS} bool"
X = x(2, 7, 6, 4)
DEEP = x(2, 3, 2, 1, 3, 2)
POSITIVE = x(3, 5, lowest=20, zero_point=0)
SCALAR = x()
OTHER = to()
BOOL = to("bool")
# LiteRT's usual kernels, where its reference set lacks an operator or a form of it.
USUAL = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
RELU6 = {"fusedActivationFunction": 3}
TANH = {"fusedActivationFunction": 4}


def layers() -> list[Case]:
    strides = {"strideW": 2, "strideH": 3}
    dilated = {"strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 3, "padding": 1}
    pool = {**strides, "filterWidth": 3, "filterHeight": 2, **RELU6}
    by_channel = f"{F} int8 int16 hybrid"
    volume = {"strideD": 2, "strideW": 1, "strideH": 3, "dilationDFactor": 1, "dilationHFactor": 1}
    nibbles = replace(weights(8, 24, axis=0, scale=0.03), type="int4", lowest=-7, highest=7)
    rows = given([2, 0, 2, 1])
    return [
        *(
            Case("CONV_2D", [X, filters, bias(8, filters.channel_axis)], types, "Conv2D", o, OTHER)
            for filters, types, o in (
                (weights(8, 3, 2, 4, axis=0), by_channel, strides | RELU6),
                (weights(8, 3, 2, 2, axis=0), f"{F} int8", strides),
                (weights(8, 3, 2, 2, axis=0), f"{F} int8", dilated),
                (weights(8, 3, 2, 4), f"{F} {Q8}", dilated),
                (weights(8, 1, 1, 4), "hybrid", strides),
            )
        ),
        Case(
            "DEPTHWISE_CONV_2D",
            [X, weights(1, 3, 2, 8, axis=3), bias(8, 0)],
            by_channel,
            "DepthwiseConv2D",
            {**dilated, **RELU6, "depthMultiplier": 2},
        ),
        Case(
            "DEPTHWISE_CONV_2D",
            [X, weights(1, 3, 2, 8), bias(8)],
            f"{F} uint8",
            "DepthwiseConv2D",
            {**strides, "depthMultiplier": 2},
        ),
        Case(
            "TRANSPOSE_CONV",
            [const([2, 21, 12, 8]), weights(8, 4, 3, 4, axis=0), X, bias(8, 0)],
            f"{F} int8 int16",
            "TransposeConv",
            strides | RELU6,
        ),
        Case(
            "TRANSPOSE_CONV",
            [given([2, 22, 13, 8]), weights(8, 4, 3, 4), X],
            f"{F} uint8",
            "TransposeConv",
            {**strides, "padding": 1},
        ),
        *(
            Case("CONV_3D", [x(2, 5, 7, 6, 2), weights(2, 3, 2, 2, 3), b], F, "Conv3D", volume | o)
            for b, o in ((bias(3), RELU6), (None, {"padding": 1, "dilationWFactor": 2}))
        ),
        *(
            Case(
                "CONV_3D_TRANSPOSE",
                [const(shape), weights(2, 3, 2, 3, 2), x(2, 3, 2, 4, 2), *b],
                F,
                "Conv3D",
                volume | options,
            )
            for shape, b, options in (
                ([2, 6, 6, 4, 3], [bias(3)], RELU6),
                ([2, 5, 4, 4, 3], [], {}),
                ([2, 7, 6, 6, 3], [], {"padding": 1, "dilationWFactor": 2}),
            )
        ),
        *(
            Case("FULLY_CONNECTED", inputs, types, "FullyConnected", options, OTHER)
            for inputs, types, options in (
                ([X, weights(8, 24), bias(8)], f"{REAL} hybrid", RELU6),
                ([X, weights(8, 4, axis=0), None], by_channel, {"keepNumDims": True}),
                ([DEEP, weights(8, 2), bias(8)], f"{F} int8", {"keepNumDims": True}),
                ([x(3, 4), x(5, 4), None], F, {}),
                ([X, nibbles, bias(8, 0, 0.05 * 0.03)], "int8", {}),
            )
        ),
        *(
            Case("BATCH_MATMUL", [a, b], types, "BatchMatMul", options, to(scale=0.8))
            for a, b, types, options in (
                (x(2, 3, 4), x(2, 4, 5), f"{F} int8 int16", {}),
                (x(2, 1, 4, 3), x(3, 5, 4), f"{F} int8", {"adjX": True, "adjY": True}),
                (x(2, 1, 2, 3, 4), x(3, 1, 4, 2), F, {}),
                (x(3, 4), x(2, 4, 5), F, {}),
                (x(2, 3, 4), weights(4, 5, scale=0.02), f"{F} int8 hybrid", {}),
                (x(2, 3, 4), weights(5, 4, scale=0.02), f"{F} int8", {"adjY": True}),
                (x(2, 3, 4), weights(2, 4, 5), "hybrid", {}),
            )
        ),
        Case("AVERAGE_POOL_2D", [X], REAL, "Pool2D", pool),
        Case("MAX_POOL_2D", [X], REAL, "Pool2D", {**pool, "padding": 1}),
        Case("L2_POOL_2D", [X], F, "Pool2D", pool),
        *(
            Case(builtin, [X, const([10, 5])], types, table, options)
            for builtin, table, types in (
                ("RESIZE_BILINEAR", "ResizeBilinear", f"{F} {Q8}"),
                ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", REAL),
            )
            for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
        ),
        Case("EMBEDDING_LOOKUP", [rows, weights(3, 2, 4)], f"{F} hybrid"),
        Case("EMBEDDING_LOOKUP", [rows, weights(3, 4, axis=0)], "hybrid"),
        Case("EMBEDDING_LOOKUP", [rows, x(3, 4, constant=True)], "int8"),
        *(
            Case(
                "HASHTABLE_LOOKUP",
                [given([7, 1, -3, 4]), const([-3, 4, 7]), x(*shape, constant=True)],
                f"{F} int32",
                outputs=(Tensor(), Tensor(type="raw_uint8")),
            )
            for shape in ((3,), (3, 2))
        ),
        *(
            Case("LSH_PROJECTION", inputs, F, "LSHProjection", {"type": kind}, to("int32"))
            for kind, inputs in (
                (1, [x(3, 2), x(5, 2, type="int32")]),
                (2, [x(3, 2), x(5, type="int32"), x(5)]),
            )
        ),
    ]


def unary() -> list[Case]:
    halves = given([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.4, 2.6], F)
    unit = to(scale=1 / 128, zero_point=0)
    probability = to(scale=1 / 256, zero_point=-128)
    return [
        *(
            Case(builtin, [data], F)
            for builtin in ("CEIL", "COS", "FLOOR", "ROUND", "SIGN", "SIN", "SQUARE")
            for data in (DEEP, halves)
        ),
        Case("ABS", [X], f"{F} int8 int16 int32", outputs=OTHER),
        Case("NEG", [DEEP], f"{F} {INTS}"),
        Case("SIGN", [X], "int32"),
        Case("EXP", [x(3, 5, scale=0.01)], f"{F} int8 int16", outputs=OTHER),
        *(Case(b, [POSITIVE], f"{F} int8", outputs=to(scale=0.02)) for b in ("LOG", "RSQRT")),
        Case("SQRT", [POSITIVE]),
        *(Case(b, [X], REAL, outputs=OTHER) for b in ("RELU", "RELU6")),
        *(Case(b, [DEEP], f"{F} {Q8}", outputs=OTHER) for b in ("RELU_N1_TO_1", "RELU_0_TO_1")),
        Case("HARD_SWISH", [X], f"{F} {Q8}", outputs=OTHER),
        Case("ELU", [X], f"{F} int8", outputs=OTHER),
        Case("LEAKY_RELU", [X], REAL, "LeakyRelu", {"alpha": 0.3}, OTHER),
        *(Case("GELU", [X], f"{F} {Q8}", "Gelu", {"approximate": a}, OTHER) for a in (False, True)),
        *(Case("LOGISTIC", [data], f"{F} {Q8}", outputs=probability) for data in (X, DEEP)),
        Case("TANH", [DEEP], f"{F} {Q8}", outputs=unit),
        *(Case(b, [X], "int16", outputs=unit, int16_steps=4) for b in ("LOGISTIC", "TANH")),
        *(
            Case("SOFTMAX", [d], f"{F} {Q8}", "Softmax", {"beta": 0.7}, probability)
            for d in (X, DEEP)
        ),
        Case("SOFTMAX", [X], "int16", "Softmax", {"beta": 1}, unit, int16_steps=16),
        Case("LOG_SOFTMAX", [X], f"{F} {Q8}", outputs=to(scale=1 / 16, zero_point=127)),
        Case("L2_NORMALIZATION", [X], f"{F} {Q8}", "L2Norm", outputs=unit),
        Case(
            "LOCAL_RESPONSE_NORMALIZATION",
            [X],
            F,
            "LocalResponseNormalization",
            {"radius": 1, "bias": 2, "alpha": 0.3, "beta": 0.7},
            kernels=USUAL,  # The reference kernel leaves out the window's last element.
        ),
        *(
            Case("FAKE_QUANT", [X], F, "FakeQuant", {"min": low, "max": 3.3, "numBits": bits})
            for low, bits in ((-2.1, 8), (0.4, 4))
        ),
        *(
            Case("QUANTIZE", [X], f"{F} int8", outputs=to(kind))
            for kind in ("int8", "uint8", "int16")
        ),
        Case("QUANTIZE", [DEEP], "uint8 int16", outputs=to("int8")),
        Case("DEQUANTIZE", [DEEP], f"{Q8} int16 float16", outputs=to(F)),
        Case("DEQUANTIZE", [x(3)], "int8", outputs=to(F)),
        Case("LOGICAL_NOT", [DEEP], "bool"),
        *(
            Case("CAST", [X], f"{F} {INTS} bool raw_int8 raw_uint8 raw_int16", outputs=to(kind))
            for kind in (F, "int64", "bool")
        ),
        Case("CAST", [X], f"{F} int32", outputs=to("float16")),
        *(
            Case("CAST", [given([-70000, -129, -1, 0, 128, 300])], "int32", outputs=to(kind))
            for kind in ("raw_int8", "raw_uint8", "raw_int16")
        ),
        Case("CAST", [POSITIVE], f"{F} bool int8", outputs=to("raw_uint8")),
    ]


def binary() -> list[Case]:
    row = x(4, scale=0.02)
    alternating = [x(2, 1, 2, 1, 2), x(3, 1, 3, 1)]  # No two axes can be merged.
    divisor = x(4, lowest=5, highest=9)
    negative = x(4, lowest=-9, highest=-5)
    few = x(3, 1, 4, lowest=-2, highest=2)
    mask = x(2, 1, 1, 4, type="bool")
    return [
        *(
            Case(name.upper(), inputs, types, name, options, OTHER)
            for name in ("Add", "Sub", "Mul")
            for inputs, types, options in (
                ([X, row], f"{REAL} {INTS}", RELU6),
                ([DEEP, x(3, 1, scale=0.02)], f"{F} int8", {}),
                (alternating, f"{F} int32", {}),
                ([SCALAR, SCALAR], f"{F} int32", {}),
            )
        ),
        *(Case("DIV", [X, d], f"{F} int32", "Div") for d in (divisor, negative)),
        Case("DIV", [x(2, 3, 1, 2, 4), divisor], F, "Div", RELU6),
        # LiteRT gives 0 for some small negative quotients.
        Case("DIV", [POSITIVE, x(5, lowest=30)], "uint8", "Div", outputs=OTHER),
        *(
            Case(builtin, [X, d], f"{F} int32 raw_int8 raw_int16")
            for builtin in ("FLOOR_DIV", "FLOOR_MOD")
            for d in (divisor, negative)
        ),
        Case("POW", [POSITIVE, x(5, scale=0.02)]),
        *(Case("POW", [few, const(power, F)]) for power in (2, 3, 4)),
        *(Case("POW", [few, const(power)], "int32") for power in (0, 1, 6)),
        Case("ATAN2", [X, X]),
        *(Case(b, [X, x(4)], f"{REAL} {INTS}") for b in ("MAXIMUM", "MINIMUM")),
        Case("PRELU", [X, x(1, 1, 4, scale=0.005, constant=True)], f"{F} {Q8}", outputs=OTHER),
        Case("SQUARED_DIFFERENCE", [X, row], f"{F} int8 int32", outputs=to(scale=0.4)),
        Case("ADD_N", [X, X, X], f"{F} int32"),
        *(
            Case(builtin, [few, replace(few, shape=(5, 1))], f"{F} {Q8} {INTS}", outputs=BOOL)
            for builtin in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
        ),
        *(Case(b, [X, row], "bool") for b in ("EQUAL", "LOGICAL_AND", "LOGICAL_OR")),
        Case("SELECT", [replace(X, type="bool"), X, X], ANY),
        *(Case("SELECT", [x(*shape, type="bool"), X, X]) for shape in ((2,), ())),
        Case("SELECT_V2", [mask, x(7, 6, 1), SCALAR], ANY),
        Case("SELECT_V2", [x(type="bool"), SCALAR, SCALAR], f"{F} int32"),
    ]


def reductions() -> list[Case]:
    keep = {"keepDims": True}
    small = x(2, 3, 2, lowest=-9, highest=9)
    certain = given([[-200, 0, -200], [0, -200, -200]], F)
    return [
        Case("MEAN", [X, const([1, 2])], REAL, "Reducer", {}, to(scale=0.01)),
        Case("MEAN", [X, const(3)], f"{REAL} {INTS}", "Reducer", keep, OTHER),
        Case("SUM", [X, const([-1])], f"{F} {Q8} {INTS}", "Reducer", {}, to(scale=0.2)),
        Case("REDUCE_PROD", [small, const([1])], f"{F} {INTS}", "Reducer", keep),
        *(
            Case(builtin, [data, axes], types, "Reducer", options)
            for builtin, types in (
                ("MEAN", F),
                ("SUM", f"{F} int32"),
                ("REDUCE_MAX", f"{F} int8 int32"),
                ("REDUCE_MIN", f"{F} uint8 int64"),
                ("REDUCE_ALL", "bool"),
                ("REDUCE_ANY", "bool"),
            )
            for data, axes, options in (
                (small, const([0, 1, 2]), {}),
                (small, given([-1, 2]), {}),
                (DEEP, const([1, 2, -1]), keep),
                (x(2, 2, 2, 2, 2), const([1, 3]), {}),
                (small, const([]), {}),
            )
        ),
        *(
            Case(
                b.upper(), [X, const(axis)], f"{F} {Q8} int32 bool", t, {"outputType": c}, to(kind)
            )
            for b, t in (("arg_max", "ArgMax"), ("arg_min", "ArgMin"))
            for axis, c, kind in (([3], 4, "int64"), (-3, 2, "int32"))
        ),
        *(
            Case("CUMSUM", [X, const(axis)], f"{F} {INTS}", "Cumsum", options)
            for axis, options in ((1, {}), (-1, {"exclusive": True}), (0, {"reverse": True}))
        ),
        *(
            Case("MULTINOMIAL", [certain, const(4)], F, "Random", {"seed": 5}, to(kind))
            for kind in ("int32", "int64")
        ),
    ]


def shapes() -> list[Case]:
    margins = [[0, 0], [1, 2], [0, 1], [3, 0]]
    three = (Tensor(),) * 3
    return [
        Case("RESHAPE", [X], ANY, "Reshape", {"newShape": [-1, 12]}),
        Case("RESHAPE", [DEEP, const([3, -1, 2, 1, 2])], f"{F} int8 bool"),
        Case("RESHAPE", [X, given([-1, 3])]),
        Case("RESHAPE", [x(1, 1), const([])]),
        *(Case("SQUEEZE", [x(1, 3, 1)], ANY, "Squeeze", {"squeezeDims": d}) for d in ([-1], [0])),
        Case("SQUEEZE", [x(1, 3, 1)], F, "Squeeze"),
        *(Case("EXPAND_DIMS", [d, const(-1)], f"{F} int32 bool") for d in (X, DEEP, SCALAR)),
        *(Case("SHAPE", [d], F, "Shape", {"outType": 2}, to("int32")) for d in (X, SCALAR)),
        Case("SHAPE", [X], "int8 bool", "Shape", {"outType": 4}, to("int64")),
        *(Case("RANK", [data], outputs=to("int32")) for data in (X, SCALAR)),
        Case("BROADCAST_ARGS", [given([4, 1, 3]), const([5, 1])], "int32"),
        *(Case("BROADCAST_TO", [x(3, 1), f([2, 3, 4])], ANY) for f in (const, given)),
        *(
            Case("FILL", [f([2, 3], "int64"), SCALAR], f"{F} {INTS} int8 bool")
            for f in (const, given)
        ),
        Case("ZEROS_LIKE", [X], f"{F} {INTS}"),
        *(Case("RANGE", [given(3), const(n), const(s)], "int32") for n, s in ((11, 3), (-2, -1))),
        Case("RANGE", [given(0, F), const(0.3, F), const(0.1, F)]),
        Case("CONCATENATION", [X, x(2, 7, 1, 4)], ANY, "Concatenation", {"axis": -2}),
        Case("CONCATENATION", [X, replace(X, scale=0.03)], "uint8", "Concatenation", {}, OTHER),
        Case("CONCATENATION", [DEEP, DEEP], F, "Concatenation", {"axis": 4}),
        Case("CONCATENATION", [x(2), const([]), const([7])], "int32", "Concatenation"),
        Case("PACK", [X, X], f"{REAL} {INTS}", "Pack", {"valuesCount": 2, "axis": 1}),
        Case("PACK", [SCALAR] * 3, f"{F} int32", "Pack", {"valuesCount": 3, "axis": -1}),
        *(
            Case("UNPACK", [data], types, "Unpack", {"num": 3, "axis": axis}, three)
            for data, axis, types in (
                (x(2, 3, 4), -2, f"{REAL} int32 bool"),
                (x(3), 0, f"{F} int32"),
                (DEEP, 1, F),
            )
        ),
        Case("SPLIT", [const(-2), X], f"{REAL} int32", "Split", {"numSplits": 3}, three),
        *(
            Case("SPLIT_V", [X, f([2, -1, 1]), const(1)], types, "SplitV", {"numSplits": 3}, three)
            for f, types in ((const, f"{REAL} {INTS}"), (given, F))
        ),
        Case("TRANSPOSE", [X, const([2, 0, -1, 1])], ANY),
        Case("TRANSPOSE", [X, given([2, 0, 3, 1])]),
        Case("TRANSPOSE", [DEEP, const([0, 2, 4, 1, 3, 5])], f"{F} int8"),
        Case("TRANSPOSE", [DEEP, const([0, 1, 3, 4, 2, 5])], f"{F} int32"),
        Case("TILE", [x(2, 3), const([3, 2], "int64")], f"{F} {Q8} {INTS} bool"),
        Case("TILE", [x(2, 3), given([1, 2])]),
        Case("REVERSE_V2", [X, const([-1])], ANY),
        Case("REVERSE_V2", [DEEP, const([1, 2])]),
        Case("PAD", [X, const(margins)], f"{REAL} {INTS}"),
        Case("PAD", [x(2, 1, 2, 3, 2), const([*margins, [1, 1]], "int64")], f"{F} int8"),
        Case("PAD", [X, given(margins)]),
        Case("PADV2", [X, const(margins), x(1, constant=True)], f"{REAL} {INTS}"),
        Case("PADV2", [X, const(margins), SCALAR], f"{F} int8 int32"),
        *(
            Case("MIRROR_PAD", [X, const(margins)], f"{REAL} {INTS}", "MirrorPad", {"mode": mode})
            for mode in (0, 1)
        ),
        Case("SPACE_TO_DEPTH", [x(1, 4, 6, 2)], f"{F} {Q8}", "SpaceToDepth", {"blockSize": 2}),
        Case("DEPTH_TO_SPACE", [X], f"{F} {Q8}", "DepthToSpace", {"blockSize": 2}),
        Case("SPACE_TO_BATCH_ND", [X, const([2, 3]), const([[1, 0], [1, 2]])], REAL),
        Case("SPACE_TO_BATCH_ND", [x(2, 5, 3), const([2]), given([[2, 1]])]),
        Case("BATCH_TO_SPACE_ND", [x(12, 2, 3, 2), const([2, 3]), const([[1, 0], [1, 2]])], REAL),
        Case("BATCH_TO_SPACE_ND", [x(4, 5, 3), const([2]), given([[2, 1]])]),
    ]


def indexing() -> list[Case]:
    ties = x(3, 9, lowest=-2, highest=2)
    small = x(3, 2, 4, lowest=-9, highest=9)
    subscripts = (
        ([1, 2, 4, 1], [2, 5, 3, 3], [1, 2, -1, 1],
         {"beginMask": 2, "endMask": 4, "shrinkAxisMask": 1}),
        ([-1, 1], [0, -2], [1, 1], {"shrinkAxisMask": 1}),
        ([0, 0, 1], [0, 0, 3], [1, 1, 1], {"ellipsisMask": 1, "newAxisMask": 2}),
        ([0, 1, 0, -2], [0, 2, 0, -1], [1] * 4,
         {"newAxisMask": 1, "ellipsisMask": 4, "shrinkAxisMask": 10}),
        ([0, 2, -9, 1], [2, 3, 99, 2], [1, 1, 2, 1], {}),
        ([0, 2, 1, 1], [2, 3, 4, 2], [1] * 4, {"offset": True}),
        ([-1, -3, -4, -2], [1, 3, 2, 1], [1, 2, 1, 1], {"offset": True}),
        ([0, 4, -1, -9], [1, -3, -2, 2], [1, -1, -1, 1], {"offset": True}),
        ([1, 3, 2, 1], [1, 2, -2, 1], [1, 1, -1, 1], {"offset": True, "beginMask": 7}),
        ([0, -2, 1, 0], [1, 1, 2, 1], [1] * 4, {"offset": True, "shrinkAxisMask": 2}),
    )  # fmt: skip
    return [
        Case(
            "SLICE", [X, const([1, 2, 0, 1]), const([1, -1, 3, 2])], ANY, outputs=(x(1, 5, 3, 2),)
        ),
        Case(
            "SLICE",
            [X, given([1, 2, 0, 1], "int64"), const([1, 3, -1, 2], "int64")],
            outputs=(x(1, 3, 6, 2),),
        ),
        *(
            Case(
                "STRIDED_SLICE", [X, f(begin), f(end), const(strides)], types, "StridedSlice", masks
            )
            for begin, end, strides, masks in subscripts
            for f, types in ((const, f"{F} int8 int64 bool"), (given, F))
            if f is const or "offset" not in masks  # LiteRT crashes on the other.
        ),
        Case(
            "STRIDED_SLICE",
            [x(2, 3, 2, 4, 3), const([0, 2]), const([0, 0]), const([1, -1])],
            F,
            "StridedSlice",
            {"ellipsisMask": 1},
        ),
        *(
            Case(
                "STRIDED_SLICE",
                [x(5), const([b]), const([4]), const([1])],
                "int32",
                "StridedSlice",
                o,
            )
            for b, o in ((1, {}), (-2, {"shrinkAxisMask": 1}))
        ),
        *(
            Case("GATHER", [X, indices], types, "Gather", options)
            for indices, types, options in (
                (given([[5, 0], [2, 2]]), ANY, {"axis": 1}),
                (given(3, "int64"), F, {"axis": -1}),
                (given([[6, 0, 1], [2, 2, 3]]), f"{F} int8", {"axis": 1, "batchDims": 1}),
                (given([[5, 0, 1], [2, 2, 3]]), F, {"axis": 2, "batchDims": -1}),
                (given([1, 3]), F, {"axis": 3, "batchDims": 1}),
            )
        ),
        Case("GATHER", [x(5), given(2)], f"{F} int32", "Gather"),
        Case("GATHER_ND", [X, given([[[1, 6]], [[0, 2]]])], ANY),
        Case("GATHER_ND", [x(2, 3), given([1, 2], "int64")]),
        Case("SCATTER_ND", [given([[2], [0], [2]]), x(3, 4), const([4, 4])], f"{F} {INTS}"),
        Case("SCATTER_ND", [given([[2, 1], [0, 0]]), x(2), given([3, 2])]),
        *(
            Case("DYNAMIC_UPDATE_SLICE", [X, x(1, 3, 6, 2), given(begin)], f"{F} int8 {INTS} bool")
            for begin in ([1, 2, 0, 1], [5, -1, 3, 9])
        ),
        *(
            Case("SPARSE_TO_DENSE", [*inputs, SCALAR], f"{F} int32", "SparseToDense")
            for inputs in (
                [given([[0, 1], [2, 0]]), const([3, 2]), x(2)],
                [given([1, 4]), const([5]), SCALAR],
            )
        ),
        *(
            Case("ONE_HOT", [indices, depth, SCALAR, SCALAR], types, "OneHot", {"axis": axis})
            for indices, depth, axis, types in (
                (given([[0, 3], [-1, 4]]), const(4), -1, f"{F} {INTS} bool"),
                (given([[0, 3], [2, 1]], "int64"), given(5), 1, F),
                (given(2), const(3), 0, F),
            )
        ),
        *(
            Case(f"UNSORTED_SEGMENT_{kind}", [small, ids, count], f"{F} int32")
            for kind in ("SUM", "MAX", "MIN", "PROD")
            for ids, count in (
                (given([2, -1, 2]), const(4)),
                (given([[0, 1], [1, -5], [1, 0]]), given(2)),
            )
        ),
        *(Case("SEGMENT_SUM", [small, f([0, 0, 1])], f"{F} int32") for f in (const, given)),
        *(Case("MATRIX_DIAG", [data], f"{F} {Q8} {INTS}") for data in (x(3), small)),
        *(
            Case("MATRIX_SET_DIAG", [x(2, *sides), x(2, 3)], f"{F} int8 int32")
            for sides in ((3, 4), (5, 3))
        ),
        Case("TOPK_V2", [ties, const(4)], f"{REAL} {INTS}", outputs=(Tensor(), *to("int32"))),
        Case("WHERE", [ties], f"{F} int32 bool", outputs=to("int64")),
        Case("WHERE", [given([False, False], "bool")], outputs=to("int64")),
        *(
            Case("REVERSE_SEQUENCE", [X, given(lengths)], f"{F} int32", "ReverseSequence", options)
            for lengths, options in (
                ([7, 3], {"seqDim": 1}),
                ([0, 1, 4, 6], {"seqDim": 2, "batchDim": 3}),
            )
        ),
    ]


def state(*shape: int, **fields: Any) -> Tensor:
    return Tensor(shape, variable=True, **fields)


def lstm_weights(
    coupled: bool = False, peepholes: bool = False, projects: bool = False, norms: bool = False
) -> list[Tensor | None]:
    """For 5 inputs and 4 units. The projection has 3 outputs."""

    def gates(tensor: Tensor, count: int = 4) -> list[Tensor | None]:
        return [None if coupled else tensor, *[tensor] * (count - 1)]

    fine = replace(weights(4, scale=0.005), type="fine_weights")
    return [
        *gates(weights(4, 5)),
        *gates(weights(4, 3 if projects else 4, scale=0.004)),
        *(gates(fine, 3) if peepholes else [None] * 3),
        *gates(bias(4, scale=0.005 / 256 / 1024 if norms else 0.05 * 0.002)),
        *([weights(3, 4, scale=0.004), bias(3, scale=0.004 / 128)] if projects else [None] * 2),
    ]


def lstm_inputs(data: Tensor, **forms: bool) -> list[Tensor | None]:
    norm = Tensor((4,), 0.005, 0, constant=True, type="norm_weights")
    norms = [None if forms.get("coupled") else norm, *[norm] * 3]
    return [
        data,
        *lstm_weights(**forms),
        state(2, 3 if forms.get("projects") else 4, scale=1 / 128, zero_point=-1),
        state(2, 4, scale=1 / 8, type="cell"),
        *(norms if forms.get("norms") else [None] * 4),
    ]


def recurrent() -> list[Case]:
    rnn = [weights(4, 5), weights(4, 4, scale=0.004), bias(4, scale=0.002), state(2, 4)]
    hidden = to(scale=1 / 128, zero_point=-1)
    sums = (*[Tensor(scale=1 / 8, type="int16")] * 4, *to("int8", 1 / 128, -1))
    forms: list[dict[str, bool]] = [
        {},
        {"coupled": True, "peepholes": True},
        {"projects": True, "norms": True},
    ]
    sequences = ((x(2, 3, 5), False), (x(3, 2, 5), True))
    two = (Tensor(), Tensor())
    return [
        Case("RNN", [x(2, 5), *rnn], f"{F} hybrid", "RNN", TANH),
        *(
            Case(
                "UNIDIRECTIONAL_SEQUENCE_RNN",
                [data, *rnn],
                F,
                "SequenceRNN",
                RELU6 | {"timeMajor": t},
            )
            for data, t in sequences
        ),
        *(
            Case(
                "BIDIRECTIONAL_SEQUENCE_RNN",
                [data, *rnn, *rnn, *([data, rnn[0], rnn[0]] if flag else [None] * 3)],
                F,
                "BidirectionalSequenceRNN",
                {**TANH, "timeMajor": flag, "mergeOutputs": flag},
                two[flag:],
            )
            for data, flag in sequences
        ),
        *(
            Case(
                "SVDF",
                [x(2, 5), weights(6, 5), weights(6, 4, scale=0.004), b, state(2, 24)],
                f"{F} hybrid",
                "SVDF",
                {"rank": 2, **RELU6},
            )
            for b in (bias(3, scale=0.002), None)
        ),
        *(
            Case(
                builtin,
                lstm_inputs(data, **form),
                f"{F} int8" if form else f"{F} int8 hybrid",
                table,
                {**TANH, "cellClip": 0.9, **options},
                hidden,
                sums,
            )
            for form in forms
            for builtin, table, data, options in (
                ("LSTM", "LSTM", x(2, 5), {}),
                *(
                    (
                        "UNIDIRECTIONAL_SEQUENCE_LSTM",
                        "UnidirectionalSequenceLSTM",
                        d,
                        {"timeMajor": t},
                    )
                    for d, t in sequences
                ),
            )
        ),
        Case(
            "LSTM",
            [x(2, 5), x(2, 4, scale=0.01), weights(16, 9), bias(16, scale=0.002), x(2, 4)],
            F,
            "LSTM",
            {**TANH, "kernelType": 1},
            two * 2,
        ),
        *(
            Case(
                "BIDIRECTIONAL_SEQUENCE_LSTM",
                [
                    data,
                    *lstm_weights(peepholes=flag) * 2,
                    *[state(2, 4)] * 4,
                    *([data, *[weights(4, 5)] * 8] if flag else [None] * 9),
                ],
                F,
                "BidirectionalSequenceLSTM",
                {**TANH, "timeMajor": flag, "mergeOutputs": flag},
                two[flag:],
            )
            for data, flag in sequences
        ),
    ]


def postprocessing_options(**changes: Any) -> bytes:
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"max_detections": 5, "max_classes_per_detection": 1, "detections_per_class": 2}
    thresholds = {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4}
    return bytes(flexbuffers.Dumps({"num_classes": 3, **scales, **limits, **thresholds, **changes}))


def detection() -> list[Case]:
    rng = np.random.default_rng(2)
    corners = rng.uniform(0, 0.5, (20, 2))
    boxes = given(np.hstack([corners, corners + rng.uniform(0.2, 0.5, (20, 2))]), F)
    limits = [given(rng.uniform(0, 1, 20), F), const(7), const(0.3, F), const(0.2, F)]
    anchors = Tensor((20, 4), 0.004, 0, constant=True, lowest=50)
    ints = to("int32")
    return [
        Case("NON_MAX_SUPPRESSION_V4", [boxes, *limits], outputs=ints * 2),
        *(
            Case(
                "NON_MAX_SUPPRESSION_V5", [boxes, *limits, const(s, F)], outputs=ints + to() + ints
            )
            for s in (0, 0.5)
        ),
        *(
            Case(
                "TFLite_Detection_PostProcess",
                [
                    x(1, 20, 4, scale=0.02),
                    Tensor((1, 20, columns), 1 / 128, 0, values=steps.reshape(1, 20, columns)),
                    anchors,
                ],
                f"{F} uint8",
                outputs=to(F) * 4,
                custom_options=postprocessing_options(use_regular_nms=regular),
                kernels=USUAL,
            )
            for columns, regular in ((4, False), (3, False), (4, True))
            for steps in [rng.permutation(128)[: 20 * columns]]  # No two scores tie.
        ),
    ]


CASES = [
    case
    for family in (layers, unary, binary, reductions, shapes, indexing, recurrent, detection)
    for case in family()
]
