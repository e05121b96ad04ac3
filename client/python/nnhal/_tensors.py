"""A model's inputs and outputs, and how arrays are checked against them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnhal._errors import InvalidArgumentError, UnsupportedError

if TYPE_CHECKING:
    from nnhal._native import Bytes, OperandFields

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """A stored integer q stands for (q - zero_point) * scale.

    Where there is an `axis`, `scale` has a value for each index along it.
    """

    scale: float | tuple[float, ...]
    zero_point: int
    axis: int | None = None

    def _scales(self, rank: int) -> NDArray[np.float32]:
        scales = np.array(self.scale, np.float32)
        return scales if self.axis is None else scales.reshape(-1, *[1] * (rank - 1 - self.axis))


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. None is a size, or a whole shape, that is known only at run time.

    `shape` is the file's, or that of `input_shapes`. An input also takes any other that fits its
    `shape_signature`, and the outputs then follow. `name` is what the file's signature calls it, if
    it has one. It also answers to its `tensor_name`. If it `is_complex`, its type and shapes are
    those of its real and imaginary parts, which lie along a last axis of size 2.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    shape_signature: tuple[int | None, ...] | None
    quantization: Quantization | None
    tensor_name: str = field(default="", compare=False)
    is_complex: bool = False

    def quantize(self, values: ArrayLike) -> Array:
        """Real numbers as this tensor stores them: rounded, and clamped to the type's range."""
        if self.quantization is None:
            return np.asarray(values, self.dtype)
        real = np.asarray(values, np.float32)
        if np.isnan(real).any():
            raise InvalidArgumentError("NaN cannot be quantized")
        steps = (real / self.quantization._scales(real.ndim)).astype(np.float64)
        steps = np.trunc(steps + np.copysign(0.5, steps)) + self.quantization.zero_point
        limits = np.iinfo(self.dtype)
        return np.asarray(np.clip(steps, limits.min, limits.max), self.dtype)

    def dequantize(self, stored: ArrayLike) -> NDArray[np.float32]:
        """The real numbers that this tensor's stored values stand for."""
        steps = np.asarray(stored, np.float32)
        if self.quantization is None:
            return steps
        scales = self.quantization._scales(steps.ndim)
        return np.asarray((steps - self.quantization.zero_point) * scales, np.float32)


def _shape_text(shape: tuple[int | None, ...]) -> str:
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"


def whole_shape(sizes: Sequence[int | None] | None) -> Shape | None:
    """None unless every size is known."""
    return None if sizes is None or None in sizes else tuple(size or 0 for size in sizes)


class Port:
    """An input or output, with the checks of the arrays that are given for it."""

    def __init__(self, direction: str, index: int, fields: OperandFields) -> None:
        self._label = f"{direction} {index}" + (f" ({fields['name']!r})" if fields["name"] else "")
        if fields["dtype"] == "bfloat16":
            raise UnsupportedError(f"{self._label} is bfloat16, which NumPy lacks")
        shape = None if fields["shape"] is None else tuple(fields["shape"])
        signature = None if fields["signature"] is None else tuple(fields["signature"])
        scales, axis = fields["scales"], fields["axis"]
        quantization = None
        if scales[0] != 0:
            scale = scales[0] if axis is None else tuple(scales)
            quantization = Quantization(scale, fields["zero_point"], axis)
        dtype = np.dtype(fields["dtype"])
        self.info = TensorInfo(
            fields["name"],
            dtype,
            shape,
            signature,
            quantization,
            fields["tensor_name"],
            fields["is_complex"],
        )
        self.default_shape = whole_shape(shape)
        self.fixed_shape = whole_shape(signature)

    def error(self, problem: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"{self._label} {problem}")

    def check_shape(self, shape: Shape) -> None:
        wanted = self.info.shape_signature
        if wanted is None or shape == wanted:
            return
        pairs = zip(wanted, shape, strict=True)
        if len(shape) != len(wanted) or any(size not in (None, given) for size, given in pairs):
            raise self.error(f"must have shape {_shape_text(wanted)}, got {_shape_text(shape)}")

    def to_stored(self, value: ArrayLike) -> Array:
        """`value` as a contiguous array of the input's type. It is copied only if it must be."""
        try:
            array = np.asarray(value, order="C")
        except ValueError as error:
            raise self.error(f"is not an array: {error}") from None
        if self.info.is_complex and array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        if array.shape != self.default_shape:
            self.check_shape(array.shape)
        return array if array.dtype == self.info.dtype else self._convert(array)

    def _convert(self, array: Array) -> Array:
        """Takes what NumPy makes of Python's numbers. Floats may lose precision, and no more."""
        given, stored = array.dtype.newbyteorder("="), self.info.dtype
        is_plain = given == np.int64 or (given == np.float64 and stored.kind == "f")
        if given != stored and not is_plain:
            advice = ""
            if given.kind == "f" and self.info.quantization is not None:
                advice = "; TensorInfo.quantize converts real numbers"
            raise self.error(f"must be {self.info.dtype}, got {array.dtype}{advice}")
        with np.errstate(over="ignore"):
            converted = array.astype(stored)
        lost = np.isinf(converted) != np.isinf(array) if stored.kind == "f" else converted != array
        if lost.any():
            raise self.error(f"holds {array[lost].flat[0]}, which does not fit {stored}")
        return converted

    def view(self, memory: Bytes, shape: Sequence[int]) -> Array:
        return np.ndarray(shape, self.info.dtype, memoryview(memory))

    def check_destination(self, array: object) -> Array:
        if not isinstance(array, np.ndarray) or array.dtype != self.info.dtype:
            raise self.error(f"needs an array of {self.info.dtype} in `out`")
        if not array.flags.writeable:
            raise self.error("needs a writable array in `out`")
        self.check_shape(array.shape)
        return array

    def deliver(self, stored: Array, destination: Array) -> Array:
        """Makes sure that an output is in its array of `out`."""
        if destination is not stored:
            if destination.shape != stored.shape:
                shapes = _shape_text(stored.shape), _shape_text(destination.shape)
                raise self.error("has shape {}, but its array in `out` has {}".format(*shapes))
            destination[...] = stored
        return destination


def as_complex(parts: Array) -> Array:
    """A view of a contiguous array that has real and imaginary parts along its last axis."""
    return parts.view(np.result_type(parts.dtype, np.complex64))[..., 0]


class Names:
    """What a list of inputs or outputs answers to."""

    def __init__(self, ports: Sequence[Port] = ()) -> None:
        self.names = tuple(port.info.name for port in ports)
        self.places: dict[str, int] = {}
        for names in (self.names, [port.info.tensor_name for port in ports]):
            for place, name in enumerate(names):
                self.places.setdefault(name, place)


class Arrays(tuple[Array, ...]):
    """A tuple of a model's inputs or outputs, which can also be indexed by name."""

    _names: Names

    def __new__(cls, arrays: Iterable[Array], names: Names | None = None) -> Arrays:
        self = super().__new__(cls, arrays)
        self._names = names or Names()
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return self._names.names

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Array: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[Array, ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> Array | tuple[Array, ...]:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._names.places:
            raise KeyError(f"{key!r} is not among {list(self.names)}")
        return super().__getitem__(self._names.places[key])
