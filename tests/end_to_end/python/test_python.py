"""Uses the Python package as an application would."""

import json
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from known_answers import SAMPLE, SharedModel, sample_picture, shared_model_names
from programs import BUILD, NNHAL, nnhald, run, serving
from python_package import PACKAGE_FOLDER
from tiny_graphs import PLAIN_TYPES, Graph, encode, extremes, recurrent_sum, reversal, row_sums

# isort: split
import nnhal

PICTURE = sample_picture()


def two_by_two() -> bytes:
    """Takes a and b, and gives their difference and the index of a's largest element."""
    graph = Graph()
    a, b = graph.input([3], name="a"), graph.input([3], name="b")
    difference = graph.node("SUB", [a, b], [3], name="difference", table="Sub")
    axis = graph.constant(0, "int32")
    best = graph.node("ARG_MAX", [a, axis], [], "int64", name="best", table="ArgMax", outputType=4)
    return encode(graph.giving(difference, best))


def lookup() -> bytes:
    graph = Graph()
    inputs = [graph.constant([10, 20, 30]), graph.input([2], "int64")]
    return encode(graph.giving(graph.node("GATHER", inputs, [2], table="Gather")))


def negation(shape) -> bytes:
    """A Model message, in which 0 is a size that only the run knows."""
    operands = [
        {"type": "TENSOR_FLOAT32", "dimensions": shape, "lifetime": f"SUBGRAPH_{role}"}
        for role in ("INPUT", "OUTPUT")
    ]
    operations = [{"type": "NEG", "inputs": [0], "outputs": [1]}]
    main = {"operands": operands, "operations": operations, "inputs": [0], "outputs": [1]}
    return json.dumps({"main": main}).encode()


def run_python(program: str):
    preamble = f"""if True:
        import sys
        sys.path[:0] = [{PACKAGE_FOLDER!r}]
        import nnhal, numpy as np
        def load(**options):
            model = nnhal.load({str(SAMPLE)!r}, **options)
            return model, np.zeros(model.inputs[0].shape, np.int8)
    """
    return run(sys.executable, "-c", f"{preamble}\nif True:{program}", timeout=120)


@pytest.mark.parametrize("device", [None, "cpu", "reference"])
def test_the_sample_is_a_seven(device):
    model = nnhal.load(SAMPLE, device=device, priority="high", preference="sustained_speed")
    scores = model(PICTURE)
    assert (type(scores), scores.dtype, scores.shape) == (np.ndarray, np.int8, (1, 10))
    assert model.outputs[0].dequantize(scores)[0, 7] > 0.9
    assert model.device == (device or "cpu")


@pytest.mark.parametrize("name", shared_model_names())
def test_shared_models(test_data, name):
    shared = SharedModel(test_data, name)
    shared.check(nnhal.load(shared.path).run(shared.inputs))


def test_describes_inputs_and_outputs():
    [picture] = nnhal.load(SAMPLE.read_bytes()).inputs
    assert "picture" in picture.name
    assert (picture.dtype, picture.shape) == (np.int8, PICTURE.shape)
    assert picture.quantization == nnhal.Quantization(pytest.approx(1 / 255), -128)
    assert picture.quantize([-1, 0, 0.2, 1, 2]).tolist() == [-128, -128, -77, 127, 127]
    assert np.array_equal(picture.quantize(picture.dequantize(PICTURE)), PICTURE)
    assert nnhal.load(two_by_two()).outputs == (
        nnhal.TensorInfo("difference", np.dtype("float32"), (3,), (3,), None),
        nnhal.TensorInfo("best", np.dtype("int64"), (), (), None),
    )


