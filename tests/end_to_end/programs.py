"""Where the built programs are, and how to run them."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NNHAL_BUILD", ROOT / "build")).resolve()
NNHAL, NNHALD, VTS = (BUILD / "bin" / name for name in ("nnhal", "nnhald", "nnhal-vts"))

Argument = str | Path


def build_setting(name: str) -> str:
    cache = (BUILD / "CMakeCache.txt").read_text()
    return re.search(rf"^{name}:\w+=(.*)", cache, re.MULTILINE)[1]


def sanitizers() -> str:
    return build_setting("NNHAL_SANITIZE")


def run(*command: Argument, timeout: float = 900) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)


def output_of(*command: Argument) -> str:
    done = run(*command)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    return done.stdout


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def serving(path: Path, *command: Argument) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a daemon that listens on `path`, and stops it afterwards."""
    with subprocess.Popen(command) as daemon:
        try:
            wait_until(lambda: daemon.poll() is not None or is_listening(path), "it listens")
            assert daemon.poll() is None, "the daemon exited"
            yield daemon
        finally:
            daemon.terminate()


def nnhald(path: Path, *flags: Argument):
    return serving(path, NNHALD, "--listen", f"unix:{path}", *flags)
