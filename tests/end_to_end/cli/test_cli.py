"""Drives the `nnhal` program as a user does."""

import io
import json
import os
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from command_line import (
    LABELS,
    MODEL,
    PICTURE,
    as_the_model_gets_it,
    encoded,
    error_of,
    negation,
    nnhal,
    npy,
    output_of,
    saved,
)
from PIL import Image
from programs import NNHAL, Argument


def test_devices_of_a_private_daemon() -> None:
    assert "private" in output_of("devices")
    devices = {device["name"]: device for device in json.loads(output_of("devices", "--json"))}
    assert {"cpu", "reference"} <= devices.keys()
    assert devices["cpu"]["private"] and devices["cpu"]["version"] and devices["cpu"]["type"]


def test_a_named_daemon(target: str) -> None:
    assert target in output_of("devices")
    devices = json.loads(output_of("devices", "--json"))
    assert {(device["address"], device["private"]) for device in devices} == {(target, False)}
    done = nnhal("bench", MODEL, "--threads", "1", "--runs", "1", "--device", f"cpu@{target}")
    assert done.returncode == 0 and "--threads has no effect" in done.stderr


@pytest.mark.parametrize("device", ["cpu", "reference", "reference,cpu"])
def test_the_sample_is_a_seven(device: str) -> None:
    lines = output_of("run", "--device", device, MODEL, PICTURE, "--labels", LABELS).splitlines()
    score, label = lines[0].split(maxsplit=1)
    assert (label, len(lines)) == ("seven (7)", 5) and float(score) > 0.9


def test_names_of_files_do_not_matter() -> None:
    Path("mes modèles/图").mkdir(parents=True)
    model = saved(MODEL.read_bytes(), "mes modèles/图/Chiffres (1).TFLITE")
    picture = saved(PICTURE.read_bytes(), "mes modèles/IMG 0007.JPG")  # It is still a PNG.
    labels = saved(LABELS.read_bytes(), "mes modèles/étiquettes.TXT")
    clean = output_of("run", MODEL, PICTURE, "--labels", LABELS)
    assert output_of("run", model, picture, "--labels", labels) == clean


def test_a_model_may_come_through_a_pipe() -> None:
    command = [NNHAL, "run", "/dev/stdin", PICTURE]
    done = subprocess.run(command, input=MODEL.read_bytes(), capture_output=True, check=True)
    assert done.stdout.decode() == output_of("run", MODEL, PICTURE)


def test_run_writes_outputs_and_prints_indexes() -> None:
    lines = output_of("run", MODEL, PICTURE, "--top", "1", "--output-dir", "a/é b").splitlines()
    assert len(lines) == 2 and "int8 [1, 10]" in lines[0] and lines[1].endswith("index 7")
    scores = np.load("a/é b/output_0.npy")
    assert (scores.dtype, scores.shape, scores.argmax()) == (np.int8, (1, 10), 7)


def test_bench() -> None:
    report = json.loads(output_of("bench", MODEL, "--runs", "20", "--threads", "1", "--json"))
    assert (report["device"], report["runs"]) == ("cpu", 20)
    assert 0 < report["min_us"] <= report["median_us"] <= report["p99_us"]
    assert 0 < report["device_us"] <= report["driver_us"]
    assert report["load_ms"] > 0
    assert report["prepare_ms"] > 0
    text = output_of("bench", MODEL, PICTURE, "--runs", "1", "--device", "reference")
    assert "reference" in text and "median" in text and "on the device" in text


def test_bench_runs_for_a_stated_time() -> None:
    start = time.monotonic()
    assert json.loads(output_of("bench", MODEL, "--seconds", "0.3", "--json"))["runs"] >= 1
    assert time.monotonic() - start >= 0.3
    assert json.loads(output_of("bench", MODEL, "--seconds", "1e-9", "--json"))["runs"] == 1
    for wrong in ("0", "-1", "nan", "inf", "soon"):
        assert "--seconds" in error_of("bench", MODEL, "--seconds", wrong, status=2)
    assert "excludes" in error_of("bench", MODEL, "--seconds=1", "--runs=1", status=2)


