#!/usr/bin/env python3
"""Measures how the time to import an ONNX file grows with its nodes.

Each file repeats a block of a transformer, with open sizes and the shape arithmetic that exporters
write. The time is that of `nnhal validate` on the CPU, less that for a file with a single block.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

BLOCK = """
    shape# = Shape(x#)
    rows# = Slice(shape#, zero, two)
    split# = Concat <axis = 0> (rows#, heads)
    product# = MatMul(x#, weights)
    parts# = Reshape(product#, split#)
    turned# = Transpose <perm = [0, 1, 3, 2]> (parts#)
    scores# = Softmax(turned#)
    joined# = Reshape(scores#, shape#)
    sum# = Add(joined#, x#)
    x@ = LayerNormalization(sum#, gains)
"""
NODES_IN_BLOCK = BLOCK.count(" = ") - BLOCK.count("<")


def write_model(path: Path, blocks: int) -> Path:
    body = "".join(BLOCK.replace("#", str(i)).replace("@", str(i + 1)) for i in range(blocks))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 20]>'
        f"blocks (float[batch, tokens, 16] x0) => (x{blocks}) {{ {body} }}"
    )
    constants = {
        "zero": np.array([0]),
        "two": np.array([2]),
        "heads": np.array([2, 8]),
        "weights": np.ones((16, 16), np.float32),
        "gains": np.ones(16, np.float32),
    }
    for name, values in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    path.write_bytes(model.SerializeToString())
    return path


def cpu_seconds(build: Path, model: Path) -> float:
    command = [str(build / "bin/nnhal"), "validate", str(model)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{model} was refused")
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--nodes", type=int, default=10_000, help="of the smaller model")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    blocks = args.nodes // NODES_IN_BLOCK
    with tempfile.TemporaryDirectory() as folder:
        models = [write_model(Path(folder, f"{n}.onnx"), n) for n in (1, blocks, 10 * blocks)]
        rounds = [[cpu_seconds(args.build, each) for each in models] for _ in range(args.rounds)]
    idle, small, large = map(statistics.median, zip(*rounds, strict=True))
    print(f"{args.nodes:,} nodes: {1000 * (small - idle):.0f} ms")
    print(f"{10 * args.nodes:,} nodes: {1000 * (large - idle):.0f} ms")
    print(f"ratio: {(large - idle) / (small - idle):.1f}")


if __name__ == "__main__":
    main()
