"""The examples of the page on Python. It prints the class of digit.png each time."""

import nnhal
import numpy as np
from PIL import Image

model = nnhal.load("model.tflite")
[source] = model.inputs
grey = Image.open("digit.png").convert("L").resize(source.shape[2:0:-1])
picture = np.asarray(grey).reshape(source.shape)

scores = model.outputs[0].dequantize(model(model.inputs[0].quantize(picture / 255)))
print(scores.argmax())

picture = source.quantize(picture / 255)
scores = model(picture)
print(scores.argmax())

by_name = nnhal.load("model.tflite", device="reference", priority="high", cache=False)
print(by_name.run({source.name: picture}, deadline=60)[model.outputs[0].name].argmax())


class Camera:
    frames_left = 2

    def read_into(self, frame: np.ndarray) -> bool:
        frame[...] = picture
        self.frames_left -= 1
        return self.frames_left >= 0


def show(scores: np.ndarray) -> None:
    print(scores.argmax())


camera = Camera()
execution = model.execution()
while camera.read_into(execution.inputs[0]):
    show(execution.run()[0])  # The next run overwrites it.

try:
    model(picture, picture)
except nnhal.InvalidArgumentError:
    print("refused")
