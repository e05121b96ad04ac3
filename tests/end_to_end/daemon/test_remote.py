"""Reaches daemons over TCP, with and without TLS."""

import re
import resource
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from programs import NNHAL, NNHALD, ROOT, VTS, run

SAMPLE = ROOT / "client/sample"
CLASSIFY = [NNHAL, "run", SAMPLE / "digits.tflite", SAMPLE / "digit.png", "--labels"]
CLASSIFY += [SAMPLE / "labels.txt", "--top=1"]


@pytest.fixture(scope="module")
def pki(tmp_path_factory) -> Path:
    """One authority signs daemon, camera, guest and door. Another signs the rest."""
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *flags):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        done = run("openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *flags)
        assert done.returncode == 0, done.stderr

    def signed_by(authority):
        return ["-CA", folder / f"{authority}.pem", "-CAkey", folder / f"{authority}.key"]

    issue("authority")
    issue("other")
    issue("daemon", *signed_by("authority"), "-addext", "subjectAltName=DNS:localhost")
    issue("camera", *signed_by("authority"))
    issue("guest", *signed_by("authority"))
    other_names = ["-addext", "subjectAltName=DNS:door.example,DNS:gate.example"]
    issue("door", *signed_by("authority"), "-subj", "/O=doors", *other_names)
    issue("branch", *signed_by("other"))
    issue("leaf", *signed_by("branch"))
    issue("stranger", *signed_by("other"))
    return folder


def tls_flags(pki: Path, key: str = "daemon.key") -> list[str]:
    return [
        f"--tls-cert={pki}/daemon.pem",
        f"--tls-key={pki / key}",
        f"--tls-ca={pki}/authority.pem",
    ]


def port_of(daemon) -> int:
    line = next(line for line in daemon.stderr if "starting without" not in line)
    return int(re.search(r'listening on "127.0.0.1:(\d+)"', line)[1])


@contextmanager
def listening(*flags: str) -> Iterator[int]:
    """Runs a daemon on a free port of the loopback address, and gives the port."""
    command = [NNHALD, "--listen=127.0.0.1:0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            yield port_of(daemon)
        finally:
            daemon.terminate()


def act_as(monkeypatch, pki: Path, name: str, trusting: str = "authority") -> None:
    monkeypatch.setenv("NNHAL_TLS_CERT", f"{pki}/{name}.pem")
    monkeypatch.setenv("NNHAL_TLS_KEY", f"{pki}/{name}.key")
    monkeypatch.setenv("NNHAL_TLS_CA", f"{pki}/{trusting}.pem")


def failure_of(*command) -> str:
    done = run(*command, timeout=60)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_each_certificate_has_its_own_quota(pki, monkeypatch):
    with listening(*tls_flags(pki), "--quota", "certificate:guest", "models=0") as port:
        monkeypatch.setenv("NNHAL_TARGET", f"dns:///localhost:{port}")
        act_as(monkeypatch, pki, "camera")
        assert "seven" in run(*CLASSIFY).stdout
        act_as(monkeypatch, pki, "guest")
        assert 'the models quota of "certificate:guest" is 0' in failure_of(*CLASSIFY)


@pytest.mark.parametrize(
    ("host", "name", "trusting"),
    [
        ("localhost", "stranger", "authority"),
        ("localhost", "camera", "other"),
        ("127.0.0.1", "camera", "authority"),
    ],
)
def test_each_end_checks_the_other(pki, monkeypatch, host, name, trusting):
    with listening(*tls_flags(pki)) as port:
        monkeypatch.setenv("NNHAL_TARGET", f"{host}:{port}")
        act_as(monkeypatch, pki, name, trusting)
        assert "accept each other's certificates" in failure_of(NNHAL, "devices")


def test_plain_tcp_needs_a_flag_at_both_ends(pki, monkeypatch):
    assert "unless plain TCP is allowed" in failure_of(NNHALD, "--listen=127.0.0.1:0")
    with listening("--allow-plain-tcp") as plain, listening(*tls_flags(pki)) as secure:
        monkeypatch.setenv("NNHAL_TARGET", f"127.0.0.1:{plain}")
        assert "unless plain TCP is allowed" in failure_of(NNHAL, "devices")
        monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
        assert "seven" in run(*CLASSIFY).stdout
        monkeypatch.setenv("NNHAL_TARGET", f"ipv4:127.0.0.1:{secure},127.0.0.1:{plain}")
        assert "seven" in run(*CLASSIFY).stdout
        monkeypatch.setenv("NNHAL_TARGET", f"127.0.0.1:{secure}")
        assert "both allow plain TCP" in failure_of(NNHAL, "devices")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("camera.key", "is not the key of"),
        ("daemon.pem", "holds no unencrypted PEM key"),
        ("absent.key", "No such file"),
    ],
)
def test_a_wrong_key_is_named(pki, key, words):
    assert words in failure_of(NNHALD, "--listen=127.0.0.1:0", *tls_flags(pki, key))


