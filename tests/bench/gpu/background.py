"""Clients that keep a daemon busy."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from typing import Self

from known_models import BenchmarkError
from runtimes import Nnhal

_UNTIL_STOPPED = "3600"  # Seconds.


class BackgroundClients:
    """Processes of `nnhal bench`, the daemon's only clients. Entering waits until all run."""

    def __init__(self, nnhal: Nnhal, count: int) -> None:
        self._nnhal, self._count = nnhal, count
        self._processes: list[subprocess.Popen[str]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._wait_for(0)
            for _ in range(self._count):
                process = self._nnhal.start("bench", "--seconds", _UNTIL_STOPPED)
                self._processes.append(stack.enter_context(process))
                stack.callback(process.kill)
            self._wait_for(self._count)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def runs(self) -> int:
        """How many they have finished together, by the daemon's count."""
        return sum(self._runs_by_client())

    def _wait_for(self, count: int) -> None:
        deadline = time.monotonic() + (self._nnhal.timeout or float("inf"))
        while sum(runs > 0 for runs in self._runs_by_client()) != count:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"gave up waiting until {count} clients were running")
            time.sleep(0.05)

    def _runs_by_client(self) -> list[int]:
        for process in self._processes:
            if process.poll() is not None:
                raise BenchmarkError(f"nnhal bench ended early: {process.communicate()[1].strip()}")
        status = subprocess.run(
            [self._nnhal.build / "bin/nnhal", "status", "--json"],
            env={**os.environ, "NNHAL_TARGET": self._nnhal.daemon.address},
            capture_output=True,
            text=True,
            timeout=self._nnhal.timeout,
            check=False,
        )
        if status.returncode != 0:
            raise BenchmarkError(f"nnhal status failed: {status.stderr.strip()}")
        [daemon] = json.loads(status.stdout)["daemons"]
        return [sum(model["runs"] for model in client["models"]) for client in daemon["clients"]]
