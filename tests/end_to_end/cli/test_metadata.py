"""What `nnhal run` takes from a .tflite file's metadata and from the zip archive at its end."""

import io
import struct
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image
from programs import NNHAL, Argument, run
from tflite_files import Graph, encode, make

pytestmark = pytest.mark.usefixtures("shared_target")

COLOUR = np.array([51, 204, 102])
LABELS = b"red\ngreen\nblue\n"
DESCRIPTIONS, AXIS_LABELS, VALUE_LABELS = 1, 2, 3
NORMALIZATION, THRESHOLD = 1, 3


@dataclass
class Table:
    """Its fields, by their positions in the format's schema."""

    fields: dict[int, Any]


def write(builder: Any, value: Any) -> int:
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    if isinstance(value, list):
        offsets = [write(builder, element) for element in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    places = {at: write(builder, v) for at, v in value.fields.items() if not isinstance(v, int)}
    builder.StartObject(8)
    for at, field in value.fields.items():
        if at in places:
            builder.PrependUOffsetTRelativeSlot(at, places[at], 0)
        else:
            builder.PrependInt8Slot(at, field, 0)
    return int(builder.EndObject())


def described(
    means: Any = (127.5,), deviations: Any = (127.5,), role: int = AXIS_LABELS, outputs: int = 1
) -> Table:
    """A subgraph. What is to be used has neighbours that are not."""
    options = Table({0: np.float32(means), 1: np.float32(deviations)})
    steps = [Table({0: THRESHOLD, 1: Table({})}), Table({0: NORMALIZATION, 1: options})]
    files = [
        Table({0: "readme.txt", 2: DESCRIPTIONS}),
        Table({0: "labels.txt", 2: role}),
        Table({0: "labels_de.txt", 2: role, 3: "de"}),
    ]
    return Table({2: [Table({0: "image", 4: steps})], 3: [Table({6: files})] * outputs})


def metadata(*subgraphs: Table) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, Table({0: "colours", 3: list(subgraphs)})), b"M001")
    return bytes(builder.Output())


