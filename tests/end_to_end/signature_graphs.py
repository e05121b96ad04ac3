"""Files with several signatures, as converters write them."""

from typing import Any

import numpy as np
from import_graphs import F, I, call, reals, taking
from tflite_files import Graph, encode

ROW = (F, (3,))


def handle(graph: Graph, name: str) -> int:
    return graph.apply("VAR_HANDLE", [], "resource", (), "VarHandle", container="", sharedName=name)


def read(graph: Graph, name: str, value: Any = ROW) -> int:
    return graph.apply("READ_VARIABLE", [handle(graph, name)], *value)


def assign(graph: Graph, name: str, value: int) -> None:
    graph.node("ASSIGN_VARIABLE", [handle(graph, name), value], [])


def entry(initializer: int | None, **inputs: Any) -> tuple[Graph, list[int]]:
    graph, tensors = taking(*inputs.values())
    graph.input_names = list(inputs)
    for tensor, name in zip(tensors, inputs, strict=True):
        graph.tensors[tensor].name = f"serving_{name}:0"
    if initializer is not None:
        graph.node("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=initializer)
    return graph, tensors


def giving(graph: Graph, **outputs: int) -> Graph:
    graph.outputs, graph.output_names = list(outputs.values()), list(outputs)
    for i, tensor in enumerate(graph.outputs):
        graph.tensors[tensor].name = f"PartitionedCall:{i}"
    return graph


def accumulator(*more: Graph) -> bytes:
    """Signatures that write, only read, overwrite and do not touch "sum". "gain" stays constant."""
    first = Graph()
    assign(first, "sum", first.constant([1, 2, 3], F))
    assign(first, "gain", first.constant([2, -1, 0.5], F))

    add, [x] = entry(0, x=ROW)
    total = add.apply("ADD", [read(add, "sum"), x], *ROW, "Add")
    assign(add, "sum", total)

    get, [x] = entry(0, x=ROW)
    scaled = get.apply("MUL", [read(get, "sum"), read(get, "gain")], *ROW, "Mul")
    shifted = get.apply("ADD", [scaled, x], *ROW, "Add")

    put, [x] = entry(0, x=ROW)
    assign(put, "sum", x)

    negate, [y] = entry(None, x=ROW)
    graphs = {
        "add": giving(add, y=total),
        "get": giving(get, y=shifted),
        "put": giving(put, y=put.apply("ABS", [x], *ROW)),
        "negate": giving(negate, y=negate.apply("NEG", [y], *ROW)),
        **{f"more_{i}": graph for i, graph in enumerate(more)},
    }
    return encode(first, *graphs.values(), signatures={k: i + 1 for i, k in enumerate(graphs)})


def growing_list() -> bytes:
    """One signature appends to a variable, and the other reads it inside an IF."""
    any_row = (F, (-1,))
    first = Graph()
    assign(first, "list", first.constant([9], F))

    push, [x] = entry(0, x=ROW)
    parts = [read(push, "list", any_row), x]
    longer = push.apply("CONCATENATION", parts, *any_row, "Concatenation")
    assign(push, "list", longer)

    dump, [flag] = entry(0, x=("bool", ()))
    [listed] = call(dump, [flag, flag], [any_row], thenSubgraphIndex=3, elseSubgraphIndex=4)
    then, other = (taking(("bool", ()))[0] for _ in range(2))
    then.outputs = [read(then, "list", any_row)]
    other.outputs = [other.apply("NEG", [read(other, "list", any_row)], *any_row)]
    graphs = giving(push, y=push.apply("ABS", [x], *ROW)), giving(dump, y=listed)
    return encode(first, *graphs, then, other, signatures={"push": 1, "dump": 2})


def mailbox() -> bytes:
    """Its variable has no first value."""
    send, [x] = entry(None, x=ROW)
    assign(send, "letter", x)
    receive, [y] = entry(None, x=ROW)
    total = receive.apply("ADD", [read(receive, "letter"), y], *ROW, "Add")
    graphs = giving(receive, y=total), giving(send, y=send.apply("ABS", [x], *ROW))
    return encode(*graphs, signatures={"receive": 0, "send": 1})


def parcel_box(sizes: list[int]) -> bytes:
    """Its variable has no first value, and the signature that comes first leaves its size open."""
    any_row = (F, (-1,))
    receive, _ = entry(None, x=ROW)
    negated = receive.apply("NEG", [read(receive, "parcel", any_row)], *any_row)
    graphs = {"receive": giving(receive, y=negated)}
    for size in sizes:
        send, [x] = entry(None, x=(F, (size,)))
        assign(send, "parcel", x)
        graphs[f"send_{size}"] = giving(send, y=send.apply("ABS", [x], F, (size,)))
    return encode(*graphs.values(), signatures={key: i for i, key in enumerate(graphs)})


def two_totals() -> bytes:
    """In "named", the total is "cache". In "unnamed", only the tensor has that word."""
    graphs = []
    for name, tensor_name in (("cache", "total:0"), ("args_1", "kv_cache:0")):
        graph, [x, total] = entry(None, **{"x": ROW, name: ROW})
        graph.tensors[total].name = tensor_name
        added = graph.apply("ADD", [total, x], *ROW, "Add")
        graphs.append(giving(graph, y=graph.apply("NEG", [added], *ROW), **{name: added}))
    return encode(*graphs, signatures={"named": 0, "unnamed": 1})


def difference(first: str, second: str, key: str = "serving_default") -> bytes:
    graph, [a, b] = entry(None, **{first: ROW, second: ROW})
    results = {"差": graph.apply("SUB", [a, b], *ROW, "Sub"), "a b": graph.apply("NEG", [a], *ROW)}
    return encode(giving(graph, **results), signatures={key: 0})


def unsupported() -> Graph:
    graph, [x] = entry(None, x=ROW)
    return giving(graph, y=graph.apply("MyOperator", [x], *ROW))


def two_products(size: int) -> bytes:
    """Both signatures multiply by the same weights, which the file holds once."""
    graphs = []
    for rows in (1, 4):
        graph, [x] = entry(None, x=(F, (rows, size)))
        weights = (
            graph.constant(reals(size, size), F) if rows == 1 else graph.tensor(F, (size, size))
        )
        graph.tensors[weights].buffer = 1
        product = graph.apply(
            "FULLY_CONNECTED", [x, weights, -1], F, (rows, size), "FullyConnected"
        )
        graphs.append(giving(graph, y=product))
    return encode(*graphs, signatures={"one": 0, "four": 1})


def sentence_encoder() -> bytes:
    """It knows 10 words and 4 positions. The mask only scales."""
    graph, [ids, mask] = entry(None, input_ids=(I, (1, -1)), mask=(F, (1, -1, 1)))

    def lookup(name: str, rows: int, indices: int, shape: Any) -> int:
        table = graph.constant(reals(rows, 8), F)
        found = graph.apply("GATHER", [table, indices], F, shape, "Gather")
        graph.tensors[found].name = name
        return found

    words = lookup("embeddings/words", 10, ids, (1, -1, 8))
    shape = graph.apply("SHAPE", [ids], I, (2,), "Shape", outType=2)
    length = graph.apply("GATHER", [shape, graph.constant(1)], I, (), "Gather")
    counted = graph.apply("RANGE", [graph.constant(0), length, graph.constant(1)], I, (-1,))
    positions = lookup("a/long/path/" * 20 + "embeddings/positions", 4, counted, (-1, 8))
    total = graph.apply("ADD", [words, positions], F, (1, -1, 8), "Add")
    masked = graph.apply("MUL", [total, mask], F, (1, -1, 8), "Mul")
    return encode(giving(graph, y=masked), signatures={"serving_default": 0})


def sentence(*ids: int) -> list[Any]:
    return [np.int32([ids]), np.ones((1, len(ids), 1), F)]
