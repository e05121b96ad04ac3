"""Model files of the release give the release's results, in each encoding and on each device."""

import json
from pathlib import Path

import numpy as np
import pytest
from programs import output_of

MODELS = Path(__file__).with_name("models")
RECORDS = {
    path.name.removesuffix(".results.json"): json.loads(path.read_text())
    for path in sorted(MODELS.glob("*.results.json"))
}
WIDE_OF = [0, 2, 6, 18, 22, 30, 31, 35, 36, 37, 69, 72, 75, 76, 77, 78, 79, 80]


def array(entry: dict) -> np.ndarray:
    return np.array(entry["values"], entry["dtype"]).reshape(entry["shape"])


def test_every_built_in_operation_is_used():
    ids = set()
    for name in RECORDS:
        operations = json.loads((MODELS / f"{name}.json").read_text())["main"]["operations"]
        # JSON has a name for a core operation, and a number for any other.
        ids |= {each["type"] & 0xFFFF for each in operations if isinstance(each.get("type"), int)}
    assert ids == {*range(16), *(0x1000 + core for core in WIDE_OF)}


@pytest.mark.parametrize("encoding", ["binpb", "txtpb", "json"])
@pytest.mark.parametrize(
    ("name", "device"),
    [(name, device) for name, record in RECORDS.items() for device in record["devices"]],
)
def test_results(name, device, encoding, prefix, target, monkeypatch):
    monkeypatch.setenv("NNHAL_TARGET", target)
    record = RECORDS[name]
    inputs = [f"input_{index}.npy" for index in range(len(record["inputs"]))]
    for file, entry in zip(inputs, record["inputs"], strict=True):
        np.save(file, array(entry))
    model = MODELS / f"{name}.{encoding}"
    output_of(prefix / "bin/nnhal", "run", model, *inputs, "--device", device, "--output-dir", ".")

    assert len(list(Path().glob("output_*.npy"))) == len(record["outputs"])
    for index, entry in enumerate(record["outputs"]):
        got, want = np.load(f"output_{index}.npy"), array(entry)
        what = f"output {index}, of {entry['of']}"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), what
        # Devices may round differently: by one step if quantized, and in a float's last digits.
        relative = {"float32": 1e-5, "float16": 2e-3}.get(entry["dtype"], 0)
        absolute = 1 if entry.get("quantized") else relative
        np.testing.assert_allclose(
            got.astype(float), want.astype(float), relative, absolute, err_msg=what
        )
