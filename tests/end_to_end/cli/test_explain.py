"""`nnhal explain`, and models that are split over two daemons."""

import json
import textwrap
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, NNHAL, ROOT, run, serving
from tiny_graphs import Graph, encode

MODEL = ROOT / "client/sample/digits.tflite"
PICTURE = ROOT / "client/sample/digit.png"
ODD_NAME = 'n"p\\u &lt; <b>'


@pytest.fixture
def accelerator(target, socket_path, monkeypatch):
    """Adds a device that takes every convolution, and has a name that needs escaping."""
    path = socket_path.with_name("npu.sock")
    with serving(
        path, BUILD / "tests/limited_daemon", f"unix:{path}", ODD_NAME, "unstated", "CONV_2D"
    ):
        monkeypatch.setenv("NNHAL_TARGET", f"{target},unix:{path}")
        yield


def explain(model, *flags):
    done = run(NNHAL, "explain", model, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def main_steps(model, *flags):
    return json.loads(explain(model, "--json", *flags))["blocks"][0]["steps"]


def test_text_tells_the_device_the_commands_and_why_not_elsewhere():
    text = explain(MODEL)
    for words in (
        "main subgraph: 1 step",
        "step 0 on cpu",
        "arena of",
        "CONV_2D",
        "not on reference",
    ):
        assert words in text


@pytest.mark.usefixtures("accelerator")
def test_json_has_every_operation_once_with_a_reason_for_each_other_device():
    steps = main_steps(MODEL)
    operations = [(step["device"], each) for step in steps for each in step["operations"]]
    assert sorted(each["index"] for _, each in operations) == list(range(len(operations)))
    assert {device for device, _ in operations} == {"cpu", ODD_NAME}
    for device, operation in operations:
        assert (device == ODD_NAME) == (operation["type"] == "CONV_2D")
        reasons = {each["device"]: each["why_not"] for each in operation["elsewhere"]}
        assert set(reasons) - {"vulkan"} == {"cpu", "reference", ODD_NAME} - {device}
        assert device == ODD_NAME or reasons[ODD_NAME] == "unsupported: it is not on the list"
    for step in steps:
        own = {each["index"] for each in step["operations"]}
        assert {index for each in step["commands"] for index in each["operations"]} <= own
    assert [step["device"] for step in main_steps(MODEL, "--device", "cpu")] == ["cpu"]


@pytest.mark.usefixtures("accelerator")
def test_graphviz_draws_the_picture_with_names_as_text(tmp_path):
    (tmp_path / "plan.dot").write_text(explain(MODEL, "--dot"))
    drawn = run("dot", "-Tsvg", "plan.dot")
    assert (drawn.returncode, drawn.stderr) == (0, "")
    texts = [each.text for each in ET.fromstring(drawn.stdout).findall(".//{*}text")]
    assert any(text.endswith(f" on {ODD_NAME}") for text in texts)
    assert {"input 0", "output 0"} <= set(texts)


@pytest.mark.usefixtures("accelerator")
def test_a_split_model_gives_what_cpu_alone_does():
    for folder, flags in (("split", []), ("whole", ["--device", "cpu"])):
        done = run(NNHAL, "run", MODEL, PICTURE, "--output-dir", folder, *flags)
        assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_allclose(
        np.load("split/output_0.npy"), np.load("whole/output_0.npy"), atol=1e-5
    )


@pytest.mark.usefixtures("accelerator")
def test_each_step_has_its_graph():
    graphs = [step["graph"] for step in main_steps(MODEL)]
    assert len(graphs) > 1 and all("= input" in graph for graph in graphs)
    text = explain(MODEL, "--graph")
    assert text.count("    graph:\n") == len(graphs)
    for graph in graphs:
        assert textwrap.indent(graph, " " * 6) in text
    assert "graph:\n" not in explain(MODEL)


def test_a_spelled_out_layer_norm_is_one_node():
    graph = Graph()
    x, last = graph.input([2, 8]), graph.constant([-1], "int32")

    def mean(tensor):
        return graph.node("MEAN", [tensor, last], [2, 1], table="Reducer", keepDims=True)

    centred = graph.node("SUB", [x, mean(x)], [2, 8], table="Sub")
    variance = mean(graph.node("SQUARE", [centred], [2, 8]))
    padded = graph.node("ADD", [variance, graph.constant(1e-5)], [2, 1], table="Add")
    factor = graph.node("RSQRT", [padded], [2, 1])
    result = graph.node("MUL", [centred, factor], [2, 8], table="Mul")
    Path("norm.tflite").write_bytes(encode(graph.giving(result)))
    (step,) = main_steps("norm.tflite", "--device", "cpu")
    assert [command["name"].split()[0] for command in step["commands"]] == ["LAYER_NORM"]
    assert step["graph"].count("= layer_norm") == 1 and "rsqrt" not in step["graph"]
    (plain,) = main_steps("norm.tflite", "--device", "reference")
    assert "rsqrt" in plain["graph"]


@pytest.mark.parametrize("flag", ["--json", "--graph"])
def test_dot_excludes_the_other_forms(flag):
    assert run(NNHAL, "explain", MODEL, flag, "--dot").returncode == 2


def test_a_recurrent_model_is_compiled_with_its_trip_count(test_data):
    model = test_data / "models/gru_while/model.tflite"
    (loop,) = [loop for step in main_steps(model) for loop in step["loops"]]
    assert loop["treatment"] in ("repeated", "unrolled")
    assert loop["trip_count"] > 1
    assert f"{loop['treatment']}, trip count {loop['trip_count']}" in explain(model)
    (plain,) = [
        loop for step in main_steps(model, "--device", "reference") for loop in step["loops"]
    ]
    assert plain["treatment"] == "interpreted"