def test_a_port_is_not_shared_with_another_daemon():
    with listening("--allow-plain-tcp") as port:
        second = run(NNHALD, f"--listen=127.0.0.1:{port}", "--allow-plain-tcp", timeout=60)
    assert second.returncode == 1 and "the address is in use" in second.stderr


def test_it_listens_on_after_descriptors_have_run_out(monkeypatch):
    command = [NNHALD, "--listen=127.0.0.1:0", "--allow-plain-tcp", "--backend=cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            port = port_of(daemon)
            usual = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
            resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (8, usual[1]))
            with socket.create_connection(("127.0.0.1", port)):
                assert "cannot accept a client: Too many open files" in daemon.stderr.readline()
            resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, usual)
            monkeypatch.setenv("NNHAL_TARGET", f"127.0.0.1:{port}")
            monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
            assert "seven" in run(*CLASSIFY).stdout
        finally:
            daemon.terminate()


def test_the_suite_passes_over_tls(pki, monkeypatch):
    with listening(*tls_flags(pki)) as port:
        monkeypatch.setenv("NNHAL_TARGET", f"localhost:{port}")
        act_as(monkeypatch, pki, "camera")
        done = run(
            VTS, "--gtest_filter=Rules.*:Service.*:Buffers.*:*.ADD/*:*.WHILE/*", "--mutants=0"
        )
    assert done.returncode == 0, done.stdout[-8000:]


def test_silent_strangers_make_room_for_a_handshake(pki, monkeypatch):
    with listening(*tls_flags(pki), "--backend=cpu", "--memory=384M") as port, ExitStack() as stack:
        strangers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=5))
            for _ in range(100)
        ]
        assert strangers[0].recv(1) == b"", "the oldest has made room"
        monkeypatch.setenv("NNHAL_TARGET", f"localhost:{port}")
        act_as(monkeypatch, pki, "camera")
        assert "seven" in run(*CLASSIFY).stdout


def test_the_authority_may_be_an_intermediate_one(pki, monkeypatch):
    with listening(*tls_flags(pki)[:2], f"--tls-ca={pki}/branch.pem") as port:
        monkeypatch.setenv("NNHAL_TARGET", f"localhost:{port}")
        act_as(monkeypatch, pki, "leaf")
        assert run(NNHAL, "devices").returncode == 0
        act_as(monkeypatch, pki, "stranger")
        assert "accept each other's certificates" in failure_of(NNHAL, "devices")


def test_a_certificate_with_no_common_name_goes_by_its_first_other(pki, monkeypatch):
    with listening(*tls_flags(pki), "--quota", "certificate:door.example", "models=0") as port:
        monkeypatch.setenv("NNHAL_TARGET", f"localhost:{port}")
        act_as(monkeypatch, pki, "door")
        assert 'the models quota of "certificate:door.example"' in failure_of(*CLASSIFY)


def test_a_connection_counts_against_its_certificates_descriptors(pki, monkeypatch):
    with listening(*tls_flags(pki), "--quota", "certificate:guest", "descriptors=0") as port:
        monkeypatch.setenv("NNHAL_TARGET", f"localhost:{port}")
        act_as(monkeypatch, pki, "guest")
        failure_of(NNHAL, "devices")
        act_as(monkeypatch, pki, "camera")
        assert run(NNHAL, "devices").returncode == 0
