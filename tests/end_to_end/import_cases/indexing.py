"""Operators that pick or place elements by position."""

from import_cases.case import ANY, INTS, Q8, REAL, SCALAR, Case, F, Tensor, X, const, given, to, x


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
