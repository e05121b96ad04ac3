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


def chain(length: int, body: str, last: str = "b = Neg(a)") -> bytes:
    links = (function(f"F{i}", body.format(f"local.F{i + 1}")) for i in range(length))
    return with_functions(*links, function(f"F{length}", last))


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


def claiming_bytes() -> bytes:
    """The second tensor has a number in place of its raw data."""
    first = numpy_helper.from_array(np.float32([1]), "v").SerializeToString()
    second = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1]).SerializeToString()
    more = field(7, field(5, first) + field(5, second + bytes([9 << 3, 0])))
    return graph("g (float[2] x) => (y) { y = Add(x, w) }") + more


def sparse(size: int, count: int = 1) -> bytes:
    model = parse("g (float[1] x) => (y) { y = Add(x, w) }")
    values, places = map(numpy_helper.from_array, (np.ones(count, "f"), np.zeros(count, int)))
    values.name = "w"
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [size]))
    return model.SerializeToString()


def graph(text: str, **constants: object) -> bytes:
    return parse(text, **constants).SerializeToString()


def sharing_external_values() -> bytes:
    """Each is sparse, and as dense as it may be for nothing if its values counted each time."""
    count = 1 << 18
    Path("zeros").write_bytes(bytes(8 * count))
    values = TensorProto(data_type=TensorProto.FLOAT, dims=[count], data_location="EXTERNAL")
    values.external_data.add(key="location", value="zeros")
    places = TensorProto()
    places.CopyFrom(values)
    places.data_type = TensorProto.INT64
    model = parse("g (float[1] x) => (x) {}")
    model.graph.sparse_initializer.extend(
        [helper.make_sparse_tensor(values, places, [8 * count])] * 1000
    )
    return model.SerializeToString()


def overlapping(count: int) -> bytes:
    Path("zeros").write_bytes(bytes(2 << 20))
    model = parse("g (float[1] x) => (y) { y = Sum(x) }")
    for i in range(count):
        tensor = model.graph.initializer.add(
            name=f"w{i}", data_type=TensorProto.FLOAT, dims=[1 << 18], data_location="EXTERNAL"
        )
        tensor.external_data.add(key="location", value="./" * i + "zeros")
        tensor.external_data.add(key="offset", value=str(i))
        model.graph.node[0].input.append(tensor.name)
    return model.SerializeToString()


def nested(depth: int, level: str) -> bytes:
    """`level` gives y{i} from `inner`, which gives y{j}."""
    inner = f"y{depth} = Neg(x)"
    for i in reversed(range(depth)):
        inner = level.format(i=i, j=i + 1, inner=inner)
    return graph(f"g (int64 m, bool c, float[2] x) => (y0) {{ {inner} }}")


LISTING = 'y{i} = Loop(m, "") <body = b(i{i}, go{i}) => (go{i}, y{j}) {{ {inner} }}>'
STOPPING = "y{i} = Loop(m, c) <body = b(i{i}, go{i}) => (c, y{j}) {{ {inner} }}>"
GROWING = """y{i} = Loop(m, "", x) <body = b(i{i}, go{i}, v{i}) => (go{i}, w{i}) {{
    {inner} w{i} = Concat<axis = 0>(v{i}, y{j}) }}>"""
HALF_INVALID = """d{i} = Greater(m, m)
    y{i} = If(d{i}) <then_branch = a() => (y{j}) {{ {inner} }},
                     else_branch = b() => (z{i}) {{ z{i} = Not(x) }}>"""
ENDLESS = """g (float[1] x) => (y) {
    list = SequenceConstruct(x)
    last = Loop("", "", list) <body = b(i, go, s) => (go, s) {}>
    y = ConcatFromSequence<axis = 0>(last) }"""
LONG_NAME = "n" * (1 << 20)
TOO_MANY_STEPS = "steps, the limit for this file"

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
    "fewer doubling calls": (lambda: chain(17, "c = {0}(a) b = {0}(c)"), TOO_MANY_STEPS),
    "a long name in many calls": (
        lambda: chain(13, "c = {0}(a) b = {0}(c)", f"{LONG_NAME} = Neg(a) b = Neg({LONG_NAME})"),
        TOO_MANY_STEPS,
    ),
    "loops with scan outputs": (lambda: nested(12, LISTING), TOO_MANY_STEPS),
    "loops that may stop": (lambda: nested(12, STOPPING), TOO_MANY_STEPS),
    "loops whose values grow": (lambda: nested(24, GROWING), TOO_MANY_STEPS),
    "branches that are invalid": (lambda: nested(24, HALF_INVALID), TOO_MANY_STEPS),
    "a loop that never ends unrolling": (lambda: graph(ENDLESS), TOO_MANY_STEPS),
    "deep graphs": (lambda: nested_graphs(5000), "nest deeper than the limit of 32"),
    "empty nodes": (
        lambda: b"\x08\x08" + field(7, field(1, b"") * 5_000_000),
        "reading the graph would take more than",
    ),
    "weights that are absent": (lambda: declaring(1 << 29), "needs 2147483648 bytes, got 4"),
    "a size that overflows": (lambda: declaring(1 << 62, 1 << 62), "outside 0 to 2147483647"),
    "a negative size": (lambda: declaring(-1), "-1"),
    "sparse weights": (lambda: sparse(1 << 29), "above the limit of 64 MiB"),
    "repeated sparse values": (lambda: sparse(1, count=2), "more values than elements"),
    "shared sparse values": (sharing_external_values, "above the limit of 64 MiB"),
    "overlapping weights": (lambda: overlapping(1000), "overlap by more than 64 MiB"),
    "another tensor's bytes": (claiming_bytes, "damaged"),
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


@pytest.mark.parametrize("level", [LISTING, STOPPING, GROWING], ids=["lists", "stops", "grows"])
def test_three_nested_loops_are_within_the_limit(level: str) -> None:
    Path("model.onnx").write_bytes(nested(3, level))
    done = run(NNHAL, "validate", "model.onnx")
    assert done.returncode == 0, done.stderr
