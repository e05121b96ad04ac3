#!/usr/bin/env python3
"""Times a model at random sentence lengths, beside the same lengths repeated and beside LiteRT.

Each input must be [batch, length], with an open length. make_open_encoder.py writes such a model.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from daemons import nnhald
from runtimes import LiteRt

Run: TypeAlias = Callable[[int], Any]


def with_litert(file: Path, threads: int) -> Run:
    interpreter = LiteRt.module().Interpreter(model_path=str(file), num_threads=threads)
    inputs, output = interpreter.get_input_details(), interpreter.get_output_details()[0]

    def run(length: int) -> Any:
        for each in inputs:
            interpreter.resize_tensor_input(each["index"], [1, length])
        interpreter.allocate_tensors()
        for each in inputs:
            interpreter.set_tensor(each["index"], np.ones((1, length), each["dtype"]))
        interpreter.invoke()
        return interpreter.get_tensor(output["index"])

    return run


def with_nnhal(file: Path, target: str) -> Run:
    model = import_module("nnhal").load(file, target=target, device="cpu")
    return lambda length: model.run([np.ones((1, length), each.dtype) for each in model.inputs])[0]


def seconds(run: Run, length: int) -> float:
    start = time.perf_counter()
    run(length)
    return time.perf_counter() - start


def sum_up(run: Run, lengths: list[int]) -> tuple[float, float]:
    """The time of a first run at each length, and that of a second one straight after it."""
    pairs = [(seconds(run, length), seconds(run, length)) for length in lengths]
    return sum(first for first, _ in pairs), sum(again for _, again in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--longest", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    sys.path.insert(0, str(args.build / "python"))
    lengths = np.random.default_rng(0).integers(4, args.longest, 200, endpoint=True).tolist()
    with nnhald(args.build, "--threads", str(args.threads)) as daemon:
        ours, theirs = with_nnhal(args.model, daemon.address), with_litert(args.model, args.threads)
        expected = theirs(lengths[0])
        np.testing.assert_allclose(ours(lengths[0]), expected, atol=0.05 * np.abs(expected).max())
        rounds = [(*sum_up(ours, lengths), *sum_up(theirs, lengths)) for _ in range(args.rounds)]
    first, again, peer, _ = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"{len(lengths)} random lengths take {first:.3f} s, and {again:.3f} s when repeated")
    print(f"that is {first / again:.3f} of the repeated time, and {first / peer:.2f} of LiteRT's")


if __name__ == "__main__":
    main()
