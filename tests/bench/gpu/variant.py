"""What a peer's module gives: the ways in which it can run a network."""

from collections.abc import Callable
from dataclasses import dataclass

from known_models import Array


class UnavailableError(Exception):
    """The peer cannot run on this machine."""


@dataclass(frozen=True)
class Variant:
    label: str
    setting: str  # The runtime's version and device.
    prepare: Callable[[], Callable[[], Array]]  # Gives a call from host memory to host memory.
