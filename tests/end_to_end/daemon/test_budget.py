"""Accounts that take all that they can end neither the daemon nor another account's work."""

import os
import re
import resource
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import grpc
import pytest
from greedy_client import MIB, SERVICE, WAYS, GreedyClient
from programs import NNHAL, NNHALD, ROOT, is_listening, nnhald, sanitizers, serving, wait_until
from stock_client import RawConnection, Session, floats, generated, refusal

DIGITS = ROOT / "client/sample/digits.tflite"

# One of each uses up the memory budget, and the other the budget for overhead.
PAIRS = [("connections", "pools"), ("half_sent_requests", "streams"), ("fenced_runs", "holes")]


@contextmanager
def nine_accounts(path: Path, *command: str | Path) -> Iterator[tuple[int, list[Path]]]:
    """Gives the daemon's process id and the sockets of eight accounts. The ninth has `path`."""
    sockets = [path.with_name(str(i)) for i in range(8)]
    flags = ["--backend=cpu", "--log-level=error"]
    for each in sockets:
        flags += [f"--listen=unix:{each}", "--quota", f"socket:unix:{each}", "calls=1M"]
    with serving(path, *command, *flags, f"--listen=unix:{path}") as daemon:
        yield daemon.pid, sockets
        assert daemon.poll() is None


def figure(pid: int, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def flood(pid: int, sockets: list[Path], ways: Sequence[str], cap: int, ninth: list[str]) -> int:
    """Returns the most that the daemon can have held, with the pages that it left in files."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # It forgets its peak.
    before = descriptors(pid)
    with ExitStack() as stack:
        clients = [stack.enter_context(GreedyClient(each)) for each in sockets]
        for way in ways:
            counts = [client.take_all(way, cap // 64) for client in clients]
            print(way, counts)
            # The first way may leave an account too little for any of the next.
            assert all(counts) if way == ways[0] else any(counts), way
        done = subprocess.run(ninth, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == 0, done.stderr
        peak = 1024 * figure(pid, "VmHWM") + sum(client.bytes_in_files() for client in clients)
    wait_until(lambda: descriptors(pid) <= before, "the daemon has let go of the clients")
    print(f"{peak / MIB:.0f} of {cap // MIB} MiB")
    return peak


@pytest.fixture(autouse=True)
def _many_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def check_floods(path: Path, cap: int, floods: Sequence[Sequence[str]], model: Path) -> None:
    ninth = ["env", f"NNHAL_TARGET=unix:{path}", str(NNHAL), "bench", str(model), "--runs=3"]
    with nine_accounts(path, NNHALD, f"--memory={cap}") as (pid, sockets):
        for ways in floods:
            peak = flood(pid, sockets, ways, cap, ninth)
            assert peak < cap or sanitizers(), ways  # Their own memory would count.


@pytest.mark.parametrize("ways", PAIRS, ids="+".join)
def test_eight_accounts_are_refused_and_a_ninth_is_served(socket_path: Path, ways: Sequence[str]):
    check_floods(socket_path, 384 * MIB, [ways], DIGITS)


@pytest.mark.long
def test_in_one_gibibyte_a_ninth_runs_mobilenet_whatever_eight_try(socket_path, test_data):
    model = test_data / "models/mobilenet_v2_1.0_224_quant/model.tflite"
    check_floods(socket_path, 1024 * MIB, [*((way,) for way in WAYS), *PAIRS], model)


@pytest.mark.parametrize(
    ("limit", "ways"),
    [("--nofile=1024", ["connections"]), (f"--data={1024 * MIB}", ["bursts"])],
)
def test_a_resource_limit_is_shared_out_too(socket_path: Path, limit: str, ways: list[str]):
    if sanitizers() and "data" in limit:
        pytest.skip("shadow memory counts against the limit")
    ninth = [
        "env",
        f"NNHAL_TARGET=unix:{socket_path}",
        str(NNHAL),
        "bench",
        str(DIGITS),
        "--runs=3",
    ]
    with nine_accounts(socket_path, "prlimit", limit, NNHALD) as (pid, sockets):
        flood(pid, sockets, ways, 1024 * MIB, ninth)


def test_an_account_that_has_taken_all_can_give_some_back(socket_path: Path):
    with nnhald(socket_path, "--backend=cpu", "--memory=256M"), GreedyClient(socket_path) as client:
        for way in ("half_sent_requests", "streams"):
            client.take_all(way, 4 * MIB)
        client.call("Release", handle=client.source)


def test_a_request_is_refused_before_it_has_arrived(socket_path: Path):
    with (
        nnhald(socket_path, "--backend=cpu", "--quota", "default", "memory=10M"),
        closing(RawConnection(socket_path)) as raw,
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
    ):
        assert raw.greet()
        paths = [SERVICE + "Execute", "/grpc.health.v1.Health/Check", "/no.Such/Method"]
        assert [raw.begin(path, 4 * MIB) for path in paths] == [True, True, False]
        session = Session(generated(), channel)
        error = refusal(lambda: session.execute(0, {"data": bytes(3 * MIB)}))
        assert "the request: the memory quota of" in error.details()
        assert dict(error.trailing_metadata())["nnhal-error-status"] == "7"
        assert session.execute(session.prepare()).outputs[0].data == floats(11, 22)


def test_a_compressed_request_is_refused(socket_path: Path):
    with (
        nnhald(socket_path, "--backend=cpu"),
        grpc.insecure_channel(f"unix:{socket_path}", compression=grpc.Compression.Gzip) as channel,
    ):
        call = channel.unary_unary(SERVICE + "Execute")
        assert refusal(lambda: call(bytes(MIB), timeout=60)).code().name == "UNIMPLEMENTED"


def test_a_quota_that_the_budget_cannot_meet_is_pointed_out(socket_path: Path):
    command = [NNHALD, f"--listen=unix:{socket_path}", "--backend=cpu", "--memory=1G"]
    command += ["--quota", "default", "memory=700M", "--log-level=warning"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        wait_until(lambda: is_listening(socket_path), "it listens")
        daemon.terminate()
        assert "is 700 MiB, but the budget has only 416 MiB" in daemon.communicate()[1]


def lingering_socket(stack: ExitStack) -> socket.socket:
    """One whose last closer waits ten minutes for a peer that reads nothing."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    sender = socket.create_connection(listener.getsockname())
    sender.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            sender.send(bytes(MIB))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    return sender


def test_a_refused_connection_cannot_hold_up_the_others(socket_path: Path):
    guests = socket_path.with_name("guests")
    flags = [f"--listen=unix:{guests}", "--quota", f"socket:unix:{guests}", "descriptors=0"]
    with nnhald(socket_path, "--backend=cpu", *flags) as daemon, ExitStack() as stack:
        wait_until(lambda: is_listening(guests), "it listens")
        guest = stack.enter_context(socket.socket(socket.AF_UNIX))
        daemon.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(daemon.pid, os.WUNTRACED)
            guest.connect(str(guests))
            with lingering_socket(stack) as sent:
                socket.send_fds(guest, [b"N"], [sent.fileno()])
        finally:
            daemon.send_signal(signal.SIGCONT)
        for _ in range(3):
            assert stack.enter_context(closing(RawConnection(socket_path))).greet()
