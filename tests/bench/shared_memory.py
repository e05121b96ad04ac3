#!/usr/bin/env python3
"""Measures the memory that one model costs when several Python processes share a daemon.

It is what the daemon and all of them hold, beyond what they hold with a model of one element.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from daemons import nnhald
from python_client import nnhal_client
from sharing import ONE_ELEMENT_ADD


def held_bytes(pids: Sequence[int]) -> int:
    """Anonymous memory, and each open memfd once. The kernel may drop the pages of other files."""
    anonymous, memfds = 0, {}
    for pid in pids:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        anonymous += 1024 * int(rollup.split("Pss_Anon:")[1].split()[0])
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # It may just have been closed.
                if os.readlink(link).startswith("/memfd:"):
                    status = link.stat()
                    memfds[status.st_ino] = 512 * status.st_blocks
    return anonymous + sum(memfds.values())


def held_with(args: argparse.Namespace, file: Path, inputs: Sequence[Path]) -> tuple[int, int]:
    """By a new daemon and its clients together, and by the clients."""
    with nnhald(args.build, f"--backend={args.device}") as daemon, ExitStack() as stack:
        clients = [
            stack.enter_context(
                nnhal_client(args.build, daemon.address, file, inputs, keeps_running=args.running)
            ).pid
            for _ in range(args.processes)
        ]
        time.sleep(args.idle_seconds)
        return held_bytes([daemon.pid, *clients]), held_bytes(clients)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with nnhal's bin/ and python/")
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*", help=".npy files. By default, ones")
    parser.add_argument("--processes", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--idle-seconds", type=float, default=1, help="before it measures")
    parser.add_argument("--running", action="store_true", help="while all of them run the model")
    args = parser.parse_args()
    args.build = args.build.resolve()
    with tempfile.NamedTemporaryFile("w") as tiny:
        print(ONE_ELEMENT_ADD, file=tiny, flush=True)
        idle = held_with(args, Path(tiny.name), [])
    loaded = held_with(args, args.model, args.inputs)
    total, of_clients = (after - before for after, before in zip(loaded, idle, strict=True))
    size = args.model.stat().st_size
    figures = [f"{count / 2**20:.1f}" for count in (size, total - of_clients, of_clients)]
    print("| Processes | File (MiB) | Daemon (MiB) | Clients (MiB) | All over the file |")
    print("|--:|--:|--:|--:|--:|")
    print(f"| {args.processes} | {' | '.join(figures)} | {total / size:.2f} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
