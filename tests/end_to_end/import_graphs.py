"""Models of several nodes or several graphs, in the forms that converters write."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_files import Graph, make

F = "float32"
I = "int32"  # noqa: E741
L = "int64"


@dataclass
class Example:
    graphs: list[Graph]
    runs: list[list[Any]]  # The inputs of each.
    kernels: str = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


def reals(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(F)


def taking(*inputs: tuple[str, tuple[int, ...]]) -> tuple[Graph, list[int]]:
    graph = Graph()
    for kind, shape in inputs:
        graph.input(kind, np.abs(shape).astype(int), shapeSignature=list(shape) or None)
    return graph, list(graph.inputs)


def call(graph: Graph, inputs: list[int], results: Any, **graphs: int) -> list[int]:
    """Adds an IF or a WHILE."""
    outputs = [
        graph.tensor(kind, np.abs(shape).astype(int), shapeSignature=list(shape) or None)
        for kind, shape in results
    ]
    table = "If" if "thenSubgraphIndex" in graphs else "While"
    graph.node(table.upper(), inputs, outputs, table, **graphs)
    return outputs


def counting_to(limit: int, *values: tuple[str, tuple[int, ...]]) -> Graph:
    """A condition that compares the first value with the one at `limit`."""
    graph, inputs = taking(*values)
    graph.outputs = [graph.apply("LESS", [inputs[0], inputs[limit]], "bool", ())]
    return graph


def increment(graph: Graph, counter: int) -> int:
    return graph.apply("ADD", [counter, graph.constant(1)], I, (), "Add")


def branches() -> Example:
    """One branch multiplies by weights. The other gives an input and a constant as they are."""
    values = [(F, (2, 3)), (F, (3, 3))]
    main, (flag, data) = taking(("bool", ()), values[0])
    then, (x, w) = taking(*values)
    product = then.apply("BATCH_MATMUL", [x, w], F, (2, 3), "BatchMatMul")
    then.outputs = [product, then.apply("SUM", [product, then.constant([0, 1])], F, (), "Reducer")]
    other, (x, _) = taking(*values)
    other.outputs = [x, other.constant(7, F)]
    arguments = [flag, data, main.constant(reals(3, 3), F)]
    main.outputs = call(
        main, arguments, [values[0], (F, ())], thenSubgraphIndex=1, elseSubgraphIndex=2
    )
    return Example([main, then, other], [[np.array(b), reals(2, 3)] for b in (True, False)])


def branches_of_constants() -> Example:
    """The branches differ in size, and no argument is left to pass."""
    main, (flag,) = taking(("bool", (1,)))
    graphs = [main]
    for copies in (1, 2):
        branch, (x,) = taking((F, (2,)))
        branch.outputs = [branch.apply("TILE", [x, branch.constant([copies])], F, (2 * copies,))]
        graphs.append(branch)
    results, indexes = [(F, (-1,))], {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    chosen = call(main, [flag, main.constant([1, 2], F)], results, **indexes)
    fixed = call(main, [main.constant(False, "bool"), main.constant([3, 4], F)], results, **indexes)
    main.outputs = chosen + fixed
    return Example(graphs, [[np.array([b])] for b in (True, False)])


def recurrence() -> Example:
    """Steps through a sequence, and writes each state into a list."""
    values = [(I, ()), (I, ()), (F, (5, 3)), (F, (3,)), (F, (5, 3)), (F, (3,))]
    main, (steps, sequence) = taking(values[1], values[2])
    body, (i, limit, rows, state, states, factors) = taking(*values)
    following = increment(body, i)
    begin, end = (
        body.apply("PACK", [index, body.constant(0)], I, (2,), "Pack", valuesCount=2)
        for index in (i, following)
    )
    masks = {"beginMask": 2, "endMask": 2, "shrinkAxisMask": 1}
    subscript = [rows, begin, end, body.constant([1, 1])]
    row = body.apply("STRIDED_SLICE", subscript, F, (3,), "StridedSlice", **masks)
    scaled = body.apply("MUL", [state, factors], F, (3,), "Mul")
    state = body.apply("ADD", [scaled, row], F, (3,), "Add")
    update = body.apply("RESHAPE", [state, body.constant([1, 3])], F, (1, 3))
    states = body.apply("DYNAMIC_UPDATE_SLICE", [states, update, begin], F, (5, 3))
    body.outputs = [following, limit, rows, state, states, factors]
    constants = [main.constant(array, F) for array in (np.zeros(3), np.zeros((5, 3)), reals(3))]
    arguments = [main.constant(0), steps, sequence, *constants]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)
    runs = [[np.array(count, I), reals(5, 3)] for count in (0, 1, 5)]
    return Example([main, counting_to(1, *values), body], runs)


def list_of_slices() -> Example:
    """Sets an item of a list as TensorFlow's converter does: the items before, it, those after."""
    values = [(I, ()), (I, ()), (F, (4, 2)), (F, (2,))]
    main, (item,) = taking(values[3])
    body, (i, limit, items, value) = taking(*values)
    following = increment(body, i)
    value = body.apply("TANH", [value], F, (2,))

    def bounds(first: int, rest: int) -> int:
        vector = body.apply("RESHAPE", [first, body.constant([1])], I, (1,))
        return body.apply(
            "CONCATENATION", [vector, body.constant([rest])], I, (2,), "Concatenation"
        )

    parts = [
        body.apply("SLICE", [items, body.constant([0, 0]), bounds(i, -1)], F, (-1, -1)),
        body.apply("EXPAND_DIMS", [value, body.constant(0)], F, (1, 2)),
        body.apply("SLICE", [items, bounds(following, 0), body.constant([-1, -1])], F, (-1, -1)),
    ]
    items = body.apply("CONCATENATION", parts, F, (4, 2), "Concatenation")
    body.outputs = [following, limit, items, value]
    arguments = [main.constant(0), main.constant(4), main.constant(np.zeros((4, 2)), F), item]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)[2:]
    return Example([main, counting_to(1, *values), body], [[reals(2)]])


