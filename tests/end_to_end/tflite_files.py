"""Writes .tflite files with LiteRT's own schema, and runs them on LiteRT and on `nnhal run`.

This ties our schema's field positions, and our reading of each option, to the real format.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from programs import NNHAL, run

OLDEST_VERSIONS = {"BROADCAST_TO": 2}


def make(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    assert fields.keys() <= vars(made).keys(), fields.keys() - vars(made).keys()
    vars(made).update(fields)
    return made


@dataclass
class Graph:
    tensors: list[Any] = field(default_factory=list)
    data: dict[int, bytes] = field(default_factory=dict)
    nodes: list[tuple[str, Any]] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    # What its signature calls them. By default input_0, output_0 and so on.
    input_names: list[str] | None = None
    output_names: list[str] | None = None

    def tensor(self, kind: str = "float32", shape: Any = (1,), **fields: Any) -> int:
        code = getattr(schema.TensorType, kind.upper())
        self.tensors.append(make("Tensor", type=code, shape=list(shape), hasRank=True, **fields))
        return len(self.tensors) - 1

    def input(self, kind: str, shape: Any, **fields: Any) -> int:
        self.inputs.append(self.tensor(kind, shape, **fields))
        return self.inputs[-1]

    def constant(self, values: Any, kind: str = "int32") -> int:
        array = np.array(values, kind)
        index = self.tensor(kind, array.shape)
        self.data[index] = array.tobytes()
        return index

    def node(self, builtin: str, inputs: Any, outputs: Any, table: str = "", **options: Any) -> Any:
        operator = make("Operator", inputs=list(inputs), outputs=list(outputs))
        if hasattr(schema.BuiltinOptions2, f"{table}Options"):
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, f"{table}Options")
            operator.builtinOptions2 = make(f"{table}Options", **options)
        elif table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = make(f"{table}Options", **options)
        self.nodes.append((builtin, operator))
        return operator

    def apply(
        self, builtin: str, inputs: Any, kind: str, shape: Any, table: str = "", **options: Any
    ) -> int:
        """Adds a node with one output. A size of -1 may vary."""
        output = self.tensor(kind, np.abs(shape).astype(int), shapeSignature=list(shape) or None)
        self.node(builtin, inputs, [output], table, **options)
        return output


def operator_code(name: str) -> Any:
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    custom = None if hasattr(schema.BuiltinOperator, name) else name
    return make(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=custom,
        version=OLDEST_VERSIONS.get(name, 1),
    )


def named(prefix: str, tensors: list[int], names: list[str] | None) -> list[Any]:
    """Last first, since a signature's order need not be its graph's."""
    names = names or [f"{prefix}_{i}" for i in range(len(tensors))]
    pairs = zip(names, tensors, strict=True)
    return [make("TensorMap", name=name, tensorIndex=tensor) for name, tensor in pairs][::-1]


def encode(
    *graphs: Graph, outside: bool = False, signatures: dict[str, int] | None = None
) -> bytes:
    """With `outside`, the constants follow the FlatBuffer, as they do in a very large file.

    `signatures` gives the index of each key's graph.
    """
    start = 1 << 16
    tail = b""
    names = sorted({name for graph in graphs for name, _ in graph.nodes})
    buffers = [make("Buffer")]
    for graph in graphs:
        for name, operator in graph.nodes:
            operator.opcodeIndex = names.index(name)
        for index, data in graph.data.items():
            graph.tensors[index].buffer = len(buffers)
            if outside:
                buffers.append(make("Buffer", offset=start + len(tail), size=len(data)))
                tail += data + bytes(-len(data) % 16)
            else:
                buffers.append(make("Buffer", data=np.frombuffer(data, np.uint8)))
    subgraphs = [
        make(
            "SubGraph",
            tensors=graph.tensors,
            inputs=graph.inputs,
            outputs=graph.outputs,
            operators=[operator for _, operator in graph.nodes],
        )
        for graph in graphs
    ]
    codes = [operator_code(name) for name in names]
    model = make("Model", version=3, operatorCodes=codes, subgraphs=subgraphs, buffers=buffers)
    model.signatureDefs = [
        make(
            "SignatureDef",
            signatureKey=key,
            subgraphIndex=index,
            inputs=named("input", graphs[index].inputs, graphs[index].input_names),
            outputs=named("output", graphs[index].outputs, graphs[index].output_names),
        )
        for key, index in (signatures or {}).items()
    ] or None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = bytes(builder.Output())
    return file.ljust(start, b"\0") + tail if outside else file


def run_litert(
    model: bytes, inputs: list[Any], kernels: str = "BUILTIN_REF", delegate: Any = None
) -> list[Any]:
    peer = litert.Interpreter(
        model_content=model,
        experimental_op_resolver_type=litert.OpResolverType[kernels],
        experimental_delegates=[delegate] if delegate else None,
    )
    places = [details["index"] for details in peer.get_input_details()]
    for place, values in zip(places, inputs, strict=True):
        peer.resize_tensor_input(place, values.shape)
    peer.allocate_tensors()
    for place, values in zip(places, inputs, strict=True):
        peer.set_tensor(place, values)
    peer.invoke()
    return outputs_of(peer)


def outputs_of(peer: Any) -> list[Any]:
    return [
        peer.get_tensor(d["index"]) if all(d["shape"]) else np.zeros(d["shape"], d["dtype"])
        for d in peer.get_output_details()
    ]


def save(model: bytes, inputs: list[Any]) -> list[str]:
    """Writes the files into the current folder, and gives their names."""
    Path("model.tflite").write_bytes(model)
    for i, values in enumerate(inputs):
        np.save(f"input_{i}.npy", values)
    return ["model.tflite", *(f"input_{i}.npy" for i in range(len(inputs)))]


def run_nnhal(model: bytes, inputs: list[Any], device: str = "cpu") -> list[Any]:
    done = run(NNHAL, "run", *save(model, inputs), "--device", device, "--output-dir", device)
    assert done.returncode == 0, done.stderr
    count = len(list(Path(device).iterdir()))
    return [np.load(f"{device}/output_{i}.npy") for i in range(count)]


def assert_close(outputs: list[Any], expected: list[Any], atol: Any = 1e-5) -> None:
    """`atol` is one number, or one for each output."""
    limits = np.broadcast_to(atol, len(expected))
    for actual, wanted, limit in zip(outputs, expected, limits, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "iu" and limit < 1:  # Floats cannot tell all integers apart.
            np.testing.assert_array_equal(actual, wanted)
        rtol = {"float32": 1e-5, "complex64": 1e-5, "float16": 1e-3}.get(wanted.dtype.name, 0)
        wide = complex if wanted.dtype.kind == "c" else float
        np.testing.assert_allclose(actual.astype(wide), wanted.astype(wide), rtol, limit)


def assert_agrees(model: bytes, inputs: list[Any], expected: list[Any], atol: Any = 1e-5) -> None:
    for device in ("cpu", "reference"):
        assert_close(run_nnhal(model, inputs, device), expected, atol)
