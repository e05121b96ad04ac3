"""Runs stock ONNX Runtime with the provider."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_cases import CASES
from onnx_files import assert_same, parse, reals, run_onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail, Fail, InvalidArgument
from programs import BUILD, NNHAL, ROOT, build_setting, nnhald, output_of, run, sanitizers
from python_package import PACKAGE_FOLDER

# isort: split
import nnhal
import onnxruntime_ep_nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

# nnhal has no operator of ai.onnx.ml. ONNX Runtime infers the shape of the first alone.
FOREIGN = "ai.onnx.ml.Binarizer"
FOREIGN_WITHOUT_SHAPE = "ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>"
DOUBLING = "g (float[n] x) => (float[n] y) { y = Add(x, x) }"


def model_of(text: str, **constants) -> onnx.ModelProto:
    model = parse(text, 21, **constants)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    model.ir_version = 10
    return model


def strict_options() -> onnxruntime.SessionOptions:
    """With these it is an error if a node is left."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return options


def whole(model, **settings):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return nnhal.onnxruntime.session(source, strict_options(), **settings)


def check(session, model: onnx.ModelProto, **feeds) -> None:
    assert_same(session.run(None, feeds), run_onnxruntime(model.SerializeToString(), feeds))


@pytest.fixture
def split(capfd, monkeypatch):
    """Gives a session, the number of parts of each of its graphs, and what is left."""
    monkeypatch.setenv("NNHAL_LOG", "1")

    def make(model: onnx.ModelProto, **settings):
        session = nnhal.onnxruntime.session(model.SerializeToString(), **settings)
        log = capfd.readouterr().err
        parts = [int(count) for count in re.findall(r"took .* in (\d+) part", log)]
        return session, parts, sorted(re.findall(r"node \d+ \((\w+)\).* is left", log))

    return make


def test_the_package_names_the_library_and_its_provider():
    assert Path(onnxruntime_ep_nnhal.get_library_path()).samefile(
        BUILD / "lib/libonnxruntime_providers_nnhal.so"
    )
    session = whole(model_of(DOUBLING))
    assert type(session) is onnxruntime.InferenceSession
    assert session.get_providers()[:1] == onnxruntime_ep_nnhal.get_ep_names()


def test_sessions_may_share_their_options(capfd):
    options, model = strict_options(), model_of(DOUBLING)
    for _ in range(2):
        check(nnhal.onnxruntime.session(model.SerializeToString(), options), model, x=reals(2))
    assert capfd.readouterr().err == ""
    with pytest.raises(Exception, match='no device "npu"'):
        nnhal.onnxruntime.session(model.SerializeToString(), options, device="npu")


def test_one_compile_serves_every_shape():
    model = model_of(
        "g (float[n, m] x, float s) => (float[n, m] y, float t) { y = Add(x, s) t = Add(s, s) }"
    )
    session = whole(model)
    for shape in ((2, 3), (1, 1), (0, 4), (300, 500)):
        check(session, model, x=reals(*shape), s=reals())


def test_an_output_may_have_a_size_that_follows_the_data():
    model = model_of("g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }")
    session = whole(model)
    for x in (np.zeros(3), np.arange(5), np.ones(50_000)):
        check(session, model, x=x.astype(np.float32))


def test_inputs_may_be_unused_or_overridden_and_outputs_may_be_given():
    model = model_of(
        """g (float[2] unused, float[2] x, float[2] w) => (float[2] y, float[2] x, float[2] c) {
            sum = Add(x, w)
            y = Add(sum, c)
        }""",
        w=[1.0, 2.0],
        c=[3.0, 4.0],
    )
    session = whole(model)
    check(session, model, unused=reals(2), x=reals(2))
    check(session, model, unused=reals(2), x=reals(2), w=reals(2))


@pytest.mark.parametrize(("element", "values"), [("INT2", [0, 1, -2, -1]), ("UINT2", [0, 1, 2, 3])])
def test_reads_the_types_whose_codes_are_not_the_formats(element, values):
    code = getattr(onnx.TensorProto, element)
    stored = onnx.TensorProto(data_type=code, dims=[4], raw_data=bytes([0b11_10_01_00]))
    model = parse("g (float s) => (float[4] y) { y = DequantizeLinear(w, s) }", 25, w=stored)
    assert whole(model).run(None, {"s": np.array(1, np.float32)})[0].tolist() == values


def test_a_function_is_taken_once_onnx_runtime_has_inlined_it():
    model = model_of("""
        g (float[n] x) => (float[n] y) { y = local.Twice(x) }
        <domain: "local", opset_import: ["": 21]> Twice (a) => (b) { b = Add(a, a) }""")
    check(whole(model), model, x=reals(3))