def test_names_and_source_types():
    model = nnhal.load(two_by_two())
    outputs = model.run({"b": [1, 1, 1], "a": [2.0, 9.0, 4.0]})
    assert outputs["difference"].tolist() == [1, 8, 3]
    assert (outputs["best"].dtype, outputs["best"].shape, outputs[1]) == (np.int64, (), 1)
    assert pickle.loads(pickle.dumps(outputs))["best"] == 1
    difference, _ = model(np.arange(6, dtype=">f4")[::2], np.ones(3, np.float32))
    assert difference.tolist() == [-1, 1, 3]
    assert nnhal.load(lookup())(np.array([2, 0])).tolist() == [30, 10]


def test_results_outlive_the_next_run_and_the_model():
    model = nnhal.load(negation([0, 2]))
    assert model.inputs[0].shape == (None, 2)
    few, many = model([[1, 2]]), model(np.ones((5000, 2), np.float32))
    del model
    assert few.tolist() == [[-1, -2]]
    assert many.shape == (5000, 2) and many.sum() == -10000 and many.flags.writeable


def test_fills_the_callers_arrays():
    model = nnhal.load(two_by_two())
    for difference in (np.zeros(3, np.float32), np.zeros(6, np.float32)[::2]):
        best = np.zeros((), np.int64)
        outputs = model([0, 1, 5], [1, 1, 1], out=(difference, best))
        assert outputs[0] is difference and outputs[1] is best
        assert (difference.tolist(), best) == ([-1, 0, 4], 2)


def test_an_execution_is_filled_in_place():
    execution = nnhal.load(two_by_two()).execution()
    difference, best = execution.outputs
    for largest in (2, 0, 1):
        execution.inputs["a"][...] = np.eye(3)[largest]
        assert execution.run() is execution.outputs
        assert (difference.argmax(), best) == (largest, largest)
    del execution
    assert difference.tolist() == [0, 1, 0]

    execution = nnhal.load(lookup()).execution()
    execution.inputs[0][...] = [1, 2]
    assert execution.run()[0].tolist() == [20, 30]


def test_an_execution_needs_shapes_that_are_open():
    model = nnhal.load(negation([0]))
    with pytest.raises(nnhal.InvalidArgumentError, match="input 0 has no fixed shape"):
        model.execution()
    execution = model.execution([(2,)], [(2,)])
    execution.inputs[0][...] = 3
    assert execution.run()[0].tolist() == [-3, -3]


def test_follows_the_shapes_of_its_inputs():
    model = nnhal.load(row_sums())
    assert (model.inputs[0].shape, model.inputs[0].shape_signature) == ((1, 3), (None, 3))
    for rows in (1, 4, *range(2, 12), 4, 1):
        assert model(np.ones((rows, 3))).tolist() == [[6]] * rows
        assert model.execution([(rows, 3)]).outputs[0].shape == (rows, 1)
    assert nnhal.load(row_sums(), input_shapes=[(5, 3)]).outputs[0].shape == (5, 1)
    with pytest.raises(ValueError, match=r"'rows'\) must have shape \[\?, 3\], got \[2, 4\]"):
        model(np.ones((2, 4)))
    assert model(np.ones((0, 3))).shape == (0, 1)
    assert model.execution([(0, 3)]).run()[0].shape == (0, 1)
    assert nnhal.load(row_sums(), input_shapes=[(0, 3)]).outputs[0].shape == (0, 1)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", PLAIN_TYPES)
def test_passes_every_type_and_shape_unchanged(dtype):
    values = extremes(dtype)
    for shape, array in (([3], values), ([], values[1]), ([0], values[:0]), ([-1], values[:0])):
        model = nnhal.load(reversal(dtype, shape))
        execution = model.execution([array.shape])
        execution.inputs[0][...] = array
        for same, backwards in (model(array), execution.run()):
            np.testing.assert_array_equal(same, array, strict=True)
            np.testing.assert_array_equal(backwards, array.reshape(1, -1)[:, ::-1], strict=True)


