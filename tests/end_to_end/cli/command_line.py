"""Runs the `nnhal` program, and makes files for it."""

import io
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from programs import NNHAL, ROOT, Argument, run

MODEL, PICTURE, LABELS = (
    ROOT / "client/sample" / name for name in ("digits.tflite", "digit.png", "labels.txt")
)


def nnhal(*arguments: Argument) -> subprocess.CompletedProcess[str]:
    return run(NNHAL, *arguments)


def output_of(*arguments: Argument) -> str:
    done = nnhal(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def error_of(*arguments: Argument, status: int = 1) -> str:
    """Expects one line on standard error, and nothing on standard output."""
    done = nnhal(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    [line] = done.stderr.splitlines()
    return line


def saved(contents: bytes, name: str = "file") -> Path:
    Path(name).write_bytes(contents)
    return Path(name)


def npy(array: Any, version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def encoded(picture: Image.Image, form: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def negation(shape: list[int]) -> dict[str, Any]:
    """An nnhal.v1.Model that negates a float32 tensor."""
    operands = [
        {"type": "TENSOR_FLOAT32", "dimensions": shape, "lifetime": lifetime}
        for lifetime in ("SUBGRAPH_INPUT", "SUBGRAPH_OUTPUT")
    ]
    operations = [{"type": "NEG", "inputs": [0], "outputs": [1]}]
    return {"main": {"operands": operands, "operations": operations, "inputs": [0], "outputs": [1]}}


def as_the_model_gets_it(contents: bytes, shape: list[int], *flags: str) -> Any:
    model = saved(json.dumps(negation(shape)).encode(), "negation.json")
    output_of("run", model, saved(contents), "--output-dir", "out", *flags)
    return -np.load("out/output_0.npy")
