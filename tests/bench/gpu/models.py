"""MobileNetV2, ResNet-50 and BERT-base, with seeded weights and inputs.

Batch norms are folded into the convolutions. Weights are scaled so that every layer's results stay
near 1, as those of a trained network do. A small model has each kind of layer, and runs anywhere.
"""

import math
from dataclasses import dataclass

import numpy as np
from known_models import Array

from gpu.network import (
    Activation,
    Add,
    Constant,
    Convolution,
    Dense,
    Embedding,
    Gelu,
    Input,
    LayerNorm,
    MaxPool,
    Mean,
    Network,
    Node,
    SelfAttention,
)

CLASSES = 1000


class _Builder:
    def __init__(self) -> None:
        self.network = Network()
        self.add = self.network.add
        self.random = np.random.default_rng(1)

    def values(self, shape: tuple[int, ...], deviation: float) -> Array:
        """Uniform, since normal ones take three times as long to draw."""
        values = self.random.random(shape, np.float32)
        values -= 0.5
        values *= deviation * math.sqrt(12)
        return values

    def picture(self, is_small: bool) -> Node:
        side = 32 if is_small else 224
        return self.add(Input(self.values((1, side, side, 3), 0.5)))

    def convolve(
        self,
        x: Node,
        channels: int | None,  # None makes it depthwise.
        size: int = 1,
        stride: int = 1,
        activation: Activation = "none",
        gain: float = 1,
    ) -> Node:
        outputs, inputs = (x.shape[-1], 1) if channels is None else (channels, x.shape[-1])
        variance = (1 if activation == "none" else 2) / (inputs * size * size)
        weights = self.values((outputs, inputs, size, size), gain * math.sqrt(variance))
        return self.add(Convolution(weights, self.values((outputs,), 0.1), stride, activation), x)

    def dense(self, inputs: int, outputs: int, gain: float = 1) -> Dense:
        weights = self.values((outputs, inputs), gain / math.sqrt(inputs))
        return Dense(weights, self.values((outputs,), 0.1))

    def classify(self, x: Node) -> Network:
        self.add(self.dense(x.shape[-1], CLASSES), self.add(Mean(), x))
        return self.network

    def add_and_normalize(self, x: Node, y: Node) -> Node:
        width = x.shape[-1:]
        norm = LayerNorm(1 + self.values(width, 0.1), self.values(width, 0.1), epsilon=1e-12)
        return self.add(norm, self.add(Add(), x, y))


def _mobilenet_v2(is_small: bool) -> Network:
    # Expansion, channels, blocks and first stride, from table 2 of Sandler et al. (2018).
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    stages += [(6, 160, 3, 2), (6, 320, 1, 1)]
    b = _Builder()
    x = b.convolve(b.picture(is_small), 32, 3, 2, "relu6")
    for expansion, channels, blocks, first_stride in stages[:2] if is_small else stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            y = x if expansion == 1 else b.convolve(x, x.shape[-1] * expansion, 1, 1, "relu6")
            y = b.convolve(b.convolve(y, None, 3, stride, "relu6"), channels)
            x = b.add(Add(), x, y) if x.shape == y.shape else y
    return b.classify(b.convolve(x, 1280, 1, 1, "relu6"))


def _resnet_50(is_small: bool) -> Network:
    """The form that torchvision has, whose 3x3 convolutions take the strides."""
    stages = [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]  # Width, blocks and first stride.
    b = _Builder()
    x = b.add(MaxPool(3, 2), b.convolve(b.picture(is_small), 64, 7, 2, "relu"))
    for width, blocks, first_stride in [(16, 2, 2)] if is_small else stages:
        for block, stride in enumerate([first_stride] + [1] * (blocks - 1)):
            y = b.convolve(b.convolve(x, width, 1, 1, "relu"), width, 3, stride, "relu")
            y = b.convolve(y, 4 * width, gain=0.5)
            shortcut = b.convolve(x, 4 * width, 1, stride) if block == 0 else x
            x = b.add(Add("relu"), shortcut, y)
    return b.classify(x)


def _bert_base(is_small: bool) -> Network:
    """From 128 token ids and a mask to the last hidden states."""
    layers, heads, tokens, words = (2, 2, 16, 100) if is_small else (12, 12, 128, 30522)
    width = 64 * heads
    b = _Builder()
    ids = b.add(Input(b.random.integers(words, size=tokens, dtype=np.int32)))
    is_padding = np.arange(tokens).reshape(1, 1, 1, tokens) >= tokens * 7 // 8
    mask = b.add(Input(np.where(is_padding, -10_000, 0).astype(np.float32)))
    x = b.add(Embedding(b.values((words, width), 1)), ids)
    x = b.add_and_normalize(x, b.add(Constant(b.values(x.shape, 1))))  # Positions and segments.
    for _ in range(layers):
        attention = SelfAttention(heads, *(b.dense(width, width) for _ in range(4)))
        x = b.add_and_normalize(x, b.add(attention, x, mask))
        y = b.add(Gelu(), b.add(b.dense(width, 4 * width), x))
        x = b.add_and_normalize(x, b.add(b.dense(4 * width, width, gain=0.5), y))
    return b.network


_BUILDERS = {"mobilenet": _mobilenet_v2, "resnet": _resnet_50, "bert": _bert_base}
TITLES = {"mobilenet": "MobileNetV2", "resnet": "ResNet-50", "bert": "BERT-base"}


@dataclass(frozen=True)
class Model:
    """Enough for any process to make the same network."""

    name: str
    is_small: bool

    def __str__(self) -> str:
        return TITLES[self.name] + "-small" * self.is_small

    def network(self) -> Network:
        return _BUILDERS[self.name](self.is_small)
