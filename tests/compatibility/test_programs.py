"""The programs, plug-in, configuration and cache of the release work with the installed tree."""

import grp
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import build_setting, output_of, sanitizers, serving
from python_package import PACKAGE_FOLDER

HERE = Path(__file__).parent
MANUAL = HERE / "manual"


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory) -> Path:
    if sanitizers():
        pytest.skip("a user's program cannot link to sanitized libraries")
    folder = tmp_path_factory.mktemp("manual")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}"]
    for name in ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER"):
        settings.append(f"-D{name}={build_setting(name)}")
    output_of("cmake", "-S", MANUAL, "-B", folder, "-G", "Ninja", *settings)
    output_of("cmake", "--build", folder)
    return folder


def test_cpp(built):
    assert output_of(built / "sdk").splitlines() == ["2 4", "12 -4"]


@pytest.mark.parametrize("device", ["nnhal-cpu", "nnapi-reference", "nnhal-vulkan"])
def test_c(built, device, target, monkeypatch):
    monkeypatch.setenv("NNHAL_TARGET", target)
    assert output_of(built / "nnapi", device) == "2 4\n"


@pytest.mark.parametrize(
    ("program", "printed"), [("classify.py", "7 7 7 7 7 refused"), ("delegate.py", "DELEGATE 7")]
)
def test_python(program, printed, prefix, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", PACKAGE_FOLDER)
    shutil.copy(prefix / "share/nnhal/sample/digits.tflite", "model.tflite")
    shutil.copy(prefix / "share/nnhal/sample/digit.png", ".")
    assert output_of(sys.executable, MANUAL / program).split() == printed.split()


def settings_for_here(name: str, socket_path: Path) -> Path:
    """A configuration with this test's own folders and group in place of the system's."""
    text = (HERE / "configuration" / name).read_text()
    text = re.sub(r"/run/nnhal/\w+\.sock", str(socket_path), text)
    text = text.replace("/run/nnhal", str(socket_path.parent))
    text = text.replace("socket-group = nnhal", f"socket-group = {grp.getgrgid(os.getgid())[0]}")
    text = text.replace("/usr/lib/acme/libnpu.so", str(Path("libadder.so").resolve()))
    Path(name).write_text(text.replace("127.0.0.1:9464", "127.0.0.1:0"))
    return Path(name)


@pytest.mark.parametrize(
    ("name", "devices"),
    [("manual.conf", ["cpu", "reference"]), ("packaged.conf", ["cpu", "reference", "vulkan"])],
)
def test_configuration(name, devices, prefix, socket_path, monkeypatch):
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    daemon = [prefix / "bin/nnhald", "--config", settings_for_here(name, socket_path)]
    assert "valid" in output_of(*daemon, "--check-config")
    with serving(socket_path, *daemon):
        listed = json.loads(output_of(prefix / "bin/nnhal", "devices", "--json"))
    assert [device["name"] for device in listed] == devices


def test_adder(prefix, socket_path, monkeypatch):
    flags = ["-O2", "-shared", "-fPIC", f"-I{prefix}/include"]
    output_of("cc", *flags, MANUAL / "adder.c", "-o", "libadder.so")
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    np.save("x.npy", np.float32([1, -30, 3, 4]))
    settings = settings_for_here("plugin.conf", socket_path)
    with serving(socket_path, prefix / "bin/nnhald", "--config", settings):
        arguments = [MANUAL / "sums.txtpb", "x.npy", "--device=adder", "--output-dir=."]
        output_of(prefix / "bin/nnhal", "run", *arguments)
    assert np.load("output_0.npy").tolist() == [12, -30, 36, 48]


def test_cache_is_loaded_or_replaced(built, prefix, socket_path, monkeypatch):
    shutil.copytree(HERE / "cache", ".", dirs_exist_ok=True)
    key = Path("state/cache.key")
    key.chmod(0o600)  # Git does not keep that.
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")

    def run_with_a_new_daemon() -> dict[Path, bytes]:
        flags = ["--listen", f"unix:{socket_path}", "--backend", "cpu", "--state-dir", "state"]
        with serving(socket_path, prefix / "bin/nnhald", *flags):
            printed = output_of(built / "cached", "model.binpb", "compiled")
        assert printed.splitlines() == [
            "output: 3 4 7 8",
            "device: cpu",
            "clients: 1",
            "extension: yes",
        ]
        return {path: path.read_bytes() for path in Path("compiled").iterdir()}

    # Each save has a new salt, so files that stay the same have been loaded.
    assert run_with_a_new_daemon() == run_with_a_new_daemon()
    assert key.read_bytes() == (HERE / "cache" / key).read_bytes()
