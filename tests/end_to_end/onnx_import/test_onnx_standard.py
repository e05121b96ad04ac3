"""The standard's own tests and schemas, which come with the onnx package, beside the manual."""

import re
import warnings
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from programs import ROOT
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")


def first_column(heading: str) -> list[str]:
    """The words in backticks there, in the table of a section of the manual."""
    section = (ROOT / "docs/onnx.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\|([^|]*)\|", section, re.MULTILINE)
    return re.findall(r"`([^`]+)`", " ".join(cells))


def arrays_of(values: list[Any]) -> list[Any] | None:
    """None unless NumPy has a type of its own for each."""
    arrays = [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]
    if not all(isinstance(each, np.ndarray | np.generic) for each in arrays):
        return None
    is_plain = all(each.dtype.kind in "biuf" and each.dtype.isbuiltin == 1 for each in arrays)
    return list(map(np.asarray, arrays)) if is_plain else None


def agrees(got: Any, wanted: Any, case: Any) -> bool:
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, case.rtol, max(case.atol, 1e-5), equal_nan=True)


def test_each_case_passes_unless_the_manual_lists_it_as_refused() -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    passed, wrong, refused = 0, [], {}
    for case in cases:
        name = case.name.removeprefix("test_")
        inputs, expected = map(arrays_of, case.data_sets[0])
        # An expanded one repeats another, with the operator's definition in its place.
        if inputs is None or expected is None or "expanded" in name:
            continue
        for device in ("reference", "cpu"):
            try:
                with nnhal.load(
                    case.model.SerializeToString(), device=device, cache=False
                ) as model:
                    results = model.run(inputs)
            except nnhal.Error as error:
                refused[name] = str(error)
                continue
            if all(agrees(*pair, case) for pair in zip(results, expected, strict=True)):
                passed += 1
            else:
                wrong.append(f"{name} on {device}")

    assert passed > 0 and wrong == []
    patterns = first_column("The standard's tests")
    listed = {
        pattern: [name for name in refused if fnmatchcase(name, pattern)] for pattern in patterns
    }
    assert [pattern for pattern, names in listed.items() if not names] == []
    known = {name for names in listed.values() for name in names}
    assert {name: why for name, why in refused.items() if name not in known} == {}
