#!/usr/bin/env python3
"""Checks the LiteRT delegate on the generated sets of public and converted models.

parts    It takes each model, and each signature, as one part, and gives the expected results.
         Only IF and WHILE, whose subgraphs LiteRT does not show, may be left.
memory   Four processes that run MiniLM hold little more than one copy of its weights.
decoder  SmolLM2's time for a token, beside LiteRT's.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
from daemons import Daemon, nnhald

# LiteRT has no type annotations.
litert = import_module("ai_edge_litert.interpreter")
schema = import_module("ai_edge_litert.schema_py_generated")

PROCESSES = 4
MOST_MEMORY = 1.5  # In units of the model's weights.
TOKENS = 20
MIB = 1 << 20

Verdicts = Iterator[tuple[bool, str]]


@dataclass(frozen=True)
class Setup:
    build: Path
    public: Path
    converted: Path
    daemon: Daemon

    def interpreter(self, path: Path) -> Any:
        library = str(self.build / "lib/libnnhal_delegate.so")
        delegate = litert.load_delegate(library, {"target": self.daemon.address})
        return litert.Interpreter(str(path), experimental_delegates=[delegate])


def arrays(folder: Path, stem: str) -> list[Any]:
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{i}.npy") for i in range(count)]


def run(interpreter: Any, inputs: list[Any]) -> list[Any]:
    places = [details["index"] for details in interpreter.get_input_details()]
    for place, values in zip(places, inputs, strict=True):
        interpreter.resize_tensor_input(place, values.shape)
    interpreter.allocate_tensors()
    for place, values in zip(places, inputs, strict=True):
        interpreter.set_tensor(place, values)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def run_signature(interpreter: Any, path: Path, key: str, inputs: list[Any]) -> list[Any]:
    """The sets list inputs and outputs in the order of the signature's graph."""
    model = schema.Model.GetRootAs(path.read_bytes())
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    (graph,) = (
        model.Subgraphs(each.SubgraphIndex())
        for each in signatures
        if each.SignatureKey().decode() == key
    )
    runner = interpreter.get_signature_runner(key)

    def names(details: dict[str, Any], order: Any) -> list[str]:
        by_index = {each["index"]: name for name, each in details.items()}
        return [by_index[index] for index in order]

    given = names(runner.get_input_details(), graph.InputsAsNumpy())
    outputs = runner(**dict(zip(given, inputs, strict=True)))
    return [outputs[name] for name in names(runner.get_output_details(), graph.OutputsAsNumpy())]


def agrees(actual: Any, expected: Any, limit: dict[str, Any]) -> bool:
    """`limit` is the manifest's for that output."""
    if actual.shape != expected.shape:
        return False
    pair = (each.astype(float).ravel()[: limit.get("first")] for each in (actual, expected))
    is_close = np.isclose(next(pair), next(pair), limit["rtol"], limit["atol"], equal_nan=True)
    return bool(1 - is_close.mean() <= limit["max_fraction_outside"])


@contextmanager
def delegate_log() -> Iterator[list[str]]:
    """Has the lines that the delegate printed, once the block has ended."""
    lines: list[str] = []
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        os.environ["NNHAL_LOG"] = "1"
        try:
            yield lines
        finally:
            del os.environ["NNHAL_LOG"]
            os.dup2(saved, 2)
            os.close(saved)
        file.seek(0)
        lines.extend(file)


def check_model(setup: Setup, folder: Path, entry: dict[str, Any]) -> tuple[bool, str]:
    path, inputs = folder / "model.tflite", arrays(folder, "input")
    with delegate_log() as log:
        interpreter = setup.interpreter(path)
    # The delegate prints a count for each subgraph that may run, and a line for each node left.
    counts = re.findall(r"delegated (\d+) of (\d+) nodes? in (\d+) part", "".join(log))
    left = [line.strip() for line in log if "is left" in line]
    is_whole = (
        len(counts) >= max(len(interpreter.get_signature_list()), 1)
        and all(re.search(r"\((IF|WHILE)\)", line) for line in left)
        and sum(max(int(parts) - 1, 0) for _, _, parts in counts) <= len(left)
    )
    flags = entry.get("flags", [])
    if "--signature" in flags:
        outputs = run_signature(interpreter, path, flags[flags.index("--signature") + 1], inputs)
    else:
        outputs = run(interpreter, inputs)
    triples = zip(outputs, arrays(folder, "expected"), entry["outputs"], strict=True)
    is_right = all(agrees(*triple) for triple in triples)
    text = "; ".join(f"{taken} of {total} nodes in {parts}" for taken, total, parts in counts)
    reasons = "".join(f"\n       {line}" for line in left)
    return is_whole and is_right, f"{folder.name}: {text}{'' if is_right else ', WRONG'}{reasons}"


