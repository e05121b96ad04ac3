"""UNIQUE and EMBEDDING_LOOKUP_SPARSE."""

from ai_edge_litert.schema_py_generated import TensorType

from import_cases.case import USUAL, Case, F, Tensor, const, given, x


def unique(values: Tensor, types: str, index: str) -> Case:
    options = {"idxOutType": getattr(TensorType, index.upper())}
    return Case("UNIQUE", [values], types, "Unique", options, (Tensor(), Tensor(type=index)))


def groups() -> list[Case]:
    ids, weights = given([1, 4, 0, 1]), given([1, 2, -3, 0.5], F)
    return [
        unique(x(30, lowest=-5, highest=5), f"{F} int32 huge raw_int16 raw_uint8 int8", "int32"),
        unique(x(1), F, "int64"),
        unique(x(0), "int32", "int32"),
        *(
            Case(
                "EMBEDDING_LOOKUP_SPARSE",
                [ids, given(places), shape, weights, table],
                F,
                "EmbeddingLookupSparse",
                {"combiner": combiner},
                kernels=USUAL,
            )
            for combiner in range(3)
            for places, shape, table in (
                ([[0, 0], [0, 1], [2, 0], [2, 2]], const([4, 3]), x(5, 2, 3, constant=True)),
                ([[0, 1, 0], [1, 0, 0], [1, 0, 1], [1, 2, 0]], given([2, 3, 2]), x(5, 2)),
            )
        ),
    ]
