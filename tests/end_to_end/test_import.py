"""Writes one-operator files with LiteRT's own schema, and compares `nnhal run` with LiteRT.

This ties our schema's field positions, and our reading of each option, to the real format.
"""

import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from programs import NNHAL


@dataclass(frozen=True)
class Tensor:
    """Without a type, it takes that of the test: float32 or int8."""

    shape: tuple[int, ...]
    scale: float = 0.05
    zero_point: int = 3
    constant: bool = False
    channel_axis: int | None = None
    values: Any = None
    type: str | None = None


def weights(*shape: int, axis: int | None = None) -> Tensor:
    return Tensor(shape, 0.002, 0, constant=True, channel_axis=axis)


def ints(*values: Any) -> Tensor:
    array = np.array(values, np.int32)
    return Tensor(array.shape, constant=True, values=array, type="int32")


@dataclass(frozen=True)
class Case:
    builtin: str
    inputs: list[Tensor]
    table: str | None = None
    options: dict[str, Any] | None = None
    output: Tensor = Tensor((1,))
    types: tuple[str, ...] = ("float32", "int8")
    kernels: str = "BUILTIN_REF"


X = Tensor((2, 7, 6, 4))
OTHER = Tensor((1,), 0.08, -9)
BIAS = Tensor((8,), 0.05 * 0.002, 0, constant=True, type="bias")
RELU6 = {"fusedActivationFunction": 3}
STRIDES = {"strideW": 2, "strideH": 3}
DILATED = {"strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 3, "padding": 1}
POOL = {**STRIDES, "filterWidth": 3, "filterHeight": 2, **RELU6}
FLOAT = ("float32",)
CASES = [
    Case("CONV_2D", [X, weights(8, 3, 2, 4, axis=0), BIAS], "Conv2D", STRIDES | RELU6, OTHER),
    Case("CONV_2D", [X, weights(8, 3, 2, 2, axis=0), BIAS], "Conv2D", STRIDES, OTHER),
    Case("CONV_2D", [X, weights(8, 3, 2, 4), BIAS], "Conv2D", DILATED, OTHER),
    Case(
        "DEPTHWISE_CONV_2D",
        [X, weights(1, 3, 2, 8, axis=3), BIAS],
        "DepthwiseConv2D",
        {**DILATED, **RELU6, "depthMultiplier": 2},
    ),
    Case(
        "DEPTHWISE_CONV_2D",
        [X, weights(1, 3, 2, 8), BIAS],
        "DepthwiseConv2D",
        {**STRIDES, "depthMultiplier": 5},
        types=FLOAT,
    ),
    Case(
        "TRANSPOSE_CONV",
        [ints(2, 21, 12, 8), weights(8, 4, 3, 4, axis=0), X, BIAS],
        "TransposeConv",
        STRIDES | RELU6,
    ),
    Case("FULLY_CONNECTED", [X, weights(8, 24), BIAS], "FullyConnected", RELU6, OTHER),
    Case("FULLY_CONNECTED", [X, weights(8, 4, axis=0)], "FullyConnected", {"keepNumDims": True}),
    Case("AVERAGE_POOL_2D", [X], "Pool2D", POOL),
    Case("MAX_POOL_2D", [X], "Pool2D", {**POOL, "padding": 1}),
    Case("MEAN", [X, ints(1, 2)], "Reducer", {}, Tensor((1,), 0.01, -9)),
    Case("MEAN", [X, ints(3)], "Reducer", {"keepDims": True}, OTHER),
    Case("SUM", [X, ints(-1)], "Reducer", {}, OTHER),
    *(
        Case(name.upper(), [X, Tensor((4,), 0.02)], name, RELU6, OTHER)
        for name in ("Add", "Sub", "Mul")
    ),
    Case("DIV", [X, X], "Div", RELU6, types=FLOAT),
    Case("SOFTMAX", [X], "Softmax", {"beta": 0.7}, Tensor((1,), 1 / 256, -128)),
    Case("LOGISTIC", [X], output=Tensor((1,), 1 / 256, -128)),
    Case("HARD_SWISH", [X], output=OTHER),
    Case("RELU6", [X], output=OTHER),
    Case("LEAKY_RELU", [X], "LeakyRelu", {"alpha": 0.3}, OTHER),
    Case(
        "LOCAL_RESPONSE_NORMALIZATION",
        [X],
        "LocalResponseNormalization",
        {"radius": 1, "bias": 2, "alpha": 0.3, "beta": 0.7},
        types=FLOAT,
        # LiteRT's reference kernel leaves out the window's last element, unlike its usual one.
        kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    ),
    *(
        Case(builtin, [X, ints(10, 5)], table, options)
        for builtin, table in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
    Case("RESHAPE", [X], "Reshape", {"newShape": [-1, 12]}),
    Case("SQUEEZE", [Tensor((1, 3, 1))], "Squeeze", {"squeezeDims": [2]}),
    Case("CONCATENATION", [X, X], "Concatenation", {"axis": -2}),
    Case("PACK", [X, X], "Pack", {"valuesCount": 2, "axis": 1}),
    Case("PAD", [X, ints([0, 0], [1, 2], [0, 1], [3, 0])]),
    Case("MIRROR_PAD", [X, ints([0, 0], [1, 2], [0, 1], [3, 0])], "MirrorPad", {"mode": 1}),
    Case("SPACE_TO_DEPTH", [Tensor((1, 4, 6, 2))], "SpaceToDepth", {"blockSize": 2}),
    Case("DEPTH_TO_SPACE", [X], "DepthToSpace", {"blockSize": 2}),
    Case(
        "STRIDED_SLICE",
        [X, ints(1, 2, 4, 1), ints(2, 5, 3, 3), ints(1, 2, -1, 1)],
        "StridedSlice",
        {"beginMask": 2, "endMask": 4, "shrinkAxisMask": 1},
    ),
    Case("ARG_MAX", [X, ints(3)], "ArgMax", {"outputType": 4}, Tensor((1,), type="int64")),
    Case("REDUCE_MAX", [X, ints(0, 1, 2, 3)], "Reducer", {}, Tensor(())),
]


def make(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


def filled(tensor: Tensor, test_type: str, rng: np.random.Generator) -> Tensor:
    if tensor.values is not None:
        return tensor
    stored = rng.integers(-127, 128, tensor.shape)
    if test_type == "float32" and tensor.type in (None, "bias"):
        real = (stored + 0.5) * tensor.scale
        return replace(tensor, type="float32", values=real.astype(np.float32))
    element = "int32" if tensor.type == "bias" else tensor.type or test_type
    return replace(tensor, type=element, values=stored.astype(element))


def encode_tensor(tensor: Tensor, buffer: int) -> Any:
    code = getattr(schema.TensorType, str(tensor.type).upper())
    made = make("Tensor", shape=list(tensor.shape), type=code, buffer=buffer)
    if tensor.type in ("int8", "int32"):
        count = 1 if tensor.channel_axis is None else tensor.shape[tensor.channel_axis]
        made.quantization = make(
            "QuantizationParameters",
            scale=[tensor.scale * (1 + channel / 8) for channel in range(count)],
            zeroPoint=[tensor.zero_point] * count,
            quantizedDimension=tensor.channel_axis or 0,
        )
    return made


def encode(case: Case, tensors: list[Tensor]) -> bytes:
    """The last of `tensors` is the output."""
    *inputs, output = range(len(tensors))
    operator = make("Operator", inputs=inputs, outputs=[output])
    if case.table:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{case.table}Options")
        operator.builtinOptions = make(f"{case.table}Options", **(case.options or {}))
    graph = make(
        "SubGraph",
        tensors=[encode_tensor(tensor, i + 1) for i, tensor in enumerate(tensors)],
        inputs=[i for i in inputs if not tensors[i].constant],
        outputs=[output],
        operators=[operator],
    )
    data = [None, *(list(t.values.tobytes()) if t.constant else None for t in tensors)]
    model = make(
        "Model",
        version=3,
        operatorCodes=[
            make("OperatorCode", builtinCode=getattr(schema.BuiltinOperator, case.builtin))
        ],
        subgraphs=[graph],
        buffers=[make("Buffer", data=contents) for contents in data],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.mark.parametrize(
    ("case", "test_type"),
    [pytest.param(case, t, id=f"{case.builtin}-{t}") for case in CASES for t in case.types],
)
def test_agrees_with_litert(case: Case, test_type: str, tmp_path: Path) -> None:
    rng = np.random.default_rng(1)
    tensors = [filled(tensor, test_type, rng) for tensor in (*case.inputs, case.output)]
    inputs = [tensor.values for tensor in tensors[:-1] if not tensor.constant]
    model = encode(case, tensors)

    peer = litert.Interpreter(
        model_content=model, experimental_op_resolver_type=litert.OpResolverType[case.kernels]
    )
    peer.allocate_tensors()
    for details, values in zip(peer.get_input_details(), inputs, strict=True):
        peer.set_tensor(details["index"], values)
    peer.invoke()
    expected = peer.get_tensor(peer.get_output_details()[0]["index"])

    (tmp_path / "model").write_bytes(model)
    paths = [tmp_path / f"{i}.npy" for i in range(len(inputs))]
    for path, values in zip(paths, inputs, strict=True):
        np.save(path, values)
    command: list[str | Path] = [NNHAL, "run", "model", *paths, "--output-dir", "."]
    subprocess.run(command, cwd=tmp_path, env={"XDG_RUNTIME_DIR": str(tmp_path)}, check=True)
    actual = np.load(tmp_path / "output_0.npy")
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    one_step = 1 if expected.dtype == np.int8 else 1e-5
    np.testing.assert_allclose(actual.astype(float), expected, rtol=1e-5, atol=one_step)
