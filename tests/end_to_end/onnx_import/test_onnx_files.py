"""The forms in which ONNX files come, and their inputs, from the command line and from Python."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_files import assert_same, parse, reals
from programs import NNHAL, nnhald, output_of, run
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

X, WEIGHTS = reals(2, 300), reals(300)
SUM = "g (float[batch, 300] x) => (float[batch, 300] y) { y = Add(x, w) }"


def saved(model: onnx.ModelProto, path: str = "model.onnx") -> str:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(model.SerializeToString())
    return path


def with_external_data(location: str, **entries: object) -> onnx.ModelProto:
    model = parse(SUM, w=WEIGHTS)
    [tensor] = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
)
def test_elements_may_be_listed_and_not_raw(dtype: str) -> None:
    kind = np.dtype(dtype)
    limits = (np.finfo if kind.kind == "f" else np.iinfo)(kind) if dtype != "?" else None
    values = np.array([limits.min, limits.max, 1] if limits else [True, False, True], kind)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(kind), [3], values)
    assert not tensor.HasField("raw_data")
    model = parse("g () => (y) { y = Identity(w) }", w=tensor)
    assert_same(nnhal.load(saved(model)).run([]), [values], 0)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(indices: list[object]) -> None:
    model = parse("g (float[2, 3] x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    places = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    assert nnhal.load(saved(model))(np.ones((2, 3))).tolist() == [[1, 8, 1], [1, 1, 10]]


def test_nodes_may_be_out_of_order() -> None:
    model = parse("g (float[2] x) => (y) { y = Add(b, a) b = Add(a, a) a = Add(x, x) }")
    assert nnhal.load(saved(model))([1, 2]).tolist() == [6, 12]


def test_an_output_may_be_an_input_a_constant_or_listed_twice() -> None:
    model = parse("g (float[2] x) => (x, w, y, y) { y = Add(x, w) }", w=[3.0, 4.0])
    outputs = nnhal.load(saved(model))([1, 2])
    assert [each.tolist() for each in outputs] == [[1, 2], [3, 4], [4, 6], [4, 6]]


def test_external_data_as_onnx_saves_it() -> None:
    Path("folder").mkdir()
    onnx.save(parse(SUM, w=WEIGHTS), "folder/model.onnx", save_as_external_data=True)
    assert len(os.listdir("folder")) == 2
    assert_same([nnhal.load("folder/model.onnx")(X)], [X + WEIGHTS])


def test_external_data_in_a_subfolder_at_an_odd_offset() -> None:
    Path("data").mkdir()
    Path("data/w").write_bytes(b"abc" + WEIGHTS.tobytes() + b"rest")
    model = with_external_data("./data/w", offset=3, length=WEIGHTS.nbytes)
    assert_same([nnhal.load(saved(model))(X)], [X + WEIGHTS])


def test_links_in_the_models_folder_are_followed() -> None:
    """As in Hugging Face's cache, both files are links into another folder."""
    saved(with_external_data("model.onnx_data"), "blobs/1")
    Path("blobs/2").write_bytes(WEIGHTS.tobytes())
    Path("snapshot").mkdir()
    Path("snapshot/model.onnx").symlink_to("../blobs/1")
    Path("snapshot/model.onnx_data").symlink_to("../blobs/2")
    assert_same([nnhal.load("snapshot/model.onnx")(X)], [X + WEIGHTS])


def test_external_data_that_is_deleted_outlives_a_daemon(socket_path: Path) -> None:
    Path("w").write_bytes(WEIGHTS.tobytes())
    with nnhald(socket_path):
        model = nnhal.load(saved(with_external_data("w")), target=f"unix:{socket_path}")
    os.remove("w")
    with nnhald(socket_path):
        assert_same([model(X)], [X + WEIGHTS])


@pytest.mark.parametrize(
    ("location", "entries", "cause"),
    [
        ("../w", {}, "within the model's folder"),
        ("data/../../w", {}, "within the model's folder"),
        ("{here}/w", {}, "within the model's folder"),
        ("w\0", {}, "within the model's folder"),
        ("", {}, "within the model's folder"),
        ("absent", {}, "No such file"),
        ("pipe", {}, "must be a regular file"),
        (".", {}, "must be a regular file"),
        ("w", {"offset": 4}, "has 1200 bytes, which is too few"),
        ("w", {"offset": 2**64 - 1}, "too few"),
        ("w", {"offset": -4}, 'must be a number of bytes, got "-4"'),
        ("w", {"length": 8}, "needs 1200 bytes, got 8"),
    ],
)
def test_bad_external_data(location: str, entries: dict[str, int], cause: str) -> None:
    path = saved(with_external_data(location.format(here=Path.cwd()), **entries), "folder/m.onnx")
    for copy in ("w", "folder/w"):
        Path(copy).write_bytes(WEIGHTS.tobytes())
    os.mkfifo("folder/pipe")
    with pytest.raises(nnhal.Error, match=cause):
        nnhal.load(path)


def test_a_model_in_memory_reads_no_file() -> None:
    Path("w").write_bytes(WEIGHTS.tobytes())
    with pytest.raises(nnhal.InvalidModelError, match="loaded by its path"):
        nnhal.load(with_external_data("w").SerializeToString())


