"""What nnhal raises. Each error is also the built-in exception that comes closest to it."""


class Error(Exception):
    """The base of all errors, and itself a failure of the device or the daemon."""


class InvalidArgumentError(Error, ValueError):
    """An array or an option is wrong, or a value is illegal, such as an index out of range."""


class InvalidModelError(InvalidArgumentError):
    """The file is not a model, or the model breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """The model is sound, but cannot be imported, or none of the allowed devices can run it."""


class NotFoundError(Error, LookupError):
    """There is no such device."""


class UnavailableError(Error, ConnectionError):
    """The daemon cannot be reached."""


class DaemonDiedError(UnavailableError):
    """The daemon has died. The model works again once it is back."""


class DeadlineExceededError(Error, TimeoutError):
    """The deadline, or a loop's timeout, passed before the work was done."""


class ResourceExhaustedError(Error):
    """A quota or a limit has been reached."""


class PermissionDeniedError(Error, PermissionError):
    """The daemon does not admit this client."""


class ForkError(Error, RuntimeError):
    """The process was forked after its parent had connected. Start workers by "spawn" instead."""


class StateLostError(Error):
    """A failed call or a dead daemon has spoiled the state on the device. Reset it, or set it."""


class FallbackWarning(RuntimeWarning):
    """A device failed, and another has taken over its work."""
