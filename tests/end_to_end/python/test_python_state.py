"""State that a model carries from call to call, in the client and on the device."""

import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import python_package  # noqa: F401
from programs import BUILD, NNHAL, NNHALD, nnhald, output_of, serving
from tiny_graphs import Graph, encode, recurrent_sum

# isort: split
import nnhal

LENGTH, HEADS, GROUP, DEPTH = 8, 2, 3, 4
CACHE = [1, LENGTH, HEADS, DEPTH]
PLACES = ["client", "device"]


def decoder() -> bytes:
    """One layer of grouped-query attention, spelled as LiteRT's converter does."""
    graph = Graph()
    query = graph.input([HEADS * GROUP, 1, DEPTH], name="query")
    entry = graph.input([1, 1, HEADS, DEPTH], name="entry")
    position = graph.input([1], "int32", name="position")

    def ints(*values):
        return graph.constant(values, "int32")

    def reshaped(tensor, shape):
        return graph.node("RESHAPE", [tensor, ints(*shape)], shape)

    parts = [ints(0), position, ints(0, 0)]
    begin = graph.node("CONCATENATION", parts, [4], "int32", table="Concatenation")

    def cached(name, update):
        inputs = [graph.input(CACHE, name=name), update, begin]
        cache = graph.node("DYNAMIC_UPDATE_SLICE", inputs, CACHE, name=f"{name}_output")
        heads = graph.node("TRANSPOSE", [cache, ints(0, 2, 1, 3)], [1, HEADS, LENGTH, DEPTH])
        inputs = [reshaped(heads, [HEADS, 1, LENGTH, DEPTH]), ints(1, GROUP, 1, 1)]
        tiled = graph.node("TILE", inputs, [HEADS, GROUP, LENGTH, DEPTH])
        return cache, reshaped(tiled, [HEADS * GROUP, LENGTH, DEPTH])

    key_cache, keys = cached("cache_1", entry)
    value_cache, values = cached("cache_10", graph.node("NEG", [entry], [1, 1, HEADS, DEPTH]))
    shape = [HEADS * GROUP, 1, LENGTH]
    scores = graph.node("BATCH_MATMUL", [query, keys], shape, table="BatchMatMul", adjY=True)
    weights = graph.node("SOFTMAX", [scores], shape, table="Softmax", beta=1)
    shape = [HEADS * GROUP, 1, DEPTH]
    mixed = graph.node("BATCH_MATMUL", [weights, values], shape, name="mixed", table="BatchMatMul")
    return encode(graph.giving(value_cache, mixed, key_cache))


def appender() -> bytes:
    """Its cache grows by concatenation, as in ONNX's decoders. It gives the sum of the cache."""
    graph = Graph()
    past, rows = graph.input([-1, -1, 64], name="past.0"), graph.input([-1, -1, 64], name="rows")
    options = {"name": "present.0", "table": "Concatenation", "axis": 1}
    present = graph.node("CONCATENATION", [past, rows], [-1, -1, 64], **options)
    total = graph.node("SUM", [present, graph.constant([1], "int32")], [-1, 64], table="Reducer")
    return encode(graph.giving(total, present))


def counter() -> bytes:
    """Adds `step` to `count`, and gives the entry of a table at `index`, times the new count."""
    graph = Graph()
    count, step = graph.input([1], name="count"), graph.input([1], name="step")
    inputs = [graph.constant([1, 10]), graph.input([1], "int32", name="index")]
    factor = graph.node("GATHER", inputs, [1], table="Gather")
    total = graph.node("ADD", [count, step], [1], name="total", table="Add")
    return encode(graph.giving(total, graph.node("MUL", [total, factor], [1], table="Mul")))


def memory_used() -> int:
    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    return sum(account["quotas"]["memory"]["used"] for account in daemon["accounts"])


def check_decoder(**options) -> nnhal.Model:
    """Compares a decoder that keeps its cache with NumPy, and with passing the cache by hand."""
    model = nnhal.load(decoder(), feedback="cache_*", **options)
    by_hand = nnhal.load(decoder(), **options)
    random = np.random.default_rng(0)
    keys = values = np.zeros(CACHE, np.float32)
    for position in range(LENGTH):
        query = random.normal(size=(HEADS * GROUP, 1, DEPTH))
        entry = random.normal(size=(1, 1, HEADS, DEPTH))
        values, expected, keys = by_hand(query, entry, [position], keys, values)
        np.testing.assert_array_equal(model(query, entry, [position]), expected)
        shared = keys[0].transpose(1, 0, 2).repeat(GROUP, axis=0)
        weights = np.exp(query @ shared.transpose(0, 2, 1))
        weights /= weights.sum(-1, keepdims=True)
        np.testing.assert_allclose(expected, weights @ -shared, atol=1e-5)
    np.testing.assert_array_equal(model.get_state(), [keys, values])
    return model


