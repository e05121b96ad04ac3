"""Workers as operators and clients meet them, with a plug-in that misbehaves on request."""

import ctypes
import errno
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import python_package  # noqa: F401
from programs import BUILD, NNHAL, NNHALD, Argument, nnhald, output_of, run, serving, wait_until
from tiny_graphs import Graph, encode

# isort: split
import nnhal

UNRULY = BUILD / "tests/libnnhal_unruly.so"
LANDLOCK_VERSION = ctypes.CDLL(None).syscall(444, None, 0, 1)
needs_landlock = pytest.mark.skipif(LANDLOCK_VERSION < 1, reason="this kernel has no Landlock")

# Runs a program to which landlock_create_ruleset, call 444, answers ENOSYS.
WITHOUT_LANDLOCK = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
assert seccomp.seccomp_rule_add(rules, 0x50000 | errno.ENOSYS, 444, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""

# As in tests/service/workers/unruly_plugin.cc.
Order = IntEnum(
    "Order",
    "CRASH EXIT SLEEP SPIN TRACE MOUNT BPF UNSHARE SIGNAL_DAEMON OPEN_DAEMON"
    " READ_FILE WRITE_FILE REMOVE_FILE MOVE_FOLDER MAKE_TEMPORARY_FILE",
    start=0,
)


def order(what: int, number: float = 0) -> np.ndarray:
    return np.float32([-12345, what, number])


def adder(constant=(1, 1, 1)) -> bytes:
    graph = Graph()
    shape = [len(constant)]
    inputs = [graph.input(shape), graph.constant(constant)]
    return encode(graph.giving(graph.node("ADD", inputs, shape, table="Add")))


def accumulator() -> bytes:
    graph = Graph()
    step, total = graph.input([3], name="step"), graph.input([3], name="total")
    after = graph.node("ADD", [step, total], [3], name="total_output", table="Add")
    return encode(graph.giving(after, graph.node("ADD", [after, after], [3], table="Add")))


def works(model: nnhal.Model) -> bool:
    size = model.inputs[0].shape[0]
    return bool((model(np.zeros(size, np.float32)) == 1).all())


def worker() -> dict[str, Any]:
    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    [only] = daemon["workers"]
    return only


def is_gone(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def crash_worker() -> None:
    before = worker()
    os.kill(before["pid"], signal.SIGKILL)
    wait_until(lambda: worker()["pid"] not in (0, before["pid"]), "the worker is back")


@pytest.fixture
def serve(socket_path, monkeypatch):
    @contextmanager
    def with_flags(*flags: Argument) -> Iterator[subprocess.Popen[bytes]]:
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        with nnhald(socket_path, "--backend=cpu", "--plugin", UNRULY, *flags) as process:
            yield process
            process.kill()  # It would wait for its clients.

    return with_flags


@pytest.fixture
def daemon(serve):
    with serve() as process:
        yield process


def test_only_the_worker_loads_a_plugin(daemon):
    assert works(nnhal.load(adder(), device="unruly"))
    assert UNRULY.name not in Path(f"/proc/{daemon.pid}/maps").read_text()
    assert UNRULY.name in Path(f"/proc/{worker()['pid']}/maps").read_text()


def test_without_workers_the_daemon_loads_it(serve):
    with serve("--no-workers") as daemon:
        assert works(nnhal.load(adder(), device="unruly"))
        assert UNRULY.name in Path(f"/proc/{daemon.pid}/maps").read_text()


def test_vulkan_has_no_process_until_it_is_used(socket_path, monkeypatch):
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path) as daemon:
        assert works(nnhal.load(adder(), device="cpu"))
        assert (worker()["state"], worker()["pid"]) == ("unused", 0)
        model = nnhal.load(adder(), device="vulkan")
        assert works(model)
        assert "libvulkan" not in Path(f"/proc/{daemon.pid}/maps").read_text()
        crash_worker()
        assert works(model)
        daemon.kill()


@pytest.mark.parametrize(
    ("misdeed", "reason"),
    [(order(Order.CRASH), "ended by SIGABRT"), (order(Order.EXIT, 3), "exited with status 3")],
)
def test_a_crash_fails_its_own_call_and_no_other(daemon, misdeed, reason):
    culprit, idle, on_cpu = (
        nnhal.load(adder(), device=name) for name in ("unruly",) * 2 + ("cpu",)
    )
    burst = idle.execution()
    for _ in range(3):
        burst.run()
    with pytest.raises(nnhal.UnavailableError, match=reason) as raised:
        culprit(misdeed)
    assert not isinstance(raised.value, nnhal.DaemonDiedError)
    assert works(on_cpu)
    assert works(culprit)
    burst.inputs[0][:] = 4
    assert burst.run()[0].tolist() == [5, 5, 5]
    assert works(idle)
    assert worker()["restarts"] == 1
    assert reason in worker()["last_failure"]


def test_a_model_that_named_no_device_falls_back_and_returns(daemon):
    model = nnhal.load(adder())
    with pytest.warns(nnhal.FallbackWarning, match="unruly"):
        assert model(order(Order.CRASH)).tolist() == [-12344, 1, 1]
    assert model(order(Order.UNSHARE))[0] == errno.EPERM


def test_a_crash_while_compiling_is_no_refusal(daemon):
    with pytest.raises(nnhal.UnavailableError, match="SIGABRT"):
        nnhal.load(adder(order(Order.CRASH)), device="unruly")
    assert works(nnhal.load(adder(), device="unruly"))


def test_a_model_that_always_crashes_is_kept_away(daemon):
    culprit = nnhal.load(adder(), device="unruly")
    neighbour = nnhal.load(adder([1] * 4), device="unruly")
    for attempt in range(20):
        with pytest.raises(nnhal.UnavailableError, match="SIGABRT" if attempt < 2 else "again and"):
            culprit(order(Order.CRASH))
        assert works(neighbour)
    assert worker()["restarts"] == 2


def test_state_on_the_device_is_lost_and_says_so(daemon):
    options = {"device": "unruly", "feedback": {"total": "total_output"}}
    there, here = (nnhal.load(accumulator(), state=at, **options) for at in ("device", "client"))
    step = np.ones(3, np.float32)
    for model in (there, here):
        assert [model(step)[0] for _ in range(3)] == [2, 4, 6]
    crash_worker()
    assert here(step)[0] == 8
    for _ in range(2):
        with pytest.raises(nnhal.StateLostError):
            there(step)
    there.reset_state()
    assert [there(step)[0] for _ in range(3)] == [2, 4, 6]


def test_a_hung_call_ends_its_worker_and_a_deadline_holds_meanwhile(serve):
    with serve("--worker-timeout=1"):
        model, on_cpu = (nnhal.load(adder(), device=name) for name in ("unruly", "cpu"))
        with pytest.raises(nnhal.DeadlineExceededError):
            model.run([order(Order.SLEEP, 3600)], deadline=0.05)
        assert works(on_cpu)
        wait_until(lambda: worker()["restarts"] == 1, "the worker is restarted")
        assert "a call had not returned" in worker()["last_failure"]
        assert works(model)


def test_a_busy_compiler_is_given_longer_than_a_run_that_spins(serve):
    with serve("--worker-timeout=1"):
        nnhal.load(adder(order(Order.SPIN, 1.5)), device="unruly")
        with pytest.raises(nnhal.UnavailableError, match="had not returned after 1 s"):
            nnhal.load(adder(), device="unruly")(order(Order.SPIN, 60))


def test_a_frozen_worker_is_replaced(serve):
    with serve("--worker-timeout=1"):
        model = nnhal.load(adder(), device="unruly")
        assert works(model)
        os.kill(worker()["pid"], signal.SIGSTOP)
        with pytest.raises(nnhal.UnavailableError, match="frozen"):
            works(model)
        assert works(model)


def test_even_a_frozen_worker_dies_with_its_daemon(daemon):
    pid = worker()["pid"]
    os.kill(pid, signal.SIGSTOP)
    daemon.kill()
    wait_until(lambda: is_gone(pid), "the worker has gone")


def test_a_daemon_that_stops_lets_a_plugin_close(serve, capfd):
    Path("adder.tflite").write_bytes(adder())
    with serve() as daemon:
        pid = worker()["pid"]
        output_of(NNHAL, "bench", "adder.tflite", "--device=unruly", "--runs=3")
        daemon.terminate()
        assert daemon.wait() == 0
    assert is_gone(pid)
    assert f'unruly is closed plugin="{UNRULY}"' in capfd.readouterr().err


def test_forbidden_calls_fail(daemon):
    model = nnhal.load(adder(), device="unruly")
    for call in (Order.TRACE, Order.MOUNT, Order.BPF, Order.UNSHARE, Order.SIGNAL_DAEMON):
        assert model(order(call))[0] == errno.EPERM, call
    assert model(order(Order.OPEN_DAEMON))[0] == errno.EACCES
    assert model(order(Order.MAKE_TEMPORARY_FILE))[0] == 0


def test_without_landlock_the_daemon_is_still_out_of_reach(socket_path, monkeypatch, capfd):
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    flags = ["--listen", f"unix:{socket_path}", "--backend=none", "--plugin", UNRULY]
    with serving(socket_path, sys.executable, "-c", WITHOUT_LANDLOCK, NNHALD, *flags) as daemon:
        model = nnhal.load(adder(), device="unruly")
        assert model(order(Order.SIGNAL_DAEMON))[0] == errno.EPERM
        assert model(order(Order.OPEN_DAEMON))[0] == errno.EACCES
        daemon.kill()
    assert "this kernel has no Landlock" in capfd.readouterr().err


def test_an_operator_can_allow_a_call(serve):
    Path("nnhald.conf").write_text(f"version = 1\nallow-calls = {UNRULY} unshare, bpf\n")
    with serve("--config=nnhald.conf"):
        model = nnhal.load(adder(), device="unruly")
        assert model(order(Order.UNSHARE))[0] == 0
        assert model(order(Order.TRACE))[0] == errno.EPERM


@pytest.mark.parametrize(
    ("whose", "calls", "words"),
    [("vulkan", "bpf,read", '"read" is not a forbidden call'), ("x.so", "bpf", "is not among")],
)
def test_a_wrong_allowance_is_refused(whose, calls, words):
    done = run(NNHALD, "--check-config", "--allow-calls", whose, calls)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_worker_has_none_of_the_daemons_descriptors(daemon):
    crash_worker()  # The second is started while the daemon listens.
    assert sorted(os.listdir(f"/proc/{worker()['pid']}/fd")) == ["0", "1", "2", "3"]


@needs_landlock
@pytest.mark.parametrize("exists_at_first", [True, False])
def test_a_worker_cannot_reach_the_key(serve, tmp_path, monkeypatch, exists_at_first):
    key = tmp_path / "state/cache.key"
    monkeypatch.setenv("UNRULY_FILE", str(key))
    key.parent.mkdir()
    if exists_at_first:
        key.touch()
    with serve("--state-dir=state"):
        key.touch()
        model = nnhal.load(adder(), device="unruly")
        for attempt in (Order.READ_FILE, Order.WRITE_FILE, Order.REMOVE_FILE, Order.MOVE_FOLDER):
            assert model(order(attempt))[0] == errno.EACCES, attempt


def test_a_worker_has_the_files_beside_the_key(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRULY_FILE", str(tmp_path / "firmware"))
    Path("firmware").touch()
    with serve("--state-dir", tmp_path):
        model = nnhal.load(adder(), device="unruly")
        assert [model(order(each))[0] for each in (Order.READ_FILE, Order.WRITE_FILE)] == [0, 0]


def test_the_status_the_log_and_the_metrics_show_a_restart(serve, capfd):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with serve("--metrics", address):
        crash_worker()
        assert worker()["resident_bytes"] > 1 << 20
        [row] = (line for line in output_of(NNHAL, "status").splitlines() if "running" in line)
        assert row.split()[:3] == ["unruly", "running", str(worker()["pid"])]
        assert row.endswith("1  it was ended by SIGKILL")
        with urllib.request.urlopen(f"http://{address}/metrics") as reply:
            metrics = reply.read().decode()
    assert 'nnhal_worker_restarts_total{device="unruly"} 1\n' in metrics
    assert 'nnhal_worker_down{device="unruly"} 0\n' in metrics
    assert 'reason="it was ended by SIGKILL" restart_in_ms=50' in capfd.readouterr().err
