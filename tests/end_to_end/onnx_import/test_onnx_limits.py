"""Small files that ask for much. Each must be refused within a little memory and CPU time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_files import parse
from programs import NNHAL, run, sanitizers

CALLING = "g (float[2] x) => (y) { y = local.F0(x) }"


def function(name: str, body: str) -> str:
    return f'<domain: "local", opset_import: ["": 20, "local": 1]> {name} (a) => (b) {{ {body} }}'


def with_functions(*functions: str) -> bytes:
    return parse(CALLING + "\n".join(functions)).SerializeToString()


def chain(length: int, body: str) -> bytes:
    links = (function(f"F{i}", body.format(f"local.F{i + 1}")) for i in range(length))
    return with_functions(*links, function(f"F{length}", "b = Neg(a)"))


def field(number: int, content: bytes) -> bytes:
    size, head = len(content), bytearray([number << 3 | 2])
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content


def nested_graphs(depth: int) -> bytes:
    """By hand, since Python's protobuf stops early."""
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return b"\x08\x08" + field(7, graph)


def declaring(*dims: int) -> bytes:
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=dims, raw_data=b"1234")
    return parse("g (float[2] x) => (y) { y = Add(x, w) }", w=tensor).SerializeToString()


def sparse(size: int) -> bytes:
    model = parse("g (float[1] x) => (y) { y = Add(x, w) }")
    values, places = map(numpy_helper.from_array, (np.float32([1]), np.array([0])))
    values.name = "w"
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [size]))
    return model.SerializeToString()


def graph(text: str, **constants: object) -> bytes:
    return parse(text, **constants).SerializeToString()


FILES: dict[str, tuple[Callable[[], bytes], str]] = {
    "recursion": (lambda: with_functions(function("F0", "b = local.F0(a)")), "calls itself"),
    "mutual recursion": (
        lambda: with_functions(
            function("F0", "b = local.F1(a)"), function("F1", "b = local.F0(a)")
        ),
        "calls itself",
    ),
    "deep calls": (lambda: chain(3000, "b = {}(a)"), "nest deeper than the limit of 32"),
    "doubling calls": (lambda: chain(30, "c = {0}(a) b = {0}(c)"), "more than 1000000 nodes"),
    "deep graphs": (lambda: nested_graphs(5000), "nest deeper than the limit of 32"),
    "empty nodes": (
        lambda: b"\x08\x08" + field(7, field(1, b"") * 5_000_000),
        "reading the graph would take more than",
    ),
    "weights that are absent": (lambda: declaring(1 << 29), "needs 2147483648 bytes, got 4"),
    "a size that overflows": (lambda: declaring(1 << 62, 1 << 62), "outside 0 to 2147483647"),
    "a negative size": (lambda: declaring(-1), "-1"),
    "sparse weights": (lambda: sparse(1 << 29), "above the limit of 64 MiB"),
    "a huge input": (lambda: graph("g (float[99999, 99999] x) => (x) {}"), "above the limit"),
    "a huge result": (
        lambda: graph("g (float[1] x) => (y) { y = Expand(x, shape) }", shape=[1 << 30, 1 << 30]),
        "above the limit",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_is_refused_at_once(name: str) -> None:
    make, cause = FILES[name]
    Path("model.onnx").write_bytes(make())
    # A sanitizer maps far more than it uses.
    limits = [] if sanitizers() else ["prlimit", f"--as={512 << 20}", "--cpu=2"]
    done = run(*limits, NNHAL, "validate", "model.onnx")
    assert done.returncode == 1, done.stderr
    assert cause in done.stderr