def test_no_path_leaves_a_part_and_enters_it_again(split):
    model = model_of(f"""g (float[n] x) => (float[n] y, float[n] z) {{
        a = Add(x, x)
        b = {FOREIGN}(a)
        c = Add(a, b)
        z = Add(a, x)
        d = {FOREIGN_WITHOUT_SHAPE}(c)
        e = {FOREIGN}(x)
        f = Add(d, e)
        y = Add(f, z)
    }}""")
    session, parts, left = split(model)
    assert (parts, left) == ([3], ["Binarizer", "Binarizer", "Scaler"])
    check(session, model, x=reals(5))


def test_stale_sizes_between_parts_do_not_bind_a_run(split):
    model = model_of(f"""g (float[n] x) => (float[n] y) <float[1] a, float[1] b> {{
        a = Add(x, x)
        b = {FOREIGN}(a)
        y = Add(a, b)
    }}""")
    session, parts, _ = split(model)
    assert parts == [2]
    check(session, model, x=reals(5))


def test_a_loop_refuses_rows_that_grow():
    model = model_of("""g (int64 count, float[n] x) => (float[m] y, float[k, m] rows) {
        y, rows = Loop(count, "", x) <body = b (int64 i, bool go, float[?] v)
                => (bool on, float[?] w, float[?] row) {
            on = Identity(go)
            w = Concat<axis = 0>(v, v)
            row = Identity(w)
        }>
    }""")
    with pytest.raises((InvalidArgument, Fail, EPFail)):
        whole(model).run(None, {"count": np.array(9), "x": reals(100)})


