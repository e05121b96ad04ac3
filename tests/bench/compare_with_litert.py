#!/usr/bin/env python3
"""Times whole calls through the nnhal daemon beside LiteRT in process, with its default XNNPACK.

Needs numpy and ai-edge-litert from PyPI. A folder of models has a manifest.json, and for each entry
a subfolder with model.tflite, input_N.npy and expected_N.npy. Both runtimes' outputs are checked
before they are timed. They then take turns, on equal thread counts, and the table gives the median
of each one's medians. A ratio below 1 means that nnhal is faster.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
WARM_UP_RUNS = 5
FEWEST_RUNS = 10
MOST_RUNS = 5000


class BenchmarkError(Exception):
    """A runtime failed on a model, or gave a wrong answer."""


def numbered_files(folder: Path, prefix: str) -> list[Path]:
    return sorted(folder.glob(f"{prefix}_*.npy"), key=lambda path: int(path.stem.split("_")[1]))


@dataclass(frozen=True)
class Model:
    folder: Path
    tolerances: list[dict[str, Any]]  # For each output.

    @property
    def file(self) -> Path:
        return self.folder / "model.tflite"

    @property
    def inputs(self) -> list[Path]:
        return numbered_files(self.folder, "input")

    def check(self, runtime: str, outputs: Sequence[Array]) -> None:
        if len(outputs) != len(self.tolerances):
            raise BenchmarkError(
                f"{runtime} gave {len(outputs)} outputs, expected {len(self.tolerances)}"
            )
        for index, (actual, tolerance) in enumerate(zip(outputs, self.tolerances, strict=True)):
            expected = np.load(self.folder / f"expected_{index}.npy")
            label = f"{runtime}'s output {index}"
            if actual.shape != expected.shape:
                raise BenchmarkError(f"{label} has shape {actual.shape}, expected {expected.shape}")
            error = np.abs(actual.astype(float) - expected.astype(float))
            allowed = tolerance["atol"] + tolerance["rtol"] * np.abs(expected.astype(float))
            wrong = ~(error <= allowed).ravel()[: tolerance.get("first")]  # NaN is wrong too.
            if wrong.mean() > tolerance["max_fraction_outside"]:
                raise BenchmarkError(f"{label} has {wrong.sum()} elements out of tolerance")


class Nnhal:
    def __init__(self, binary: Path, model: Model, threads: int) -> None:
        self.binary = binary
        self.model = model
        self.threads = threads

    def command(self, verb: str, *flags: str) -> str:
        # --threads reaches only a private daemon, so no running one may be found.
        with tempfile.TemporaryDirectory() as empty:
            environment = {**os.environ, "XDG_RUNTIME_DIR": empty}
            environment.pop("NNHAL_TARGET", None)
            done = subprocess.run(
                [self.binary, verb, self.model.file, *self.model.inputs, "--device", "cpu", *flags],
                env=environment,
                capture_output=True,
                text=True,
                check=False,
            )
        if done.returncode != 0:
            raise BenchmarkError(f"nnhal {verb} failed: {done.stderr.strip()}")
        return done.stdout

    def outputs(self) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            self.command("run", "--output-dir", folder)
            return [np.load(path) for path in numbered_files(Path(folder), "output")]

    def median_us(self, runs: int) -> float:
        report = self.command(
            "bench", "--threads", str(self.threads), "--runs", str(runs), "--json"
        )
        return float(json.loads(report)["median_us"])


class LiteRt:
    def __init__(self, model: Model, threads: int) -> None:
        self.model = model
        self.threads = threads

    def load(self) -> Any:
        """A new interpreter for each turn, so that its threads are gone during nnhal's."""
        interpreter = import_module("ai_edge_litert.interpreter").Interpreter(
            model_path=str(self.model.file), num_threads=self.threads
        )
        arrays = [np.load(path) for path in self.model.inputs]
        inputs = list(zip(interpreter.get_input_details(), arrays, strict=True))
        for details, array in inputs:
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape)
        interpreter.allocate_tensors()
        for details, array in inputs:
            interpreter.set_tensor(details["index"], array)
        return interpreter

    def outputs(self) -> list[Array]:
        interpreter = self.load()
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    def median_us(self, runs: int) -> float:
        """Only invoke is timed, and not the copies in and out."""
        interpreter = self.load()
        times = []
        for _ in range(WARM_UP_RUNS + runs):
            start = time.perf_counter_ns()
            interpreter.invoke()
            times.append(time.perf_counter_ns() - start)
        return statistics.median(times[WARM_UP_RUNS:]) / 1000


def compare(ours: Nnhal, peer: LiteRt, rounds: int, seconds: float) -> tuple[float, float]:
    """Our time and the peer's, in microseconds."""
    ours.model.check("nnhal", ours.outputs())
    peer.model.check("LiteRT", peer.outputs())
    runs = min(max(int(seconds * 1e6 / peer.median_us(FEWEST_RUNS)), FEWEST_RUNS), MOST_RUNS)
    medians: dict[Nnhal | LiteRt, list[float]] = {ours: [], peer: []}
    for turn in range(rounds):
        for runtime in list(medians)[:: 1 if turn % 2 == 0 else -1]:
            medians[runtime].append(runtime.median_us(runs))
    return statistics.median(medians[ours]), statistics.median(medians[peer])


def find_models(folders: Sequence[Path], wanted: Sequence[str]) -> list[Model]:
    return [
        Model(folder / entry["name"], entry["outputs"])
        for folder in folders
        for entry in json.loads((folder / "manifest.json").read_text())
        if any(part in entry["name"] for part in wanted)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nnhal", type=Path, help="the nnhal program")
    parser.add_argument("folders", type=Path, nargs="+", help="folders with a manifest.json")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of model names")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="about how long a turn takes")
    args = parser.parse_args()
    if min(args.rounds, *args.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    try:
        models = find_models(args.folders, args.only)
    except OSError as error:
        parser.error(str(error))
    if not models:
        parser.error("no model has such a name")

    peer = f"LiteRT {metadata.version('ai-edge-litert')}"
    print(f"| Model | Threads | nnhal (ms) | {peer} (ms) | Ratio |\n|---|--:|--:|--:|--:|")
    failures = 0
    for model in models:
        for threads in args.threads:
            try:
                ours, theirs = compare(
                    Nnhal(args.nnhal.resolve(), model, threads),
                    LiteRt(model, threads),
                    args.rounds,
                    args.seconds,
                )
                cells = f"{ours / 1000:.3f} | {theirs / 1000:.3f} | {ours / theirs:.2f}"
            except (BenchmarkError, OSError, RuntimeError, ValueError) as error:
                print(f"{model.folder.name}: {error}", file=sys.stderr)
                cells = "| | failed"
                failures += 1
            print(f"| {model.folder.name} | {threads} | {cells} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
