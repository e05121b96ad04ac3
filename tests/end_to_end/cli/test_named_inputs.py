"""`NAME=FILE` on the command line."""

from pathlib import Path

import numpy as np
import pytest
from programs import NNHAL, output_of, run
from tflite_files import Graph, encode

pytestmark = pytest.mark.usefixtures("shared_target")


@pytest.fixture(autouse=True)
def _model(_own_folders: None) -> None:
    """Subtracts "b=c" from "a". The files hold 5, 2 and 5."""
    graph = Graph()
    inputs = [graph.input("float32", (1,), name=name) for name in ("a", "b=c")]
    graph.outputs = [graph.apply("SUB", inputs, "float32", (1,), "Sub")]
    Path("model.tflite").write_bytes(encode(graph))
    for name, value in {"5.npy": 5, "2.npy": 2, "1=5.npy": 5}.items():
        np.save(name, np.float32([value]))


@pytest.mark.parametrize(
    "arguments",
    [
        "b=c=2.npy a=5.npy",
        "2.npy a=5.npy",
        "1=2.npy 5.npy",
        "a=1=5.npy 2.npy",
        "1=5.npy 2.npy",  # A file has that name.
    ],
)
def test_a_file_goes_to_the_input_that_it_names(arguments: str) -> None:
    assert output_of(NNHAL, "run", "model.tflite", *arguments.split()).endswith("\n  3\n")


def test_an_input_with_a_shape_needs_no_file() -> None:
    output = output_of(NNHAL, "run", "model.tflite", "a=5.npy", "--shape", "1=1")
    assert 4 <= float(output.split()[-1]) <= 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("x=5.npy 2.npy", '"x=5.npy" is not a file: there is no input "x" among "a", "b=c"'),
        ("a=5.npy 0=2.npy", "two files name input 0"),
        ("a=5.npy", 'is input 1 "b=c", float32 [1]'),
        ("a=5.npy 2.npy 2.npy", "needs 2 inputs, got 3"),
        ("a=absent 2.npy", 'input 0 "a" from "absent": cannot open it'),
    ],
)
def test_names_the_fault(arguments: str, cause: str) -> None:
    done = run(NNHAL, "run", "model.tflite", *arguments.split())
    assert done.returncode == 1 and cause in done.stderr
