"""A fresh Python process that loads a model and runs it once, with nnhal or with LiteRT.

As a program it takes RUNTIME THREADS MODEL INPUT... and prints the milliseconds from the path to
the first result. It then keeps the model until its standard input ends, and with KEEP_RUNNING set
it goes on running it.
"""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from known_models import Array, BenchmarkError


@dataclass(frozen=True)
class Client:
    pid: int
    first_result_ms: float


@contextmanager
def _started(arguments: Sequence[str | Path], **settings: str) -> Iterator[Client]:
    command = [sys.executable, __file__, *arguments]
    pipe, environment = subprocess.PIPE, {**os.environ, **settings}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as child:
        assert child.stdout is not None and child.stderr is not None
        if not (line := child.stdout.readline()):
            raise BenchmarkError(f"a client failed: {child.stderr.read().decode()}")
        yield Client(child.pid, float(line))


@contextmanager
def nnhal_client(
    build: Path, address: str, file: Path, inputs: Sequence[Path], *, keeps_running: bool = False
) -> Iterator[Client]:
    """Its time includes connecting. Without `inputs` it makes its own, of ones."""
    settings = {"PYTHONPATH": str(build / "python"), "NNHAL_TARGET": address}
    settings["KEEP_RUNNING"] = "1" if keeps_running else ""
    with _started(["nnhal", "0", file, *inputs], **settings) as client:
        yield client


@contextmanager
def litert_client(threads: int, file: Path, inputs: Sequence[Path]) -> Iterator[Client]:
    with _started(["ai_edge_litert.interpreter", str(threads), file, *inputs]) as client:
        yield client


def _ones(model: Any) -> list[Array]:
    return [np.ones([n or 1 for n in x.shape or ()], x.dtype) for x in model.inputs]


def _run_nnhal(nnhal: Any, path: str, arrays: list[Array], _threads: int) -> Any:
    model = nnhal.load(path)
    model(*(arrays or _ones(model)))
    return model


def _run_litert(litert: Any, path: str, arrays: list[Array], threads: int) -> Any:
    interpreter = litert.Interpreter(model_path=path, num_threads=threads)
    inputs = list(zip(interpreter.get_input_details(), arrays, strict=True))
    for details, array in inputs:
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in inputs:
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    for details in interpreter.get_output_details():
        interpreter.get_tensor(details["index"])
    return interpreter


def main() -> None:
    runtime, threads, path, *inputs = sys.argv[1:]
    module, arrays = import_module(runtime), [np.load(each) for each in inputs]
    start = time.perf_counter()
    model = (_run_nnhal if runtime == "nnhal" else _run_litert)(module, path, arrays, int(threads))
    print(1000 * (time.perf_counter() - start), flush=True)
    while os.environ.get("KEEP_RUNNING") and not select.select([sys.stdin], [], [], 0)[0]:
        model(*(arrays or _ones(model)))
    sys.stdin.read()
    del model


if __name__ == "__main__":
    main()