def test_flattens_an_empty_batch():
    graph = Graph()
    x = graph.input([-1, 2, 3])
    shape = graph.node("SHAPE", [x], [3], "int32", table="Shape", outType=2)
    batch = graph.node("GATHER", [shape, graph.constant(0, "int32")], [], "int32", table="Gather")
    flat = graph.node("PACK", [batch, graph.constant(-1, "int32")], [2], "int32", table="Pack")
    model = nnhal.load(encode(graph.giving(graph.node("RESHAPE", [x, flat], [-1, 6]))))
    assert [model(np.ones((n, 2, 3))).shape for n in (2, 0, 3)] == [(2, 6), (0, 6), (3, 6)]


def test_bfloat16_stays_inside_a_model():
    graph = Graph()
    rounded = graph.node("CAST", [graph.input([2])], [2], "bfloat16")
    with pytest.raises(nnhal.UnsupportedError, match="output 0 is bfloat16"):
        nnhal.load(encode(graph.giving(rounded)))
    model = nnhal.load(encode(graph.giving(graph.node("CAST", [rounded], [2]))))
    assert model([257, 2.0**100]).tolist() == [256, 2.0**100]


def test_carries_state_until_it_is_reset():
    model = nnhal.load(recurrent_sum())
    assert model.is_stateful and (len(model.inputs), len(model.outputs)) == (1, 1)
    assert [model([[1, 2]]).tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]
    with pytest.raises(nnhal.DeadlineExceededError):
        model([[100, 100]], deadline=0)

    execution = model.execution()
    execution.inputs[0][...] = 5
    assert [execution.run()[0][0, 0] for _ in range(3)] == [5, 10, 15]
    execution.reset_state()
    assert execution.run()[0][0, 0] == 5

    with ThreadPoolExecutor(4) as pool:
        totals = sorted(pool.map(lambda _: model([[1, 2]])[0, 0], range(100)))
    assert totals == list(range(3, 103))
    model.reset_state()
    assert model([[1, 2]]).tolist() == [[1, 2]]


A = np.ones(3, np.float32)
BAD_CALLS = {
    "the model has 2 inputs, but got 1": lambda model: model(A),
    r"input 1 \('b'\) must have shape \[3\], got \[1, 3\]": lambda model: model(A, [A]),
    "must be float32, got uint8": lambda model: model(A, A.astype(np.uint8)),
    "must be float32, got <U1": lambda model: model(A, ["a", "b", "c"]),
    "is not an array": lambda model: model(A, [1, [2], 3]),
    r"holds 1e\+300, which does not fit float32": lambda model: model(A, [1, 1e300, 1]),
    r"inputs are \['a', 'b'\], got \['a', 'c'\]": lambda model: model.run({"a": A, "c": A}),
    "a list or a dict": lambda model: model.run(np.ones((2, 3))),
    "2 outputs, but `out` has 1": lambda model: model(A, A, out=A),
    "needs an array of int64": lambda model: model(A, A, out=(A.copy(), A.copy())),
    "needs a writable": lambda model: model(A, A, out=(np.broadcast_to(A, 3), np.array(0))),
    "deadline must be a number": lambda model: model(A, A, deadline=float("nan")),
    "must have shape": lambda model: model.execution([(3,), (4,)]),
    "does not fit int32": lambda _: nnhal.load(reversal("int32", []))(2**40),
    "4294967297": lambda _: nnhal.load(lookup())([0, 2**32 + 1]),
    "index": lambda _: nnhal.load(lookup())([0, 3]),
    "quantize converts": lambda _: nnhal.load(SAMPLE)(PICTURE / 2),
    "priority must be one of": lambda _: nnhal.load(SAMPLE, priority="urgent"),
    "threads must be": lambda _: nnhal.load(SAMPLE, threads=-1),
}


def test_a_bad_call_names_its_fault():
    model = nnhal.load(two_by_two())
    for message, call in BAD_CALLS.items():
        with pytest.raises(nnhal.InvalidArgumentError, match=message):
            call(model)
    assert model(A, A)[0].tolist() == [0, 0, 0]


