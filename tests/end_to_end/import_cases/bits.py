"""The operators on the bits of elements, and the generators of random ones."""

from import_cases.case import USUAL, Case, F, const, given, to, x

SIGNED = "int32 raw_int8 raw_int16"
NARROW = f"{SIGNED} uint32 raw_uint8 uint16"


def bits() -> list[Case]:
    counts = x(3, lowest=0, highest=7)
    return [
        Case("BITWISE_XOR", [x(2, 1, 3), x(4, 3)], NARROW, kernels=USUAL),
        Case("BITWISE_XOR", [x(), x(constant=True)], "int32", kernels=USUAL),
        Case("RIGHT_SHIFT", [x(4, 3), x(4, 3, lowest=-3, highest=40)], NARROW, kernels=USUAL),
        Case("RIGHT_SHIFT", [x(2, 5), const([3])], "int32", kernels=USUAL),
        Case("STABLEHLO_SHIFT_LEFT", [x(3), counts], SIGNED, kernels=USUAL),
        Case("STABLEHLO_AND", [x(4, 5), x(4, 5)], f"{NARROW} huge uint64"),
        *(
            Case("BITCAST", [x(*shape)], source, outputs=to(result), kernels=USUAL)
            for shape, source, result in (
                ((2, 3), F, "int32"),
                ((2, 3), f"{F} int64 bool complex64", "raw_uint8"),
                ((), "huge", "raw_int16"),
                ((3, 4), "raw_uint8 int8", "uint32"),
                ((2,), F, "int64"),
                ((3, 2), F, "complex64"),
                ((3,), "complex64 complex128", "int64"),
            )
        ),
    ]


def generators() -> list[Case]:
    return [
        *(
            Case(name, [shape], F, "Random", {"seed": a, "seed2": b}, kernels=USUAL)
            for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
            for shape, a, b in (
                (const([3, 5]), 1, 2),
                (given([2, 1, 4]), -7, 0),
                (const([9]), 2**40 + 5, -(2**33) - 1),
            )
        ),
        *(
            Case(
                "STABLEHLO_RNG_BIT_GENERATOR",
                [given(state, "uint64")],
                kinds,
                "StablehloRngBitGenerator",
                {"algorithm": algorithm},
                (x(len(state), type="uint64"), x(3, 3)),
                kernels=USUAL,
            )
            for algorithm, state, kinds in (
                (0, [2**63 + 5, 7], "uint32"),
                (1, [5, 2**64 - 1, 2**40], "int32 uint64"),
                (2, [2**35 + 1, 2**32 - 2], "uint32 int64"),
            )
        ),
    ]
