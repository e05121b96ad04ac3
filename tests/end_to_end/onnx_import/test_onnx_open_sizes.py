"""What the importer knows of shapes that a model computes from open sizes."""

import pytest
from onnx_files import parse
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

CONSTANTS = {"zero": [0], "one": [1], "two": [2], "last": [-1], "far": [-9], "pairs": [-1, 2]}


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        ("shape = Mul(sizes, two)", (None, 12, 8)),
        ("shape = Slice(sizes, last, far, zero, last)", (4, 6, None)),
        ("narrow = Cast<to = 6>(sizes) shape = Cast<to = 7>(narrow)", (None, 6, 4)),
        ("a, b = Split<num_outputs = 2>(sizes) shape = Concat<axis = 0>(b, a)", (4, None, 6)),
        ("is_last = Equal(sizes, last) shape = Where(is_last, one, two)", (2, 2, 2)),
        (
            """four = Concat<axis = 0>(sizes, two)
               rows = Reshape(four, pairs)
               columns = Transpose(rows)
               shape = Reshape(columns, last)""",
            (None, 4, 6, 2),
        ),
    ],
)
def test_a_known_size_stays_known(nodes: str, shape: tuple[int | None, ...]) -> None:
    text = f"g (float[n, 6, 4] x) => (y) {{ sizes = Shape(x) {nodes} y = ConstantOfShape(shape) }}"
    with nnhal.load(parse(text, **CONSTANTS).SerializeToString(), cache=False) as model:
        assert model.outputs[0].shape_signature == shape
