"""The time of one inference, and where nnhal's goes."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import Nnhal

from gpu import for_nnhal
from gpu.model_files import ModelFiles, files_of
from gpu.models import Model
from gpu.network import Precision
from gpu.peers import Peer
from gpu.report import Report
from gpu.settings import Settings
from gpu.tuning import run_until_tuned

METHOD = """\
Times are medians in ms, of one inference from host memory to host memory. The error is the largest
difference from the cpu device's result, as a share of that result's largest element. nnhal's time
is the sum of Device, Copies and Waiting. The cost of copying is what a trivial model with the same
bytes in and out takes beyond one with single elements. The part of it that counts as the device's
time is in brackets, and the rest is under Copies."""

_UNTUNED_RUNS = 5  # With the warm-up, still too few to start the tuner.
_COPY_SECONDS = 0.1

Times = dict[str, Any]  # As `nnhal bench --json` has them.


@dataclass
class _Entry:
    label: str
    error: float
    take_turn: Callable[[], Times]
    turns: list[Times] = field(default_factory=list)

    def median(self, key: str = "median_us") -> float:
        return float(statistics.median(turn[key] for turn in self.turns))


@dataclass(frozen=True)
class _Copies:
    on_device_us: float
    on_host_us: float


def _measure_copies(nnhal: Nnhal, files: ModelFiles) -> _Copies:
    inputs = [np.load(path).ravel() for path in files.inputs]
    with tempfile.TemporaryDirectory() as folder:
        whole, single = Path(folder, "whole"), Path(folder, "single")
        for_nnhal.write_trivial(inputs, np.load(files.expected).size, whole)
        for_nnhal.write_trivial([each[:1] for each in inputs], 1, single)
        large, small = (
            replace(nnhal, file=path, inputs=[]).bench_for(_COPY_SECONDS)
            for path in (whole, single)
        )
    on_device = max(large["device_us"] - small["device_us"], 0)
    return _Copies(on_device, max(large["median_us"] - small["median_us"] - on_device, 0))


def _ms(microseconds: float) -> str:
    return f"{microseconds / 1000:.3f}"


class _Comparison:
    """Of one model at one precision."""

    def __init__(self, settings: Settings, report: Report, model: Model, precision: Precision):
        self._settings, self._report = settings, report
        self._model, self._precision = model, precision
        self._files = files_of(model, settings.build, settings.models)
        self._entries: list[_Entry] = []

    def _attempt(self, label: str) -> AbstractContextManager[None]:
        return self._report.attempt(self._model, self._precision, label)

    def _enter_nnhal(self, nnhal: Nnhal) -> tuple[_Entry, Callable[[], list[str]]]:
        """Also gives what makes the cells that only nnhal's row has."""
        settings = self._settings
        error = self._files.error_of(nnhal.outputs()[0], self._precision)
        untuned = nnhal.bench(_UNTUNED_RUNS)["median_us"]
        if settings.tuning_seconds > 0:
            if not run_until_tuned(nnhal, settings.tuning_seconds):
                self._report.note(f"Tuning {self._model}, {self._precision}, was cut short.")
            error = self._files.error_of(nnhal.outputs()[0], self._precision)
        copies = _measure_copies(nnhal, self._files)
        entry = _Entry("nnhal", error, lambda: nnhal.bench_for(settings.seconds))

        def cells() -> list[str]:
            device = entry.median("device_us")
            waiting = entry.median() - device - copies.on_host_us
            on_device = f"{_ms(device)} ({_ms(copies.on_device_us)})"
            return [_ms(untuned), on_device, _ms(copies.on_host_us), _ms(waiting)]

        self._entries.append(entry)
        return entry, cells

    def _enter_peer(self, peer: Peer) -> None:
        loaded = peer.load(self._model, self._precision)
        self._report.note(f"{peer.name} is {loaded.setting}.")
        error = self._files.error_of(loaded.output, self._precision)
        seconds = self._settings.seconds
        entry = _Entry(loaded.label, error, lambda: {"median_us": peer.median_us(seconds)})
        self._entries.append(entry)

    def _take_turns(self) -> None:
        """The order flips each round, so that drift favours none. One that fails drops out."""
        for turn in range(self._settings.rounds):
            for entry in self._entries[:: -1 if turn % 2 else 1]:
                with self._attempt(entry.label):
                    entry.turns.append(entry.take_turn())
            self._entries = [entry for entry in self._entries if len(entry.turns) > turn]

    def run(self, peers: Sequence[Peer], wants_profile: bool) -> str | None:
        """Prints the rows, and returns the profile."""
        ours = profile = None
        with ExitStack() as stack:
            with self._attempt("nnhal"):
                nnhal = stack.enter_context(self._settings.nnhal(self._files, self._precision))
                ours, our_cells = self._enter_nnhal(nnhal)
            for peer in peers:
                with self._attempt(peer.name):
                    self._enter_peer(peer)
            self._take_turns()
            our_us = next((entry.median() for entry in self._entries if entry is ours), None)
            for entry in self._entries:
                ratio = "" if our_us is None else f"{our_us / entry.median():.2f}"
                figures = [f"{entry.error:.1e}", _ms(entry.median())]
                figures += ["", *our_cells()] if entry is ours else [ratio]
                self._report.row(self._model, self._precision, entry.label, *figures)
            if wants_profile and our_us is not None:
                with self._attempt("nnhal's profile"):
                    profile = nnhal.command("bench", "--profile", "--runs=20")
        return profile


def compare(
    settings: Settings,
    report: Report,
    cases: Sequence[tuple[Model, Precision]],
    peer_names: Sequence[str],
    wants_profiles: bool,
) -> None:
    report.text("## One client", "", METHOD)
    figures = ["Error", "Time", "nnhal over it", "Untuned", "Device", "Copies", "Waiting"]
    profiles = {}
    with ExitStack() as stack, report.table(["Model", "Precision", "Runtime"], figures):
        peers = [stack.enter_context(Peer(name, settings.timeout)) for name in peer_names]
        for model, precision in cases:
            with report.attempt(model, precision, "the cpu device"):
                comparison = _Comparison(settings, report, model, precision)
                profiles[model, precision] = comparison.run(peers, wants_profiles)
    for (model, precision), profile in profiles.items():
        if profile is not None:
            report.text(f"## Profile of {model}, {precision}", "", "```", profile.rstrip(), "```")
