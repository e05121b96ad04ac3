"""Starts and stops nnhald as an operator does."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from programs import NNHAL, NNHALD, ROOT, is_listening, nnhald, run, wait_until


def devices_at(path: Path, monkeypatch) -> str:
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{path}")
    done = run(NNHAL, "devices")
    assert done.returncode == 0, done.stderr
    return done.stdout


def children_of(pid: int) -> list[int]:
    def parent(process: Path) -> int:
        try:
            return int((process / "stat").read_text().rsplit(")", 1)[1].split()[1])
        except OSError:
            return 0

    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if parent(each) == pid]


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(socket_path, stop):
    with nnhald(socket_path) as daemon:
        daemon.send_signal(stop)
        assert daemon.wait(30) == 0
    assert not socket_path.exists()


def test_a_socket_may_lie_deeper_than_sun_path_reaches(tmp_path, monkeypatch):
    path = tmp_path / ("très profond " * 12) / "nnhald.sock"
    with subprocess.Popen([NNHALD, "--listen", f"unix:{path}"], stderr=subprocess.PIPE) as daemon:
        try:
            assert any(b"listening on" in line for line in daemon.stderr)
            assert "cpu" in devices_at(path, monkeypatch)
        finally:
            daemon.terminate()
    assert not path.exists()
    done = run(NNHALD, "--listen", f"unix:{tmp_path}/{'x' * 120}")
    assert done.returncode == 1 and "too long" in done.stderr


def test_it_replaces_a_stale_socket(socket_path, monkeypatch):
    with nnhald(socket_path) as daemon:
        daemon.kill()
    assert socket_path.exists() and not is_listening(socket_path)
    with nnhald(socket_path):
        assert "cpu" in devices_at(socket_path, monkeypatch)


def test_it_does_not_displace_a_live_daemon(socket_path, monkeypatch):
    with nnhald(socket_path):
        second = run(NNHALD, "--listen", f"unix:{socket_path}", timeout=60)
        assert second.returncode == 1
        assert "another daemon is listening there" in second.stderr
        assert "cpu" in devices_at(socket_path, monkeypatch)


def test_it_leaves_another_kind_of_file_alone(socket_path):
    socket_path.write_text("precious")
    done = run(NNHALD, "--listen", f"unix:{socket_path}", timeout=60)
    assert done.returncode == 1 and "is not a socket" in done.stderr
    assert socket_path.read_text() == "precious"


def test_the_socket_is_closed_to_other_users(socket_path):
    with nnhald(socket_path):
        assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600


def test_the_socket_can_be_opened_to_a_group(socket_path):
    group = 4242 if os.geteuid() == 0 else os.getegid()
    with nnhald(socket_path, "--socket-mode=660", f"--socket-group={group}"):
        wait_until(lambda: stat.S_IMODE(socket_path.stat().st_mode) == 0o660, "it has its mode")
        assert socket_path.stat().st_gid == group


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--socket-group=no such"], 'there is no group "no such"'),
        (["--rank", "socket:unix:/elsewhere", "1"], "names no address that the daemon listens on"),
        (["--listen=/run/nnhal.sock"], "is neither unix:PATH nor HOST:PORT"),
    ],
)
def test_a_setting_that_cannot_work_stops_it(socket_path, flags, words):
    done = run(NNHALD, "--listen", f"unix:{socket_path}", *flags, timeout=60)
    assert done.returncode == 1 and words in done.stderr
    assert not socket_path.exists()


def test_it_serves_the_backends_that_are_named(socket_path, monkeypatch):
    with nnhald(socket_path, "--backend", "reference"):
        listing = devices_at(socket_path, monkeypatch)
    assert "reference" in listing and "\ncpu " not in listing


def test_clients_find_it_at_the_default_address(socket_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(socket_path.parent))
    default = socket_path.parent / "nnhal/nnhald.sock"
    with subprocess.Popen([NNHALD]) as daemon:
        try:
            wait_until(lambda: is_listening(default), "it listens")
            listing = run(NNHAL, "devices").stdout
        finally:
            daemon.terminate()
    assert str(default) in listing and "private" not in listing


def test_a_private_daemon_dies_with_its_client_and_leaves_no_file():
    model = ROOT / "client/sample/digits.tflite"
    with subprocess.Popen([NNHAL, "bench", model, "--runs", "10000000"]) as client:
        try:
            wait_until(lambda: children_of(client.pid), "the private daemon starts")
            (daemon,) = children_of(client.pid)
        finally:
            client.kill()
    wait_until(lambda: not is_running(daemon), "the private daemon exits")
    assert os.listdir() == []


@pytest.mark.parametrize(
    "flag",
    [
        "--backend=npu",
        "--threads=-1",
        "--frobnicate",
        "--socket-mode=rw",
        "--disable=all",
        "--quota=default ram=1",
        "--rank=user:0",
        "--memory=1K",
        "--reserve=100",
    ],
)
def test_wrong_usage(flag):
    done = run(NNHALD, *flag.split(), timeout=60)
    assert done.returncode == 2 and flag.split("=")[0] in done.stderr
