"""All the signatures of a file in Python, against LiteRT's signature runners."""

import contextlib
import gc
import json
import os
from pathlib import Path

import numpy as np
import pytest
import signature_graphs as files
from ai_edge_litert.interpreter import Interpreter
from import_graphs import reals
from programs import BUILD, NNHAL, nnhald, output_of, serving
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import assert_close, encode
from tiny_graphs import token_store

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")
places = pytest.mark.parametrize("place", ["client", "device"])

A, B = np.float32([1, 2, 3]), np.float32([8, 4, 2])


def assert_same_calls(file: bytes, model: nnhal.Model, calls: list) -> None:
    peer = Interpreter(model_content=file)
    runners = {key: peer.get_signature_runner(key) for key, _ in calls}
    for key, x in calls:
        assert_close([model.signatures[key](x=x)], [runners[key](x=x)["y"]])


def daemons_models() -> list:
    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    return [model for client in daemon["clients"] for model in client["models"]]


@places
@pytest.mark.parametrize("signature", [None, "add", "get", "negate"])
def test_signatures_share_their_variables(place: str, signature: str | None) -> None:
    """One that is named is compiled alone, and each of the others joins it with state under way."""
    file = files.accumulator()
    model = nnhal.load(file, signature=signature, state=place)
    assert list(model.signatures) == ["add", "get", "put", "negate"]
    assert model.signature == signature
    keys = ["add", "add", "get", "negate", "put", "get", "get", "add", "get"]
    for _ in range(2):
        assert_same_calls(file, model, [(key, A * i) for i, key in enumerate(keys)])
        model.reset_state()


@places
def test_a_signature_that_only_reads_copies_nothing(place: str) -> None:
    model = nnhal.load(files.accumulator(), state=place)
    add, get = model.signatures["add"], model.signatures["get"]
    assert [variable.name for variable in get.state] == ["sum"]
    add.set_state({"sum": B})
    assert_close([get(0 * A), *get.get_state()], [B * np.float32([2, -1, 0.5]), B])
    assert get.copied_state_bytes == 0 and not model.signatures["negate"].is_stateful


@places
def test_a_variable_may_grow_under_another_signature(place: str) -> None:
    file = files.growing_list()
    yes, no = np.array(True), np.array(False)
    calls = [("dump", yes), ("push", A), ("dump", no), ("push", B), ("push", A), ("dump", yes)]
    model = nnhal.load(file, state=place)
    results = [model.signatures[key](x=x) for key, x in calls]
    assert_close(results[::5], [np.float32([9]), np.float32([9, *A, *B, *A])])
    assert_close([results[2]], [-np.float32([9, *A])])


@places
def test_a_variable_without_a_first_value_must_be_written_first(place: str) -> None:
    file = files.mailbox()
    model = nnhal.load(file, state=place)
    for _ in range(2):
        with pytest.raises(nnhal.InvalidArgumentError, match='"letter" has no value yet'):
            model.signatures["receive"](A)
        assert_same_calls(file, model, [("send", A), ("receive", B), ("send", B), ("receive", B)])
        model.reset_state()


@places
@pytest.mark.parametrize("sizes", [[3], [1, 3]])
def test_a_variable_without_a_first_value_takes_any_shape(place: str, sizes: list[int]) -> None:
    signatures = nnhal.load(files.parcel_box(sizes), state=place).signatures
    for size in sizes * 2:
        x = reals(size)
        signatures[f"send_{size}"](x)
        assert_close([signatures["receive"](A)], [-x])


@pytest.mark.parametrize(("pattern", "both"), [("*cache*", True), ("kv_*", False)])
def test_feedback_fits_the_names_of_tensors_in_each_signature(pattern: str, both: bool) -> None:
    signatures = nnhal.load(files.two_totals(), feedback=pattern).signatures
    assert signatures["named"].is_stateful == both
    assert_close([signatures["unnamed"](A), signatures["unnamed"](B)], [-A, -A - B])


@places
def test_fed_back_state_is_shared_by_name(place: str) -> None:
    model = nnhal.load(token_store(), feedback="kv_*", state=place)
    decode = model.signatures["decode"]
    model.signatures["prefill_64"](tokens=[range(64)], input_pos=range(64))
    logits = decode(tokens=[[7]], input_pos=[64])
    np.testing.assert_array_equal(logits[:66], [*range(64), 7, 0])
    assert (decode.copied_state_bytes == 0) == (place == "device")
    with pytest.raises(nnhal.InvalidArgumentError, match='no input fits "past_'):
        nnhal.load(token_store(), feedback="past_*")


def test_a_variable_of_two_devices_moves_to_the_client(shared_daemon, socket_path) -> None:
    """The accelerator takes the MUL by which "get" reads it."""
    file, npu = files.accumulator(), f"unix:{socket_path}"
    with serving(socket_path, BUILD / "tests/limited_daemon", npu, "npu", "unstated", "MUL"):
        model = nnhal.load(file, signature="add", state="device", target=[shared_daemon, npu])
        assert_same_calls(file, model, [(key, B) for key in ("add", "get", "add", "get")])
        assert model.copied_state_bytes > 0


