"""Reduced precision, from the command line and from Python."""

import json

import numpy as np
import pytest
from known_answers import SAMPLE
from programs import NNHAL, output_of, run
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, encode

# isort: split
import nnhal


def test_the_commands_take_it() -> None:
    picture = SAMPLE.with_name("digit.png")
    results = [
        output_of(NNHAL, "run", SAMPLE, picture, "--precision", precision)
        for precision in ("exact", "reduced")
    ]
    assert results[0] == results[1]  # The sample is quantized.
    bench = output_of(NNHAL, "bench", SAMPLE, "--precision=reduced", "--runs=1", "--json")
    assert json.loads(bench)["runs"] == 1
    assert "CONV_2D" in output_of(NNHAL, "explain", SAMPLE, "--precision=reduced")
    done = run(NNHAL, "run", SAMPLE, picture, "--precision=half")
    assert done.returncode == 2 and "exact,reduced" in done.stderr


def test_python_takes_either_precision_at_other_shapes(target: str) -> None:
    graph = Graph()
    x = graph.input("float32", (1, 3), shapeSignature=[-1, 3])
    graph.outputs = [graph.apply("MUL", [x, x], "float32", (-1, 3))]

    for precision in ("exact", "reduced"):
        model = nnhal.load(encode(graph), precision=precision, target=target, input_shapes=[(2, 3)])
        np.testing.assert_array_equal(model(np.full((2, 3), 3, np.float32)), np.full((2, 3), 9))
    with pytest.raises(nnhal.InvalidArgumentError, match=r"precision must be one of .*'half'"):
        nnhal.load(SAMPLE, precision="half")