def test_outputs_may_be_bound():
    session, x, y = whole(model_of(DOUBLING)), reals(4), np.zeros(4, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_same([y], [x + x])


def test_strings_and_sequences_stay_in_onnx_runtime(split):
    model = model_of("""g (float[n] x, string[n] s) => (seq(float[n]) list, string[n] t) {
        number = Cast<to = 1>(s)
        sum = Add(x, number)
        list = SequenceConstruct(sum, x)
        t = Cast<to = 8>(sum)
    }""")
    session, parts, left = split(model)
    assert (parts, left) == ([1], ["Cast", "Cast", "SequenceConstruct"])
    listed, text = session.run(None, {"x": np.float32([1]), "s": np.array(["2.5"], object)})
    assert (np.array(listed).tolist(), text.tolist()) == ([[3.5], [1]], ["3.5"])


def test_weights_and_shape_arithmetic_stay_with_their_readers(split):
    model = model_of(
        f"""g (float[n, 4] x) => (float[n, 2, 2] y) {{
            w = DequantizeLinear(stored, scale)
            rows = Shape<end = 1>(x)
            shape = Concat<axis = 0>(rows, rest)
            marks = {FOREIGN}(x)
            product = MatMul(marks, w)
            y = Reshape(product, shape)
        }}""",
        stored=np.arange(16, dtype=np.int8).reshape(4, 4),
        scale=0.5,
        rest=[2, 2],
    )
    session, parts, left = split(model)
    assert (parts, left) == ([1], ["Binarizer"])
    check(session, model, x=reals(3, 4))


def test_a_quantized_layer_that_is_left_is_left_whole(split):
    model = model_of(
        f"""g (uint8[n] x) => (float[n] y) {{
            real = DequantizeLinear(x, scale)
            marks = {FOREIGN}(real)
            stored = QuantizeLinear(marks, scale)
            again = DequantizeLinear(stored, scale)
            y = Add(again, again)
        }}""",
        scale=0.5,
    )
    session, parts, left = split(model)
    assert (parts, left) == ([1], ["Binarizer", "DequantizeLinear", "QuantizeLinear"])
    check(session, model, x=np.uint8([0, 3]))


def branching(then_operator: str) -> onnx.ModelProto:
    return model_of(
        f"""g (bool flag, float[n] x, float[n] z) => (float[n] y) {{
            a = Add(x, x)
            b = If(flag) <
                then_branch = t () => (float[n] r) {{ p = Add(a, z) r = {then_operator}(p) }},
                else_branch = e () => (float[n] s) {{ s = Add(z, c) }}>
            y = Add(b, a)
        }}""",
        c=[7.0],
    )


def test_an_if_is_taken_with_its_branches():
    model = branching("Neg")
    session = whole(model)
    for flag in (True, False):
        check(session, model, flag=np.array(flag), x=reals(3), z=reals(3))


def test_the_branches_of_an_if_that_is_left_are_taken_on_their_own(split):
    model = branching(FOREIGN)
    session, parts, left = split(model)
    assert (parts, left) == ([1, 1, 2], ["Binarizer", "If"])
    for flag in (True, False):
        check(session, model, flag=np.array(flag), x=reals(3), z=reals(3))


def test_a_scan_is_taken_with_its_body():
    model = model_of("""
    g (float[2] first, float[2, n] x, float[2] step) => (float[2] y, float[2, n] all) {
        y, all = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
            body = b (float[2] v, float[2] column) => (float[2] w, float[2] row) {
                w = Add(v, column)
                row = Add(w, step)
            }>
    }""")
    check(whole(model), model, first=reals(2), x=reals(2, 3), step=reals(2))


def test_a_loop_is_taken_with_its_body():
    model = model_of("""
    g (int64 count, float[n] x, float[n] step) => (float[n] y, float[k, n] all) {
        y, all = Loop(count, , x) <
            body = b (int64 i, bool on, float[n] v) => (bool go, float[n] w, float[n] row) {
                go = Identity(on)
                w = Add(v, step)
                row = Add(w, w)
            }>
    }""")
    check(whole(model), model, count=np.array(4), x=reals(3), step=reals(3))


@pytest.mark.parametrize("family", CASES)
@pytest.mark.parametrize("stride", [25, pytest.param(1, marks=pytest.mark.long)])
def test_takes_the_operators_that_the_importer_does(family, stride):
    """ONNX Runtime fills in attributes, and its optimizer rewrites nodes."""
    for case in CASES[family][::stride]:
        if case.oracle != "onnxruntime":  # It may refuse to load the others.
            continue
        print(case.name)
        assert_same(whole(case.model).run(None, case.feeds()), case.expected(), case.tolerance)


def test_what_no_device_runs_is_left(split, socket_path):
    plugin = BUILD / "lib/libnnhal_example.so"
    model = model_of("g (double[2] x) => (double[2] y) { y = Add(x, x) }")
    with nnhald(socket_path, "--backend", "none", "--plugin", plugin):
        session, parts, left = split(model, target=f"unix:{socket_path}", device="example")
    assert (parts, left) == ([0], ["Add"])
    check(session, model, x=reals(2, dtype=np.float64))


@pytest.mark.usefixtures("target")
def test_the_daemon_sees_the_options_and_the_file():
    onnx.save(model_of(DOUBLING), "doubling.onnx")
    session = whole("doubling.onnx", device="reference", priority="high", precision="reduced")
    assert session.run(None, {"x": np.float32([2])})[0] == 4
    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    [model] = daemon["clients"][0]["models"]
    assert (model["device"], model["priority"], model["runs"]) == ("reference", "high", 1)
    assert model["name"] == str(Path("doubling.onnx").absolute())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "npu"}, r'there is no device "npu" among .*cpu'),
        ({"priority": "%s"}, 'priority must be one of low, medium, high, got "%s"'),
        ({"precision": "low"}, 'precision must be one of exact, reduced, got "low"'),
        ({"target": "unix:missing.sock"}, "missing.sock"),
        ({"colour": "red"}, 'there is no option "colour" among .*precision'),
    ],
)
def test_a_bad_option_is_named(settings, message):
    name = whole(model_of(DOUBLING)).get_providers()[0]
    options = onnxruntime.SessionOptions()
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == name]
    options.add_provider_for_devices(devices, settings)
    with pytest.raises(Exception, match=f"nnhal: .*{message}"):
        onnxruntime.InferenceSession(
            model_of(DOUBLING).SerializeToString(), options, enable_fallback=False
        )


def test_a_run_that_fails_names_its_node_and_spoils_nothing():
    model = model_of("g (float[n] x, float[m] z) => (float[n] y) { [sum] y = Add(x, z) }")
    session = whole(model)
    with pytest.raises(InvalidArgument, match=r'nnhal: .*\(Add\) "sum"'):
        session.run(None, {"x": reals(2), "z": reals(3)})
    check(session, model, x=reals(2), z=reals(2))


def test_a_run_that_is_terminated_does_not_start():
    stop = onnxruntime.RunOptions()
    stop.terminate = True
    with pytest.raises(Fail, match="terminate"):
        whole(model_of(DOUBLING)).run(None, {"x": reals(2)}, stop)


def test_threads_share_a_session():
    session = whole(model_of(DOUBLING))
    inputs = [reals(1 + i % 7) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs))
    assert_same(outputs, [2 * x for x in inputs])


def with_weights() -> onnx.ModelProto:
    """ONNX Runtime folds `sum`, so that one is in no file."""
    text = """g (float[512] x) => (float[512] y) {
        sum = Add(u, v)
        a = Add(x, sum)
        y = Add(a, w)
    }"""
    return model_of(text, u=reals(512), v=reals(512), w=reals(512))


