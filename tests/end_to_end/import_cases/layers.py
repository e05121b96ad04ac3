"""Layers with weights, and operators on images."""

import struct
from dataclasses import replace

from import_cases.case import (
    DEEP,
    OTHER,
    Q8,
    REAL,
    RELU6,
    Case,
    F,
    Tensor,
    X,
    bias,
    const,
    given,
    to,
    weights,
    x,
)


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
        *(
            Case(
                "RESIZE_NEAREST_NEIGHBOR",
                [X, size],
                f"{F} int8",
                "ResizeNearestNeighbor",
                {"alignCorners": True, "halfPixelCenters": True},
            )
            for size in (const([13, 4]), given([1, 11]))
        ),
        *(
            Case(
                "Convolution2DTransposeBias",
                [X, weights(3, *taps, 4), bias(3)],
                outputs=(x(2, *size, 3),),
                custom_options=struct.pack("<3i", padding, *strides[::-1]),
                kernels="AUTO",  # Only XNNPACK has it.
            )
            for padding, taps, strides, size in (
                (1, (2, 2), (2, 2), (14, 12)),
                (1, (3, 4), (2, 3), (14, 18)),
                (2, (3, 2), (2, 1), (15, 7)),
            )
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