@pytest.mark.parametrize("device", ["cpu", "reference", "vulkan"])
def test_a_decoder_updates_its_cache_in_place(device, monkeypatch):
    monkeypatch.setenv("NNHAL_VULKAN_VALIDATE", "1")
    assert check_decoder(device=device).copied_state_bytes == 0


def test_a_decoder_on_a_device_with_memory_of_its_own(socket_path):
    target = f"unix:{socket_path}"
    with serving(socket_path, BUILD / "tests/discrete_daemon", target):
        assert check_decoder(target=target, device="discrete").copied_state_bytes == 0


@pytest.mark.parametrize("state", PLACES)
def test_a_decoder_over_tcp(state, monkeypatch):
    monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
    command = [NNHALD, "--listen=127.0.0.1:0", "--allow-plain-tcp", "--backend=cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            line = next(line for line in daemon.stderr if "listening" in line)
            check_decoder(target=re.search(r"127\.0\.0\.1:\d+", line)[0], state=state).close()
        finally:
            daemon.kill()


def test_a_cache_in_the_client_is_copied_at_each_step():
    assert check_decoder(state="client").copied_state_bytes == LENGTH * 2 * 4 * np.prod(CACHE)


def test_a_plan_keeps_on_the_device_what_stays_on_one(target, socket_path):
    path = socket_path.with_name("npu.sock")
    accelerator = (BUILD / "tests/limited_daemon", f"unix:{path}", "npu", "unstated")
    options = {"target": [target, f"unix:{path}"], "device": ["npu", "cpu"]}
    with serving(path, *accelerator, "SOFTMAX", "ADD"):
        assert check_decoder(**options).copied_state_bytes == 0
        model = nnhal.load(counter(), feedback={"count": "total"}, **options)
        assert [model([2], [1])[0] for _ in range(3)] == [20, 40, 60]
        # The accelerator writes this state and the CPU reads it, so it stays in the client.
        with pytest.raises(nnhal.InvalidArgumentError):
            model([2], [5])
        assert model([2], [0])[0] == 8
        model.close()


@pytest.mark.parametrize("state", PLACES)
def test_state_may_grow(state):
    model = nnhal.load(appender(), feedback={"past.*": "present.*"}, state=state)
    assert (model.state[0].shape, model.state[0].shape_signature) == ((1, 0, 64), (None, None, 64))
    for _ in range(2):
        assert model.get_state()[0].shape == (1, 0, 64)
        assert model(np.ones((1, 30, 64))).tolist() == [[30] * 64]
        assert [model(np.ones((1, 1, 64)))[0, 0] for _ in range(40)] == list(range(31, 71))
        assert model.get_state()["past.0"].shape == (1, 70, 64)
        model.reset_state()
    model.set_state([np.zeros((3, 0, 64))])
    assert model(np.ones((3, 2, 64))).shape == (3, 64)


@pytest.mark.parametrize("state", PLACES)
def test_state_and_outputs_may_grow_with_the_data(state):
    graph = Graph()
    seen, mask = graph.input([-1, 1], "int64", "seen"), graph.input([-1], "bool")
    found = graph.node("WHERE", [mask], [-1, 1], "int64")
    joined = graph.node("CONCATENATION", [seen, found], [-1, 1], "int64", table="Concatenation")
    model = nnhal.load(encode(graph.giving(found, joined)), feedback={0: 1}, state=state)
    model.set_state([np.zeros((0, 1), np.int64)])
    sizes = (700, 3, 2000, 5000)
    for size in sizes:
        assert model(np.ones(size, bool)).ravel().tolist() == list(range(size))
    assert model.get_state()[0].ravel().tolist() == [i for size in sizes for i in range(size)]


def test_a_models_own_state_may_stay_on_the_device():
    model = nnhal.load(recurrent_sum(), state="device")
    execution = model.execution()
    execution.inputs[0][...] = 5
    assert [execution.run()[0][0, 0] for _ in range(3)] == [5, 10, 15]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: model([[1, 2]])[0, 0], range(50))) == list(range(1, 51))
    execution.set_state(model.get_state())
    assert execution.run()[0].tolist() == [[55, 105]]
    model.reset_state()
    assert model([[1, 2]]).tolist() == [[1, 2]]


def test_a_failed_run_spoils_only_state_on_the_device():
    in_client, on_device = (nnhal.load(counter(), feedback={0: 0}, state=each) for each in PLACES)
    for model in (in_client, on_device):
        assert model([1], [0]) == 1
        with pytest.raises(nnhal.InvalidArgumentError, match="must have shape"):
            model([1, 1], [0])
        assert model([1], [0]) == 2
        with pytest.raises(nnhal.InvalidArgumentError, match="index"):
            model([1], [2])
    assert in_client([1], [0]) == 3
    for call in (lambda: on_device([1], [0]), on_device.get_state):
        with pytest.raises(nnhal.StateLostError, match=r'"count" must be reset.*index'):
            call()
    on_device.set_state({"count": [7]})
    assert on_device([1], [0]) == 8


