"""`--shape`, and what the commands say of the shapes that they used."""

import json
from pathlib import Path

import numpy as np
import pytest
from import_graphs import F, reals, taking
from programs import NNHAL, ROOT, run
from tflite_files import encode, save

pytestmark = pytest.mark.usefixtures("shared_target")


@pytest.fixture(autouse=True)
def _model(_own_folders: None) -> None:
    """Multiplies "a=b" of [?, 3] by a second input of [3, 2]."""
    graph, inputs = taking((F, (-1, 3)), (F, (3, 2)))
    graph.tensors[0].name = "a=b"
    graph.outputs = [graph.apply("BATCH_MATMUL", inputs, F, (-1, 2), "BatchMatMul")]
    save(encode(graph), [reals(4, 3), reals(3, 5)])


def output_of(command: str, *flags: str, model: str = "model.tflite") -> str:
    done = run(NNHAL, command, model, *flags, *(["--runs", "1"] if command == "bench" else []))
    assert done.returncode == 0, done.stderr
    return str(done.stdout)


@pytest.mark.parametrize("command", ["bench", "explain"])
def test_says_which_shape_it_used(command: str) -> None:
    assert " a=b=1x3 (the file's default; --shape sets another)\n" in output_of(command)
    flags = ["--shape", "a=b=16x3", "--shape", "1=3x7"]
    lines = [line.split() for line in output_of(command, *flags).splitlines()]
    assert ["shape", "a=b=16x3"] in lines and ["shape", "1=3x7"] in lines
    assert json.loads(output_of(command, "--json", *flags[:2]))["shapes"] == [
        {"name": "a=b", "shape": [16, 3], "from": "flag"},
        {"name": "", "shape": [3, 2], "from": "model"},
    ]


def test_compiles_for_that_shape() -> None:
    assert "f32[16, 2]" in output_of("explain", "--graph", "--shape", "0=16x3")
    assert "output 0: float32 [?, 2]" in output_of("validate")
    assert "output 0: float32 [1, ?]" in output_of("validate", "--shape", "1=3x?")
    assert "output 0: float32 [0, 2]" in output_of("validate", "--shape", "0=0x3")


def test_lets_a_file_override_a_fixed_size() -> None:
    files = ["input_0.npy", "input_1.npy"]
    assert "expected float32 [3, 2]" in run(NNHAL, "run", "model.tflite", *files).stderr
    output_of("run", *files, "--shape", "1=3x?", "--output-dir", ".")
    np.testing.assert_allclose(np.load("output_0.npy"), reals(4, 3) @ reals(3, 5), atol=1e-6)


def test_seeds_the_input_that_no_file_gives() -> None:
    report = json.loads(output_of("bench", "input_0.npy", "--shape", "1=3x9", "--json"))
    used = [(shape["shape"], shape["from"]) for shape in report["shapes"]]
    assert used == [([4, 3], "file"), ([3, 9], "flag")]


def test_asks_for_a_shape_where_the_default_cannot_run() -> None:
    graph, (x,) = taking((F, (1, -1, -1, 1)))
    window = {"padding": 1, "strideW": 1, "strideH": 1, "filterWidth": 3, "filterHeight": 3}
    graph.outputs = [graph.apply("MAX_POOL_2D", [x], F, (1, -1, -1, 1), "Pool2D", **window)]
    save(encode(graph), [])
    assert "needs a file or --shape" in run(NNHAL, "bench", "model.tflite").stderr
    assert output_of("explain").startswith("shape 0=1x?x?x1 (open, until --shape sets one)\n")
    assert " 0=1x8x8x1\n" in output_of("bench", "--shape", "1x8x8x1")
    picture = str(ROOT / "client/sample/digit.png")
    assert "float32 [1, 7, 3, 1]" in output_of("run", picture, "--shape", "1x9x5x1")


def test_fills_in_what_a_message_leaves_open() -> None:
    operand = "operands { type: TENSOR_FLOAT32 dimensions: [0, 2] lifetime: SUBGRAPH_%s }"
    operation = "operations { type: NEG inputs: 0 outputs: 1 } inputs: 0 outputs: 1"
    Path("m").write_text(f"main {{ {operand % 'INPUT'} {operand % 'OUTPUT'} {operation} }}")
    assert "float32 [5, 2]" in output_of("run", "--shape", "5x2", model="m")
    assert "cannot be given another shape" in run(NNHAL, "run", "m", "--shape", "5x3").stderr


@pytest.mark.parametrize(
    ("shapes", "status", "message"),
    [
        (["a=4,3"], 2, 'expected the form NAME=1x128, got "a=4,3"'),
        (["a=4x"], 2, "expected the form"),
        (["a=-1x3"], 2, "expected the form"),
        (["4x3"], 1, "the model has 2 inputs, so --shape must name one"),
        (["c=4x3"], 1, 'there is no input "c" among "a=b", 1'),
        (["0=4x3", "a=b=4x3"], 1, '--shape names input 0 "a=b" twice'),
        (["0=4x5"], 1, 'cannot take input 0 "a=b" as [4, 5]: node 0 (BATCH_MATMUL)'),
    ],
)
def test_names_the_fault(shapes: list[str], status: int, message: str) -> None:
    done = run(NNHAL, "bench", "model.tflite", *(f"--shape={shape}" for shape in shapes))
    assert done.returncode == status and message in done.stderr, done.stderr
