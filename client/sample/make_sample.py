#!/usr/bin/env python3
"""Makes the bundled sample: draws digits, trains a classifier on them and quantizes it to int8.

Writes digits.tflite, digit.png and labels.txt beside this file. Needs numpy, pillow and TensorFlow.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf  # type: ignore[import-not-found, import-untyped, unused-ignore]
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Stroke = list[tuple[float, float]]
Floats = NDArray[np.float32]
Digits = NDArray[np.int64]

SEED = 1
SIDE = 28
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Stroke:
    """Part of an ellipse around (x, y). Angles are in degrees, clockwise from three o'clock."""
    angles = np.radians(np.linspace(start, end, 16))
    return [(x + width * np.cos(a), y + height * np.sin(a)) for a in angles]


# The ways to write each digit, as strokes in a box from (-0.6, -1) at top left to (0.6, 1).
SEVEN: Stroke = [(-0.6, -1), (0.6, -1), (-0.2, 1)]
ONE: Stroke = [(-0.4, -0.6), (0.1, -1), (0.1, 1)]
STYLES: list[list[list[Stroke]]] = [
    [[arc(0, 0, 0.6, 1, 0, 360)]],
    [[[(0, -1), (0, 1)]], [ONE], [ONE, [(-0.4, 1), (0.6, 1)]]],
    [[[*arc(0, -0.5, 0.55, 0.5, 190, 390), (-0.6, 1), (0.6, 1)]]],
    [[arc(0, -0.53, 0.5, 0.47, 210, 450), arc(0, 0.47, 0.6, 0.53, 270, 510)]],
    [
        [[(0.3, 1), (0.3, -1), (-0.6, 0.4), (0.6, 0.4)]],
        [[(-0.4, -1), (-0.6, 0.2), (0.6, 0.2)], [(0.35, -0.8), (0.35, 1)]],
    ],
    [[[(0.5, -1), (-0.4, -1), *arc(0, 0.38, 0.6, 0.62, 225, 510)]]],
    [[arc(0.35, 0.3, 0.9, 1.3, 275, 175), arc(0, 0.45, 0.55, 0.55, 0, 360)]],
    [[SEVEN], [SEVEN, [(-0.2, 0), (0.6, 0)]]],
    [[arc(0, -0.55, 0.48, 0.45, 0, 360), arc(0, 0.45, 0.6, 0.55, 0, 360)]],
    [
        [arc(-0.35, -0.3, 0.9, 1.3, -5, 95), arc(0, -0.45, 0.55, 0.55, 0, 360)],
        [[(0.55, -0.5), (0.4, 1)], arc(0, -0.5, 0.55, 0.5, 0, 360)],
    ],
]


def draw(digit: int, side: int, ink: int, paper: int, rng: np.random.Generator) -> Image.Image:
    """One digit in a random hand: turned, slanted, stretched, bent and moved."""
    canvas = 3 * side
    transform = np.diag(rng.uniform(0.75, 1.2, 2)) + rng.normal(0, 0.09, (2, 2))
    bend, shift = rng.normal(0, 0.07, (2, 2)), rng.uniform(-0.2, 0.2, 2)
    pen = round(canvas * rng.uniform(0.035, 0.12))
    picture = Image.new("L", (canvas, canvas), paper)
    for stroke in STYLES[digit][rng.integers(len(STYLES[digit]))]:
        points = np.array(stroke) + rng.normal(0, 0.03, 2)
        points = (points + np.sin(3 * points) @ bend) @ transform + shift
        pixels = (canvas * (0.5 + 0.3 * points)).ravel().tolist()
        ImageDraw.Draw(picture).line(pixels, fill=ink, width=pen, joint="curve")
    return picture.resize((side, side), Image.Resampling.BILINEAR)


def draw_examples(count: int, rng: np.random.Generator) -> tuple[Floats, Digits]:
    """Pictures with values from 0 to 1, dark on light and light on dark, and their digits."""
    digits = rng.integers(len(NAMES), size=count)
    pictures = []
    for digit in digits:
        ink, paper = rng.permutation([rng.integers(0, 80), rng.integers(176, 256)])
        picture = np.asarray(draw(int(digit), SIDE, int(ink), int(paper), rng)) / 255
        pictures.append(picture + rng.normal(0, rng.uniform(0, 0.04), picture.shape))
    return np.clip(pictures, 0, 1).astype(np.float32)[..., np.newaxis], digits


def train(pictures: Floats, digits: Digits) -> Any:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input((SIDE, SIDE, 1), name="picture"),
            layers.Conv2D(8, 5, strides=2, padding="same", activation="relu"),
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(24, 3, activation="relu"),
            layers.Flatten(),
            layers.Dense(len(NAMES), activation="softmax"),
        ]
    )
    model.compile(tf.keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy")
    model.fit(pictures, digits, batch_size=64, epochs=6, verbose=2)
    return model


def quantize(model: Any, pictures: Floats) -> bytes:
    source = tf.keras.Input((SIDE, SIDE, 1), batch_size=1, name="picture")
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(source, model(source)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([picture[np.newaxis]] for picture in pictures)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def classify(tflite_model: bytes, pictures: Floats) -> Digits:
    interpreter = tf.lite.Interpreter(model_content=tflite_model)
    interpreter.allocate_tensors()
    [source], [scores] = interpreter.get_input_details(), interpreter.get_output_details()
    answers = []
    for picture in np.round(pictures * 255 - 128).astype(np.int8):
        interpreter.set_tensor(source["index"], picture[np.newaxis])
        interpreter.invoke()
        answers.append(interpreter.get_tensor(scores["index"]).argmax())
    return np.array(answers)


def main() -> None:
    tf.keras.utils.set_random_seed(SEED)
    tf.config.experimental.enable_op_determinism()
    rng = np.random.default_rng(SEED)
    pictures, digits = draw_examples(16_000, rng)
    tflite_model = quantize(train(pictures, digits), pictures[:300])

    unseen_pictures, unseen_digits = draw_examples(1000, rng)
    accuracy = np.mean(classify(tflite_model, unseen_pictures) == unseen_digits)
    print(f"accuracy on {len(unseen_digits)} new drawings: {accuracy:.1%}")

    folder = Path(__file__).parent
    (folder / "digits.tflite").write_bytes(tflite_model)
    (folder / "labels.txt").write_text("".join(f"{name}\n" for name in NAMES))
    draw(7, 4 * SIDE, ink=30, paper=245, rng=rng).save(folder / "digit.png")


if __name__ == "__main__":
    main()