PAIR = "g (float[n] a, float[n] b) => (y) { y = Add(a, b) }"


def test_sizes_show_their_names_and_need_not_agree() -> None:
    text = output_of(NNHAL, "validate", saved(parse(PAIR)))
    assert 'input 0 "a": float32 [n]\ninput 1 "b": float32 [n]\n' in text
    model = nnhal.load("model.onnx")
    assert model(a=[1, 2], b=[3, 4]).tolist() == [4, 6]
    assert model(a=[1, 2, 3], b=[1]).tolist() == [2, 3, 4]
    with pytest.raises(nnhal.InvalidArgumentError, match=r'node 0 \(Add\) "y".*input "b"'):
        model(a=[1, 2, 3], b=[1, 2])


def test_a_benchmark_takes_open_sizes_as_one() -> None:
    assert "a=1 " in output_of(NNHAL, "bench", saved(parse(PAIR)), "--runs", "1")


WITH_DEFAULT = "g (float[2] w, float[2] x) => (y) { y = Add(x, w) }"


def test_an_input_with_a_default_in_python() -> None:
    model = nnhal.load(saved(parse(WITH_DEFAULT, w=[10.0, 20.0])))
    assert ([each.name for each in model.inputs], model.optional_inputs) == (["x"], ("w",))
    assert model([1, 2], w=[5, 5]).tolist() == [6, 7]
    assert model([1, 2]).tolist() == [11, 22]
    assert model.run({"w": [0, 1], "x": [1, 2]})["y"].tolist() == [1, 3]
    model.close()
    with pytest.raises(nnhal.InvalidArgumentError, match="closed"):
        model([1, 2], w=[5, 5])


def test_an_input_with_a_default_on_the_command_line() -> None:
    path = saved(parse(WITH_DEFAULT, w=[10.0, 20.0]))
    assert 'optional inputs: "w"' in output_of(NNHAL, "validate", path)
    np.save("x.npy", np.float32([1, 2]))
    for more, expected in (([], [11, 22]), (["w=x.npy"], [2, 4])):
        output_of(NNHAL, "run", path, "x.npy", *more, "--output-dir", "out")
        assert np.load("out/output_0.npy").tolist() == expected


def test_before_ir_version_4_such_an_input_is_a_constant() -> None:
    model = parse(WITH_DEFAULT, opset=7, w=[10.0, 20.0])
    model.ir_version = 3
    assert nnhal.load(saved(model)).optional_inputs == ()


def test_before_ir_version_4_a_subgraph_lists_its_constants_as_inputs() -> None:
    text = """g (bool c, float[1] x) => (y) {
        y = If(c) <then_branch = a(float[1] w = {10}) => (s) { s = Add(x, w) },
                   else_branch = b() => (t) { t = Neg(x) }> }"""
    model = parse(text, opset=8)
    model.ir_version = 3
    assert nnhal.load(saved(model))(np.array(True), [1.0]).tolist() == [11]


def test_a_decoders_cache_may_be_fed_back() -> None:
    text = """g (float[batch, 1] token, float[batch, past] past_0) => (total, present_0) {
        present_0 = Concat <axis = 1> (past_0, token)
        total = ReduceSum <keepdims = 0> (present_0)
    }"""
    model = nnhal.load(saved(parse(text)), feedback={"past_*": "present_*"})
    assert [float(model([[token]])) for token in (1, 2, 4)] == [1, 3, 7]


@pytest.mark.parametrize(
    ("text", "opset", "cause"),
    [
        ("(float[2] x) => (y) { a = Zip(x) y = local.Zap(a) }", 20, "operators Zip, local.Zap"),
        ("(string[2] x) => (x) {}", 20, 'input 0 "x": the type STRING is not supported'),
        ("(seq(float[2]) x) => (x) {}", 20, "must be a tensor, got a sequence"),
        ("(float[2] x) => (y) { y = Add(x, z) }", 20, 'input 1: "z" has no value'),
        ("(float[2] x) => (y) { y = Add(x, y) }", 20, "depends on its own result"),
        ("(float[2] x) => (x) { x = Add(x, x) }", 20, '"x" already has a value'),
        ("(float[2] x) => (y) { y = Add(x) }", 20, 'node 0 (Add) "y": needs 2 inputs, got 1'),
        ("(float[2] x) => (int64[2] y) { y = Add(x, x) }", 20, "declared as int64"),
        ("(float[2] x) => (y) { y = Add(x, x) }", 99, "opset 99 is not among"),
        ("(float[2] x) => (y) { y = LeakyRelu <alpha = 1> (x) }", 20, '"alpha" must be a float'),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(text: str, opset: int, cause: str) -> None:
    done = run(NNHAL, "validate", saved(parse("g " + text, opset)))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr


def test_a_file_that_is_cut_short() -> None:
    with pytest.raises(nnhal.InvalidModelError, match="damaged or cut short"):
        nnhal.load(parse(SUM, w=WEIGHTS).SerializeToString()[:700])
