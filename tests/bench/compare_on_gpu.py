#!/usr/bin/env python3
"""Times MobileNetV2, ResNet-50 and BERT-base on the vulkan device, beside ncnn and PyTorch.

It needs NumPy, and makes the models itself. A peer that cannot run here is left out, with a reason.
The exit status is 1 if a runtime fails or gives a wrong result. The other rows are still printed.
"""

import argparse
import itertools
import math
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import get_args

from gpu import latency, throughput
from gpu.models import TITLES, Model
from gpu.network import Precision
from gpu.peers import PEERS
from gpu.report import Report
from gpu.settings import Settings
from gpu.tuning import tables_in


def at_least(least: float, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return kind(text)

    return number


def add_list(parser: argparse.ArgumentParser, flag: str, choices: Iterable[str]) -> None:
    known = list(choices)

    def names(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        if not set(chosen) <= set(known):
            raise argparse.ArgumentTypeError(f"expected some of {','.join(known)}, or none")
        return chosen

    hint = f"some of {','.join(known)}, or none (default: all)"
    parser.add_argument(flag, type=names, default=known, metavar="NAME,...", help=hint)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=Path, help="the folder with nnhal's bin/")
    add_list(parser, "--models", TITLES)
    add_list(parser, "--precisions", get_args(Precision))
    add_list(parser, "--peers", PEERS)
    add("--clients", type=at_least(0, int), default=8, help="for ResNet-50, at the first precision")
    add("--profile", action="store_true", help="also print the time of each of nnhal's commands")
    add("--rounds", type=at_least(1, int), help="default: 3, or 1 with no peers")
    add("--seconds", type=at_least(0.001, float), default=0.5, help="of one runtime's turn")
    add("--tuning-seconds", type=at_least(0, float), default=60, help="at most, for each model")
    add("--timeout", type=at_least(1, float), default=120, help="seconds that one step may take")
    add("--keep", type=Path, metavar="DIR", help="where generated models are kept and reused")
    add("--small", action="store_true", help="shrink the models, to try the benchmark itself")
    add("--device", default="vulkan", help="nnhal's")
    return parser.parse_args()


def print_tuning_tables(report: Report, state: Path) -> None:
    report.text("## The tuner's table")
    tables = tables_in(state)
    for name, text in tables.items():
        report.text(name, "", "```", text.rstrip(), "```")
    if not tables:
        report.text("Nothing was tuned.")


def main() -> int:
    args = parse_arguments()
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            build=args.build.resolve(),
            device=args.device,
            models=args.keep or Path(folder, "models"),
            state=Path(folder, "state"),
            rounds=args.rounds or (3 if args.peers else 1),
            seconds=args.seconds,
            tuning_seconds=args.tuning_seconds,
            timeout=args.timeout,
        )
        models = [Model(name, args.small) for name in args.models]
        if cases := list(itertools.product(models, args.precisions)):
            latency.compare(settings, report, cases, args.peers, args.profile)
        if args.clients and args.precisions:
            model, with_torch = Model("resnet", args.small), "torch" in args.peers
            throughput.compare(
                settings, report, model, args.precisions[0], args.clients, with_torch
            )
        print_tuning_tables(report, settings.state)
    return int(report.has_failed)


if __name__ == "__main__":
    sys.exit(main())
