"""Finds devices, and loads models onto them."""

import operator
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar, get_args

from nnhal import _cache, _native
from nnhal._errors import InvalidArgumentError
from nnhal._instance import check_seconds
from nnhal._loader import Loader, Settings
from nnhal._model import Model

# In the order of their codes.
Priority: TypeAlias = Literal["low", "medium", "high"]
Preference: TypeAlias = Literal["low_power", "fast_single_answer", "sustained_speed"]
Precision: TypeAlias = Literal["exact", "reduced"]
StatePlace: TypeAlias = Literal["client", "device"]

_Shapes: TypeAlias = Sequence[Sequence[int | None] | None] | None
_Feedback: TypeAlias = (
    str | Sequence[str | int] | Mapping[str, str | int] | Mapping[int, str | int] | None
)
_Path: TypeAlias = str | os.PathLike[str]
_Names: TypeAlias = str | Sequence[str] | None
_Read = TypeVar("_Read")
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Device:
    name: str
    type: str  # "CPU", "GPU", "ACCELERATOR" or "OTHER".
    version: str
    address: str  # Its daemon's, or "private".
    is_private: bool  # Its daemon was started for this process, since none was running.

    def __str__(self) -> str:
        """What picks this device in `load`, even if another daemon has one of the same name."""
        return f"{self.name}@{self.address}"


def _code_of(option: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise InvalidArgumentError(f"{option} must be one of {list(choices)}, got {value!r}")
    return choices.index(value)


def _connect(target: _Names, threads: int, deadline: float | None = None) -> _native.Client:
    if not 0 <= threads <= _MOST_THREADS:
        raise InvalidArgumentError(f"threads must be from 0 to {_MOST_THREADS}, got {threads}")
    targets = [target] if isinstance(target, str) else list(target or ())
    return _native.connect(targets, threads, deadline)


def _read_while_connecting(
    read: Callable[[], _Read], target: _Names, threads: int, deadline: float | None
) -> tuple[_Read, _native.Client]:
    """Each takes milliseconds. If both fail, the error is that of reading."""
    outcome: list[_native.Client | Exception] = []

    def connect() -> None:
        try:
            outcome.append(_connect(target, threads, deadline))
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=connect, name="nnhal-connect", daemon=True)
    thread.start()
    try:
        source = read()
    except Exception:
        thread.join()
        outcome.clear()  # The traceback would keep a private daemon alive.
        raise
    thread.join()
    client = outcome.pop()
    if isinstance(client, Exception):
        raise client
    return source, client


def _encode_shapes(shapes: _Shapes) -> list[list[int]]:
    def encode(size: int | None) -> int:
        if size is None:
            return -1
        if not 0 <= operator.index(size) < 2**31:
            raise InvalidArgumentError(
                f"`input_shapes` cannot have the size {size}; None is any size"
            )
        return operator.index(size)

    return [[] if shape is None else list(map(encode, shape)) for shape in shapes or ()]


def _pairs_of(feedback: _Feedback) -> list[tuple[int | str, int | str | None]]:
    def encode(key: int | str) -> int | str:
        if isinstance(key, str):
            return key
        if isinstance(key, bool) or not 0 <= operator.index(key) < 2**31:
            raise InvalidArgumentError(f"`feedback` takes names and indexes, got {key!r}")
        return operator.index(key)

    if isinstance(feedback, Mapping):
        return [(encode(fed), encode(output)) for fed, output in feedback.items()]
    return [
        (encode(fed), None) for fed in ([feedback] if isinstance(feedback, str) else feedback or ())
    ]


def devices(target: _Names = None) -> list[Device]:
    """The devices of the daemons at `target`, which is as in `load`."""
    return [Device(*fields) for fields in _connect(target, 0).devices()]


def load(
    model: _Path | bytes,
    *,
    signature: str | None = None,
    precision: Precision = "exact",
    device: str | Device | Sequence[str | Device] | None = None,
    target: _Names = None,
    priority: Priority = "medium",
    preference: Preference = "fast_single_answer",
    input_shapes: _Shapes = None,
    fix_shapes: bool = False,
    feedback: _Feedback = None,
    state: StatePlace | None = None,
    cache: bool | _Path = True,
    deadline: float | None = None,
    threads: int = 0,
) -> Model:
    """Reads a model, and compiles it.

    Args:
        model: The path or the contents of a .tflite or .onnx file, or of an nnhal.v1.Model message.
        signature: The key of the one that the result runs. By default that is serving_default or
            the only one, and all the others are compiled too. Otherwise each waits until it is
            first taken from `signatures`.
        precision: "reduced" lets a device round float32 to 16 bits.
        device: The devices that may be used, as NAME or NAME@ADDRESS. By default all.
        target: The daemons, as unix:PATH or HOST:PORT. By default those of NNHAL_TARGET, or else
            those running on this machine, or else a private one.
        priority: Relative to the other models of this process.
        preference: What the choice of devices aims for.
        input_shapes: A shape for each input, or None for the file's. A size of None is open. A
            number replaces a size that the file fixes, and is the default for one that may vary.
        fix_shapes: Compiles for the default sizes alone, for a device that takes no open ones.
        feedback: Inputs that each call takes from the outputs of the last, as in "*kv_cache*" or
            {"past.*": "present.*"}. They become state.
        state: Where the state stays: "client", or by default "device" if there is `feedback`.
        cache: Where the slow work of compiling is kept. True is the user's cache folder.
        deadline: Seconds that connecting and compiling may take.
        threads: How many a private daemon computes on. 0 is one for each CPU.
    """
    precision_code = _code_of("precision", precision, get_args(Precision))
    priority_code = _code_of("priority", priority, get_args(Priority))
    preference_code = _code_of("preference", preference, get_args(Preference))
    check_seconds("deadline", deadline)
    end = None if deadline is None else time.monotonic() + deadline
    shapes, pairs = _encode_shapes(input_shapes), _pairs_of(feedback)
    if state is None:
        state = "device" if pairs else "client"
    on_device = bool(_code_of("state", state, get_args(StatePlace)))
    if isinstance(device, str):
        device = device.split(",")
    names = [str(each) for each in ([device] if isinstance(device, Device) else device or ())]
    own_folder = _cache.default_folder() if cache is True else None
    folder = own_folder if isinstance(cache, bool) or cache is None else os.path.abspath(cache)
    if not isinstance(model, bytes | bytearray | memoryview):
        os.stat(os.fspath(model))  # A missing file is a FileNotFoundError, and starts no daemon.

    settings = Settings(
        precision=precision_code,
        input_shapes=shapes,
        keep_sizes_open=not fix_shapes,
        feedback=pairs,
        devices=names,
        preference=preference_code,
        priority=priority_code,
        cache_folder=None if folder is None else os.fsencode(folder),
        state_is_on_device=on_device,
    )
    loader, client = _read_while_connecting(
        lambda: Loader(model, signature, settings), target, threads, deadline
    )
    loaded = loader.compile(client, end)
    if own_folder is not None:
        _cache.trim(own_folder)
    return loaded
