"""The signatures of one file, which share its weights and its state, and are closed together."""

import threading
import weakref
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from nnhal import _native
from nnhal._errors import DeadlineExceededError, Error, InvalidArgumentError, NotFoundError
from nnhal._execution import Execution
from nnhal._instance import Compiled


class Variant(NamedTuple):
    """One way to import a file: a signature, and the optional inputs that the caller gives."""

    key: bytes
    optional_inputs: tuple[bytes, ...] = ()


# Imports and compiles a variant, on the state of an instance if one is given.
Compile: TypeAlias = Callable[[Variant, _native.Instance | None], Compiled]


class Family:
    """It holds no Model, so that dropping the last one frees it at once."""

    def __init__(
        self,
        keys: dict[str, bytes],
        optional_inputs: dict[str, bytes],
        compile_later: Compile,
        no_default: str,
    ) -> None:
        self.keys = keys
        self.optional_inputs = optional_inputs
        self._compile_later: Compile | None = compile_later  # It holds the file open.
        self._no_default = no_default
        self._compiled: dict[Variant, Compiled] = {}
        self._executions: weakref.WeakSet[Execution] = weakref.WeakSet()
        self._executions_lock = threading.RLock()
        self._compiling = threading.RLock()
        self.closed = False

    def add(self, variant: Variant, compile_one: Compile) -> Compiled:
        with self._compiling:
            if variant not in self._compiled:
                sibling = self.first() if self._compiled else None
                self._compiled[variant] = compile_one(variant, sibling)
                if len(self._compiled) >= len(self.keys) and not self.optional_inputs:
                    self._compile_later = None
            if self.closed:  # Meanwhile.
                self._compiled[variant].native.close()
            return self._compiled[variant]

    def add_all(self, compile_one: Compile) -> None:
        """One that fails is tried again when it is asked for, unless none works."""
        for key in self.keys.values():
            try:
                self.add(Variant(key), compile_one)
            except DeadlineExceededError:
                raise
            except Error:
                continue
        if not self._compiled:
            self.add(Variant(next(iter(self.keys.values()))), compile_one)  # For its error.

    def find(self, name: str) -> Compiled:
        return self._find(Variant(self.keys[name]))

    def find_with(self, optional_inputs: Iterable[str]) -> Compiled:
        """A file that has optional inputs has no signatures."""
        names = sorted(self.optional_inputs[name] for name in optional_inputs)
        return self._find(Variant(b"", tuple(names)))

    def _find(self, variant: Variant) -> Compiled:
        compile_later = self._compile_later
        if variant in self._compiled:
            return self._compiled[variant]
        if compile_later is None:
            raise InvalidArgumentError("the model is closed")
        return self.add(variant, compile_later)

    def first(self) -> _native.Instance:
        return next(iter(self._compiled.values())).native

    def no_default(self) -> NotFoundError:
        return NotFoundError(self._no_default)

    def adopt(self, execution: Execution) -> None:
        with self._executions_lock:
            self._executions.add(execution)
        if self.closed:  # Meanwhile.
            execution.close()

    def close(self) -> None:
        self.closed = True
        self._compile_later = None
        for compiled in list(self._compiled.values()):
            compiled.native.close()
        with self._executions_lock:
            executions = list(self._executions)
        for execution in executions:
            execution.close()