def test_a_dead_daemon_spoils_only_state_on_the_device(socket_path):
    options = {"target": f"unix:{socket_path}", "device": "cpu"}
    with nnhald(socket_path, "--backend=cpu") as daemon:
        in_client, on_device = (nnhal.load(recurrent_sum(), state=s, **options) for s in PLACES)
        assert in_client([[1, 1]])[0, 0] == on_device([[1, 1]])[0, 0] == 1
        daemon.kill()
    with nnhald(socket_path, "--backend=cpu"):
        assert in_client([[1, 1]])[0, 0] == 2
        with pytest.raises(nnhal.StateLostError):
            on_device([[1, 1]])
        on_device.reset_state()
        assert on_device([[1, 1]])[0, 0] == 1
        del in_client, on_device  # A daemon that is told to stop waits for its clients.


def test_state_is_charged_once_for_each_instance(socket_path, monkeypatch):
    graph = Graph()
    size = 1 << 20
    inputs = [graph.input([size]), graph.input([1]), graph.input([1], "int32")]
    model_file = encode(graph.giving(graph.node("DYNAMIC_UPDATE_SLICE", inputs, [size])))
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path, "--backend=cpu", "--quota", f"user:{os.getuid()}", "memory=10M"):
        model = nnhal.load(model_file, feedback={0: 0})
        assert model([3], [size - 1]) == ()
        assert model.get_state()[0].sum() == 3
        assert memory_used() // (4 * size) == 1
        with model.execution() as execution:
            execution.run()
            assert memory_used() // (4 * size) == 2
            with pytest.raises(nnhal.ResourceExhaustedError, match="state 0"):
                model.execution()
        assert memory_used() // (4 * size) == 1
        model.close()


BAD_FEEDBACK = {
    r'no input fits "kv\*" among "query", "entry"': "kv*",
    r'input 0 "query": no output is named after it': "query",
    r'no output is named "new_1"': {"cache_*": "new_*"},
    "more stars": {"cache_1": "cache_*"},
    "there is no input 5 among 5": {5: 0},
    "there is no output 3 among 3": {3: 3},
    'output 1 "mixed" is TENSOR_FLOAT32 .*cannot feed input 3': {"cache_1": "mixed"},
    "output 0 is fed back twice": {"cache_*": 0},
    "input 3 is fed twice": ["cache_*", 3],
    "takes names and indexes": {-1: 0},
}


def test_bad_feedback_names_its_fault():
    model = nnhal.load(decoder(), feedback="c*_1*")
    assert [each.name for each in model.state] == ["cache_1", "cache_10"]
    assert [each.name for each in model.outputs] == ["mixed"]
    for message, feedback in BAD_FEEDBACK.items():
        with pytest.raises(nnhal.InvalidArgumentError, match=message):
            nnhal.load(decoder(), feedback=feedback)
    for message, values in {
        "2 state variables, but got 1": [np.zeros(CACHE)],
        "'cache' does not name one of": {"cache": 0},
        r"state 1 \('cache_10'\) must have shape": {"cache_1": np.ones(CACHE), "cache_10": 0},
    }.items():
        with pytest.raises(nnhal.InvalidArgumentError, match=message):
            model.set_state(values)
    assert not np.any(model.get_state())


@pytest.mark.usefixtures("target")
def test_closing_frees_all_at_once():
    other = nnhal.load(counter())
    before = memory_used()
    with nnhal.load(decoder(), feedback="cache_*") as model:
        execution = model.execution()
        inputs = [array.copy() for array in execution.inputs]
        kept = [model(*inputs), model(*inputs), execution.run()[0], execution.run()[0]]
        assert memory_used() > before and not model.closed
    assert memory_used() == before and model.closed and execution.closed
    assert not np.any(kept) and "on cpu" in repr(model)
    for noun, calls in {
        "model": (lambda: model(*inputs), model.execution, model.reset_state),
        "execution": (execution.run, execution.get_state),
    }.items():
        for call in calls:
            with pytest.raises(nnhal.InvalidArgumentError, match=f"the {noun} is closed"):
                call()
    model.close()
    assert other([1], [1], [0])[0] == 2


def test_closing_is_safe_beside_calls():
    model = nnhal.load(counter())
    all_running = threading.Barrier(5)

    def work():
        model([1], [1], [0])
        all_running.wait()
        while True:
            assert model([1], [1], [1])[1] == 20

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        all_running.wait()
        model.close()
    assert all("the model is closed" in str(worker.exception()) for worker in workers)