def test_validate_needs_no_daemon(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("NNHAL_TARGET", "unix:absent")
    verdict, source, scores = output_of("validate", saved(MODEL.read_bytes(), "x.bin")).splitlines()
    assert verdict.startswith("valid") and "int8 [1, 28, 28, 1]" in source and "[1, 10]" in scores


NEGATION_TEXT = b"""main {
  operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_INPUT }
  operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_OUTPUT }
  operations { type: NEG inputs: 0 outputs: 1 }
  inputs: 0 outputs: 1
}"""
MESSAGES = {
    "text": NEGATION_TEXT,
    "windows text": b"\xef\xbb\xbf" + NEGATION_TEXT.replace(b"\n", b"\r\n"),
    "windows json": json.dumps(negation([2]), indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
    "binary": bytes.fromhex("0a1c 0a06080310022801 0a06080310022802 1206084310001801 1800 2001"),
}


@pytest.mark.parametrize("form", MESSAGES)
def test_model_messages(form: str) -> None:
    values = saved(npy(np.array([1.5, -2], np.float32)), "x.npy")
    assert output_of("run", saved(MESSAGES[form]), values).split()[-2:] == ["-1.5", "2"]


ARRAY = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
ARRAYS = {
    "version 1": npy(ARRAY, (1, 0)),
    "version 2": npy(ARRAY, (2, 0)),
    "version 3": npy(ARRAY, (3, 0)),
    "fortran order": npy(np.asfortranarray(ARRAY)),
    "big-endian": npy(ARRAY.astype(">f4")),
    "float64": npy(ARRAY.astype(np.float64)),
    "int64": npy(ARRAY.astype(np.int64)),
    "no batch axis": npy(ARRAY[0]),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_array_forms(form: str) -> None:
    assert np.array_equal(as_the_model_gets_it(ARRAYS[form], [1, 2, 3, 4]), ARRAY)


def zipped() -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.write(MODEL, MODEL.name)
    return file.getvalue()


def with_unsupported_operator() -> bytes:
    """The sample, with both codes of its SOFTMAX (25) turned into those of SKIP_GRAM (30)."""
    model = bytearray(MODEL.read_bytes())
    operator_codes = len(model) - 200
    model[operator_codes:] = model[operator_codes:].replace(b"\x19", b"\x1e")
    return bytes(model)


BAD_MODELS: dict[str, Callable[[], bytes]] = {
    "the file is empty": bytes,
    "truncated": lambda: MODEL.read_bytes()[:5000],
    "unsupported operator SKIP_GRAM": with_unsupported_operator,
    "a Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\nsize 1\n",
    "the ONNX file has no graph": lambda: b"\x08\x07\x12\x07pytorch",
    "an HTML page": lambda: b"\n\n<!DOCTYPE html>\n<html></html>",
    "a zip archive": zipped,
    "a PNG picture": PICTURE.read_bytes,
    "not a .tflite or .onnx file, and not a Model message": lambda: bytes(range(256)),
    "line 2": lambda: NEGATION_TEXT.replace(b"dimensions", b"size"),
    "no operand 7": lambda: NEGATION_TEXT.replace(b"NEG inputs: 0", b"NEG inputs: 7"),
}


@pytest.mark.parametrize("command", ["run", "bench", "validate"])
@pytest.mark.parametrize("cause", BAD_MODELS)
def test_bad_models(command: str, cause: str) -> None:
    line = error_of(command, saved(BAD_MODELS[cause](), "bad.tflite"))
    assert cause in line and "bad.tflite" in line


DIGIT = np.zeros((1, 28, 28, 1), np.int8)
BAD_INPUTS = {
    "wrong shape: expected int8 [1, 28, 28, 1]": npy(DIGIT[:, 1:]),
    "wrong type: expected int8": npy(DIGIT.astype(np.float32)),
    "element 0 is 300, which does not fit int8": npy(DIGIT.astype(np.int64) + 300),
    "needs 784 bytes, got 783": npy(DIGIT)[:-1],
    "found a GIF picture": encoded(Image.new("P", (2, 2)), "GIF"),
    "found a file of an unknown kind": b"1,2,3",
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_inputs(cause: str) -> None:
    line = error_of("run", MODEL, saved(BAD_INPUTS[cause], "bad.npy"))
    assert cause in line and 'input 0 "picture" from "bad.npy"' in line


FAILURES: dict[str, list[Argument]] = {
    'model "ab\\x0asent": cannot open it: No such file': ["run", "ab\nsent"],
    'from "absent": cannot open it': ["run", MODEL, "absent"],
    'labels "absent": cannot open it': ["run", MODEL, PICTURE, "--labels", "absent"],
    "found a folder": ["validate", "."],
    "needs 1 input, got 0": ["run", MODEL],
    "needs 1 input, got 2": ["bench", MODEL, PICTURE, PICTURE],
    'no device "npu"': ["run", MODEL, PICTURE, "--device", "npu"],
    "cannot create the folder": ["run", MODEL, PICTURE, "--output-dir", "two.txt/out"],
    "the labels file has 2 labels": ["run", MODEL, PICTURE, "--labels", "two.txt"],
}


@pytest.mark.parametrize("cause", FAILURES)
def test_failures(cause: str) -> None:
    saved(b"cat\ndog\n", "two.txt")
    assert cause in error_of(*FAILURES[cause])


@pytest.mark.parametrize(
    "arguments", [["devices"], ["run", MODEL, PICTURE], ["bench", MODEL], ["status"]]
)
def test_an_unreachable_daemon(arguments: list[Argument], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{Path.cwd()}/s")
    assert os.environ["NNHAL_TARGET"] in error_of(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify"], "classify"),
        (["run"], "MODEL is required"),
        (["devices", "--verbose"], "--verbose"),
        (["bench", MODEL, "--runs", "0"], "--runs"),
        (["run", MODEL, PICTURE, "--pixel-range", "255"], "--pixel-range"),
    ],
)
def test_wrong_usage(arguments: list[Argument], cause: str) -> None:
    assert cause in error_of(*arguments, status=2)


def test_help() -> None:
    assert nnhal().returncode == 2
    for command in [], ["devices"], ["run"], ["bench"], ["explain"], ["status"], ["validate"]:
        assert "Example" in output_of(*command, "--help")


@pytest.mark.parametrize(
    ("picture", "label"), [("parrot.jpg", "macaw"), ("cat.bmp", "Egyptian cat")]
)
def test_photographs(test_data: Path, picture: str, label: str) -> None:
    shared_models = test_data / "models"
    model = shared_models / "mobilenet_v2_1.0_224_quant/model.tflite"
    pictures = shared_models / "pictures"
    text = output_of("run", model, pictures / picture, "--labels", pictures / "imagenet_labels.txt")
    assert label in text.splitlines()[0]
