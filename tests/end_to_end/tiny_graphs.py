"""Small models for the tests of Python and the delegate, and a terse way to write one."""

import numpy as np
import tflite_files


class Graph:
    """Tensors are their indexes. A size of -1 may vary, and is declared as 1."""

    def __init__(self):
        self.file = tflite_files.Graph()
        self.node_into = self.file.node

    def tensor(self, shape, dtype="float32", *, name="", variable=False):
        signature = list(shape) if -1 in shape else None
        fields = {"name": name, "isVariable": variable, "shapeSignature": signature}
        return self.file.tensor(dtype, map(abs, shape), **fields)

    def input(self, shape, dtype="float32", name=""):
        self.file.inputs.append(self.tensor(shape, dtype, name=name))
        return self.file.inputs[-1]

    def constant(self, values, dtype="float32"):
        return self.file.constant(values, dtype)

    def node(self, builtin, inputs, shape, dtype="float32", *, name="", table="", **options):
        output = self.tensor(shape, dtype, name=name)
        self.file.node(builtin, inputs, [output], table, **options)
        return output

    def giving(self, *outputs):
        self.file.outputs = list(outputs)
        return self


def encode(*graphs) -> bytes:
    return tflite_files.encode(*(graph.file for graph in graphs))


def recurrent_sum() -> bytes:
    """An RNN whose output is the sum of all its inputs so far, of shape [1, 2]."""
    graph = Graph()
    identity, zeros = graph.constant(np.eye(2)), graph.constant([0, 0])
    inputs = [graph.input([1, 2]), identity, identity, zeros, graph.tensor([1, 2], variable=True)]
    total = graph.node("RNN", inputs, [1, 2], table="RNN", fusedActivationFunction=1)
    return encode(graph.giving(total))


def row_sums() -> bytes:
    """Takes [n, 3] for any n, and gives twice the sum of each row."""
    graph = Graph()
    rows = graph.input([-1, 3], name="rows")
    doubled = graph.node("ADD", [rows, rows], [-1, 3], table="Add")
    inputs = [doubled, graph.constant([[1, 1, 1]]), -1]
    return encode(
        graph.giving(graph.node("FULLY_CONNECTED", inputs, [-1, 1], table="FullyConnected"))
    )


def mean_colour() -> bytes:
    """Takes one picture of 224 by 224."""
    graph = Graph()
    inputs = [graph.input([1, 224, 224, 3]), graph.constant([1, 2], "int32")]
    return encode(graph.giving(graph.node("MEAN", inputs, [1, 3], table="Reducer")))


def token_store() -> bytes:
    """Has a decoder's signatures. Its cache holds the tokens, and is its logits too."""

    def taking(count: int) -> Graph:
        graph = Graph()
        tokens, positions = graph.input([1, count], "int32"), graph.input([count], "int32")
        row = graph.node("RESHAPE", [tokens, graph.constant([count], "int32")], [count], "int32")
        first = graph.node(
            "GATHER", [positions, graph.constant([0], "int32")], [1], "int32", table="Gather"
        )
        inputs = [graph.input([128], name="kv_cache"), graph.node("CAST", [row], [count]), first]
        cache = graph.node("DYNAMIC_UPDATE_SLICE", inputs, [128], name="kv_cache_output")
        graph.file.input_names = ["tokens", "input_pos", "kv_cache"]
        graph.file.output_names = ["kv_cache", "logits"]
        return graph.giving(cache, graph.node("ABS", [cache], [128]))

    signatures = {"decode": 0, "prefill_64": 1}
    return tflite_files.encode(taking(1).file, taking(64).file, signatures=signatures)


def reversal(dtype: str, shape) -> bytes:
    """Gives its input as it is, and a row of its elements from last to first."""
    graph = Graph()
    x = graph.input(shape, dtype)
    row = graph.node("RESHAPE", [x, graph.constant([1, -1], "int32")], [1, -1], dtype)
    begin, end, steps = (graph.constant(v, "int32") for v in ([0, 0], [0, 0], [1, -1]))
    masks = {"table": "StridedSlice", "beginMask": 3, "endMask": 3}
    backwards = graph.node("STRIDED_SLICE", [row, begin, end, steps], [1, -1], dtype, **masks)
    return encode(graph.giving(x, backwards))


def extremes(dtype: str):
    """Values that no narrower type holds."""
    limits = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    return np.array([limits.min, limits.max, limits.max - 1], dtype)


PLAIN_TYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
]