def parts(setup: Setup) -> Verdicts:
    for folder in (setup.public, setup.converted):
        for entry in json.loads((folder / "manifest.json").read_text()):
            yield check_model(setup, folder / entry["name"], entry)


def held_bytes(pid: int, model: Path) -> int:
    """The share of memory that a process and its children have, without the model's mapping."""
    total, is_model = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if re.match(r"[0-9a-f]+-", line):
            is_model = line.endswith(str(model.resolve()))
        elif line.startswith("Pss:") and not is_model:
            total += int(line.split()[1]) * 1024
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return total + sum(
        held_bytes(int(x), model) for each in lists for x in each.read_text().split()
    )


def hold(setup: Setup | None, folder: Path, barrier: Barrier) -> None:
    """Without a setup, it only has an idle interpreter."""
    path = folder / "model.tflite"
    if setup:
        interpreter = setup.interpreter(path)
        run(interpreter, arrays(folder, "input"))
    else:
        plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=plain)
    barrier.wait()
    barrier.wait()


def held_by_all(setup: Setup | None, folder: Path) -> int:
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(PROCESSES + 1, timeout=120)
    processes = [
        context.Process(target=hold, args=(setup, folder, barrier)) for _ in range(PROCESSES)
    ]
    for process in processes:
        process.start()
    barrier.wait()
    pids = [each.pid for each in processes if each.pid] + ([setup.daemon.pid] if setup else [])
    total = sum(held_bytes(pid, folder / "model.tflite") for pid in pids)
    barrier.wait()
    for process in processes:
        process.join()
    return total


def memory(setup: Setup) -> Verdicts:
    folder = setup.converted / "minilm_f32"
    weights = (folder / "model.tflite").stat().st_size
    held = held_by_all(setup, folder) - held_by_all(None, folder)
    yield (
        held <= MOST_MEMORY * weights,
        f"{PROCESSES} processes and the daemon hold {held / MIB:.0f} MiB more than idle "
        f"interpreters, {held / weights:.2f} times MiniLM's {weights / MIB:.0f} MiB",
    )


def decoder(setup: Setup) -> Verdicts:
    """The two take turns. Both times include Python's copies of the cache."""
    path = setup.converted / "files/smollm2_q8_ekv512.tflite"
    peers = setup.interpreter(path), litert.Interpreter(str(path), num_threads=os.cpu_count())
    runners = [peer.get_signature_runner("decode") for peer in peers]
    slots = runners[0].get_input_details()
    inputs = {name: np.zeros(slot["shape"], slot["dtype"]) for name, slot in slots.items()}
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(TOKENS):
        for runner, taken in zip(runners, times, strict=True):
            start = time.perf_counter()
            runner(**inputs)
            taken.append(time.perf_counter() - start)
    ours, theirs = (1000 * statistics.median(taken) for taken in times)
    yield True, f"SmolLM2 takes {ours:.1f} ms a token, and {theirs:.1f} ms on LiteRT alone"


CHECKS = {check.__name__: check for check in (parts, memory, decoder)}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("build", "public", "converted"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    args = parser.parse_args()
    failures = 0
    for name in args.only:
        with nnhald(args.build) as daemon:
            setup = Setup(args.build.resolve(), args.public, args.converted, daemon)
            for has_passed, text in CHECKS[name](setup):
                print("ok    " if has_passed else "FAILED", text, flush=True)
                failures += not has_passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
