"""Operators that regroup, join or pad tensors."""

from dataclasses import replace

from import_cases.case import (
    ANY,
    DEEP,
    INTS,
    OTHER,
    Q8,
    REAL,
    SCALAR,
    Case,
    F,
    Tensor,
    X,
    const,
    given,
    to,
    x,
)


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
