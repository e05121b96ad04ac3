"""Runs stock LiteRT with the delegate."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate
from known_answers import SAMPLE, SharedModel, sample_picture, shared_model_names
from programs import BUILD, NNHAL, nnhald, run
from tflite_files import assert_close, make, outputs_of
from tiny_graphs import PLAIN_TYPES, Graph, encode, extremes, recurrent_sum, reversal, row_sums

DELEGATE = str(BUILD / "lib/libnnhal_delegate.so")
PICTURE = sample_picture()


def invoke(interpreter, *inputs):
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != np.shape(array):
            interpreter.resize_tensor_input(detail["index"], np.shape(array))
    interpreter.allocate_tensors()
    for detail, array in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], np.asarray(array, detail["dtype"]))
    interpreter.invoke()
    return outputs_of(interpreter)


class Delegated:
    """An interpreter with the delegate, and what the delegate's log says that it took."""

    def __init__(self, model, capfd, options):
        self.model = model
        delegates = [load_delegate(DELEGATE, options)]
        self.interpreter = Interpreter(model_content=model, experimental_delegates=delegates)
        self.log = capfd.readouterr().err
        counts = re.findall(r"delegated (\d+) of (\d+) node", self.log)
        self.taken, self.nodes = np.array(counts, int).sum(axis=0)
        self.left = re.findall(r"\((\w+)\) is left to LiteRT", self.log)
        # Until tensors are allocated, no other delegate has been applied.
        self.kernels = [
            node for node in self.interpreter._get_ops_details() if node["op_name"] == "DELEGATE"
        ]

    def __call__(self, *inputs):
        return invoke(self.interpreter, *inputs)

    def check_against_litert(self, *inputs):
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        alone = Interpreter(model_content=self.model, experimental_op_resolver_type=kernels)
        assert_close(self(*inputs), invoke(alone, *inputs))


@pytest.fixture
def delegated(capfd, monkeypatch):
    monkeypatch.setenv("NNHAL_LOG", "1")
    return lambda model, **options: Delegated(model, capfd, options)


@pytest.mark.parametrize("name", shared_model_names())
def test_shared_models(test_data, delegated, name):
    shared = SharedModel(test_data, name)
    model = delegated(shared.path.read_bytes())
    # The third run is the first that repeats a request through a burst.
    for _ in range(3):
        shared.check(model(*shared.inputs))
        model.interpreter.reset_all_variables()

    # Only control flow stays, and the subgraphs that it calls are delegated.
    control_flow = [kind for kind in ("IF", "WHILE") for _ in range(shared.operators.get(kind, 0))]
    assert model.left == control_flow, model.log
    assert model.taken == sum(shared.operators.values()) - len(control_flow)
    if not control_flow:
        [kernel] = model.kernels
        outputs = {detail["index"] for detail in model.interpreter.get_output_details()}
        assert set(kernel["outputs"]) == outputs


def test_runs_on_the_daemon_and_survives_its_restart(socket_path, delegated):
    with nnhald(socket_path) as daemon:
        options = {"target": f"unix:{socket_path}", "device": "reference", "priority": "high"}
        model = delegated(SAMPLE.read_bytes(), **options)
        assert model.taken == model.nodes and model(PICTURE)[0].argmax() == 7
        daemon.kill()
    with pytest.raises(RuntimeError, match=r"nnhal: .*daemon"):
        model(PICTURE)
    with nnhald(socket_path):
        assert model(PICTURE)[0].argmax() == 7


