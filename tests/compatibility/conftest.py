import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from programs import BUILD, output_of, serving


@pytest.fixture(scope="session", autouse=True)
def _own_folders() -> Iterator[None]:
    """Keeps the tests from the user's own daemons and settings."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name in ("XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, folder)
        for name in ("NNHAL_TARGET", "NNHAL_LOG", "NNHAL_DAEMON"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The installed tree: the one in NNHAL_PREFIX, or else that of the build."""
    if named := os.environ.get("NNHAL_PREFIX"):
        return Path(named)
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture
def socket_path() -> Iterator[Path]:
    """A path that fits sockaddr_un, which one in pytest's own folders may not."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "nnhald.sock")


@pytest.fixture(scope="session")
def target(prefix: Path) -> Iterator[str]:
    """The address of an installed daemon with its default devices."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nnhald.sock")
        with serving(path, prefix / "bin/nnhald", "--listen", f"unix:{path}"):
            yield f"unix:{path}"
