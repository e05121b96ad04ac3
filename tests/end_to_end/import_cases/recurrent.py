"""The RNNs, the LSTMs and SVDF."""

from dataclasses import replace
from typing import Any

from import_cases.case import (
    RELU6,
    TANH,
    Case,
    F,
    Tensor,
    bias,
    to,
    weights,
    x,
)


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
