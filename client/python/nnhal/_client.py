"""Finds devices, and loads models onto them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from nnhal import _cache, _native
from nnhal._compilation import check_seconds
from nnhal._errors import InvalidArgumentError, InvalidModelError
from nnhal._model import Model

# In the order of their codes.
Priority: TypeAlias = Literal["low", "medium", "high"]
Preference: TypeAlias = Literal["low_power", "fast_single_answer", "sustained_speed"]
Precision: TypeAlias = Literal["exact", "reduced"]

_Path: TypeAlias = str | os.PathLike[str]
_Names: TypeAlias = str | Sequence[str] | None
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


def _connect(target: _Names, threads: int) -> _native.Client:
    if not 0 <= threads <= _MOST_THREADS:
        raise InvalidArgumentError(f"threads must be from 0 to {_MOST_THREADS}, got {threads}")
    return _native.connect([target] if isinstance(target, str) else list(target or ()), threads)


def _read_file(path: _Path, signature: str, precision: int) -> _native.LoadedModel:
    os.stat(path)  # A missing file is a FileNotFoundError.
    try:
        return _native.load_model(os.fsencode(path), signature, precision)
    except InvalidArgumentError as error:
        raise InvalidModelError(str(error)) from None


def _read(model: _Path | bytes, signature: str, precision: int) -> _native.LoadedModel:
    if not isinstance(model, bytes | bytearray | memoryview):
        return _read_file(os.fspath(model), signature, precision)
    with open(os.memfd_create("model"), "wb") as file:
        file.write(model)
        file.flush()
        return _read_file(f"/proc/self/fd/{file.fileno()}", signature, precision)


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
    input_shapes: Sequence[Sequence[int]] | None = None,
    cache: bool | _Path = True,
    deadline: float | None = None,
    threads: int = 0,
) -> Model:
    """Reads a model, and compiles it.

    Args:
        model: The path or the contents of a .tflite file or an nnhal.v1.Model message.
        signature: The key of one of the file's. By default serving_default, or the only one.
        precision: "reduced" lets a device round float32 to 16 bits.
        device: The devices that may be used, as NAME or NAME@ADDRESS. By default all.
        target: The daemons, as unix:PATH or HOST:PORT. By default those of NNHAL_TARGET, or else
            those running on this machine, or else a private one.
        priority: Relative to the other models of this process.
        preference: What the choice of devices aims for.
        input_shapes: A shape for each input, if the usual ones are not the file's.
        cache: Where the compiled model is kept. True is the user's cache folder.
        deadline: Seconds that compiling may take.
        threads: How many a private daemon computes on. 0 is one for each CPU.
    """
    precision_code = _code_of("precision", precision, get_args(Precision))
    priority_code = _code_of("priority", priority, get_args(Priority))
    preference_code = _code_of("preference", preference, get_args(Preference))
    check_seconds("deadline", deadline)
    if isinstance(device, str):
        device = device.split(",")
    names = [str(each) for each in ([device] if isinstance(device, Device) else device or ())]
    own_folder = _cache.default_folder() if cache is True else None
    folder = own_folder if isinstance(cache, bool) or cache is None else os.path.abspath(cache)
    loaded = _read(model, signature or "", precision_code)
    client = _connect(target, threads)

    def compiler(source: _native.LoadedModel, seconds: float | None) -> _native.CompiledModel:
        path = None if folder is None else os.fsencode(folder)
        compiled = client.compile(source, names, preference_code, priority_code, seconds, path)
        if own_folder is not None:
            _cache.trim(own_folder)
        return compiled

    return Model(loaded, compiler, input_shapes, deadline)
