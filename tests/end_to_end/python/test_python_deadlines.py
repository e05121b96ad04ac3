"""Deadlines, Ctrl-C and loads that wait, as a Python program sees them."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import python_package  # noqa: F401
from known_answers import SAMPLE, sample_picture
from programs import NNHAL, nnhald, output_of, wait_until
from tiny_graphs import Graph, encode

# isort: split
import nnhal

PICTURE = sample_picture()
Daemon = subprocess.Popen[bytes]


@pytest.fixture
def daemon(socket_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Daemon]:
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path, "--backend=cpu", "--quota", "default", "prepares=2") as process:
        yield process


def in_use(resource: str) -> int:
    (status,) = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    return status["accounts"][0]["quotas"][resource]["used"]


def pool(graph: Graph, image: int, size: int, window: int) -> int:
    options = {"strideW": 1, "strideH": 1, "filterWidth": window, "filterHeight": window}
    shape = [1, size, size, 1]
    return graph.node("AVERAGE_POOL_2D", [image], shape, table="Pool2D", **options)


def slow_to_run() -> bytes:
    """Takes minutes for a picture of 1000 by 1000, and no time for a small one."""
    graph = Graph()
    return encode(graph.giving(pool(graph, graph.input([1, -1, -1, 1]), -1, 1000)))


def slow_to_load() -> bytes:
    """Folding it takes seconds."""
    graph = Graph()
    folded = pool(graph, graph.constant(np.ones((1, 400, 400, 1))), 400, 150)
    shape = [1, 400, 400, 1]
    return encode(graph.giving(graph.node("ADD", [folded, graph.input(shape)], shape, table="Add")))


@contextmanager
def stopped(process: Daemon) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def signalled(when: Callable[[], object], number: int = signal.SIGINT) -> Iterator[None]:
    """Sends this process a signal once `when` has returned."""
    # A shell starts a background job with Ctrl-C ignored, and Python then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Thread(target=lambda: (when(), os.kill(os.getpid(), number)))
    sender.start()
    try:
        yield
    finally:
        sender.join()


def a_moment() -> None:
    threading.Event().wait(0.1)


def until_busy(resource: str) -> Callable[[], None]:
    return lambda: wait_until(lambda: in_use(resource) == 1, "the daemon is at work")


@pytest.mark.parametrize("runs_before", [0, 3])
def test_ctrl_c_ends_a_run_in_the_daemon_too(daemon, runs_before):
    model = nnhal.load(slow_to_run())
    small = np.ones((1, 2, 2, 1), "f4")
    for _ in range(runs_before):
        model(small)
    with pytest.raises(KeyboardInterrupt), signalled(until_busy("queued-work")):
        model(np.ones((1, 1000, 1000, 1), "f4"))
    wait_until(lambda: in_use("queued-work") == 0, "the run has ended")
    assert (model(small) == 1).all()


def test_ctrl_c_ends_a_load_in_the_daemon_too(daemon):
    held = nnhal.load(SAMPLE)
    with pytest.raises(KeyboardInterrupt), signalled(until_busy("prepares")):
        nnhal.load(slow_to_load())
    wait_until(lambda: in_use("prepares") == 0, "the load has ended")
    assert in_use("models") == 1 and held(PICTURE).argmax() == 7


@pytest.mark.parametrize("runs_before", [0, 3])
def test_ctrl_c_ends_an_execution_on_a_stopped_daemon(daemon, runs_before):
    execution = nnhal.load(SAMPLE).execution()
    for _ in range(runs_before):
        execution.run()
    with stopped(daemon), pytest.raises(KeyboardInterrupt), signalled(a_moment):
        execution.run()
    execution.inputs[0][...] = PICTURE
    execution.run()
    assert execution.outputs[0].argmax() == 7


def test_a_handler_that_raises_nothing_lets_the_call_go_on_and_may_close_the_model(daemon):
    model = nnhal.load(SAMPLE)

    def handle(*_: object) -> None:
        with pytest.raises(nnhal.InvalidArgumentError, match="this signal has interrupted"):
            model(PICTURE)
        model.close()
        daemon.send_signal(signal.SIGCONT)

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        with stopped(daemon), signalled(a_moment, signal.SIGUSR1):
            assert model(PICTURE).argmax() == 7
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert in_use("models") == 0


def test_deadlines_and_close_do_not_wait_for_a_stopped_daemon(daemon):
    with stopped(daemon), pytest.raises(nnhal.DeadlineExceededError):
        nnhal.load(SAMPLE, deadline=0.05)
    model = nnhal.load(SAMPLE)
    with ThreadPoolExecutor(1) as threads:
        with stopped(daemon):
            waiting = threads.submit(model, PICTURE)
            with pytest.raises(nnhal.DeadlineExceededError):
                model(PICTURE, deadline=0.2)
            model.close()
        assert waiting.result().argmax() == 7
    wait_until(lambda: in_use("models") == 0, "the model is freed")


def test_a_load_ends_at_its_deadline_in_the_daemon_too(daemon):
    held = nnhal.load(SAMPLE)
    with pytest.raises(nnhal.DeadlineExceededError):
        nnhal.load(slow_to_load(), deadline=0.2)
    wait_until(lambda: in_use("prepares") == 0, "the load has ended")
    assert in_use("models") == 1 and held(PICTURE).argmax() == 7


def test_loads_past_the_quota_wait_their_turn(daemon):
    together = threading.Barrier(100)

    def load(_: int) -> nnhal.Model:
        together.wait()
        return nnhal.load(SAMPLE)

    with ThreadPoolExecutor(100) as threads:
        models = list(threads.map(load, range(100)))
    assert [model(PICTURE).argmax() for model in models] == [7] * 100
