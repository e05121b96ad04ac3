import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from programs import ROOT, nnhald


@pytest.fixture(autouse=True)
def _own_folders(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps a test from the user's own daemons and settings."""
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("NNHAL_TARGET", "NNHAL_LOG", "NNHAL_DAEMON"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def socket_path() -> Iterator[Path]:
    """A path that fits sockaddr_un, which one in pytest's own folders may not."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "nnhald.sock")


@pytest.fixture
def target(socket_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """Starts a daemon, and names it in NNHAL_TARGET."""
    with nnhald(socket_path):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        yield f"unix:{socket_path}"


@pytest.fixture(scope="module")
def shared_daemon() -> Iterator[str]:
    """One daemon for all the tests of a file."""
    with tempfile.TemporaryDirectory() as folder, nnhald(Path(folder, "socket"), "--threads", "1"):
        yield f"unix:{folder}/socket"


@pytest.fixture
def shared_target(_own_folders: None, shared_daemon: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("NNHAL_TARGET", shared_daemon)


@pytest.fixture
def test_data() -> Path:
    if not os.environ.get("NNHAL_TEST_DATA"):
        pytest.skip("NNHAL_TEST_DATA is not set")
    folder = ROOT / os.environ["NNHAL_TEST_DATA"]
    assert folder.is_dir(), f"{folder} is missing"
    return folder
