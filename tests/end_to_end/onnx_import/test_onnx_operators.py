"""Each operator, beside ONNX Runtime."""

import re

import pytest
from onnx_cases import CASES, REFUSED
from onnx_files import Case, assert_same
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")


def load(case: Case, is_fixed: bool, device: str) -> nnhal.Model:
    shapes = [values.shape for values in case.inputs] if is_fixed else None
    file = case.model.SerializeToString()
    return nnhal.load(file, device=device, input_shapes=shapes, fix_shapes=is_fixed, cache=False)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=f"{name}-{case.name}") for name in CASES for case in CASES[name]],
)
def test_agrees_with_sizes_fixed_and_open(case: Case) -> None:
    expected = case.expected()
    for is_fixed in (True, False):
        for device in ("reference", "cpu"):
            with load(case, is_fixed, device) as model:
                print(f"On {device}, with sizes {'fixed' if is_fixed else 'open'}")
                assert_same(model.run(case.inputs), expected, case.tolerance)


@pytest.mark.parametrize(
    ("case", "words"),
    [pytest.param(*row, id=f"{name}-{row[0].name}") for name in REFUSED for row in REFUSED[name]],
)
def test_a_refusal_names_its_cause(case: Case, words: str) -> None:
    with pytest.raises(nnhal.Error, match=re.escape(words)):
        load(case, is_fixed=True, device="cpu").run(case.inputs)