def test_a_rewritten_file_is_an_error_once_the_daemon_needs_it_again(socket_path):
    def adding(value):
        graph = Graph()
        inputs = [graph.input([64]), graph.constant(np.full(64, value, np.float32))]
        return encode(graph.giving(graph.node("ADD", inputs, [64])))

    path = Path("model.tflite")
    path.write_bytes(adding(1))
    with nnhald(socket_path) as daemon:
        delegates = [load_delegate(DELEGATE, {"target": f"unix:{socket_path}"})]
        interpreter = Interpreter(model_path=str(path), experimental_delegates=delegates)
        assert invoke(interpreter, np.zeros(64))[0].tolist() == [1] * 64
        daemon.kill()
    with path.open("r+b") as file:
        file.write(adding(2))
    with pytest.raises(RuntimeError, match=r"nnhal: .*daemon"):
        interpreter.invoke()
    with nnhald(socket_path), pytest.raises(RuntimeError, match=r'model.tflite".* been rewritten'):
        interpreter.invoke()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "npu"}, r'there is no device "npu" among .*cpu'),
        ({"priority": "%s"}, 'priority must be one of low, medium, high, got "%s"'),
        ({"threads": "2x"}, "threads must be from 0"),
        ({"colour": "red"}, 'there is no option "colour"'),
        ({"target": "unix:missing.sock"}, "missing.sock"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(DELEGATE, options)


@pytest.fixture
def npu(socket_path, monkeypatch):
    """A daemon with only the example plug-in, which takes no open sizes and saves its work."""
    with nnhald(socket_path, "--backend", "none", "--plugin", BUILD / "lib/libnnhal_example.so"):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        yield


def quantized_sum():
    graph = Graph()
    x = graph.input([-1, 3], "int8")
    graph.giving(graph.node("ADD", [x, x], [-1, 3], "int8", table="Add"))
    for tensor in graph.file.tensors:
        tensor.quantization = make("QuantizationParameters", scale=[0.5], zeroPoint=[0])
    return encode(graph)


@pytest.mark.usefixtures("npu")
def test_compiles_for_each_shape_on_a_device_that_takes_no_open_sizes(delegated):
    model = delegated(quantized_sum(), device="example")
    assert model.taken == 1
    for rows in (2, 5):
        model.check_against_litert(np.arange(rows * 3).reshape(rows, 3))


@pytest.mark.usefixtures("npu")
def test_opens_a_cache_if_asked(delegated):
    model = delegated(quantized_sum(), device="example", cache_dir="cache")
    model.check_against_litert([[1, 2, 3]])
    assert Path("cache").is_dir()


def through_litert(graph, tensor, shape):
    """Takes a tensor's bytes through a type that only LiteRT has."""
    parts = graph.node("BITCAST", [tensor], [*shape, 4], "float8_e5m2")
    return graph.node("BITCAST", [parts], shape)


def test_leaves_unsupported_nodes_to_litert_and_follows_resizing(delegated):
    graph = Graph()
    x = graph.input([-1, 3])
    before = graph.node("MUL", [x, x], [-1, 3], table="Mul")
    after = graph.node("SUB", [through_litert(graph, before, [-1, 3]), x], [-1, 3], table="Sub")
    model = delegated(encode(graph.giving(after, before)))
    assert (model.taken, model.left, len(model.kernels)) == (2, ["BITCAST", "BITCAST"], 2)
    for rows in (1, 4, 2, 3, 5, 6, 1, 4):
        model.check_against_litert(np.arange(rows * 3).reshape(rows, 3))


def prepared_models():
    """Each is known by a handle that the daemon never gives out again."""
    report = json.loads(run(NNHAL, "status", "--json").stdout)
    clients = [client for daemon in report["daemons"] for client in daemon["clients"]]
    return {model["handle"] for client in clients for model in client["models"]}


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(
    ("batch", "shapes", "prepares"), [(-1, "open", 1), (2, "open", 2), (-1, "fixed", 6)]
)
def test_prepares_once_for_all_shapes(delegated, batch, shapes, prepares):
    graph = Graph()
    x = graph.input([batch, 3])
    model = delegated(encode(graph.giving(graph.node("TANH", [x], [batch, 3]))), shapes=shapes)
    seen = set()
    for rows in (2, 5, 1, 0, 7, 2):
        model.check_against_litert(np.ones((rows, 3)))
        seen |= prepared_models()
    assert len(seen) == prepares


def test_sizes_its_outputs_in_the_run_where_it_cannot_before(delegated):
    """The window does not fit the declared picture, so the delegate cannot try the shapes out."""
    graph = Graph()
    x, size = graph.input([1, -1, -1, 1]), graph.input([2], "int32")
    window = {"padding": 1, "strideW": 1, "strideH": 1, "filterWidth": 2, "filterHeight": 2}
    x = graph.node("MAX_POOL_2D", [x], [1, -1, -1, 1], table="Pool2D", **window)
    x = graph.node("RESIZE_BILINEAR", [x, size], [1, -1, -1, 1], table="ResizeBilinear")
    model = delegated(encode(graph.giving(through_litert(graph, x, [1, -1, -1, 1]))))
    assert model.taken == 2
    for sizes in ([2, 3], [9, 7], [1, 1]):
        model.check_against_litert(np.arange(12).reshape(1, 3, 4, 1), sizes)


def test_a_shape_that_cannot_run_is_an_error_and_the_next_one_works(delegated):
    model = delegated(row_sums())
    with pytest.raises(RuntimeError, match=r"nnhal: .*FULLY_CONNECTED"):
        model(np.ones((1, 4)))
    assert model(np.ones((0, 3)))[0].shape == (0, 1)
    assert model(np.ones((2, 3)))[0].tolist() == [[6], [6]]


def test_each_part_has_its_float16_weights_as_constants(delegated):
    graph = Graph()
    weights = graph.node("DEQUANTIZE", [graph.constant([[1, 2], [3, 4]], "float16")], [2, 2])

    def dense(x):
        return graph.node("FULLY_CONNECTED", [x, weights, -1], [1, 2], table="FullyConnected")

    result = dense(through_litert(graph, dense(graph.input([1, 2])), [1, 2]))
    model = delegated(encode(graph.giving(result)))
    assert (model.taken, model.left) == (2, ["DEQUANTIZE", "BITCAST", "BITCAST"])
    model.check_against_litert([[1, -2]])


def test_a_shape_that_comes_from_another_part(delegated):
    graph = Graph()
    x = graph.input([-1, 3])
    shape = graph.node("SHAPE", [x], [2], "int32", table="Shape", outType=2)
    flat = graph.node("RESHAPE", [x, graph.constant([-1], "int32")], [-1])
    again = graph.node("RESHAPE", [through_litert(graph, flat, [-1]), shape], [-1, 3])
    model = delegated(encode(graph.giving(graph.node("ADD", [again, x], [-1, 3], table="Add"))))
    assert model.left == ["BITCAST", "BITCAST", "RESHAPE"], model.log
    for rows in (1, 4):
        model.check_against_litert(np.arange(rows * 3).reshape(rows, 3))


def test_keeps_away_from_shapes_that_follow_the_data(delegated):
    graph = Graph()
    x = graph.input([4])
    positive = graph.node("GREATER", [x, graph.constant(0)], [4], "bool")
    places = graph.node("WHERE", [positive], [-1, 1], "int64")
    chosen = graph.node("GATHER", [x, places], [-1, 1], table="Gather")
    model = delegated(encode(graph.giving(graph.node("NEG", [chosen], [-1, 1]))))
    assert (model.taken, model.left) == (1, ["WHERE", "GATHER", "NEG"])
    for values in ([1, -1, 2, 3], [-1, -1, -1, -1], [0, 0, 5, 0]):
        model.check_against_litert(values)


def test_a_loop_whose_tensor_grows(delegated):
    main, condition, body = Graph(), Graph(), Graph()
    results = [main.tensor([], "int32"), main.tensor([-1])]
    start = [main.input([], "int32"), main.input([-1])]
    main.node_into("WHILE", start, results, "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    count, _ = condition.input([], "int32"), condition.input([-1])
    condition.giving(condition.node("LESS", [count, condition.constant(6, "int32")], [], "bool"))
    count, grown = body.input([], "int32"), body.input([-1])
    count = body.node("ADD", [count, body.constant(1, "int32")], [], "int32", table="Add")
    parts = [body.node("NEG", [grown], [-1]), body.constant([1])]
    body.giving(count, body.node("CONCATENATION", parts, [-1], table="Concatenation"))
    model = delegated(encode(main.giving(*results), condition, body))
    assert (model.taken, model.left) == (2, ["WHILE", "NEG", "CONCATENATION"])
    model.check_against_litert(0, [2])


def test_state_stays_in_the_interpreter(delegated):
    model = delegated(recurrent_sum())
    assert model.taken == 1
    interpreter = model.interpreter
    [output] = interpreter.get_output_details()
    assert model([[1, 2]])[0].tolist() == [[1, 2]]
    for expected, then in (([2, 4], interpreter.reset_all_variables), ([1, 2], lambda: None)):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([[1, 2]]))
        interpreter.invoke()
        assert interpreter.get_tensor(output["index"]).tolist() == [expected]
        then()


def test_int64_and_scalars(delegated):
    graph = Graph()
    inputs = [graph.constant([10, 30, 20]), graph.input([2], "int64")]
    chosen = graph.node("GATHER", inputs, [2], table="Gather")
    inputs = [chosen, graph.constant(0, "int32")]
    best = graph.node("ARG_MAX", inputs, [], "int64", table="ArgMax", outputType=4)
    model = delegated(encode(graph.giving(chosen, best)))
    assert model.taken == 2
    model.check_against_litert([0, 1])
    with pytest.raises(RuntimeError, match="4294967296"):
        model([0, 2**32])


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", PLAIN_TYPES)
def test_passes_every_type_and_shape_unchanged(delegated, dtype):
    values = extremes(dtype)
    for shape, arrays in (([], [values[1]]), ([0], [values[:0], values, values[:0]])):
        model = delegated(reversal(dtype, shape))
        assert model.taken == model.nodes, model.log
        for array in arrays:
            backwards = model(array)[1]
            np.testing.assert_array_equal(backwards, array.reshape(1, -1)[:, ::-1], strict=True)


def test_interpreters_on_four_threads_share_one_delegate():
    delegate, model = load_delegate(DELEGATE), row_sums()

    def work(rows):
        interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
        for value in range(50):
            assert (
                invoke(interpreter, np.full((rows, 3), value))[0].tolist() == [[6 * value]] * rows
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