@places
def test_all_see_what_a_new_daemon_means_for_their_state(place: str, socket_path) -> None:
    file = files.accumulator()
    with nnhald(socket_path):
        model = nnhal.load(file, state=place, target=f"unix:{socket_path}")
        add, get = model.signatures["add"], model.signatures["get"]
        add(B)
        before = get(A)
    with nnhald(socket_path):
        with contextlib.suppress(nnhal.DaemonDiedError, nnhal.StateLostError):
            get(A)
        if place == "client":
            assert_close([get(A)], [before])
        for lost in (get, add) if place == "device" else ():
            with pytest.raises(nnhal.StateLostError):
                lost(A)
        model.reset_state()
        assert_same_calls(file, model, [("get", A), ("add", B), ("get", A)])


def test_each_load_and_each_execution_has_its_own_state() -> None:
    first, second = (nnhal.load(files.accumulator()).signatures for _ in range(2))
    first["put"](B)
    execution = first["get"].execution()
    untouched = np.float32([2, -2, 1.5])
    assert_close([second["get"](0 * A), execution.run()["y"]], [untouched, untouched])


def test_without_a_default_the_model_itself_says_what_to_pick() -> None:
    model = nnhal.load(files.accumulator())
    assert "'add', 'get'" in repr(model)
    for use in (lambda: model(A), lambda: model.inputs, model.execution):
        with pytest.raises(nnhal.NotFoundError, match='signatures: "add", "get", "put", "negate"'):
            use()
    with pytest.raises(KeyError, match="'sub' is not among"):
        model.signatures["sub"]
    with pytest.raises(nnhal.NotFoundError, match="name one"):
        nnhal.load(files.accumulator(), input_shapes=[(3,)])


def test_one_that_cannot_be_imported_leaves_the_others() -> None:
    model = nnhal.load(files.accumulator(files.unsupported()))
    assert "more_0" in model.signatures
    with pytest.raises(nnhal.UnsupportedError, match=r'signature "more_0": .*"MyOperator"'):
        model.signatures["more_0"]
    assert_close([model.signatures["add"](A)], [2 * A])
    with pytest.raises(nnhal.UnsupportedError, match='signature "a"'):
        nnhal.load(encode(files.unsupported(), files.unsupported(), signatures={"a": 0, "b": 1}))


@pytest.mark.parametrize("names", [("größe", "a=b c"), ("self", "out"), ("deadline", "0")])
def test_any_text_is_a_name(names: tuple[str, str]) -> None:
    first, second = names
    file = files.difference(first, second, key="ключ 1")
    model = nnhal.load(file, signature="ключ 1")
    expected = Interpreter(model_content=file).get_signature_list()["ключ 1"]
    assert sorted(port.name for port in model.inputs) == sorted(expected["inputs"])
    assert [port.name for port in model.outputs] == ["差", "a b"]
    for results in (
        model(**{second: B, first: A}),
        model(A, **{second: B}, loop_timeout=1),
        model.run({second: B, first: A}, deadline=60),
        model(A, B, deadline=60),
    ):
        assert_close([results["差"], results["a b"]], [A - B, -A])


def test_the_names_of_tensors_work_too() -> None:
    model = nnhal.load(files.difference("a", "b"))
    assert [port.tensor_name for port in model.inputs] == ["serving_a:0", "serving_b:0"]
    results = model.run({"serving_b:0": B, "serving_a:0": A})
    assert_close([results["PartitionedCall:0"]], [A - B])
    for wrong in ({"a": A}, {"a": A, "c": B}, {"a": A, "b": B, "serving_a:0": A}):
        with pytest.raises(nnhal.InvalidArgumentError, match=r"inputs are \['a', 'b'\], got"):
            model(**wrong)
    with pytest.raises(nnhal.InvalidArgumentError, match=r"got \['a', 'a'\]"):
        model(A, a=A)


@pytest.mark.usefixtures("target")
def test_the_file_is_read_once_and_the_daemon_has_one_copy_of_the_weights() -> None:
    def bytes_read() -> int:
        return int(Path("/proc/thread-self/io").read_text().split()[1])

    size = 640
    Path("model.tflite").write_bytes(files.two_products(size))
    before = bytes_read()
    model = nnhal.load("model.tflite")
    assert (bytes_read() - before) // os.path.getsize("model.tflite") == 1
    x = reals(4, size)
    assert_close([model.signatures["four"](x)], [x @ reals(size, size).T], atol=1e-3)
    assert [each["shared_bytes"] >= 4 * size**2 for each in daemons_models()] == [True, True]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("closes", [True, False])
def test_all_go_together(closes: bool) -> None:
    model = nnhal.load(files.accumulator(files.unsupported()), state="device")
    add = model.signatures["add"]
    other = nnhal.load(files.difference("a", "b"))
    assert len(daemons_models()) == 5
    gc.disable()
    try:
        if closes:
            add.close()
            assert model.closed
            with pytest.raises(nnhal.InvalidArgumentError, match="closed"):
                model.signatures["get"](A)
        else:
            del model, add
        assert len(daemons_models()) == 1 and not other.closed
    finally:
        gc.enable()
