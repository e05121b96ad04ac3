"""Other runtimes, each in a process of its own, so that a crash loses only its own row."""

import contextlib
import gc
import multiprocessing
import os
import statistics
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np
from known_models import Array, BenchmarkError

from gpu import for_ncnn, for_torch
from gpu.models import Model
from gpu.network import Precision
from gpu.variant import UnavailableError

PEERS = {"ncnn": for_ncnn.variants, "torch": for_torch.variants}

_WARM_UP_SECONDS = 0.05
_TRIAL_SECONDS = 0.2


@dataclass(frozen=True)
class Loaded:
    label: str
    setting: str
    output: Array


def _times_us(call: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def _median_us(call: Callable[[], object], seconds: float) -> float:
    _times_us(call, _WARM_UP_SECONDS)
    return statistics.median(_times_us(call, seconds))


class _Server:
    """The side of a Peer that is in the other process."""

    def __init__(self, name: str) -> None:
        self._variants = PEERS[name]
        self._calls: list[Callable[[], Array]] = []

    def load(self, model: Model, precision: Precision, label: str | None) -> Loaded:
        self._calls.clear()
        variants = [
            v for v in self._variants(model.network(), precision) if label in (None, v.label)
        ]
        calls = [variant.prepare() for variant in variants]
        times = [_median_us(call, _TRIAL_SECONDS) for call in calls] if len(calls) > 1 else [0.0]
        best = times.index(min(times))
        self._calls = [calls[best]]
        del calls
        gc.collect()
        return Loaded(variants[best].label, variants[best].setting, np.array(self._calls[0]()))

    def median_us(self, seconds: float) -> float:
        return _median_us(self._calls[0], seconds)

    def count_calls(self, start: float, end: float) -> int:
        count = 0
        while True:
            self._calls[0]()
            if (now := time.monotonic()) >= end:
                return count
            count += now >= start


def _serve(name: str, pipe: Connection, log: str) -> None:
    with open(log, "w") as file:  # Runtimes print a lot, which would break up the tables.
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    server = _Server(name)
    with contextlib.suppress(ImportError):  # Loading reports it.
        import_module(name)  # It takes seconds, which processes that start together can share.
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(getattr(server, method)(*arguments))
        except (ImportError, UnavailableError) as reason:
            pipe.send(UnavailableError(str(reason)))
        except Exception as error:  # Whatever a runtime raises is a failure of its row.
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(BenchmarkError(f"{error!r} at {place.filename}:{place.lineno}"))


class Peer:
    """Its methods raise BenchmarkError, and `load` also UnavailableError."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name, self._timeout = name, timeout
        self._log = tempfile.NamedTemporaryFile("r", errors="replace")  # noqa: SIM115
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._log.close()

    def load(self, model: Model, precision: Precision, label: str | None = None) -> Loaded:
        """Keeps the variant with this label, or else the fastest."""
        if not self._process.is_alive():
            self._start()
        self._pipe.send(("load", (model, precision, label)))
        loaded: Loaded = self._reply()
        return loaded

    def median_us(self, seconds: float) -> float:
        self._pipe.send(("median_us", (seconds,)))
        return float(self._reply(seconds))

    def start_counting(self, start: float, end: float) -> Callable[[], int]:
        """Runs from now on. The result waits for the number of calls that end in this interval."""
        self._pipe.send(("count_calls", (start, end)))
        return lambda: int(self._reply())

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self.name, theirs, self._log.name))
        self._process.start()
        theirs.close()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _reply(self, busy_seconds: float = 0) -> Any:
        try:
            has_replied = self._pipe.poll(busy_seconds + self._timeout)
            reply = self._pipe.recv() if has_replied else BenchmarkError("it took too long")
        except (EOFError, ConnectionError):
            self._process.join()
            self._log.seek(0)
            last_words = self._log.read()[-300:]
            reply = BenchmarkError(f"it ended with status {self._process.exitcode}: {last_words}")
        if isinstance(reply, BenchmarkError):
            self._stop()  # After an error, CUDA refuses all further work.
        if isinstance(reply, Exception):
            raise reply
        return reply
