#!/usr/bin/env python3
"""Measures what a worker adds to a run: the same client and model, with and without --no-workers.

`unruly` works on the client's pool in place, so a run is one call to its worker. `example` has
memory of its own, so a run also writes its input and reads its output. `vulkan` queues its work,
and is then asked to finish it. Each adds two tensors, and a larger sum stands for a longer run.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from daemons import nnhald
from runtimes import Nnhal, take_turns

CASES = [("unruly", 16), ("unruly", 100_000), ("example", 16), ("vulkan", 16)]
DOUBLER = r"""
  main {
    operands { TYPE lifetime: SUBGRAPH_INPUT }
    operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
    operands { TYPE lifetime: SUBGRAPH_OUTPUT }
    operations { type: ADD inputs: [0, 0, 1] outputs: 2 }
    inputs: 0 outputs: 2
  }
  operand_values: "\0\0\0\0"
"""


def write_model(folder: Path, device: str, size: int) -> tuple[Path, list[Path]]:
    is_quantized = device == "example"
    kind = "TENSOR_QUANT8_ASYMM_SIGNED scale: 1" if is_quantized else "TENSOR_FLOAT32"
    model, values = folder / "model.txtpb", folder / "x.npy"
    model.write_text(DOUBLER.replace("TYPE", f"type: {kind} dimensions: {size}"))
    np.save(values, np.ones(size, np.int8 if is_quantized else np.float32))
    return model, [values]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--runs", type=int, default=2000)
    args = parser.parse_args()
    plugins = ["tests/libnnhal_unruly.so", "lib/libnnhal_example.so"]
    flags = [f"--plugin={args.build.resolve() / plugin}" for plugin in plugins]
    print("| Device | Elements | In the daemon, µs | In a worker, µs | Added, µs |")
    print("|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        nnhald(args.build, *flags, "--no-workers") as alone,
        nnhald(args.build, *flags) as with_workers,
    ):
        for device, size in CASES:
            model, inputs = write_model(Path(folder), device, size)
            clients = (
                Nnhal(args.build, each, model, inputs, device) for each in (alone, with_workers)
            )
            inside, apart = take_turns(
                args.rounds, *(partial(client.median_us, args.runs) for client in clients)
            )
            print(f"| `{device}` | {size:,} | {inside:.1f} | {apart:.1f} | {apart - inside:.1f} |")


if __name__ == "__main__":
    main()
