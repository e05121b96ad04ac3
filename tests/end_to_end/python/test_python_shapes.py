"""One Python model serves every shape, and holds nothing of its file."""

import json
from pathlib import Path

import numpy as np
import pytest
import python_package  # noqa: F401
from programs import NNHAL, output_of
from tiny_graphs import Graph, encode, mean_colour, row_sums

# isort: split
import nnhal


def served_models() -> list[dict]:
    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    return [model for client in daemon["clients"] for model in client["models"]]


@pytest.mark.usefixtures("target")
def test_each_call_is_one_run_of_one_model():
    graph = Graph()
    mask = graph.input([-1], "bool")
    outputs = graph.node("WHERE", [mask], [-1, 1], "int64"), graph.node("CAST", [mask], [-1])
    sizes = (1, 3000, 0, 7, 50_000, 51_000)
    with nnhal.load(encode(graph.giving(*outputs))) as model:
        for size in sizes:
            found, ones = model(np.ones(size, bool))
            assert (found.sum(), ones.sum()) == (sum(range(size)), size)
        assert [each["runs"] for each in served_models()] == [len(sizes)]
        with pytest.raises(nnhal.InvalidArgumentError, match="output 0 has no fixed shape"):
            model.execution([(4,)])
        execution = model.execution([(4,)], [(2, 1), None])
        execution.inputs[0][...] = [0, 1, 0, 1]
        assert [each.tolist() for each in execution.run()] == [[[1], [3]], [0, 1, 0, 1]]


def test_input_shapes_sets_defaults_and_opens_sizes():
    def shapes(model):
        return model.inputs[0].shape, model.inputs[0].shape_signature

    assert shapes(nnhal.load(row_sums(), input_shapes=[None])) == ((1, 3), (None, 3))
    assert shapes(nnhal.load(row_sums(), fix_shapes=True)) == ((1, 3), (1, 3))
    model = nnhal.load(row_sums(), input_shapes=[(5, 3)])
    assert shapes(model) == ((5, 3), (None, 3))
    assert (model.execution().run()[0].shape, model(np.ones((7, 3))).shape) == ((5, 1), (7, 1))
    model = nnhal.load(mean_colour(), input_shapes=[(2, None, None, 3)])
    assert shapes(model) == ((2, 224, 224, 3), (2, None, None, 3))
    assert model(np.ones((2, 5, 4, 3))).tolist() == [[1, 1, 1]] * 2
    for message, wrong in {"size -1": [(-1, 3)], "1 input": [None, None]}.items():
        with pytest.raises(nnhal.InvalidArgumentError, match=message):
            nnhal.load(row_sums(), input_shapes=wrong)


def test_out_may_have_any_shape_that_the_outputs_get():
    model, out = nnhal.load(row_sums()), np.zeros((4, 1), np.float32)
    assert model(np.ones((4, 3)), out=out) is out and out.tolist() == [[6]] * 4
    with pytest.raises(nnhal.InvalidArgumentError, match=r"has shape \[2, 1\], but its array"):
        model(np.ones((2, 3)), out=out)


def test_a_model_maps_none_of_its_weights():
    def shared_bytes() -> int:
        maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
        ranges = [fields[0].split("-") for fields in maps if "memfd:" in " ".join(fields[5:])]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    graph = Graph()
    inputs = [graph.input([-1, 1024]), graph.constant(np.ones((1024, 1024))), -1]
    product = graph.node("FULLY_CONNECTED", inputs, [-1, 1024], table="FullyConnected")
    Path("model.tflite").write_bytes(encode(graph.giving(product)))
    before = shared_bytes()
    model = nnhal.load("model.tflite")
    execution = model.execution([(3, 1024)])
    assert (model(np.ones((2, 1024)))[0, 0], execution.run()[0].shape) == (1024, (3, 1024))
    assert shared_bytes() - before < 1 << 20