def test_loading_raises_specific_errors(socket_path):
    with pytest.raises(FileNotFoundError):
        nnhal.load("missing.tflite")
    with pytest.raises(nnhal.InvalidModelError, match="truncated"):
        nnhal.load(SAMPLE.read_bytes()[:5000])
    graph = Graph()
    words = graph.node("SKIP_GRAM", [graph.input([1])], [1])
    with pytest.raises(nnhal.UnsupportedError, match="SKIP_GRAM"):
        nnhal.load(encode(graph.giving(words)))
    with pytest.raises(nnhal.NotFoundError, match=r'"npu" among .*cpu'):
        nnhal.load(SAMPLE, device="npu")
    with pytest.raises(nnhal.UnavailableError, match=str(socket_path)):
        nnhal.load(SAMPLE, target=f"unix:{socket_path}")
    with pytest.raises(TimeoutError):
        nnhal.load(SAMPLE, deadline=0)
    with nnhald(socket_path, "--quota", f"user:{os.getuid()}", "models=1"):
        held = nnhal.load(SAMPLE, target=f"unix:{socket_path}", device="cpu")
        with pytest.raises(nnhal.ResourceExhaustedError, match="models"):
            nnhal.load(SAMPLE, target=f"unix:{socket_path}", device="cpu")
        assert held(PICTURE, deadline=60).argmax() == 7


def test_lists_devices(socket_path):
    assert all(device.is_private for device in nnhal.devices())
    target = f"unix:{socket_path}"
    with nnhald(socket_path):
        devices = {device.name: device for device in nnhal.devices(target)}
        assert (devices["cpu"].type, devices["cpu"].address) == ("CPU", target)
        assert nnhal.load(SAMPLE, target=target, device=devices["reference"]).device == "reference"


def test_models_share_one_private_daemon_which_ends_with_them():
    done = run_python("""
        import glob
        def children():
            return sum(len(open(f).read().split()) for f in glob.glob("/proc/self/task/*/children"))
        models = [load(), load(priority="low")]
        print(children())
        del models
        print(children())
    """)
    assert (done.stdout.split(), done.stderr) == (["1", "0"], "")


def test_survives_a_restart_of_the_daemon(socket_path):
    with nnhald(socket_path) as daemon:
        model = nnhal.load(SAMPLE, target=f"unix:{socket_path}", device="cpu")
        assert [model(PICTURE).argmax() for _ in range(3)] == [7] * 3
        daemon.kill()
    with pytest.raises(nnhal.DaemonDiedError):
        model(PICTURE)
    with nnhald(socket_path):
        assert model(PICTURE).argmax() == 7


def test_a_fallback_is_a_warning_at_the_callers_line(target, socket_path, capfd):
    path = socket_path.with_name("npu.sock")
    accelerator = (BUILD / "tests/limited_daemon", f"unix:{path}", "npu", "unstated", "CONV_2D")
    with serving(path, *accelerator) as daemon, warnings.catch_warnings(action="error"):
        model = nnhal.load(SAMPLE, target=[target, f"unix:{path}"])
        execution = model.execution()
        execution.inputs[0][...] = PICTURE
        assert model(PICTURE).argmax() == 7
        daemon.kill()
    for call in (lambda: model(PICTURE), lambda: execution.run()[0]):
        with pytest.warns(nnhal.FallbackWarning, match="npu") as caught:
            assert call().argmax() == 7
        assert caught[0].filename == __file__
    assert "nnhal: warning" not in capfd.readouterr().err


def test_does_not_hide_the_modules_that_protoc_generates(tmp_path):
    (tmp_path / "nnhal/v1").mkdir(parents=True)
    (tmp_path / "nnhal/v1/model_pb2.py").write_text("print('found')")
    program = "import nnhal.v1.model_pb2; nnhal.load"
    done = run("env", f"PYTHONPATH={PACKAGE_FOLDER}:{tmp_path}", sys.executable, "-c", program)
    assert (done.stdout, done.stderr) == ("found\n", "")