@pytest.mark.parametrize(
    "form",
    ["file", *(pytest.param(form, marks=pytest.mark.long) for form in ("external", "bytes"))],
)
def test_a_session_survives_a_restart_of_the_daemon(socket_path, form):
    model = with_weights()
    Path("model").mkdir()
    copy = onnx.load_from_string(model.SerializeToString())
    onnx.save(copy, "model/model.onnx", save_as_external_data=form == "external")
    with nnhald(socket_path, "--backend=cpu") as daemon:
        source = model if form == "bytes" else "model/model.onnx"
        session = whole(source, target=f"unix:{socket_path}")
        check(session, model, x=reals(512))
        daemon.kill()
    for file in Path("model").iterdir():
        file.unlink()
    with pytest.raises(EPFail, match=r"nnhal: .*daemon"):
        session.run(None, {"x": reals(512)})
    with pytest.raises(EPFail, match=r"nnhal: .*daemon"):
        whole(model, target=f"unix:{socket_path}")
    with nnhald(socket_path, "--backend=cpu"):
        check(session, model, x=reals(512))


def test_weights_that_are_in_the_file_are_not_kept(socket_path):
    onnx.save(with_weights(), "model.onnx")
    with nnhald(socket_path, "--backend=cpu") as daemon:
        session = whole("model.onnx", target=f"unix:{socket_path}")
        daemon.kill()
    with open("model.onnx", "r+b") as file:
        file.write(with_weights().SerializeToString())
    with pytest.raises(EPFail, match=r"nnhal: .*daemon"):
        session.run(None, {"x": reals(512)})
    with (
        nnhald(socket_path, "--backend=cpu"),
        pytest.raises(EPFail, match=r'model.onnx".* been rewritten'),
    ):
        session.run(None, {"x": reals(512)})


LIFETIMES = """
import os, nnhal, numpy as np, onnxruntime

def doubles(session):
    return session.run(None, {"x": np.float32([2])})[0] == 4

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # A child cannot join ONNX Runtime's own threads.
session = nnhal.onnxruntime.session("model.onnx", options)
if (child := os.fork()) == 0:
    for attempt in (lambda: doubles(session), lambda: nnhal.onnxruntime.session("model.onnx")):
        try:
            attempt()
        except Exception as error:
            print("fork" in str(error), flush=True)
    del session
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0 and doubles(session)
del session
onnxruntime.unregister_execution_provider_library("nnhal")
assert len(onnxruntime.get_ep_devices()) == 1
session = nnhal.onnxruntime.session("model.onnx")
assert doubles(session)
"""


def test_outlives_a_fork_and_being_unregistered(monkeypatch):
    onnx.save(model_of(DOUBLING), "model.onnx")
    monkeypatch.setenv("PYTHONPATH", PACKAGE_FOLDER)
    monkeypatch.delenv("NNHAL_TARGET")
    assert output_of(sys.executable, "-c", LIFETIMES).split() == ["True", "True"]


CPP_PROGRAM = """
#include <onnxruntime_cxx_api.h>

#include <iostream>

int main(int, char** arguments) {
  const char* library_path = arguments[1];
  EXAMPLE
  float x = 2;
  const int64_t size = 1;
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto input = Ort::Value::CreateTensor(memory, &x, 1, &size, 1);
  const char* names[] = {"x", "y"};
  std::cout << *session.Run({}, names, &input, 1, names + 1, 1)[0].GetTensorData<float>() << "\\n";
}
"""


@pytest.mark.long
def test_the_manuals_cpp_example(monkeypatch):
    [example] = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/onnxruntime.md").read_text(), re.S)
    Path("main.cc").write_text(CPP_PROGRAM.replace("EXAMPLE", example))
    onnx.save(model_of(DOUBLING), "model.onnx")
    [header] = Path(build_setting("NNHAL_ONNXRUNTIME")).rglob("onnxruntime_cxx_api.h")
    [runtime] = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(runtime)
    compiler = [build_setting("CMAKE_CXX_COMPILER"), "-std=c++20", f"-I{header.parent}"]
    compiler += [f"-fsanitize={sanitizers()}"] if sanitizers() else []
    output_of(*compiler, "main.cc", runtime, "-Wl,-rpath,$ORIGIN", "-o", "main")
    monkeypatch.setenv("NNHAL_LOG", "1")
    done = run("./main", onnxruntime_ep_nnhal.get_library_path())
    assert (done.returncode, done.stdout) == (0, "4\n") and "took 1 of 1 node" in done.stderr