def growing() -> Example:
    """A value gets longer in each pass, and one input is passed on in another place."""
    values = [(I, ()), (I, ()), (F, (-1, 2)), (F, (1, 2)), (F, (1, 2))]
    main, (steps, first, second) = taking(values[1], values[3], values[4])
    body, (i, limit, rows, a, b) = taking(*values)
    rows = body.apply("CONCATENATION", [rows, b], F, (-1, 2), "Concatenation")
    body.outputs = [increment(body, i), limit, rows, b, body.apply("NEG", [a], F, (1, 2))]
    arguments = [main.constant(0), steps, main.constant([[5, 6]], F), first, second]
    results = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)
    main.outputs = [main.apply("TRANSPOSE", [results[2], main.constant([1, 0])], F, (2, -1))]
    runs = [[np.array(count, I), reals(1, 2), reals(1, 2) + 1] for count in (0, 3)]
    return Example([main, counting_to(1, *values), body], runs)


def nested_loops() -> Example:
    """The inner loop counts as far as the outer one has come."""
    values = [(I, ())] * 3
    main, (steps,) = taking(values[0])
    outer, (i, limit, total) = taking(*values)
    indexes = {"condSubgraphIndex": 1, "bodySubgraphIndex": 3}
    total = call(outer, [outer.constant(0), i, total], values, **indexes)[2]
    outer.outputs = [increment(outer, i), limit, total]
    inner, (j, limit, total) = taking(*values)
    inner.outputs = [increment(inner, j), limit, inner.apply("ADD", [total, j], I, (), "Add")]
    indexes = {"condSubgraphIndex": 4, "bodySubgraphIndex": 2}
    main.outputs = call(main, [main.constant(0), steps, main.constant(0)], values, **indexes)
    graphs = [main, counting_to(1, *values), outer, inner, counting_to(1, *values)]
    return Example(graphs, [[np.array(6, I)]])


def shape_arithmetic() -> Example:
    """Splits the last axis into heads, and numbers the steps, whatever the other sizes are."""
    graph, (x,) = taking((F, (-1, -1, 6)))
    shape = graph.apply("SHAPE", [x], I, (3,), "Shape", outType=2)
    batches, steps, depth = sizes = [graph.tensor(I, ()) for _ in range(3)]
    graph.node("UNPACK", [shape], sizes, "Unpack", num=3)
    half = graph.apply("FLOOR_DIV", [depth, graph.constant(2)], I, ())
    parts = [batches, steps, graph.constant(2), half]
    split = graph.apply("PACK", parts, I, (4,), "Pack", valuesCount=4)
    heads = graph.apply("RESHAPE", [x, split], F, (-1, -1, 2, 3))
    count = graph.apply("REDUCE_PROD", [shape, graph.constant([0])], I, (), "Reducer")
    numbers = graph.apply("RANGE", [graph.constant(0), count, graph.constant(1)], I, (-1,))
    image = graph.apply("GATHER", [split, graph.constant([1, 2])], I, (2,), "Gather")
    scaled = graph.apply("CAST", [image], F, (2,))
    scaled = graph.apply("MUL", [scaled, graph.constant(1.5, F)], F, (2,), "Mul")
    size = graph.apply("CAST", [scaled], I, (2,))
    resized = graph.apply("RESIZE_BILINEAR", [heads, size], F, (-1, -1, -1, 3), "ResizeBilinear")
    graph.outputs = [heads, numbers, resized]
    return Example([graph], [[reals(1, 1, 6)], [reals(3, 5, 6)]])


