"""Operators that compute each element by itself."""

from dataclasses import replace

from import_cases.case import (
    ANY,
    BOOL,
    DEEP,
    INTS,
    OTHER,
    POSITIVE,
    Q8,
    REAL,
    RELU6,
    SCALAR,
    USUAL,
    Case,
    F,
    X,
    const,
    given,
    to,
    x,
)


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
