"""Fourier transforms, the features of audio, and all else that LiteRT does to complex numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from import_cases.case import USUAL, Case, F, Tensor, const, given, to, x

C = "complex64"
# The first case of each of these builtins is varied.
MOVES = {
    C: """BATCH_TO_SPACE_ND BROADCAST_TO DILATE DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL
        MIRROR_PAD RANK RESHAPE SELECT SELECT_V2 SHAPE SLICE SPACE_TO_BATCH_ND
        SQUEEZE STABLEHLO_GATHER STABLEHLO_PAD STRIDED_SLICE TILE TRANSPOSE""",
    "complex128": "BROADCAST_TO EXPAND_DIMS RESHAPE SHAPE SQUEEZE",
}


def custom(name: str, inputs: list[Tensor | None], **options: Any) -> Case:
    encoded = bytes(flexbuffers.Dumps(options))
    return Case(name, inputs, outputs=to(F), custom_options=encoded, kernels=USUAL)


def cepstrum(rate: Tensor, lowest: float, highest: float, channels: int) -> Case:
    return custom(
        "Mfcc",
        [x(2, 3, 129, lowest=1), rate],
        lower_frequency_limit=lowest,
        upper_frequency_limit=highest,
        filterbank_channel_count=channels,
        dct_coefficient_count=7,
    )


def signals() -> list[Case]:
    extremes = given([0, 3e30 + 4e30j, 3e-30 - 4e-30j, complex(np.inf, -np.inf), -2j], C)
    return [
        *(
            Case("RFFT2D", [x(*shape, scale=0.01), lengths], outputs=to(C))
            for shape, lengths in (
                ((3, 1, 32), const([1, 32])),
                ((2, 3, 5), const([4, 8])),
                ((5, 9), const([2, 4])),
                ((2, 1, 3, 6), const([1, 2])),
                ((4, 7), given([8, 16])),
            )
        ),
        *(
            Case(name, [x(*shape)], kind, outputs=to(real))
            for name in ("REAL", "IMAG", "COMPLEX_ABS")
            for shape, kind, real in (((2, 3), C, F), ((), C, F), ((4,), "complex128", "float64"))
        ),
        Case("COMPLEX_ABS", [extremes], outputs=to(F)),
        Case("MUL", [x(2, 3), x(2, 3)], C, "Mul", kernels=USUAL),
        Case("MUL", [x(2, 1, 3), x(4, 1, constant=True)], C, "Mul", kernels=USUAL),
        *(Case("CAST", [x(2, 3)], C, outputs=to(kind)) for kind in (F, "int32", "bool", C)),
        Case("CAST", [x(2, 3)], f"{F} int64 bool", outputs=to(C)),
        *(
            custom("AudioSpectrogram", [samples], window_size=w, stride=s, magnitude_squared=m)
            for samples, w, s, m in (
                (x(50, 2, scale=0.01), 12, 5, False),
                (x(23, 1, scale=0.01), 4, 7, True),
                (x(3, 1), 6, 2, True),
            )
        ),
        cepstrum(const([16000]), 20, 4000, 20),
        cepstrum(given([8000]), 100.7, 3999.5, 40),
    ]


def complex_moves(ordinary: list[Case]) -> list[Case]:
    first = {case.builtin: case for case in reversed(ordinary)}
    return [
        replace(first[name], types=kind, kernels=USUAL)
        for kind, names in MOVES.items()
        for name in names.split()
    ]
