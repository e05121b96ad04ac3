#!/usr/bin/env python3
"""Prints the share of each model's time on `cpu` that reference kernels take, and their names."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from daemons import nnhald
from known_models import numbered_files


def profile(build: Path, address: str, entry: Path, seconds: float) -> list[dict[str, Any]]:
    model = next(entry.glob("model.*"))
    command: list[str | Path] = [
        build / "bin/nnhal",
        "bench",
        model,
        *numbered_files(entry, "input"),
    ]
    flags = ["--device", "cpu", "--seconds", str(seconds), "--profile", "--json"]
    environment = {"NNHAL_TARGET": address}
    report = subprocess.check_output([*command, *flags], env=environment)
    return list(json.loads(report)["commands"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with nnhal's bin/")
    parser.add_argument("folder", type=Path, help="a folder with a manifest.json")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of model names")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.5, help="of timed calls for each model")
    parser.add_argument("--most", type=float, default=2, help="the greatest percentage that passes")
    args = parser.parse_args()

    names = [entry["name"] for entry in json.loads((args.folder / "manifest.json").read_text())]
    chosen = [name for name in names if any(part in name for part in args.only)]
    if not chosen:
        parser.error("no model has such a name")
    print("| Model | Commands, ms | In reference kernels | Which |\n|---|--:|--:|---|")
    worst = 0.0
    with nnhald(args.build, f"--threads={args.threads}") as daemon:
        for name in chosen:
            commands = profile(args.build, daemon.address, args.folder / name, args.seconds)
            shares: Counter[str] = Counter()
            for command in commands:
                if command["name"].endswith(" (reference)"):
                    shares[command["name"].removesuffix(" (reference)")] += command["share"]
            percent = 100 * shares.total()
            milliseconds = sum(command["median_us"] for command in commands) / 1000
            kinds = ", ".join(kind for kind, _ in shares.most_common())
            print(f"| {name} | {milliseconds:.3f} | {percent:.2f}% | {kinds} |", flush=True)
            worst = max(worst, percent)
    if worst > args.most:
        sys.exit(f"reference kernels take more than {args.most}% of a model's time")


if __name__ == "__main__":
    main()
