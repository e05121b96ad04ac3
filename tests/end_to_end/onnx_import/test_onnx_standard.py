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
from onnx_cases import CASES
from onnx_files import node_case, reals, run_onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from programs import ROOT
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")


def rows_under(heading: str) -> list[list[str]]:
    """The cells of the table in that section of the manual."""
    section = (ROOT / "docs/onnx.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| ")][1:]


def listed_operators() -> set[tuple[str, str]]:
    return {
        (domain, name)
        for _, standard, microsoft in rows_under("Operators")
        for domain, cell in (("", standard), ("com.microsoft", microsoft))
        for name in re.findall(r"\w+", cell)
    }


def refusal_of(domain: str, name: str, opset: int, inputs: int, **attributes: Any) -> str:
    operator = f"{domain}.{name}" if domain else name
    case = node_case(operator, *[reals(1)] * inputs, opset=opset, **attributes)
    try:
        nnhal.load(case.model.SerializeToString(), cache=False).close()
    except nnhal.Error as error:
        return str(error)
    return ""


def test_the_manual_lists_the_operators_that_are_imported() -> None:
    known = {(schema.domain, schema.name) for schema in get_all_operator_schema()}
    known |= {(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()}
    imported = {each for each in known if "unsupported operator" not in refusal_of(*each, 23, 0)}
    assert imported == listed_operators()


def test_each_has_a_case() -> None:
    models = (case.model for cases in CASES.values() for case in cases)
    text = "".join(map(onnx.printer.to_text, models))
    tested = set(re.findall(r"= (?:(com\.microsoft)\.)?(\w+) ", text))
    assert listed_operators() - tested == set()


def test_every_attribute_since_opset_7_is_known() -> None:
    listed, unknown = listed_operators(), []
    for schema in onnx.defs.get_all_schemas_with_history():
        opset = max(schema.since_version, 7)
        if (schema.domain, schema.name) not in listed:
            continue
        if onnx.defs.get_schema(schema.name, opset).since_version != schema.since_version:
            continue
        attributes = {name: 0 for name in schema.attributes if "value_string" not in name}
        error = refusal_of("", schema.name, opset, schema.min_input, **attributes)
        if re.search(r'attribute "\w+" is not supported', error):
            unknown.append(f"{schema.name} {opset}: {error}")
    assert unknown == []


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
    if re.match("test_(bernoulli|training_dropout(?!_zero))", case.name):
        return True
    if got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, case.rtol, max(case.atol, 1e-5), equal_nan=True)


def is_right(results: Any, inputs: list[Any], expected: list[Any], case: Any) -> bool:
    """One test expects what only the package's own evaluator gives."""
    if all(agrees(*pair, case) for pair in zip(results, expected, strict=True)):
        return True
    feeds = {value.name: array for value, array in zip(case.model.graph.input, inputs, strict=True)}
    peers = run_onnxruntime(case.model.SerializeToString(), feeds)
    return all(agrees(*pair, case) for pair in zip(results, peers, strict=True))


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
            if is_right(results, inputs, expected, case):
                passed += 1
            else:
                wrong.append(f"{name} on {device}")

    assert passed > 0 and wrong == []
    patterns = re.findall(r"`(.+?)`", "".join(row[0] for row in rows_under("The standard's tests")))
    listed = {
        pattern: [name for name in refused if fnmatchcase(name, pattern)] for pattern in patterns
    }
    assert [pattern for pattern, names in listed.items() if not names] == []
    known = {name for names in listed.values() for name in names}
    assert {name: why for name, why in refused.items() if name not in known} == {}
