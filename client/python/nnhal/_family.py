"""The signatures of one file, which share its weights and its state, and are closed together."""

import threading
import weakref
from collections.abc import Callable
from typing import TypeAlias

from nnhal import _native
from nnhal._errors import DeadlineExceededError, Error, InvalidArgumentError, NotFoundError
from nnhal._execution import Execution
from nnhal._instance import Compiled

# Imports and compiles the signature with that key, on the state of an instance if one is given.
Compile: TypeAlias = Callable[[bytes, _native.Instance | None], Compiled]


class Family:
    """It holds no Model, so that dropping the last one frees it at once."""

    def __init__(self, keys: dict[str, bytes], compile_later: Compile, no_default: str) -> None:
        self.keys = keys
        self._compile_later: Compile | None = compile_later  # It holds the file open.
        self._no_default = no_default
        self._compiled: dict[bytes, Compiled] = {}
        self._executions: weakref.WeakSet[Execution] = weakref.WeakSet()
        self._executions_lock = threading.RLock()
        self._compiling = threading.RLock()
        self.closed = False

    def add(self, key: bytes, compile_one: Compile) -> Compiled:
        with self._compiling:
            if key not in self._compiled:
                self._compiled[key] = compile_one(key, self.first() if self._compiled else None)
                if len(self._compiled) >= len(self.keys):
                    self._compile_later = None
            if self.closed:  # Meanwhile.
                self._compiled[key].native.close()
            return self._compiled[key]

    def add_all(self, compile_one: Compile) -> None:
        """One that fails is tried again when it is asked for, unless none works."""
        for key in self.keys.values():
            try:
                self.add(key, compile_one)
            except DeadlineExceededError:
                raise
            except Error:
                continue
        if not self._compiled:
            self.add(next(iter(self.keys.values())), compile_one)  # For its error.

    def find(self, name: str) -> Compiled:
        key, compile_later = self.keys[name], self._compile_later
        if key in self._compiled:
            return self._compiled[key]
        if compile_later is None:
            raise InvalidArgumentError("the model is closed")
        return self.add(key, compile_later)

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
