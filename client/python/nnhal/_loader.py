"""Imports and compiles the signatures of one file."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nnhal import _native
from nnhal._errors import InvalidArgumentError, InvalidModelError, NotFoundError, UnsupportedError
from nnhal._family import Family, Variant
from nnhal._instance import Compiled
from nnhal._model import Model
from nnhal._ports import Ports


@dataclass(frozen=True)
class Settings:
    """The options of `load`, as the SDK takes them."""

    precision: int
    input_shapes: list[list[int]]
    keep_sizes_open: bool
    feedback: list[tuple[int | str, int | str | None]]
    devices: list[str]
    preference: int
    priority: int
    cache_folder: bytes | None
    state_is_on_device: bool


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidModelError(str(error)) from None


class Loader:
    """Making one does all that needs no daemon: it reads the file, and imports the main signature.

    That is the one that the caller has named, or else the file's default, if it has one.
    """

    def __init__(
        self, model: str | os.PathLike[str] | bytes, signature: str | None, settings: Settings
    ) -> None:
        with _blaming_the_file():
            if isinstance(model, bytes | bytearray | memoryview):
                self._file = _native.open_bytes(model)
            else:
                self._file = _native.open_file(os.fsencode(model))
        self._settings = settings
        self._loads_all = not signature
        self._keys = dict(self._file.signatures())
        self._names = {key: name for name, key in self._keys.items()}
        # Shapes and indexes mean something for one signature only.
        self._common_feedback = [
            pair for pair in settings.feedback if not any(isinstance(end, int) for end in pair)
        ]
        self._main: bytes | None = None
        self._no_default = ""
        try:
            key = self._keys.get(signature or "") or (signature or "").encode(errors="replace")
            self._main = self._file.find_signature(key)
        except NotFoundError as error:
            if signature or settings.input_shapes or self._common_feedback != settings.feedback:
                raise
            self._no_default = f"{error}; `model.signatures[key]` runs one"
        self._optional_inputs = dict(self._file.optional_inputs())
        self._imported: dict[Variant, _native.Source] = {}
        if self._main is not None:
            self._imported[Variant(self._main)] = self._import(Variant(self._main))

    def compile(self, client: _native.Client, end: float | None) -> Model:
        """`end` is a deadline on the clock of time.monotonic."""

        def now(variant: Variant, sibling: _native.Instance | None) -> Compiled:
            return self._compile(client, variant, sibling, end)

        def later(variant: Variant, sibling: _native.Instance | None) -> Compiled:
            compiled = self._compile(client, variant, sibling, None)
            _native.trim_heap()
            return compiled

        family = Family(self._keys, self._optional_inputs, later, self._no_default)
        try:
            main = None if self._main is None else family.add(Variant(self._main), now)
            if self._loads_all:
                family.add_all(now)
        finally:
            self._file.release()
        _native.trim_heap()
        return Model(family, main)

    def _import(self, variant: Variant) -> _native.Source:
        key, optional_inputs = variant
        settings, is_main = self._settings, key == self._main
        shapes = settings.input_shapes if is_main else []
        with _blaming_the_file():
            return self._file.load(
                key,
                settings.precision,
                shapes + [[]] * len(optional_inputs) if shapes else [],
                settings.keep_sizes_open,
                settings.feedback if is_main else self._common_feedback,
                optional_inputs,
            )

    def _compile(
        self,
        client: _native.Client,
        variant: Variant,
        sibling: _native.Instance | None,
        end: float | None,
    ) -> Compiled:
        settings = self._settings
        source = self._imported.pop(variant, None) or self._import(variant)

        def attempt() -> Compiled:
            source.link_state()
            ports = Ports(source)
            native = client.compile(
                source,
                settings.devices,
                settings.preference,
                settings.priority,
                None if end is None else end - time.monotonic(),
                settings.cache_folder,
                settings.state_is_on_device,
                sibling,
            )
            return Compiled(self._names.get(variant.key), native, ports, native.device())

        try:
            return attempt()
        except UnsupportedError:
            # A device may take the default sizes, though it takes no open ones.
            if not source.fix_shapes():
                raise
            return attempt()
