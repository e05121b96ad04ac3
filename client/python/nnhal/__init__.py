"""Runs neural networks on the accelerators that a machine's programs share.

model = nnhal.load("model.tflite")
scores = model(picture)
"""

import pkgutil

from nnhal import _native, onnxruntime
from nnhal._client import Device, Precision, Preference, Priority, StatePlace, devices, load
from nnhal._errors import (
    DaemonDiedError,
    DeadlineExceededError,
    Error,
    FallbackWarning,
    ForkError,
    InvalidArgumentError,
    InvalidModelError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    StateLostError,
    UnavailableError,
    UnsupportedError,
)
from nnhal._execution import Execution
from nnhal._model import Model
from nnhal._programs import delegate_path
from nnhal._tensors import Arrays, Quantization, TensorInfo

# protoc puts the modules of the daemon's protocol in nnhal.v1, which this package must not hide.
__path__ = pkgutil.extend_path(__path__, __name__)

__version__: str = _native.version
__all__ = [
    "Arrays",
    "DaemonDiedError",
    "DeadlineExceededError",
    "Device",
    "Error",
    "Execution",
    "FallbackWarning",
    "ForkError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Model",
    "NotFoundError",
    "PermissionDeniedError",
    "Precision",
    "Preference",
    "Priority",
    "Quantization",
    "ResourceExhaustedError",
    "StateLostError",
    "StatePlace",
    "TensorInfo",
    "UnavailableError",
    "UnsupportedError",
    "delegate_path",
    "devices",
    "load",
    "onnxruntime",
]

# Tracebacks, help and pickles then give the public names.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
