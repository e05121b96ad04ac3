"""nnhal as a plug-in execution provider for ONNX Runtime.

onnxruntime.register_execution_provider_library("nnhal", onnxruntime_ep_nnhal.get_library_path())
"""

from pathlib import Path

# This loads the SDK, which the library then finds wherever the two packages are installed.
import nnhal

__version__ = nnhal.__version__
__all__ = ["get_ep_name", "get_ep_names", "get_library_path"]


def get_library_path() -> str:
    """The path to give to `onnxruntime.register_execution_provider_library`."""
    return str(Path(__file__).absolute().parent / "lib" / "libonnxruntime_providers_nnhal.so")


def get_ep_name() -> str:
    """The `ep_name` of the provider's entry in `onnxruntime.get_ep_devices()`."""
    return "NnhalExecutionProvider"


def get_ep_names() -> list[str]:
    """The names of all the library's providers, of which there is one."""
    return [get_ep_name()]
