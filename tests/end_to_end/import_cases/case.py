"""How a case is written, and the tensors and options that many share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Tensor:
    """Without a type, it takes that of the test. The quantization is written as for int8.

    The types "weights" and "bias" follow the test's too. "hybrid" is float32 with int8 weights, and
    "raw_int8" and the like have no scale. "huge" is int64 with values beyond 2^53.
    """

    shape: tuple[int, ...] = (1,)
    scale: float = 0.05
    zero_point: int = 3
    constant: bool = False
    channel_axis: int | None = None
    values: Any = None
    type: str | None = None
    lowest: int = -127  # Of the seeded values, in int8's steps.
    highest: int = 127
    variable: bool = False


@dataclass(frozen=True)
class Case:
    builtin: str
    inputs: list[Tensor | None]
    types: str = "float32"
    table: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[Tensor, ...] = (Tensor(),)
    intermediates: tuple[Tensor, ...] = ()
    custom_options: bytes = b""
    kernels: str = "BUILTIN_REF"
    int16_steps: int = 1  # More where LiteRT interpolates in a table.
    int8_steps: int = 1


def x(*shape: int, **fields: Any) -> Tensor:
    return Tensor(shape, **fields)


def weights(*shape: int, axis: int | None = None, scale: float = 0.002) -> Tensor:
    return Tensor(shape, scale, 0, constant=True, channel_axis=axis, type="weights")


def bias(size: int, axis: int | None = None, scale: float = 0.05 * 0.002) -> Tensor:
    return Tensor((size,), scale, 0, constant=True, channel_axis=axis, type="bias")


def given(values: Any, kind: str = "int32", constant: bool = False) -> Tensor:
    array = np.array(values, kind)
    return Tensor(array.shape, constant=constant, values=array, type=kind)


def const(values: Any, kind: str = "int32") -> Tensor:
    return given(values, kind, constant=True)


def to(kind: str | None = None, scale: float = 0.08, zero_point: int = -9) -> tuple[Tensor]:
    return (Tensor(scale=scale, zero_point=zero_point, type=kind),)


F = "float32"
Q8 = "int8 uint8"
REAL = f"{F} {Q8} int16"
INTS = "int32 int64 huge"
ANY = f"{REAL} {INTS} bool"
X = x(2, 7, 6, 4)
DEEP = x(2, 3, 2, 1, 3, 2)
POSITIVE = x(3, 5, lowest=20, zero_point=0)
SCALAR = x()
OTHER = to()
BOOL = to("bool")
# LiteRT's usual kernels, where its reference set lacks an operator or a form of it.
USUAL = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
RELU6 = {"fusedActivationFunction": 3}
TANH = {"fusedActivationFunction": 4}