def wide_shape_arithmetic() -> Example:
    """Computes sizes in int64, as PyTorch does, by way of a number beyond 2^53."""
    graph, (x,) = taking((F, (-1, 6)))
    shape = graph.apply("SHAPE", [x], L, (2,), "Shape", outType=4)
    far = graph.apply("ADD", [shape, graph.constant(2**60, L)], L, (2,), "Add")
    near = graph.apply("FLOOR_MOD", [far, graph.constant(2**20, L)], L, (2,))
    sizes = graph.apply("REVERSE_V2", [near, graph.constant([0])], L, (2,))
    turned = graph.apply("RESHAPE", [x, graph.apply("CAST", [sizes], I, (2,))], F, (6, -1))
    graph.outputs = [far, turned]
    return Example([graph], [[reals(1, 6)], [reals(5, 6)]])


def collecting() -> Example:
    """Collects the values of an int64 counter at the end of a list."""
    values = [(L, ()), (L, ()), (L, (-1,))]
    main, arguments = taking(*values)
    body, (i, end, seen) = taking(*values)
    item = body.apply("RESHAPE", [i, body.constant([1])], L, (1,))
    seen = body.apply("CONCATENATION", [seen, item], L, (-1,), "Concatenation")
    body.outputs = [body.apply("ADD", [i, body.constant(1, L)], L, (), "Add"), end, seen]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)
    runs = [[np.array(2**60, L), np.array(2**60 + count, L), np.zeros(1, L)] for count in (0, 3)]
    return Example([main, counting_to(1, *values), body], runs)


def chosen_rows() -> Example:
    """How many rows there are follows from the data, and there may be none."""
    graph, (mask, x) = taking(("bool", (4,)), (F, (4, 3)))
    rows = graph.apply("GATHER_ND", [x, graph.apply("WHERE", [mask], L, (-1, 1))], F, (-1, 3))
    graph.outputs = [
        graph.apply("ARG_MIN", [rows, graph.constant(1)], L, (-1,), "ArgMin", outputType=4),
        graph.apply("SUM", [rows, graph.constant([0, 1])], F, (), "Reducer"),
        graph.apply("SOFTMAX", [rows], F, (-1, 3), "Softmax", beta=1),
    ]
    masks = ([False] * 4, [True, False, True, True])
    return Example([graph], [[np.array(mask), reals(4, 3)] for mask in masks])


def through_bfloat16() -> Example:
    graph, (x,) = taking((F, (2, 3)))
    rounded = graph.apply("CAST", [x], "bfloat16", (2, 3))
    turned = graph.apply("TRANSPOSE", [rounded, graph.constant([1, 0])], "bfloat16", (3, 2))
    graph.outputs = [graph.apply("CAST", [turned], F, (3, 2))]
    return Example([graph], [[reals(2, 3)]])


def packed_weights() -> Example:
    """Float16 weights, as their converter writes them."""
    graph, (x,) = taking((F, (2, 4)))
    w = graph.apply("DEQUANTIZE", [graph.constant(reals(3, 4), "float16")], F, (3, 4))
    b = graph.apply("DEQUANTIZE", [graph.constant(reals(3), "float16")], F, (3,))
    graph.outputs = [graph.apply("FULLY_CONNECTED", [x, w, b], F, (2, 3), "FullyConnected")]
    return Example([graph], [[reals(2, 4)]])