def test_a_run_releases_the_gil(socket_path):
    with nnhald(socket_path) as daemon:
        model = nnhal.load(SAMPLE, target=f"unix:{socket_path}")
        daemon.send_signal(signal.SIGSTOP)
        os.waitpid(daemon.pid, os.WUNTRACED)
        calling = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            scores = pool.submit(lambda: calling.set() or model(PICTURE, deadline=30))
            calling.wait()
            time.sleep(0.2)  # This thread could not wake if the call held the GIL.
            was_waiting = not scores.done()
            daemon.send_signal(signal.SIGCONT)
        assert was_waiting and scores.result().argmax() == 7


def test_a_load_on_cpu_writes_no_cache(tmp_path):
    for cache in (True, "mine"):
        assert nnhal.load(SAMPLE, device="cpu", cache=cache)(PICTURE).argmax() == 7
    assert not (tmp_path / "nnhal/models").exists() and not Path("mine").exists()


def test_the_default_cache_is_trimmed(monkeypatch, tmp_path):
    folder = tmp_path / "nnhal/models"
    folder.mkdir(parents=True)
    oldest, older, newest, version_1 = (f"{digit * 64}.model0" for digit in "1234")
    for used, name in enumerate(["notes", oldest, older, newest, version_1, f"{'4' * 64}.data0"]):
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (used, used))
    monkeypatch.setattr("nnhal._cache.LIMIT_BYTES", 25)
    nnhal.load(SAMPLE, device="cpu")
    assert {path.name for path in folder.iterdir()} == {"notes", older, newest}


def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    done = run_python("""
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        model, picture = load()
        expected = model(picture)
        if os.fork() == 0:
            for call in (lambda: model(picture), load):
                try:
                    call()
                except nnhal.ForkError:
                    print("refused")
            sys.exit()
        print(os.wait()[1], np.array_equal(model(picture), expected))
    """)
    assert (done.stdout.split(), done.stderr) == (["refused", "refused", "0", "True"], "")


def test_python_exits_while_daemon_threads_run_a_model():
    done = run_python("""
        import threading, time
        model, picture = load()
        def work():
            while True:
                model(picture)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_package_has_the_command_line(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", PACKAGE_FOLDER)
    done = run(sys.executable, "-m", "nnhal", "--version")
    assert done.returncode == 0 and nnhal.__version__ in done.stdout


def test_four_threads_share_the_detector_while_another_process_classifies(test_data, target):
    detector = SharedModel(test_data, "ssd_coco_quant")
    model = nnhal.load(detector.path)
    # Each thread has its own picture, so that one's answer cannot pass for another's.
    [picture] = detector.inputs
    pictures = [picture, picture[:, ::-1], picture[:, :, ::-1], 255 - picture]
    alone = [model(each) for each in pictures]
    detector.check(alone[0])
    assert len({outputs[0].tobytes() for outputs in alone}) == 4
    classified = threading.Event()

    def detect(index):
        runs = 0
        while runs < 5 or not classified.is_set():
            assert all(map(np.array_equal, model(pictures[index]), alone[index]))
            runs += 1

    folder = test_data / "models"
    classify = [NNHAL, "run", folder / "mobilenet_v2_1.0_224_quant/model.tflite"]
    classify += [
        folder / "pictures/parrot.jpg",
        "--labels",
        folder / "pictures/imagenet_labels.txt",
    ]
    with ThreadPoolExecutor(4) as pool:
        detections = [pool.submit(detect, index) for index in range(4)]
        try:
            answers = [run(*classify).stdout for _ in range(3)]
        finally:
            classified.set()
    for detection in detections:
        detection.result()
    assert all("macaw" in answer.splitlines()[0] for answer in answers)
