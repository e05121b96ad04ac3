"""Sessions of stock ONNX Runtime that run on nnhal's devices.

session = nnhal.onnxruntime.session("model.onnx")
outputs = session.run(None, {"x": x})
"""

import os
import threading
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from nnhal import _cache
from nnhal._client import Device, Precision, Preference, Priority

__all__ = ["session"]

_registering = threading.Lock()


def _require(module: str, package: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        message = f"nnhal.onnxruntime needs the package {package}"
        raise ModuleNotFoundError(message, name=module) from None


def _find_provider(runtime: ModuleType) -> Any:
    """Registers the library, unless the program or an earlier call has."""
    plugin = _require("onnxruntime_ep_nnhal", "onnxruntime-ep-nnhal")
    if tuple(map(int, runtime.__version__.split(".")[:2])) < (1, 24):
        raise ImportError(f"nnhal needs onnxruntime 1.24 or later, got {runtime.__version__}")

    def offered() -> list[Any]:
        return [each for each in runtime.get_ep_devices() if each.ep_name == plugin.get_ep_name()]

    with _registering:
        if not offered():
            runtime.register_execution_provider_library("nnhal", plugin.get_library_path())
        return offered()[0]


def _add_provider(options: Any, provider: Any, settings: dict[str, str]) -> None:
    """Programs make many sessions with the same options, which can have the provider only once."""
    entries = {f"ep.{provider.ep_name.lower()}.{key}": value for key, value in settings.items()}
    try:
        earlier = {key: options.get_session_config_entry(key) for key in entries}
    except RuntimeError:
        options.add_provider_for_devices([provider], settings)
        return
    for key, value in entries.items() - earlier.items():
        options.add_session_config_entry(key, value)


def _joined(names: str | Device | Sequence[str | Device] | None) -> str:
    return str(names) if isinstance(names, str | Device) else ",".join(map(str, names or ()))


def session(
    model: str | os.PathLike[str] | bytes,
    sess_options: Any = None,
    *,
    precision: Precision = "exact",
    device: str | Device | Sequence[str | Device] | None = None,
    target: str | Sequence[str] | None = None,
    priority: Priority = "medium",
    preference: Preference = "fast_single_answer",
    cache: bool | str | os.PathLike[str] = True,
    threads: int = 0,
) -> Any:
    """An `onnxruntime.InferenceSession` that gives nnhal every node that its devices run.

    Its errors are ONNX Runtime's. The other arguments are those of `nnhal.load`.

    Args:
        model: The path or the contents of an .onnx file.
        sess_options: An `onnxruntime.SessionOptions`, to which the provider is added.
    """
    runtime = _require("onnxruntime", "onnxruntime")
    own_folder = _cache.default_folder() if cache is True else None
    folder = own_folder if isinstance(cache, bool) else os.path.abspath(cache)
    settings = {
        "precision": precision,
        "device": _joined(device),
        "target": _joined(target),
        "priority": priority,
        "preference": preference,
        "cache_dir": str(folder or ""),
        "threads": str(threads),
    }
    options = runtime.SessionOptions() if sess_options is None else sess_options
    _add_provider(options, _find_provider(runtime), settings)
    # Otherwise it would answer any error by leaving nnhal for good.
    made = runtime.InferenceSession(model, options, enable_fallback=False)
    if own_folder is not None:
        _cache.trim(own_folder)
    return made
