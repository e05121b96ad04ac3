"""What a model and an execution have in common: state, and an end."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nnhal import _native
from nnhal._errors import FallbackWarning, InvalidArgumentError
from nnhal._ports import Ports
from nnhal._tensors import Arrays, Port, TensorInfo


def check_seconds(name: str, seconds: float | None) -> None:
    if seconds is not None and seconds != seconds:
        raise InvalidArgumentError(f"{name} must be a number of seconds, got {seconds}")


def check_count(ports: Sequence[Port], given: Sequence[object], noun: str, what: str) -> None:
    if len(given) != len(ports):
        has = f"{len(ports)} {noun}" + ("" if len(ports) == 1 else "s")
        names = [port.info.name for port in ports]
        listed = f"; its {noun}s are {names}" if any(names) else ""
        raise InvalidArgumentError(f"the model has {has}, but {what} {len(given)}{listed}")


def _callers_level() -> int:
    """The `stacklevel`, for the function that calls this, of the first frame outside nnhal."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


@dataclass(frozen=True)
class Compiled:
    """One signature, ready to run."""

    key: str | None
    native: _native.Instance
    ports: Ports
    device: str


class Instance(ABC):
    @property
    @abstractmethod
    def _compiled(self) -> Compiled: ...

    @property
    def is_stateful(self) -> bool:
        """Whether each run goes on from the last, as in an LSTM. Such runs take turns."""
        return bool(self._compiled.ports.state)

    @property
    def state(self) -> tuple[TensorInfo, ...]:
        """The inputs of `feedback`, and then the model's own variables."""
        return tuple(port.info for port in self._compiled.ports.state)

    @property
    def copied_state_bytes(self) -> int:
        """How much state all runs have copied. It stays 0 while they update it in place."""
        return self._compiled.native.copied_state_bytes()

    def reset_state(self) -> None:
        """Makes the next run start from the initial state."""
        self._compiled.native.reset_state()

    def get_state(self) -> Arrays:
        """A copy of what the next run will start from."""
        ports = self._compiled.ports
        values = zip(ports.state, self._compiled.native.get_state(), strict=True)
        return Arrays([port.view(*lent) for port, lent in values], ports.state_names)

    def set_state(self, values: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> None:
        """Takes all of the state in order, or any of it by name."""
        ports = self._compiled.ports.state
        if isinstance(values, np.ndarray):
            raise InvalidArgumentError(
                "`set_state` takes a list or a dict of arrays, not one array"
            )
        if isinstance(values, Mapping):
            names = self._compiled.ports.state_names
            for name in values:
                if name not in names.places or names.names.count(name) > 1:
                    raise InvalidArgumentError(f"{name!r} does not name one of {list(names.names)}")
            by_index = {names.places[name]: value for name, value in values.items()}
        else:
            check_count(ports, values, "state variable", "got")
            by_index = dict(enumerate(values))
        self._compiled.native.set_state(
            {i: ports[i].to_stored(value) for i, value in by_index.items()}
        )

    @property
    def closed(self) -> bool:
        return self._compiled.native.is_closed()

    def close(self) -> None:
        """Waits for the calls in other threads, and frees all that the daemon holds for this.

        Later calls raise InvalidArgumentError. Arrays stay valid.
        """
        self._compiled.native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _raise_warnings(self) -> None:
        for message in self._compiled.native.take_warnings():
            warnings.warn(message, FallbackWarning, stacklevel=_callers_level())
