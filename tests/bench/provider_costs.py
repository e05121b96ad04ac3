#!/usr/bin/env python3
"""Measures what the provider for ONNX Runtime costs, on the generated set of ONNX models.

call     A one-element Add through a session, beside the same through `nnhal.load`.
memory   Four processes that have run MiniLM and their daemon, beside the same with that Add.
noise    Piper's speech differs from run to run, and is as loud and as long as ONNX Runtime's.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
from daemons import nnhald
from shared_memory import held_bytes

onnx = import_module("onnx")
onnxruntime = import_module("onnxruntime")

MOST_EXTRA_MICROSECONDS = 20
PROCESSES = 4
MOST_MEMORY = 1.5  # In units of the model's weights.
UTTERANCES = 12
MIB = 1 << 20

ONE_ELEMENT_ADD = """<ir_version: 10, opset_import: ["": 21]>
add (float[1] a, float[1] b) => (float[1] sum) { sum = Add(a, b) }"""
ONES = [np.ones(1, np.float32)] * 2

Verdicts = Iterator[tuple[bool, str]]


@dataclass(frozen=True)
class Setup:
    build: Path
    models: Path
    add: Path

    def nnhal(self) -> Any:
        sys.path.insert(0, str(self.build / "python"))
        return import_module("nnhal")

    def session(self, path: Path, target: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return self.nnhal().onnxruntime.session(path, options, target=target, device="cpu")


def inputs_in(folder: Path) -> list[Any]:
    return [np.load(path) for path in sorted(folder.glob("input_*.npy"))]


def feeds_of(session: Any, inputs: list[Any]) -> dict[str, Any]:
    return {slot.name: array for slot, array in zip(session.get_inputs(), inputs, strict=True)}


def microseconds_of(run: Callable[[], object]) -> list[float]:
    times = []
    for _ in range(1000):
        start = time.perf_counter_ns()
        run()
        times.append((time.perf_counter_ns() - start) / 1000)
    return times


def call(setup: Setup) -> Verdicts:
    """The two take turns."""
    with nnhald(setup.build) as daemon:
        session = setup.session(setup.add, daemon.address)
        model = setup.nnhal().load(setup.add, target=daemon.address, device="cpu")
        feeds = feeds_of(session, ONES)
        times: tuple[list[float], list[float]] = [], []
        for _ in range(10):
            times[0].extend(microseconds_of(lambda: session.run(None, feeds)))
            times[1].extend(microseconds_of(lambda: model.run(ONES)))
    provided, loaded = map(statistics.median, times)
    yield (
        provided - loaded <= MOST_EXTRA_MICROSECONDS,
        f"a one-element Add takes {provided:.1f} µs, and {loaded:.1f} µs through nnhal.load",
    )


def hold(setup: Setup, path: Path, inputs: list[Any], target: str, barrier: Barrier) -> None:
    session = setup.session(path, target)
    session.run(None, feeds_of(session, inputs))
    barrier.wait()
    barrier.wait()


def held_with(setup: Setup, path: Path, inputs: list[Any]) -> tuple[int, int]:
    """By a new daemon and its clients together, and by the clients."""
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(PROCESSES + 1, timeout=300)
    with nnhald(setup.build, "--backend=cpu") as daemon:
        arguments = setup, path, inputs, daemon.address, barrier
        processes = [context.Process(target=hold, args=arguments) for _ in range(PROCESSES)]
        for process in processes:
            process.start()
        barrier.wait()
        clients = [process.pid for process in processes if process.pid]
        held = held_bytes([daemon.pid, *clients]), held_bytes(clients)
        barrier.wait()
        for process in processes:
            process.join()
    return held


def memory(setup: Setup) -> Verdicts:
    folder = setup.models / "minilm+1x13"
    weights = (folder / "model.onnx").stat().st_size
    idle = held_with(setup, setup.add, ONES)
    loaded = held_with(setup, folder / "model.onnx", inputs_in(folder))
    total, of_clients = (after - before for after, before in zip(loaded, idle, strict=True))
    yield (
        total <= MOST_MEMORY * weights,
        f"{PROCESSES} processes and the daemon hold {total / MIB:.0f} MiB more than idle ones, "
        f"{total / weights:.2f} times MiniLM's {weights / MIB:.0f} MiB, of which the processes "
        f"have {of_clients / MIB:.0f} MiB",
    )


def noise(setup: Setup) -> Verdicts:
    path = setup.models / "piper/model.onnx"
    phonemes, lengths, _ = inputs_in(path.parent)
    inputs = [phonemes, lengths, np.array([0.667, 1, 0.8], np.float32)]  # The voice's own scales.
    with nnhald(setup.build) as daemon:
        ours, theirs = (
            [session.run(None, feeds_of(session, inputs))[0] for _ in range(UTTERANCES)]
            for session in (setup.session(path, daemon.address), onnxruntime.InferenceSession(path))
        )
    distinct = len({samples.tobytes() for samples in ours})
    yield distinct == UTTERANCES, f"{distinct} of Piper's {UTTERANCES} utterances differ"
    measures: dict[str, Callable[[Any], Any]] = {"loudness": np.std, "length": np.size}
    for name, measure in measures.items():
        own, other = (np.array([measure(each) for each in runs]) for runs in (ours, theirs))
        yield (
            bool(other.min() <= own.mean() <= other.max()),
            f"their {name} is {own.mean():.5g} ± {own.std():.2g}, and ONNX Runtime's "
            f"{other.mean():.5g} ± {other.std():.2g}",
        )


CHECKS = {check.__name__: check for check in (call, memory, noise)}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="the folder with nnhal's bin/ and python/")
    parser.add_argument("models", type=Path, help="the set")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    args = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(args.build.resolve(), args.models, Path(folder, "add.onnx"))
        onnx.save(import_module("onnx.parser").parse_model(ONE_ELEMENT_ADD), setup.add)
        for name in args.only:
            for has_passed, text in CHECKS[name](setup):
                print("ok    " if has_passed else "FAILED", text, flush=True)
                failures += not has_passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
