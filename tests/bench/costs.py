#!/usr/bin/env python3
"""Measures what a model costs besides its runs: the first result, the daemon's memory, and batches.

The time from the path to the first result is that of a fresh Python process, which must also
connect and copy the file. A second client comes while the first holds the model. Memory is set
beside the model's file plus its arena. A batch is timed only if the model lets its first axis vary.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from daemons import Daemon, nnhald
from known_models import Model, parse_with_models
from python_client import litert_client, nnhal_client
from runtimes import LiteRt, Nnhal, take_turns

BATCH = 10
SAMPLE = Path(__file__).resolve().parents[2] / "client/sample/digits.tflite"


def first_results(
    build: Path, daemon: Daemon, model: Model, threads: int, rounds: int
) -> tuple[float, float, float]:
    """Of a first client, a second one and LiteRT, in milliseconds."""
    seconds = []

    def our_ms() -> float:
        time.sleep(0.1)  # The daemon frees what the last clients held.
        client = partial(nnhal_client, build, daemon.address, model.file, model.inputs)
        with client() as first, client() as second:
            seconds.append(second.first_result_ms)
            return first.first_result_ms

    def their_ms() -> float:
        with litert_client(threads, model.file, model.inputs) as client:
            return client.first_result_ms

    ours, theirs = take_turns(rounds, our_ms, their_ms)
    return ours, statistics.median(seconds), theirs


def memory(ours: Nnhal) -> list[str]:
    """The daemon must not have had the model yet."""
    replace(ours, file=SAMPLE, inputs=[]).bench(100)  # Its own code and threads come first.
    before = ours.daemon.resident_bytes()
    with ours.start("bench", "--runs=1000000") as client:
        time.sleep(2)
        growth = ours.daemon.resident_bytes() - before
        client.kill()
    steps = json.loads(ours.command("explain", "--json"))["blocks"][0]["steps"]
    needed = ours.file.stat().st_size + sum(step["arena_bytes"] for step in steps)
    return [f"{growth / 1e6:.1f}", f"{needed / 1e6:.1f}", f"{growth / needed:.2f}"]


def batching(ours: Nnhal, peer: LiteRt, rounds: int) -> str:
    if any(
        each["shape_signature"][:1].tolist() != [-1] for each in peer.load().get_input_details()
    ):
        return ""
    with tempfile.TemporaryDirectory() as folder:

        def with_batch(size: int) -> Nnhal:
            paths = [Path(folder, f"{size}_{path.name}") for path in ours.inputs]
            for path, source in zip(paths, ours.inputs, strict=True):
                np.save(path, np.load(source)[:1].repeat(size, axis=0))
            return replace(ours, inputs=paths)

        one, many = with_batch(1), with_batch(BATCH)
        times = take_turns(rounds, lambda: one.median_us(10 * BATCH), lambda: many.median_us(10))
    return f"{times[1] / times[0]:.1f}"


def measure(args: argparse.Namespace, model: Model, threads: int) -> tuple[float, list[str]]:
    """The first result's time over LiteRT's, and a row of the table."""
    with nnhald(args.build, "--backend=cpu", f"--threads={threads}") as daemon:
        ours, peer = Nnhal(args.build, daemon, model.file, model.inputs), LiteRt(model, threads)
        held = memory(ours)
        times = first_results(args.build, daemon, model, threads, args.rounds)
        ratio = times[0] / times[2]
        row = [*(f"{ms:.1f}" for ms in times), f"{ratio:.2f}", *held]
        return ratio, [*row, batching(ours, peer, args.rounds)]


def main() -> int:
    args, models = parse_with_models(argparse.ArgumentParser(description=__doc__))
    headings = ["Model", "Threads", "First result (ms)", "Second client (ms)", "LiteRT (ms)"]
    headings += ["Ratio", "Growth (MB)", "File and arena (MB)", "Ratio", f"Batch of {BATCH} over 1"]
    print(f"| {' | '.join(headings)} |\n|---|" + "--:|" * (len(headings) - 1))
    ratios: dict[int, list[float]] = {threads: [] for threads in args.threads}
    for model in models:
        for threads in args.threads:
            ratio, row = measure(args, model, threads)
            ratios[threads].append(ratio)
            print(f"| {' | '.join([model.name, str(threads), *row])} |", flush=True)
    print()
    for threads, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(f"Threads: {threads}. First result over LiteRT's, as a geometric mean: {mean:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
