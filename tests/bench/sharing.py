#!/usr/bin/env python3
"""Measures what sharing a daemon costs: latency, fairness, isolation by rank, and idle load.

Each figure is taken beside its peer, in interleaved rounds, and is the median over the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ONE_ELEMENT_ADD = r"""
main {
  operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_INPUT }
  operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_INPUT }
  operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
  operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_OUTPUT }
  operations { type: ADD inputs: [0, 1, 2] outputs: [3] }
  inputs: [0, 1]
  outputs: [3]
}
operand_values: "\000\000\000\000"
"""
CLIENTS = 8
WARM_UP_SECONDS = 1.5

Report = dict[str, float]


@dataclass(frozen=True)
class Load:
    """One client process."""

    model: Path
    threads: int = 1
    is_urgent: bool = False


@dataclass(frozen=True)
class Daemon:
    build: Path
    folder: Path
    pid: int

    def environment(self, *, is_urgent: bool = False) -> dict[str, str]:
        socket = "urgent" if is_urgent else "ordinary"
        return {**os.environ, "NNHAL_TARGET": f"unix:{self.folder / socket}"}

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    @contextmanager
    def clients(self, loads: Sequence[Load], seconds: float) -> Iterator[list[Report]]:
        """Runs the clients side by side. They stay connected, and idle, inside the block."""
        start = time.clock_gettime(time.CLOCK_BOOTTIME) + WARM_UP_SECONDS
        times = [str(start), str(start + seconds)]
        processes = [
            subprocess.Popen(
                [self.build / "tests/load_client", load.model, *times, str(load.threads)],
                env=self.environment(is_urgent=load.is_urgent),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            for load in loads
        ]
        try:
            yield [json.loads(each.stdout.readline()) for each in processes if each.stdout]
        finally:
            for process in processes:
                process.communicate()

    def measure(self, loads: Sequence[Load], seconds: float) -> list[Report]:
        with self.clients(loads, seconds) as reports:
            return reports


@contextmanager
def serving(build: Path, threads: int) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as name:
        ordinary, urgent = f"unix:{name}/ordinary", f"unix:{name}/urgent"
        flags = ["--listen", ordinary, "--listen", urgent, "--rank", f"socket:{urgent}", "1"]
        command = [str(build / "bin/nnhald"), *flags, f"--threads={threads}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            try:
                assert process.stderr is not None
                process.stderr.readline()
                yield Daemon(build, Path(name), process.pid)
            finally:
                process.terminate()


def latency(daemon: Daemon, rounds: int) -> None:
    model = daemon.folder / "add.textproto"
    model.write_text(ONE_ELEMENT_ADD)

    def median_us(transport: str, runs: int) -> float:
        flags = ["--json", f"--transport={transport}", f"--runs={runs}"]
        command = [str(daemon.build / "bin/nnhal"), "bench", str(model), *flags]
        report = json.loads(subprocess.check_output(command, env=daemon.environment()))
        return float(report["median_us"])

    def empty_call_us() -> float:
        return float(subprocess.check_output([daemon.build / "tests/empty_grpc_call"]))

    rows = [
        (median_us("burst", 100_000), median_us("grpc", 5000), empty_call_us())
        for _ in range(rounds)
    ]
    burst, grpc, empty = map(statistics.median, zip(*rows, strict=True))
    print(f"one-element ADD by burst: {burst:.2f} us")
    print(f"by gRPC: {grpc:.1f} us, {grpc / empty:.2f} times an empty call of {empty:.1f} us")


def fairness(daemon: Daemon, model: Path, rounds: int, seconds: float) -> None:
    ratios, deviations = [], []
    for _ in range(rounds):
        # One client keeps the device full with whichever number of threads does that best.
        alone = max(
            daemon.measure([Load(model, threads)], seconds)[0]["runs"] for threads in (1, 2)
        )
        runs = [report["runs"] for report in daemon.measure([Load(model)] * CLIENTS, seconds)]
        ratios.append(sum(runs) / alone)
        deviations.append(max(abs(each / statistics.mean(runs) - 1) for each in runs))
    print(
        f"{CLIENTS} clients on {model.parent.name}: {statistics.median(ratios):.0%} of one "
        f"client's throughput, each within {max(deviations):.1%} of its share"
    )


def rank(daemon: Daemon, small: Path, large: Path, rounds: int, seconds: float) -> None:
    rows = []
    for _ in range(rounds):
        (alone,) = daemon.measure([Load(large)], seconds)
        _, urgent = daemon.measure([Load(large), Load(small, is_urgent=True)], seconds)
        rows.append((alone["median_us"], urgent["p99_us"]))
    one_run, p99 = map(statistics.median, zip(*rows, strict=True))
    print(
        f"{small.parent.name} beside {large.parent.name}: p99 {p99 / 1000:.2f} ms, "
        f"{p99 / one_run:.3f} of one run of {one_run / 1000:.1f} ms"
    )


def idle(daemon: Daemon, model: Path, seconds: float) -> None:
    with daemon.clients([Load(model)] * CLIENTS, 0.2):
        before = daemon.cpu_seconds()
        time.sleep(seconds)
        share = (daemon.cpu_seconds() - before) / seconds
    print(f"idle with {CLIENTS} open bursts: {share:.3%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--small", type=Path, required=True, help="such as vww_96_int8")
    parser.add_argument("--large", type=Path, required=True, help="such as resnet50_f32")
    parser.add_argument("--shared", type=Path, nargs="*", default=[], help="more for eight clients")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="of the daemon")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    args = parser.parse_args()
    for threads in args.threads:
        print(f"== nnhald --threads {threads}")
        with serving(args.build.resolve(), threads) as daemon:
            latency(daemon, args.rounds)
            for model in (args.small, *args.shared):
                fairness(daemon, model, args.rounds, args.seconds)
            rank(daemon, args.small, args.large, args.rounds, args.seconds)
            idle(daemon, args.small, args.seconds)


if __name__ == "__main__":
    main()