def sparse_constant(graph: Graph, dense: Any, block: int, index_type: str) -> int:
    """Keeps the runs of `block` elements along the last axis that are not all zero."""
    runs = dense.reshape(-1, dense.shape[-1] // block, block)
    kept = runs.any(axis=2)
    lists = {"arraySegments": [0, *kept.sum(axis=1).cumsum()], "arrayIndices": kept.nonzero()[1]}
    fields: dict[str, Any] = {}
    for name, values in lists.items():
        fields[name] = make(f"{index_type}Vector", values=list(values))
        fields[f"{name}Type"] = getattr(schema.SparseIndexVector, f"{index_type}Vector")
    levels = [make("DimensionMetadata", denseSize=size) for size in dense.shape[:-1]]
    levels.append(make("DimensionMetadata", format=1, **fields))
    if block > 1:
        levels.append(make("DimensionMetadata", denseSize=block))
    sparsity = make(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=[dense.ndim - 1] if block > 1 else [],
        dimMetadata=levels,
    )
    index = graph.tensor(dense.dtype.name, dense.shape, sparsity=sparsity)
    graph.data[index] = runs[kept].tobytes()
    return index


def pruned_weights() -> Example:
    """A convolution gets its filter through DENSIFY. A dense layer takes a sparse one as it is."""
    graph, (x,) = taking((F, (1, 3, 3, 8)))
    for kind, index_type in ((F, "Uint8"), ("float16", "Uint16")):
        shape = (8, 1, 1, 8)
        dense = reals(*shape).clip(0.3) - np.float32(0.3)
        w = graph.apply(
            "DENSIFY", [sparse_constant(graph, dense.astype(kind), 1, index_type)], kind, shape
        )
        if kind != F:
            w = graph.apply("DEQUANTIZE", [w], F, shape)
        inputs = [x, w, graph.constant(reals(8), F)]
        x = graph.apply("CONV_2D", inputs, F, (1, 3, 3, 8), "Conv2D", strideW=1, strideH=1)
    w = sparse_constant(graph, reals(4, 72) * (reals(4, 18) > 0).repeat(4, axis=1), 4, "Int32")
    graph.outputs = [graph.apply("FULLY_CONNECTED", [x, w, -1], F, (1, 4), "FullyConnected")]
    return Example([graph], [[reals(1, 3, 3, 8)]])


def composite() -> Example:
    main, (x,) = taking((F, (2, 3)))
    inner, (y,) = taking((F, (2, 3)))
    inner.outputs = [inner.apply("MUL", [y, inner.apply("TANH", [y], F, (2, 3))], F, (2, 3), "Mul")]
    options = {"name": "example.gate", "decompositionSubgraphIndex": 1, "compositeAttributes": [0]}
    main.outputs = [
        main.apply("STABLEHLO_COMPOSITE", [x], F, (2, 3), "StableHLOComposite", **options)
    ]
    return Example([main, inner], [[reals(2, 3)]])


def reducer(builtin: str | None, kind: str = F) -> Graph:
    """A function of two scalars. Without a builtin it gives the second."""
    graph, inputs = taking((kind, ()), (kind, ()))
    graph.outputs = [graph.apply(builtin, inputs, kind, ()) if builtin else inputs[1]]
    return graph


def scatter_and_window() -> Example:
    """The delegate must leave LiteRT the graphs that these call."""
    main, inputs = taking((F, (4, 3)), (I, (2, 1)), (F, (2, 3)))
    axes = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0]}
    options = {**axes, "indexVectorDim": 1, "updateComputationSubgraphIndex": 1}
    sums = main.apply("STABLEHLO_SCATTER", inputs, F, (4, 3), "StablehloScatter", **options)
    inputs = [main.apply("TANH", [sums], F, (4, 3)), main.constant(-1, F)]
    options = {"windowDimensions": [2, 2], "bodySubgraphIndex": 2}
    main.outputs = [
        main.apply("STABLEHLO_REDUCE_WINDOW", inputs, F, (3, 2), "StablehloReduceWindow", **options)
    ]
    graphs = [main, reducer("STABLEHLO_ADD"), reducer("STABLEHLO_MAXIMUM")]
    return Example(graphs, [[reals(4, 3), np.int32([[2], [0]]), reals(2, 3)]])


