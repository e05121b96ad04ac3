"""Runs a network on PyTorch, as a CUDA graph. With no CUDA, it runs on the CPU with no graph."""

import functools
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, assert_never

from known_models import Array

from gpu import network as nn
from gpu.variant import Variant

Function = Callable[..., Any]  # From tensors to a tensor.


class _Lowering:
    def __init__(self, torch: Any, device: str, dtype: Any, layout: Any) -> None:
        self.torch, self.device, self.dtype, self.layout = torch, device, dtype, layout
        self.functional = torch.nn.functional

    def tensors(self, *arrays: Array) -> list[Any]:
        return [self.torch.from_numpy(array).to(self.device, self.dtype) for array in arrays]

    def activation(self, name: nn.Activation) -> Function:
        if name == "none":
            return lambda x: x
        return functools.partial(getattr(self.functional, name), inplace=True)

    def dense(self, layer: nn.Dense) -> Function:
        weights, bias = self.tensors(layer.weights, layer.bias)
        return lambda x: self.functional.linear(x, weights, bias)

    def convolution(self, layer: nn.Convolution) -> Function:
        weights, bias = self.tensors(layer.weights, layer.bias)
        weights = weights.to(memory_format=self.layout)
        activate = self.activation(layer.activation)
        options = {"stride": layer.stride, "padding": layer.size // 2, "groups": layer.groups}
        return lambda x: activate(self.functional.conv2d(x, weights, bias, **options))

    def attention(self, layer: nn.SelfAttention) -> Function:
        *projections, output = map(self.dense, (layer.query, layer.key, layer.value, layer.output))

        def attend(x: Any, mask: Any) -> Any:
            heads = [f(x).view(1, len(x), layer.heads, -1).transpose(1, 2) for f in projections]
            y = self.functional.scaled_dot_product_attention(*heads, attn_mask=mask)
            return output(y.transpose(1, 2).reshape(x.shape))

        return attend

    def function(self, layer: nn.Layer) -> Function:
        functional = self.functional
        match layer:
            case nn.Input():
                return lambda x: x.to(self.dtype) if x.is_floating_point() else x
            case nn.Constant():
                [value] = self.tensors(layer.value)
                return lambda: value
            case nn.Convolution():
                return self.convolution(layer)
            case nn.MaxPool():
                window = layer.size, layer.stride, layer.size // 2
                return lambda x: functional.max_pool2d(x, *window)
            case nn.Mean():
                return lambda x: x.mean((2, 3))
            case nn.Add():
                activate = self.activation(layer.activation)
                return lambda x, y: activate(x + y)
            case nn.Dense():
                return self.dense(layer)
            case nn.Embedding():
                [table] = self.tensors(layer.table)
                return lambda ids: functional.embedding(ids, table)
            case nn.LayerNorm():
                gains, biases = self.tensors(layer.gains, layer.biases)
                epsilon = layer.epsilon
                return lambda x: functional.layer_norm(x, gains.shape, gains, biases, epsilon)
            case nn.Gelu():
                return lambda x: functional.gelu(x)
            case nn.SelfAttention():
                return self.attention(layer)
            case _:
                assert_never(layer)

    def forward(self, network: nn.Network) -> Function:
        """Takes and gives float32, as nnhal does at either precision."""
        functions = {node: self.function(node.layer) for node in network.nodes}
        last_reader = {each: node for node in network.nodes for each in node.inputs}

        def forward(*inputs: Any) -> Any:
            given = iter(inputs)
            results: dict[nn.Node, Any] = {}
            for node, function in functions.items():
                is_input = isinstance(node.layer, nn.Input)
                arguments = [next(given)] if is_input else [results[each] for each in node.inputs]
                results[node] = function(*arguments)
                for each in node.inputs:  # Frees memory as early as a written-out network would.
                    if last_reader[each] is node:
                        del results[each]
            return results[network.nodes[-1]].float()

        return forward


class _CudaGraph:
    def __init__(self, torch: Any, forward: Function, inputs: list[Any]) -> None:
        self._forward = forward  # It owns the weights, which the graph does not keep alive.
        self._host_inputs = [each.pin_memory() for each in inputs]
        self._inputs = [each.cuda() for each in self._host_inputs]
        torch.cuda.synchronize()
        side = torch.cuda.Stream()  # Its own, since cuBLAS keeps a workspace for each stream.
        with torch.cuda.stream(side):  # The warm-up that capturing needs.
            for _ in range(3):
                forward(*self._inputs)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=side):
            self._output = forward(*self._inputs)
        torch.cuda.empty_cache()  # Of what cuDNN's trials took.
        self._host_output = torch.empty(self._output.shape).pin_memory()
        self._result: Array = self._host_output.numpy()
        self._stream = torch.cuda.current_stream()

    def __call__(self) -> Array:
        for target, source in zip(self._inputs, self._host_inputs, strict=True):
            target.copy_(source, non_blocking=True)
        self._graph.replay()
        self._host_output.copy_(self._output, non_blocking=True)
        self._stream.synchronize()
        return self._result


def variants(network: nn.Network, precision: nn.Precision) -> Iterator[Variant]:
    torch = import_module("torch")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    has_cuda = torch.cuda.is_available()
    dtype = torch.float16 if precision == "reduced" else torch.float32

    def prepare(layout: Any) -> Callable[[], Array]:
        forward = _Lowering(torch, "cuda" if has_cuda else "cpu", dtype, layout).forward(network)
        inputs = [torch.from_numpy(example) for example in network.examples]
        if network.takes_picture:
            inputs = [x.permute(0, 3, 1, 2).contiguous(memory_format=layout) for x in inputs]
        return _CudaGraph(torch, forward, inputs) if has_cuda else lambda: forward(*inputs).numpy()

    label = "PyTorch, CUDA graph" if has_cuda else "PyTorch on the CPU, no graph"
    setting = f"{torch.__version__} on {torch.cuda.get_device_name() if has_cuda else 'the CPU'}"
    layouts = {", NCHW": torch.contiguous_format, ", channels last": torch.channels_last}
    for suffix, layout in layouts.items() if network.takes_picture else [("", None)]:
        yield Variant(label + suffix, setting, functools.partial(prepare, layout))
