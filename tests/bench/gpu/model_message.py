"""Writes an nnhal.v1.Model message in binary, with no generated code. See model.proto."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from known_models import Array

_BUILT_IN_PREFIX = 1
_OPERATIONS = {
    "ADD": 0,
    "CONV_2D": 3,
    "DEPTHWISE_CONV_2D": 4,
    "FULLY_CONNECTED": 9,
    "MAX_POOL_2D": 17,
    "MUL": 18,
    "RESHAPE": 22,
    "SOFTMAX": 25,
    "MEAN": 31,
    "TRANSPOSE": 37,
    "CAST": 45,
    "GATHER": 51,
    "SLICE": 86,
    "TILE": 89,
    "BATCH_MATMUL": 102,
    "GELU": _BUILT_IN_PREFIX << 16 | 0,
    "LAYER_NORM": _BUILT_IN_PREFIX << 16 | 20,
}
_SCALAR_TYPES = {float: (0, "=f"), int: (1, "=i"), bool: (6, "=?")}
_TENSOR_TYPES = {"float32": 3, "int32": 4}
_TEMPORARY, _INPUT, _OUTPUT, _CONSTANT_COPY, _CONSTANT_POOL = range(5)
_ALIGNMENT = 64


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _heading(field: int, length: int) -> bytes:
    return _varint(field << 3 | 2) + _varint(length)


def _nested(field: int, payload: bytes) -> bytes:
    return _heading(field, len(payload)) + payload


def _numbers(field: int, *numbers: int) -> bytes:
    return b"".join(_varint(field << 3) + _varint(number) for number in numbers)


class Tensor:
    """An operand that is an input or a result."""

    def __init__(self, index: int, shape: Sequence[int], dtype: str) -> None:
        self.index, self.shape, self.dtype = index, tuple(shape), dtype


Argument = Tensor | Array | list[int] | float  # All but the first become constants.


class ModelMessage:
    def __init__(self) -> None:
        self._operands: list[bytes] = []
        self._operations: list[bytes] = []
        self._inputs: list[int] = []
        self._scalars = bytearray()
        self._weights: list[Array] = []
        self._weight_bytes = 0

    def input(self, shape: Sequence[int], dtype: str) -> Tensor:
        self._inputs.append(self._operand(_TENSOR_TYPES[dtype], shape, _INPUT))
        return Tensor(self._inputs[-1], shape, dtype)

    def apply(
        self, kind: str, arguments: Sequence[Argument], shape: Sequence[int], dtype: str = "float32"
    ) -> Tensor:
        inputs = [self._index_of(argument) for argument in arguments]
        result = self._operand(_TENSOR_TYPES[dtype], shape, _TEMPORARY)
        self._operations.append(
            _numbers(1, _OPERATIONS[kind]) + _numbers(2, *inputs) + _numbers(3, result)
        )
        return Tensor(result, shape, dtype)

    def write(self, path: Path, output: Tensor) -> None:
        self._operands[output.index] += _numbers(5, _OUTPUT)  # A field's last value counts.
        main = b"".join(_nested(1, operand) for operand in self._operands)
        main += b"".join(_nested(2, operation) for operation in self._operations)
        main += _numbers(3, *self._inputs) + _numbers(4, output.index)
        extension = _nested(1, b"org.nnhal.built_in") + _numbers(2, _BUILT_IN_PREFIX)
        pool = _heading(2, self._weight_bytes)
        with path.open("wb") as file:
            file.write(_nested(1, main) + _nested(3, bytes(self._scalars)) + _nested(6, extension))
            file.write(_heading(4, len(pool) + self._weight_bytes) + pool)
            for array in self._weights:
                file.write(np.ascontiguousarray(array).data)
                file.write(bytes(-array.nbytes % _ALIGNMENT))

    def _operand(self, kind: int, shape: Sequence[int], lifetime: int, place: bytes = b"") -> int:
        self._operands.append(
            _numbers(1, kind) + _numbers(2, *shape) + _numbers(5, lifetime) + _nested(6, place)
        )
        return len(self._operands) - 1

    def _index_of(self, argument: Argument) -> int:
        if isinstance(argument, Tensor):
            return argument.index
        if isinstance(argument, int | float):
            kind, layout = _SCALAR_TYPES[type(argument)]
            place = _numbers(2, len(self._scalars)) + _numbers(3, struct.calcsize(layout))
            self._scalars += struct.pack(layout, argument).ljust(4, b"\0")
            return self._operand(kind, [], _CONSTANT_COPY, place)
        array = np.array(argument, np.int32) if isinstance(argument, list) else argument
        place = _numbers(2, self._weight_bytes) + _numbers(3, array.nbytes)
        self._weights.append(array)
        self._weight_bytes += array.nbytes + -array.nbytes % _ALIGNMENT
        return self._operand(_TENSOR_TYPES[array.dtype.name], array.shape, _CONSTANT_POOL, place)
