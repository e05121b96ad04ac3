"""nnhal and LiteRT, each as something that runs a model and times it."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from daemons import Daemon
from known_models import Array, BenchmarkError, Model, numbered_files

WARM_UP_RUNS = 5


def median_us_of(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times[WARM_UP_RUNS:]) / 1000


def take_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure. The order flips each round, so that drift favours none."""
    results: list[list[float]] = [[] for _ in measures]
    for turn in range(rounds):
        for index in range(len(measures))[:: 1 if turn % 2 == 0 else -1]:
            results[index].append(measures[index]())
    return [statistics.median(each) for each in results]


@dataclass(frozen=True)
class Nnhal:
    """The command line. A time is that of a whole call, with the copies in and out."""

    build: Path
    daemon: Daemon
    file: Path
    inputs: Sequence[Path]
    device: str = "cpu"
    precision: str = "exact"
    timeout: float | None = None  # Of one command, in seconds.

    def start(self, verb: str, *flags: str) -> subprocess.Popen[str]:
        inputs = [] if verb == "explain" else self.inputs
        flags = "--device", self.device, "--precision", self.precision, *flags
        return subprocess.Popen(
            [self.build / "bin/nnhal", verb, self.file, *inputs, *flags],
            env={**os.environ, "NNHAL_TARGET": self.daemon.address},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def command(self, verb: str, *flags: str) -> str:
        with self.start(verb, *flags) as process:
            try:
                output, errors = process.communicate(timeout=self.timeout)
            finally:
                process.kill()
        if process.returncode != 0:
            raise BenchmarkError(f"nnhal {verb} failed: {errors.strip()}")
        return output

    def outputs(self) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            self.command("run", "--output-dir", folder)
            return [np.load(path) for path in numbered_files(Path(folder), "output")]

    def bench(self, runs: int) -> Any:
        return json.loads(self.command("bench", "--runs", str(runs), "--json"))

    def bench_for(self, seconds: float) -> Any:
        return json.loads(self.command("bench", "--seconds", str(seconds), "--json"))

    def median_us(self, runs: int) -> float:
        return float(self.bench(runs)["median_us"])


class LiteRt:
    """LiteRT's interpreter, with XNNPACK or else with a delegate. Only `invoke` is timed."""

    def __init__(self, model: Model, threads: int, delegates: Sequence[object] = ()) -> None:
        self._file = str(model.file)
        self._arrays = [np.load(path) for path in model.inputs]
        self._options = {"num_threads": threads, "experimental_delegates": list(delegates)}

    @staticmethod
    def module() -> Any:
        return import_module("ai_edge_litert.interpreter")

    def load(self) -> Any:
        interpreter = self.module().Interpreter(model_path=self._file, **self._options)
        for details, array in zip(interpreter.get_input_details(), self._arrays, strict=True):
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape)
        interpreter.allocate_tensors()
        return interpreter

    def _ready(self) -> Any:
        """A new interpreter for each turn, so that its threads are gone during the other's."""
        interpreter = self.load()
        for details, array in zip(interpreter.get_input_details(), self._arrays, strict=True):
            interpreter.set_tensor(details["index"], array)
        return interpreter

    def outputs(self) -> list[Array]:
        interpreter = self._ready()
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    def median_us(self, runs: int) -> float:
        return median_us_of(self._ready().invoke, runs)
