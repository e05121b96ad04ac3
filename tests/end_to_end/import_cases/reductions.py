"""Operators that compute along axes."""

from import_cases.case import DEEP, INTS, OTHER, Q8, REAL, Case, F, X, const, given, to, x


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
        Case("CUMSUM", [X, given(-2)], F, "Cumsum"),
        Case("ARG_MAX", [X, given([1])], f"{F} int8", "ArgMax", {"outputType": 4}, to("int64")),
        Case("ARG_MIN", [x(5), given(-1, "int64")], F, "ArgMin", {"outputType": 2}, to("int32")),
        *(
            Case("MULTINOMIAL", [certain, const(4)], F, "Random", {"seed": 5}, to(kind))
            for kind in ("int32", "int64")
        ),
    ]
