"""Starts the daemons that benchmarks talk to."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Daemon:
    address: str
    pid: int

    def resident_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) * 1024


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def serving(command_for: Callable[[str], Sequence[str | Path]]) -> Iterator[Daemon]:
    """Runs the command that `command_for` makes of a new address."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "daemon.sock")
        with subprocess.Popen(command_for(f"unix:{path}")) as process:
            try:
                while not is_listening(path):
                    if process.poll() is not None:
                        raise OSError("the daemon did not start")
                    time.sleep(0.005)
                yield Daemon(f"unix:{path}", process.pid)
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()  # If a GPU's driver has hung it.


@contextmanager
def nnhald(build: Path, *flags: str) -> Iterator[Daemon]:
    program = build / "bin/nnhald"
    with serving(lambda at: [program, "--listen", at, "--log-level=warning", *flags]) as daemon:
        yield daemon
