#!/usr/bin/env python3
"""How promptly deadlines and Ctrl-C take effect, and what loads do to a small neighbor.

Example: PYTHONPATH=build/python tests/bench/deadlines.py build
"""

import argparse
import base64
import contextlib
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nnhal
import numpy as np
from daemons import Daemon, nnhald

DEADLINE = 0.1


def chain(length: int) -> bytes:
    """A Model message of that many NEG operations."""
    tensor = {"type": "TENSOR_FLOAT32", "dimensions": [4]}
    lifetimes = ["SUBGRAPH_INPUT", *["TEMPORARY_VARIABLE"] * (length - 1), "SUBGRAPH_OUTPUT"]
    main = {
        "operands": [tensor | {"lifetime": lifetime} for lifetime in lifetimes],
        "operations": [{"type": "NEG", "inputs": [i], "outputs": [i + 1]} for i in range(length)],
        "inputs": [0],
        "outputs": [length],
    }
    return json.dumps({"main": main}).encode()


def slow_to_fold() -> bytes:
    """Adds its input to a pooling of a constant, which takes seconds."""

    def image(lifetime: str, size: int = 400) -> dict[str, Any]:
        return {"type": "TENSOR_FLOAT32", "dimensions": [1, size, size, 1], "lifetime": lifetime}

    def constant(operand: dict[str, Any], value: np.ndarray) -> dict[str, Any]:
        location = {"offset": len(values), "length": value.nbytes}
        values.extend(value.tobytes())
        return operand | {"lifetime": "CONSTANT_COPY", "location": location}

    values = bytearray()
    same, stride, window, activation = 1, 1, 150, 0
    parameters = (same, stride, stride, window, window, activation)
    operands = [
        constant(image(""), np.ones(400 * 400, "f4")),
        *(constant({"type": "INT32"}, np.array(each, "i4")) for each in parameters),
        *map(image, ("TEMPORARY_VARIABLE", "SUBGRAPH_INPUT", "SUBGRAPH_OUTPUT")),
    ]
    operations = [
        {"type": "AVERAGE_POOL_2D", "inputs": list(range(7)), "outputs": [7]},
        {"type": "ADD", "inputs": [7, 8, 6], "outputs": [9]},
    ]
    main = {"operands": operands, "operations": operations, "inputs": [8], "outputs": [9]}
    return json.dumps({"main": main, "operandValues": base64.b64encode(values).decode()}).encode()


@contextlib.contextmanager
def stopped(daemon: Daemon) -> Iterator[None]:
    os.kill(daemon.pid, signal.SIGSTOP)
    os.waitpid(daemon.pid, os.WUNTRACED)
    yield
    os.kill(daemon.pid, signal.SIGCONT)


def lateness(call: Callable[[], object]) -> float:
    start = time.monotonic()
    try:
        call()
    except (nnhal.DeadlineExceededError, KeyboardInterrupt):
        return time.monotonic() - start - DEADLINE
    raise AssertionError("the call succeeded")


def cpu_seconds(daemon: Daemon) -> float:
    """Of the whole process, by the clock that clock_getcpuclockid gives."""
    return time.clock_gettime((~daemon.pid << 3) | 2)


def report(name: str, seconds: list[float]) -> None:
    p99 = sorted(seconds)[len(seconds) * 99 // 100]
    print(f"{name:58} median {1e3 * statistics.median(seconds):7.2f} ms, p99 {1e3 * p99:7.2f} ms")


def measure_stopped(daemon: Daemon, rounds: int) -> None:
    model, x = nnhal.load(chain(1)), np.ones(4, "f4")

    def interrupted() -> None:
        threading.Timer(DEADLINE, os.kill, [os.getpid(), signal.SIGINT]).start()
        model(x)

    calls: dict[str, Callable[[], object]] = {
        "a run": lambda: model(x, deadline=DEADLINE),
        "a load": lambda: nnhal.load(chain(1), deadline=DEADLINE),
        "Ctrl-C": interrupted,
    }
    for name, call in calls.items():
        late = []
        for _ in range(rounds):
            for _ in range(3):
                model(x)
            with stopped(daemon):
                late.append(lateness(call))
        report(f"lateness of {name}, with the daemon stopped", late)


def measure_load(daemon: Daemon, name: str, file: bytes, rounds: int) -> None:
    _connection = nnhal.load(chain(1))
    late, spent = [], []
    for _ in range(rounds):
        late.append(lateness(lambda: nnhal.load(file, deadline=DEADLINE)))
        before = cpu_seconds(daemon)
        time.sleep(0.2)
        spent.append(cpu_seconds(daemon) - before)
    report(f"lateness of a load of {name}", late)
    report("  the daemon's CPU time after that", spent)


def keep_loading(file: bytes, threads: int) -> None:
    def load() -> None:
        while True:
            nnhal.load(file)

    for _ in range(threads):
        threading.Thread(target=load).start()


def loads_in_progress(build: Path) -> int:
    status = json.loads(subprocess.check_output([build / "bin/nnhal", "status", "--json"]))
    return int(status["daemons"][0]["accounts"][0]["quotas"]["prepares"]["used"])


def measure_neighbor(build: Path, file: bytes, loads: int, seconds: float) -> None:
    model, x = nnhal.load(chain(1)), np.ones(4, "f4")
    loader = multiprocessing.get_context("spawn").Process(target=keep_loading, args=(file, loads))
    loader.start()
    while loads_in_progress(build) < loads:
        time.sleep(0.1)
    waits, end = [], time.monotonic() + seconds
    while (start := time.monotonic()) < end:
        model(x)
        waits.append(time.monotonic() - start)
        time.sleep(0.002)
    loader.kill()
    report(f"a small run beside {loads} heavy loads", waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    with nnhald(args.build, "--backend=cpu") as daemon:
        os.environ["NNHAL_TARGET"] = daemon.address
        measure_stopped(daemon, args.rounds)
        measure_load(daemon, "a constant that is slow to fold", slow_to_fold(), args.rounds)
        for loads in (0, 1, 64):
            measure_neighbor(args.build, slow_to_fold(), loads, args.rounds / 5)


if __name__ == "__main__":
    main()
