"""Runs nnhald as a system service is run: from a file, under a manager, and for containers."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from programs import NNHAL, NNHALD, ROOT, is_listening, nnhald, run, serving

SAMPLE = ROOT / "client/sample"


def config(text: str) -> str:
    Path("nnhald.conf").write_bytes(text.encode())
    return "--config=nnhald.conf"


def status(path: Path) -> dict:
    done = run("env", f"NNHAL_TARGET=unix:{path}", NNHAL, "status", "--json")
    [daemon] = json.loads(done.stdout)["daemons"]
    return daemon


def test_a_configuration_file_saved_on_windows(socket_path):
    first = socket_path.parent / "with space.sock"
    lines = ["\ufeffversion = 1", f"listen = unix:{first}", f'listen = "unix:{socket_path}"']
    lines += ["backend = reference, cpu", "quota = default memory=1G, models=7  # Enough"]
    lines += ["rank = certificate:Front Door -1", "allow-plain-tcp = false"]
    with serving(socket_path, NNHALD, config("\r\n".join(lines))):
        daemon = status(first)
    quotas = daemon["accounts"][0]["quotas"]
    assert [device["name"] for device in daemon["devices"]] == ["reference", "cpu"]
    assert (quotas["memory"]["limit"], quotas["models"]["limit"]) == (1 << 30, 7)


def test_flags_win_over_the_file(socket_path):
    unused = socket_path.parent / "unused.sock"
    file = f"version=1\nlisten=unix:{unused}\nbackend=cpu\nquota=default models=7,pools=8"
    with nnhald(socket_path, config(file), "--backend=reference", "--quota", "default", "pools=9"):
        daemon = status(socket_path)
        assert not is_listening(unused)
    quotas = daemon["accounts"][0]["quotas"]
    assert [device["name"] for device in daemon["devices"]] == ["reference"]
    assert (quotas["models"]["limit"], quotas["pools"]["limit"]) == (7, 9)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("treads = 4", 'line 2: there is no setting "treads"'),
        ("config = other.conf", 'line 2: there is no setting "config"'),
        ("inherited-sockets = 0", "line 2: there is no setting"),
        ("\nthreads = many", "line 3: --threads"),
        ("threads = 1\nthreads = 2", "line 3: threads is already set on line 2"),
        ("quota = memory=1G", "line 2: quota takes whom it is for"),
        ("quota = default ram=1G", '"ram" is not one of the quotas'),
        ("allow-plain-tcp = perhaps", "line 2"),
        ("listen = 127.0.0.1:0\nallow-plain-tcp = no", "cannot listen on"),
        ("socket-group = no such", 'there is no group "no such"'),
    ],
)
def test_a_wrong_setting(lines, words):
    done = run(NNHALD, config(f"version = 1\n{lines}"), "--check-config", timeout=60)
    assert done.returncode == 2 and words in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(("path", "words"), [("absent", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read(path, words):
    done = run(NNHALD, "--config", path, timeout=60)
    assert done.returncode == 2 and words in done.stderr


def test_every_example_in_the_packaged_file_is_valid():
    text = (ROOT / "service/packaging/nnhald.conf").read_text()
    lines = [line.removeprefix("#") if line[1:2].isalpha() else line for line in text.splitlines()]
    done = run(NNHALD, config("\n".join(lines)), "--socket-group=0", "--check-config", timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("abstract", [False, True])
def test_it_tells_its_manager_when_it_is_ready(socket_path, monkeypatch, abstract):
    name = str(socket_path.parent / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + name)
        manager.settimeout(60)
        assert run(NNHAL, "devices").returncode == 0  # Its private daemon has nothing to say.
        with subprocess.Popen([NNHALD, f"--listen=unix:{socket_path}"]) as daemon:
            try:
                assert manager.recv(100) == b"READY=1" and is_listening(socket_path)
            finally:
                daemon.terminate()
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_container_keeps_the_device_when_the_daemon_restarts(socket_path, stop):
    unshare = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--net"]
    unshare += ["--map-root-user"] * (os.geteuid() != 0)
    if run(*unshare, "true").returncode != 0:
        pytest.skip("this user cannot make namespaces")
    # The container has the folder at /run/nnhal, and no daemon to start for itself.
    script = """
        mount -t tmpfs run /run && mkdir /run/nnhal && mount --bind -o ro "$1" /run/nnhal || exit
        shift
        while read -r _; do NNHAL_DAEMON=/absent "$@" 2>&1 | tail -1; done"""
    command = [NNHAL, "run", SAMPLE / "digits.tflite", SAMPLE / "digit.png", "--top=1"]
    with subprocess.Popen(
        [*unshare, "sh", "-c", script, "-", socket_path.parent, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as container:

        def classify() -> str:
            print(file=container.stdin, flush=True)
            return container.stdout.readline()

        for _ in range(2):
            assert "cannot start the daemon" in classify()
            with nnhald(socket_path) as daemon:
                assert classify().endswith("index 7\n")
                assert status(socket_path)["devices"][0]["runs"] == 1
                getattr(daemon, stop)()
