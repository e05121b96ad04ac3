"""Runs a network on ncnn's Vulkan path. Its embedding layer runs on the CPU."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import assert_never

import numpy as np
from known_models import Array, BenchmarkError

from gpu import network as nn
from gpu.variant import UnavailableError, Variant

_FLOAT32_TAG = np.zeros(1, np.int32)  # Comes before weights that could be stored in other types.
_ACTIVATIONS = {"none": "", "relu": " 9=1", "relu6": " 9=3 -23310=2,0.0,6.0"}


def _describe(node: nn.Node) -> tuple[str, str, list[Array]]:
    """The kind of layer, its numbered options and its weights."""
    match layer := node.layer:
        case nn.Input():
            return "Input", "", []
        case nn.Constant():
            return "MemoryData", f"0={node.shape[1]} 1={node.shape[0]}", [layer.value]
        case nn.Convolution():
            options = f"0={len(layer.bias)} 1={layer.size} 3={layer.stride} 4={layer.size // 2}"
            options += f" 5=1 6={layer.weights.size}{_ACTIVATIONS[layer.activation]}"
            weights = [_FLOAT32_TAG, layer.weights, layer.bias]
            if layer.groups == 1:
                return "Convolution", options, weights
            return "ConvolutionDepthWise", f"{options} 7={layer.groups}", weights
        case nn.MaxPool():
            return "Pooling", f"0=0 1={layer.size} 2={layer.stride} 3={layer.size // 2} 5=1", []
        case nn.Mean():
            return "Pooling", "0=1 4=1", []
        case nn.Add():
            return "BinaryOp", "0=0", []
        case nn.Dense() if node.shape[0] == 1:
            options = f"0={len(layer.bias)} 1=1 2={layer.weights.size}"
            return "InnerProduct", options, [_FLOAT32_TAG, layer.weights, layer.bias]
        case nn.Dense():
            outputs, inputs = layer.weights.shape
            options = f"3=1 5=1 6=1 7={node.shape[0]} 8={outputs} 9={inputs} 10=4"
            return "Gemm", options, [_FLOAT32_TAG, layer.weights, _FLOAT32_TAG, layer.bias]
        case nn.Embedding():
            words, width = layer.table.shape
            return "Embed", f"0={width} 1={words} 3={words * width}", [_FLOAT32_TAG, layer.table]
        case nn.LayerNorm():
            options = f"0={node.shape[1]} 1={layer.epsilon:e} 2=1"
            return "LayerNorm", options, [layer.gains, layer.biases]
        case nn.Gelu():
            return "GELU", "", []
        case nn.SelfAttention():
            parts = layer.query, layer.key, layer.value, layer.output
            weights = [array for each in parts for array in (_FLOAT32_TAG, each.weights, each.bias)]
            options = f"0={node.shape[1]} 1={layer.heads} 2={layer.query.weights.size} 5=1"
            return "MultiHeadAttention", options, weights
        case _:
            assert_never(layer)


def _write(network: nn.Network, parameters: Path, weights: Path) -> list[str]:
    """Returns the names of the inputs, and then that of the output."""
    lines: list[str] = []
    blobs: list[str] = []

    def add(kind: str, inputs: list[str], options: str = "", count: int = 1) -> list[str]:
        outputs = [f"blob{len(blobs) + index}" for index in range(count)]
        blobs.extend(outputs)
        names = " ".join(inputs + outputs)
        lines.append(f"{kind} layer{len(lines)} {len(inputs)} {count} {names} {options}")
        return outputs

    readers = Counter(each for node in network.nodes for each in node.inputs)
    unread: dict[nn.Node, list[str]] = {}
    inputs = []
    with weights.open("wb") as file:
        for node in network.nodes:
            kind, options, arrays = _describe(node)
            file.writelines(array.data for array in arrays)
            result = add(kind, [unread[each].pop() for each in node.inputs], options)
            if isinstance(node.layer, nn.Input):
                inputs += result
            if isinstance(node.layer, nn.Add) and node.layer.activation == "relu":
                result = add("ReLU", result)
            # A blob may have only one reader.
            unread[node] = (
                add("Split", result, count=readers[node]) if readers[node] > 1 else result
            )
    parameters.write_text("\n".join(["7767517", f"{len(lines)} {len(blobs)}", *lines, ""]))
    return [*inputs, blobs[-1]]


def _in_its_layout(network: nn.Network, example: Array) -> Array:
    if network.takes_picture:
        return np.ascontiguousarray(example[0].transpose(2, 0, 1))
    if example.ndim == 4:  # Its mask has a row for each query.
        return np.tile(example.ravel(), (example.size, 1))
    return example


def variants(network: nn.Network, precision: nn.Precision) -> Iterator[Variant]:
    ncnn = import_module("ncnn")
    if ncnn.get_gpu_count() == 0:
        raise UnavailableError("it finds no Vulkan device")
    device = ncnn.get_default_gpu_index()
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    is_reduced = precision == "reduced"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = is_reduced
    net.set_vulkan_device(device)
    with tempfile.TemporaryDirectory() as folder:
        parameters, weights = Path(folder, "net.param"), Path(folder, "net.bin")
        *input_names, output_name = _write(network, parameters, weights)
        if net.load_param(str(parameters)) != 0 or net.load_model(str(weights)) != 0:
            raise BenchmarkError("ncnn cannot load the network")
    if not net.opt.use_vulkan_compute:
        raise UnavailableError("it has fallen back on the CPU")
    inputs = [_in_its_layout(network, example) for example in network.examples]

    def call() -> Array:
        with net.create_extractor() as extractor:
            for name, array in zip(input_names, inputs, strict=True):
                extractor.input(name, ncnn.Mat(array))
            status, output = extractor.extract(output_name)
            if status != 0:
                raise BenchmarkError(f"ncnn returned {status}")
            return np.array(output)

    where = f"{ncnn.__version__} on {ncnn.get_gpu_info(device).device_name()}"
    yield Variant("ncnn", where, lambda: call)
