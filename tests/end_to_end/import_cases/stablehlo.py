"""StableHLO's operators that call no graph, and LiteRT's own forms of them."""

from typing import Any

import numpy as np

from import_cases.case import INTS, SCALAR, USUAL, Case, F, Tensor, const, given, x


def gather(operand: Tensor, indices: Tensor, types: str, *lists: Any) -> Case:
    names = ("offsetDims", "collapsedSliceDims", "startIndexMap", "indexVectorDim", "sliceSizes")
    options = dict(zip(names, lists, strict=True))
    offsets, collapsed, _, index_axis, sizes = lists
    shape = [size for axis, size in enumerate(indices.shape) if axis != index_axis]
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed]
    for axis, size in zip(offsets, kept, strict=True):
        shape.insert(axis, size)
    outputs = (x(*shape),)  # LiteRT takes the file's word for it.
    return Case("STABLEHLO_GATHER", [operand, indices], types, "StablehloGather", options, outputs)


def pad(operand: Tensor, types: str, *lists: list[int]) -> Case:
    names = ("edgePaddingLow", "edgePaddingHigh", "interiorPadding")
    options = dict(zip(names, lists, strict=True))
    return Case("STABLEHLO_PAD", [operand, SCALAR], types, "StablehloPad", options)


def stablehlo() -> list[Case]:
    pairs = np.random.default_rng(3).integers(0, 6, (2, 3, 2))  # Some must be clamped.
    small = x(4, 7, lowest=-5, highest=5)
    window = [const(values, "int64") for values in ([2, 3], [1, 2], [2, 1])]
    return [
        gather(x(5, 4), given([[3], [0], [9]]), f"{F} {INTS}", [1], [0], [0], 1, [1, 4]),
        gather(x(3, 4, 2), given(pairs, "int64"), F, [2, 3], [0], [1, 0], 2, [1, 2, 2]),
        gather(x(4, 5, 3), const(pairs), F, [0, 2], [2], [2, 1], 0, [3, 2, 1]),
        gather(x(3, 6), given([[4], [1], [1], [0]]), "raw_int8", [0], [1], [1], 1, [3, 1]),
        gather(x(5, 6), given([1, 5]), F, [0, 1], [], [0, 1], 0, [2, 3]),
        pad(x(2, 3), f"{F} {INTS} raw_uint8", [1, 0], [2, 1], [0, 2]),
        pad(x(4, 5, 3), F, [-1, 2, 0], [3, -2, -1], [1, 0, 0]),
        pad(x(2, 1, 2, 3, 2), F, [0, 1, 0, -2, 0], [0, 0, 1, -1, 0], [1, 3, 0, 2, 0]),
        Case("DILATE", [x(2, 3, 2), const([2, 1, 3]), SCALAR], f"{F} huge raw_int8", kernels=USUAL),
        Case("DILATE", [x(3, 2), given([1, 4]), SCALAR], kernels=USUAL),
        *(
            Case("REDUCE_WINDOW", [small, start, *window], F, "ReduceWindow", {"reduceFunction": f})
            for f, start in ((1, given(0.5, F)), (2, const(2, F)), (3, SCALAR), (4, const(-9, F)))
        ),
        *(
            Case(f"STABLEHLO_{name}", [x(2, 3), x(2, 3)], f"{F} int32")
            for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
        ),
        Case("STABLEHLO_AND", [x(4, 5), x(4, 5)], "bool"),
    ]
