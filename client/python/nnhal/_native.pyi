"""The SDK, as native.cc binds it. Times are in seconds from the call. No call holds the GIL."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

from numpy.typing import NDArray

version: str

_Known: TypeAlias = list[int | None] | None  # None is what only a run tells.
_Lent: TypeAlias = tuple[Bytes, list[int]]  # An array's memory and shape.

class OperandFields(TypedDict):
    name: str
    tensor_name: str
    dtype: str
    is_complex: bool
    shape: _Known
    signature: _Known
    scales: list[float]  # [0] if it is not quantized.
    zero_point: int
    axis: int | None

class Bytes:
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Source:
    """An imported model, with its weights. Its state is among its inputs and outputs."""

    def inputs(self) -> list[OperandFields]: ...
    def outputs(self) -> list[OperandFields]: ...
    def fix_shapes(self) -> bool:
        """Imports it again with the default sizes. False if that would change nothing."""

    def link_state(self) -> None: ...
    def links(self) -> list[tuple[str, int, int, list[int]]]:
        """Of each variable: its name, input, output and initial shape. Output -1 is none."""

class File:
    """A parsed file. Calls must take turns."""

    def signatures(self) -> list[tuple[str, bytes]]:
        """Each key as text, and as it is."""

    def optional_inputs(self) -> list[tuple[str, bytes]]:
        """Each name as text, and as it is."""

    def find_signature(self, key: bytes, /) -> bytes:
        """An empty key stands for the default."""

    def load(
        self,
        key: bytes,
        precision: int,
        input_shapes: Sequence[Sequence[int]],
        keep_sizes_open: bool,
        feedback: Sequence[tuple[int | str, int | str | None]],
        optional_inputs: Sequence[bytes],
        /,
    ) -> Source:
        """An empty shape is the file's, and a size of -1 is open."""

    def release(self) -> None:
        """Drops the contents, which each later call reads anew."""

class Instance:
    """A model or an execution. Its state is not among its inputs and outputs."""

    def device(self) -> str: ...
    def run(
        self,
        inputs: list[NDArray[Any]],
        targets: Sequence[NDArray[Any] | None],
        deadline: float | None,
        loop_timeout: float | None,
        /,
    ) -> list[tuple[int, _Lent]]:
        """Fills each target that has its output's shape, and returns the other outputs."""

    def infer_shapes(self, input_shapes: Sequence[Sequence[int]], /) -> list[_Known]:
        """Here the state does count among the inputs and outputs."""

    def create_execution(
        self, input_shapes: Sequence[Sequence[int]], output_shapes: Sequence[Sequence[int]], /
    ) -> tuple[Instance, list[Bytes]]:
        """With the memory of the inputs, and then of the outputs."""

    def run_execution(self, deadline: float | None, loop_timeout: float | None, /) -> None: ...
    def reset_state(self) -> None: ...
    def get_state(self) -> list[_Lent]: ...
    def set_state(self, values: dict[int, NDArray[Any]], /) -> None: ...
    def copied_state_bytes(self) -> int: ...
    def take_warnings(self) -> list[str]: ...
    def is_closed(self) -> bool: ...
    def close(self) -> None: ...

class Client:
    def devices(self) -> list[tuple[str, str, str, str, bool]]: ...
    def compile(
        self,
        source: Source,
        devices: Sequence[str],
        preference: int,
        priority: int,
        deadline: float | None,
        cache_folder: bytes | None,
        state_is_on_device: bool,
        sibling: Instance | None,
        /,
    ) -> Instance:
        """The result shares its state with `sibling`."""

def open_file(path: bytes, /) -> File: ...
def open_bytes(contents: bytes | bytearray | memoryview, /) -> File: ...
def trim_heap() -> None: ...
def connect(
    targets: Sequence[str], private_daemon_threads: int, /, deadline: float | None = None
) -> Client: ...
