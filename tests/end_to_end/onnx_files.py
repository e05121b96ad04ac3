"""Writes small ONNX models, and compares our results with ONNX Runtime's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

IR_VERSION = 13
_random = np.random.default_rng(1)


def reals(*shape: int, low: float = -2, high: float = 2, dtype: Any = np.float32) -> Any:
    return np.asarray(_random.uniform(low, high, shape), dtype)


def integers(*shape: int, low: int = 0, high: int = 10, dtype: Any = np.int64) -> Any:
    """They are below `high`."""
    return np.asarray(_random.integers(low, high, shape), dtype)


def _array(values: Any) -> Any:
    """Python's own numbers become int64 and float32."""
    array = np.asarray(values)
    is_plain = not isinstance(values, np.ndarray | np.generic)
    return array.astype(np.float32) if is_plain and array.dtype.kind == "f" else array


@dataclass
class Const:
    """An initializer. `values` may be a TensorProto, for a type that NumPy lacks."""

    values: Any

    def named(self, name: str) -> onnx.TensorProto:
        if not isinstance(self.values, onnx.TensorProto):
            return numpy_helper.from_array(_array(self.values), name)
        tensor = onnx.TensorProto(name=name)
        tensor.MergeFrom(self.values)
        tensor.name = name
        return tensor


@dataclass
class Fixed:
    """An input whose sizes the file fixes along `axes`, by default all. Any other size is open."""

    values: Any
    axes: Sequence[int] | None = None


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[Any]
    tolerance: float = 1e-5  # Absolute plus relative. Integers may be off by its whole part.
    # "onnxruntime", or "standard" for the onnx package's evaluator, or else the outputs themselves.
    oracle: str | list[Any] = "onnxruntime"

    def expected(self) -> list[Any]:
        if not isinstance(self.oracle, str):
            return [_array(values) for values in self.oracle]
        if self.oracle == "standard":
            return ReferenceEvaluator(self.model).run(None, self.feeds())
        return run_onnxruntime(self.model.SerializeToString(), self.feeds())

    def feeds(self) -> dict[str, Any]:
        names = [value.name for value in self.model.graph.input]
        return dict(zip(names, self.inputs, strict=True))


def node_case(
    operator: str,
    *inputs: Any,
    opset: int = 23,
    outputs: int = 1,
    note: str = "",
    tolerance: float = 1e-5,
    oracle: str | list[Any] = "onnxruntime",
    **attributes: Any,
) -> Case:
    """One node, such as of "com.microsoft.Gelu". An input is an array, Fixed, Const or None."""
    domain, _, op_type = operator.rpartition(".")
    names = ["" if given is None else f"x{i}" for i, given in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op_type, names, results, domain=domain, **attributes)
    graph = helper.make_graph([node], "case", [], map(helper.make_empty_tensor_value_info, results))
    arrays = []
    for name, given in zip(names, inputs, strict=True):
        if isinstance(given, Const):
            graph.initializer.append(given.named(name))
        elif given is not None:
            fixed = given if isinstance(given, Fixed) else Fixed(given, axes=())
            arrays.append(array := _array(fixed.values))
            shape = [
                size if fixed.axes is None or axis in fixed.axes else None
                for axis, size in enumerate(array.shape)
            ]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
    opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid(domain, 1)] * bool(domain)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return Case(f"{operator}-{opset}-{note}", model, arrays, tolerance, oracle)


def parse(text: str, opset: int = 23, **constants: Any) -> onnx.ModelProto:
    """A graph in ONNX's textual syntax, and any functions after it, with these initializers."""
    opsets = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = parser.parse_model(f"<ir_version: {IR_VERSION}, opset_import: [{opsets}]> {text}")
    model.graph.initializer.extend(Const(values).named(name) for name, values in constants.items())
    return model


def graph_case(name: str, model: onnx.ModelProto, *inputs: Any, **options: Any) -> Case:
    return Case(name, model, [_array(values) for values in inputs], **options)


def run_onnxruntime(model: Any, feeds: dict[str, Any]) -> list[Any]:
    """On its CPU, with each node as the file has it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(None, feeds)


def assert_same(results: Sequence[Any], expected: Sequence[Any], tolerance: float = 1e-5) -> None:
    for i, (got, wanted) in enumerate(zip(results, map(np.asarray, expected), strict=True)):
        where = f"output {i}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=where)
        elif tolerance >= 1:
            np.testing.assert_allclose(got.astype(int), wanted, 0, tolerance, err_msg=where)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=where)
