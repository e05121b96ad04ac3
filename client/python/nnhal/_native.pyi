"""The SDK, as native.cc binds it. Times are in seconds from the call. No call holds the GIL."""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import NDArray

version: str

class OperandFields(TypedDict):
    name: str
    dtype: str
    shape: list[int | None] | None
    signature: list[int]  # Empty unless `reimport` can give the input another shape.
    scales: list[float]  # [0] if it is not quantized.
    zero_point: int
    axis: int | None

class Bytes:
    def __buffer__(self, flags: int, /) -> memoryview: ...

class LoadedModel:
    def inputs(self) -> list[OperandFields]: ...
    def outputs(self) -> list[OperandFields]: ...
    def initial_state(self) -> list[bytes]: ...
    def reimport(self, input_shapes: Sequence[Sequence[int]], are_exact: bool, /) -> LoadedModel:
        """The same source at these shapes, with its state as the last inputs and outputs.

        A size of 0 stays open, unless the shapes are exact.
        """

class Execution:
    def run(self, deadline: float | None, loop_timeout: float | None, /) -> None: ...

class CompiledModel:
    def device(self) -> str: ...
    def run(
        self, inputs: list[NDArray[Any]], deadline: float | None, loop_timeout: float | None, /
    ) -> list[tuple[Bytes, list[int]]]: ...
    def run_on(
        self,
        inputs: list[NDArray[Any]],
        outputs: list[NDArray[Any]],
        deadline: float | None,
        loop_timeout: float | None,
        /,
    ) -> None: ...
    def create_execution(
        self, input_shapes: Sequence[Sequence[int]], output_shapes: Sequence[Sequence[int]], /
    ) -> tuple[Execution, list[Bytes], list[Bytes]]: ...
    def take_warnings(self) -> list[str]: ...

class Client:
    def devices(self) -> list[tuple[str, str, str, str, bool]]: ...
    def compile(
        self,
        model: LoadedModel,
        devices: Sequence[str],
        preference: int,
        priority: int,
        deadline: float | None,
        cache_folder: bytes | None,
        /,
    ) -> CompiledModel: ...

def load_model(path: bytes, signature: str, precision: int, /) -> LoadedModel: ...
def connect(targets: Sequence[str], private_daemon_threads: int, /) -> Client: ...