def pixel(kind: str = "float32", scale: float = 0, zero_point: int = 0) -> Graph:
    """Gives the channels of a picture of one pixel as three scores."""
    graph = Graph()
    encoding = make("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
    fields = {"quantization": encoding} if scale else {}
    image = graph.input(kind, (1, 1, 1, 3), **fields)
    graph.outputs = [graph.tensor(kind, (1, 3), **fields)]
    graph.node("RESHAPE", [image, graph.constant([1, 3])], graph.outputs)
    return graph


def with_metadata(model: bytes = encode(pixel()), buffer: bytes = metadata(described())) -> bytes:
    unpacked = schema.ModelT.InitFromPackedBuf(model)
    unpacked.metadata = [
        make("Metadata", name="min_runtime_version", buffer=0),
        make("Metadata", name="TFLITE_METADATA", buffer=len(unpacked.buffers)),
    ]
    unpacked.buffers.append(make("Buffer", data=np.frombuffer(buffer, np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(unpacked.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def packed(
    model: bytes = with_metadata(),
    labels: bytes = LABELS,
    method: int = zipfile.ZIP_STORED,
    name: str = "labels.txt",
) -> bytes:
    file = io.BytesIO(model)
    with zipfile.ZipFile(file, "a", method) as archive:
        archive.writestr("labels_de.txt", "rot\ngrün\nblau\n")
        archive.writestr(name, labels)
        archive.comment = b"packed"
    return file.getvalue()


def with_field(file: bytes, offset: int, value: int) -> bytes:
    """Changes four bytes of the last entry in the archive's directory."""
    at = file.rindex(b"PK\1\2") + offset
    return file[:at] + struct.pack("<I", value) + file[at + 4 :]


@pytest.fixture(autouse=True)
def _picture(_own_folders: None) -> None:
    Image.new("RGB", (4, 4), tuple(COLOUR)).save("picture.png")


def classify(model: bytes, *flags: Argument, source: str = "picture.png") -> Any:
    Path("model.tflite").write_bytes(model)
    return run(NNHAL, "run", "model.tflite", source, "--output-dir", "out", *flags)


def scores() -> Any:
    return np.load("out/output_0.npy")[0]


@pytest.mark.parametrize(
    "model",
    [packed(), packed(method=zipfile.ZIP_DEFLATED), with_metadata() + packed(b"")],
    ids=["stored", "deflated", "concatenated"],
)
def test_classifies_with_no_flags(model: bytes) -> None:
    done = classify(model)
    assert done.stdout == "  0.6000  green (1)\n -0.2000  blue (2)\n -0.6000  red (0)\n"
    assert done.stderr.splitlines() == [
        "nnhal: input 0: pixels range from -1 to 1, as the model's metadata says",
        'nnhal: output 0: the model\'s "labels.txt" names the classes, as its metadata says',
    ]
    command = [NNHAL, "run", "/dev/stdin", "picture.png"]
    piped = subprocess.run(command, input=model, capture_output=True, check=True)
    assert piped.stdout.decode() == done.stdout


@pytest.mark.parametrize("deviations", [[58.4, 57.1, 57.4], [64]])
def test_normalizes_each_channel(deviations: list[float]) -> None:
    means = [123.7, 116.3, 103.5]
    buffer = metadata(described(means, deviations))
    assert "by channel" in classify(packed(with_metadata(buffer=buffer))).stderr
    np.testing.assert_allclose(scores(), (COLOUR - means) / deviations, 1e-5)
    classify(packed(with_metadata(encode(pixel("int8", 0.02, -14)), buffer)))
    np.testing.assert_array_equal(scores(), np.round((COLOUR - means) / deviations / 0.02) - 14)


@pytest.mark.parametrize("encoding", [(), (1 / 128, 128)])
def test_bytes_that_are_the_pixels_stay_so(encoding: Any) -> None:
    done = classify(packed(with_metadata(encode(pixel("uint8", *encoding)))))
    assert "green" in done.stdout and "pixels" not in done.stderr
    np.testing.assert_array_equal(scores(), COLOUR)


def test_flags_win_and_arrays_stay_as_they_are() -> None:
    Path("mine").write_text("r\ng\nb\n")
    done = classify(packed(), "--labels", "mine", "--pixel-range", "0,255", "--top", "1")
    assert (done.stdout, done.stderr) == ("204.0000  g (1)\n", "")
    np.save("array.npy", np.float32([[[[1, 2, 3]]]]))
    done = classify(packed(), "--top", "1", source="array.npy")
    assert done.stdout == "  3.0000  blue (2)\n" and "pixels" not in done.stderr


def test_bench_normalizes_its_picture() -> None:
    Path("model.tflite").write_bytes(packed())
    [note] = run(NNHAL, "bench", "model.tflite", "picture.png", "--runs", "1").stderr.splitlines()
    assert "from -1 to 1" in note


def test_each_signature_has_its_own() -> None:
    model = encode(pixel(), pixel(), pixel(), signatures={"a": 0, "b": 1, "c": 2})
    file = packed(with_metadata(model, metadata(described(), described([0], [1]))))
    for key, expected in {"a": COLOUR / 127.5 - 1, "b": COLOUR, "c": COLOUR / 255}.items():
        assert classify(file, "--signature", key).returncode == 0
        np.testing.assert_allclose(scores(), expected, 1e-5)


def test_labels_of_values_are_not_given_to_scores() -> None:
    done = classify(packed(with_metadata(buffer=metadata(described(role=VALUE_LABELS)))))
    assert done.returncode == 0 and "green" not in done.stdout


BOMB = packed(labels=bytes(17 << 20), method=zipfile.ZIP_DEFLATED)
UNUSABLE = {
    "no zip archive": with_metadata(),
    "not in the zip archive": packed(name="other.txt"),
    "has 2 labels for 3 scores": packed(labels=b"a\nb\n"),
    "method 12": packed(method=zipfile.ZIP_BZIP2),
    "encrypted": with_field(packed(), 8, 1),
    '"labels.txt": the zip archive is damaged': packed().replace(b"green", b"greed"),
    "the zip archive is damaged": with_field(BOMB, 24, 100),  # It understates its size.
    "archive is damaged": with_field(packed(), 42, 1 << 31),
    "is damaged, or not of the version": with_metadata(buffer=metadata(described())[:40]),
    "the deviation 0": with_metadata(buffer=metadata(described([0], [0]))),
    "2 means and 3 deviations": with_metadata(buffer=metadata(described([0, 0], [1, 1, 1]))),
    "describes 2 outputs": with_metadata(buffer=metadata(described(outputs=2))),
    "above the limit of 1 MiB": with_metadata(buffer=metadata(described()) + bytes(1 << 20)),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_runs_without_what_cannot_be_used_and_says_why(cause: str) -> None:
    done = classify(UNUSABLE[cause])
    [warning] = [line for line in done.stderr.splitlines() if "warning" in line]
    assert done.returncode == 0 and cause in warning
    assert done.stdout.startswith("output 0")


def test_refuses_an_archive_that_expands_past_the_limit() -> None:
    done = classify(BOMB)
    assert (done.returncode, done.stdout) == (1, "")
    assert "past the limit of 16 MiB" in done.stderr
    Path("mine").write_bytes(LABELS)
    assert "green" in classify(BOMB, "--labels", "mine").stdout


def test_refuses_a_normalization_for_other_channels() -> None:
    done = classify(packed(with_metadata(buffer=metadata(described([1, 2])))))
    assert done.returncode == 1 and "normalizes 2 channels, but the input has 3" in done.stderr


@pytest.mark.parametrize(
    ("model", "label"), [("mobilenet_v2_1.0_224_quant", "Egyptian cat"), ("ssd_coco_quant", "cat")]
)
def test_published_models(test_data: Path, model: str, label: str) -> None:
    folder = test_data / "models"
    done = run(NNHAL, "run", folder / model / "model.tflite", folder / "pictures/cat.bmp")
    assert f"  {label} (" in done.stdout.splitlines()[0]
