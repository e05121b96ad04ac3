"""Waits for the vulkan backend's tuner, and reads its table."""

import time
from contextlib import suppress
from pathlib import Path

from daemons import Daemon
from runtimes import Nnhal

from gpu.background import BackgroundClients

_RUNS_BEFORE_TUNING = 48  # The tuner's thread starts after 32.


def tables_in(state: Path) -> dict[str, str]:
    return {path.name: path.read_text() for path in sorted(state.glob("vulkan/*.tsv"))}


def _is_tuning(daemon: Daemon) -> bool:
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            if (thread / "comm").read_text().strip() == "nnhal-tuner":
                return True
    return False


def run_until_tuned(nnhal: Nnhal, most_seconds: float) -> bool:
    """Whether the tuner finished in time. It works only on models that are still loaded."""
    with BackgroundClients(nnhal, 1) as client:
        end = time.monotonic() + most_seconds
        has_begun = False
        while time.monotonic() < end:
            has_begun = has_begun or client.runs() >= _RUNS_BEFORE_TUNING
            time.sleep(0.1)
            if has_begun and not _is_tuning(nnhal.daemon):
                return True
    return False
