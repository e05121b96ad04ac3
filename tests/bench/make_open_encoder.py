#!/usr/bin/env python3
"""Writes a .tflite encoder of MiniLM's size whose batch and length are open. Needs TensorFlow.

Its weights are seeded. It takes token ids and a mask, as exported sentence encoders do.
"""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

LAYERS, WIDTH, HEADS, VOCABULARY, POSITIONS = 6, 384, 12, 30522, 512


def encoder(tf: Any) -> Any:
    """A function from ids and a mask to the hidden states."""
    random = np.random.default_rng(0)

    def weights(*shape: int, mean: float = 0) -> Any:
        return random.normal(mean, 0.05, shape).astype(np.float32)

    def dense(x: Any, depth: int, units: int) -> Any:
        return tf.tensordot(x, weights(depth, units), 1) + weights(units)

    def norm(x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.batch_normalization(
            x, mean, variance, weights(WIDTH), weights(WIDTH, mean=1), 1e-5
        )

    def attend(x: Any, bias: Any) -> Any:
        batch, length = tf.shape(x)[0], tf.shape(x)[1]
        queries, keys, values = (
            tf.transpose(
                tf.reshape(dense(x, WIDTH, WIDTH), [batch, -1, HEADS, WIDTH // HEADS]), [0, 2, 1, 3]
            )
            for _ in range(3)
        )
        scores = tf.matmul(queries, keys, transpose_b=True) * (WIDTH / HEADS) ** -0.5 + bias
        mixed = tf.transpose(tf.matmul(tf.nn.softmax(scores), values), [0, 2, 1, 3])
        return dense(tf.reshape(mixed, [batch, length, WIDTH]), WIDTH, WIDTH)

    def encode(ids: Any, mask: Any) -> Any:
        positions = tf.constant(weights(POSITIONS, WIDTH))[: tf.shape(ids)[1]]
        x = norm(tf.gather(weights(VOCABULARY, WIDTH), ids) + positions)
        bias = tf.expand_dims(tf.expand_dims(1 - tf.cast(mask, tf.float32), 1), 1) * -1e4
        for _ in range(LAYERS):
            x = norm(x + attend(x, bias))
            x = norm(x + dense(tf.nn.gelu(dense(x, WIDTH, 4 * WIDTH)), 4 * WIDTH, WIDTH))
        return x

    return tf.function(encode).get_concrete_function(*[tf.TensorSpec([None, None], tf.int32)] * 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--int8", action="store_true", help="compress the weights")
    args = parser.parse_args()
    tf = import_module("tensorflow")
    converter = tf.lite.TFLiteConverter.from_concrete_functions([encoder(tf)])
    if args.int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    args.file.write_bytes(converter.convert())


if __name__ == "__main__":
    main()
