"""Models as ONNX Runtime's tools quantize them run as quantized layers."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx_files import integers, parse, reals, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from programs import BUILD, NNHAL, nnhald, output_of

pytestmark = pytest.mark.usefixtures("shared_target")

RESIDUAL = """g (float[1, 3, 16, 16] x) => (float[1, 10] y) {
    c0 = Conv<pads = [1, 1, 1, 1]>(x, stem, b0)
    r0 = Relu(c0)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r0)
    c1 = Conv<pads = [1, 1, 1, 1]>(p, first, b1)
    r1 = Relu(c1)
    c2 = Conv<pads = [1, 1, 1, 1], group = 8>(r1, depthwise, b2)
    a2 = Add(c2, p)
    r2 = Relu(a2)
    c3 = Conv<strides = [2, 2]>(r2, second)
    r3 = Clip(c3, zero, six)
    c4 = Conv(r3, third, b0)
    c5 = Conv<strides = [2, 2]>(r2, shortcut, b1)
    a5 = Add(c4, c5)
    r5 = Relu(a5)
    means = GlobalAveragePool(r5)
    rows = Flatten(means)
    y = Gemm<transB = 1>(rows, classes, b3)
}"""
RESIDUAL_WEIGHTS = {
    **{"stem": (8, 3, 3, 3), "first": (8, 8, 3, 3), "depthwise": (8, 1, 3, 3)},
    **dict.fromkeys(("second", "third", "shortcut"), (8, 8, 1, 1)),
    **{"classes": (10, 8), "b0": (8,), "b1": (8,), "b2": (8,), "b3": (10,)},
}
PERCEPTRON = """g (float[1, ?, 64] x) => (float[1, ?, 16] y) {
    wide = MatMul(x, up)
    biased = Add(wide, bias)
    gated = Sigmoid(biased)
    y = MatMul(gated, down)
}"""
PERCEPTRON_WEIGHTS = {"up": (64, 96), "bias": (96,), "down": (96, 16)}


def write(text: str, weights: dict[str, Any], shape: tuple[int, ...]) -> Any:
    """The model as float.onnx, and an input as x.npy."""
    random = np.random.default_rng(0)
    values = {name: random.normal(0, 0.3, each).astype("f") for name, each in weights.items()}
    limits = {"zero": 0.0, "six": 6.0} if "Clip" in text else {}
    onnx.save(parse(text, 21, **values, **limits), "float.onnx")
    np.save("x.npy", x := random.normal(0, 1, shape).astype("f"))
    return x


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, x: Any) -> None:
        self.left: Iterator[dict[str, Any]] = iter([{"x": x}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.left, None)


def quantize_residual(**options: Any) -> None:
    x = write(RESIDUAL, RESIDUAL_WEIGHTS, (1, 3, 16, 16))
    quantization.quantize_static("float.onnx", "q.onnx", Samples(x), reduce_range=True, **options)


def assert_agrees(share: float, *flags: str) -> None:
    """Within that share of the results' range."""
    (expected,) = run_onnxruntime("q.onnx", {"x": np.load("x.npy")})
    output_of(NNHAL, "run", "q.onnx", "x.npy", "--output-dir", "out", *flags)
    np.testing.assert_allclose(np.load("out/output_0.npy"), expected, 0, share * np.ptp(expected))


def layer_types() -> list[str]:
    """The elements of each layer's result on cpu, after "compressed" if it is such a one."""
    graph = output_of(NNHAL, "explain", "q.onnx", "--graph", "--device", "cpu")
    found = re.findall(r": (\w+)\[.* = (compressed_|)(?:convolution|matmul) ", graph)
    return [kind + element for element, kind in found]


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel", "more"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True, {}),
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, False, {"ActivationSymmetric": True}),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, False, {"DedicatedQDQPair": True}),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, True, {"AddQDQPairToWeight": True}),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8, False, {"QuantizeBias": False}),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, True, {}),
    ],
)
def test_a_static_model_runs_as_layers_of_8_bits(form, activations, weights, per_channel, more):
    quantize_residual(
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=per_channel,
        extra_options=more,
    )
    assert layer_types() == ["i8" if activations is QuantType.QInt8 else "u8"] * 7
    assert_agrees(2.5 / 255)


@pytest.mark.parametrize("activations", [QuantType.QInt8, QuantType.QUInt8])
def test_the_example_plugin_runs_a_residual_network(activations, socket_path: Path, monkeypatch):
    quantize_residual(activation_type=activations, per_channel=activations is QuantType.QInt8)
    with nnhald(socket_path, "--backend", "cpu", "--plugin", BUILD / "lib/libnnhal_example.so"):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        steps = json.loads(output_of(NNHAL, "explain", "q.onnx", "--json"))["blocks"][0]["steps"]
        assert_agrees(2.5 / 255, "--device", "example,cpu")
    places = [(each["type"], step["device"]) for step in steps for each in step["operations"]]
    assert [device for name, device in places if "CONV" in name or name == "ADD"] == ["example"] * 8


def test_a_static_perceptron_keeps_its_bias_in_8_bits():
    x = write(PERCEPTRON, PERCEPTRON_WEIGHTS, (1, 5, 64))
    quantization.quantize_static("float.onnx", "q.onnx", Samples(x), per_channel=True)
    assert layer_types() == ["i8"] * 2
    assert output_of(NNHAL, "explain", "q.onnx", "--graph").count(" = convert ") == 2
    assert_agrees(2.5 / 255)


def test_a_dynamic_model_keeps_its_weights_compressed():
    write(PERCEPTRON, PERCEPTRON_WEIGHTS, (1, 5, 64))
    quantization.quantize_dynamic("float.onnx", "q.onnx", per_channel=True, reduce_range=True)
    assert layer_types() == ["compressed_f32"] * 2
    assert_agrees(0.002)  # An activation that lies near a tie may round the other way.


def test_weights_in_blocks_stay_compressed():
    text = """g (int64[?] x) => (y) {
        rows = com.microsoft.GatherBlockQuantized<block_size = 16>(codes, x, scales)
        first = com.microsoft.MatMulNBits<K = 32, N = 32, block_size = 16>(rows, blocks, scales)
        weights = DequantizeLinear<axis = 0, block_size = 16>(nibbles, columns)
        y = MatMul(first, weights)
    }"""
    codes, scales = integers(32, 16, high=256, dtype=np.uint8), reals(32, 2)
    nibbles = onnx.helper.make_tensor("", onnx.TensorProto.INT4, [32, 32], codes.tobytes(), True)
    blocks = codes.reshape(32, 2, 8)
    model = parse(
        text, codes=codes, scales=scales, blocks=blocks, nibbles=nibbles, columns=scales.T
    )
    onnx.save(model, "q.onnx")
    np.save("x.npy", [3, 31])
    assert layer_types() == ["compressed_f32"] * 2
    assert " = compressed_gather " in output_of(NNHAL, "explain", "q.onnx", "--graph")
    assert_agrees(1e-5)