def variables() -> Example:
    """Adds its input to a total, which it reads before and after."""
    main, (x,) = taking((F, (3,)))
    start = Graph()

    def handle(graph: Graph) -> int:
        return graph.apply(
            "VAR_HANDLE", [], "resource", (), "VarHandle", sharedName="total", container=""
        )

    start.node("ASSIGN_VARIABLE", [handle(start), start.constant([1, 2, 3], F)], [])
    main.node("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    total = handle(main)
    before = main.apply("READ_VARIABLE", [total], F, (3,))
    main.node("ASSIGN_VARIABLE", [total, main.apply("ADD", [before, x], F, (3,), "Add")], [])
    main.outputs = [before, main.apply("READ_VARIABLE", [total], F, (3,))]
    return Example([main, start], [[reals(3)]])


def cases() -> Example:
    """Branch k adds k, and an index out of range takes the last."""
    main, inputs = taking((I, (1,)), (F, (2, 3)))
    options = {"branchSubgraphIndices": [1, 2, 3, 4, 5]}
    main.outputs = [main.apply("STABLEHLO_CASE", inputs, F, (2, 3), "StablehloCase", **options)]
    graphs = [main]
    for k in range(5):
        branch, (x,) = taking((F, (2, 3)))
        branch.outputs = [branch.apply("ADD", [x, branch.constant(k, F)], F, (2, 3), "Add")]
        graphs.append(branch)
    return Example(graphs, [[np.array([k], I), reals(2, 3)] for k in (0, 1, 2, 3, -1, 5)])


def spectrum_in_a_branch() -> Example:
    """Complex numbers cross into subgraphs, and out again."""
    spectrum = ("complex64", (2, 1, 5))
    main, (flag, x) = taking(("bool", (1,)), (F, (2, 1, 8)))
    z = main.apply("RFFT2D", [x, main.constant([1, 8])], *spectrum)
    (z,) = call(main, [flag, z], [spectrum], thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.outputs = [main.apply("IMAG", [z], F, spectrum[1])]
    graphs = [main]
    for factor in (2j, 1 - 1j):
        branch, (z,) = taking(spectrum)
        inputs = [z, branch.constant([factor], "complex64")]
        branch.outputs = [branch.apply("MUL", inputs, *spectrum, "Mul")]
        graphs.append(branch)
    return Example(graphs, [[np.array([flag]), reals(2, 1, 8)] for flag in (True, False)])


def narrow_activations() -> Example:
    graph, (x,) = taking((F, (2, 6)))
    for kind, there, back in (
        ("int4", "QUANTIZE", "DEQUANTIZE"),
        ("uint4", "QUANTIZE", "DEQUANTIZE"),
        ("int4", "CAST", "CAST"),
        ("int2", "CAST", "CAST"),
    ):
        narrow = graph.apply(there, [x], kind, (2, 6))
        if there == "QUANTIZE":
            steps = make("QuantizationParameters", scale=[0.7], zeroPoint=[1])
            graph.tensors[narrow].quantization = steps
        graph.outputs.append(graph.apply(back, [narrow], F, (2, 6)))
    return Example([graph], [[reals(2, 6) * scale] for scale in (3, 12)])


def shuffled_weights() -> Example:
    graph, rng = Graph(), np.random.default_rng(1)

    def steps(scale: float, zero_point: int) -> Any:
        return make("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])

    x = graph.input("uint8", (4, 32), quantization=steps(1, 128))
    weights = graph.constant(rng.integers(-9, 9, (8, 32)).astype(np.uint8), "uint8")
    bias = graph.constant(rng.integers(-9, 9, 8) * 2)
    graph.tensors[weights].quantization = steps(0.5, 128)
    graph.tensors[bias].quantization = steps(0.5, 0)
    graph.outputs = [graph.tensor("int16", (4, 8), quantization=steps(1, 0))]
    outputs = [*graph.outputs, graph.tensor("uint8", (4, 32))]
    graph.node("FULLY_CONNECTED", [x, weights, bias], outputs, "FullyConnected", weightsFormat=1)
    return Example([graph], [[rng.integers(50, 80, (4, 32), np.uint8) * 2]])  # Nothing is rounded.


def rounded_inputs() -> Example:
    """Layers with a quant_spec, on 2-bit weights."""
    graph, (x,) = taking((F, (2, 3, 64)))
    steps = make("QuantizationParameters", scale=[0.1, 0.2, 0.05], zeroPoint=[0] * 3)
    weights = graph.tensor("int2", (3, 64), quantization=steps)
    graph.data[weights] = np.random.default_rng(1).bytes(48)
    for dilation, bias, activation in ((0.0, -1, 0), (1.5, graph.constant(reals(3), F), 1)):
        spec = flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": dilation})
        options = {"quantSpec": list(spec), "fusedActivationFunction": activation}
        graph.outputs.append(
            graph.apply(
                "FULLY_CONNECTED", [x, weights, bias], F, (6, 3), "FullyConnected", **options
            )
        )
    return Example([graph], [[reals(2, 3, 64) * np.float32([[0], [0.3], [8]])]])


GRAPHS: dict[str, Callable[[], Example]] = {
    make.__name__: make
    for make in (
        branches,
        branches_of_constants,
        recurrence,
        list_of_slices,
        growing,
        nested_loops,
        shape_arithmetic,
        wide_shape_arithmetic,
        collecting,
        chosen_rows,
        through_bfloat16,
        packed_weights,
        pruned_weights,
        composite,
        scatter_and_window,
        variables,
        cases,
        spectrum_in_a_branch,
        narrow_activations,
        shuffled_weights,
        rounded_inputs,
    )
}
