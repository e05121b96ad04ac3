"""compare_on_gpu.py on its small models, so that it still works when a GPU is at hand."""

import sys
from pathlib import Path

import numpy as np
from programs import BUILD, ROOT, run

QUICKLY = ["--small", "--seconds=0.01", "--precisions=reduced", "--keep=models"]


def compare(*flags: str) -> tuple[int, dict[str, list[str]]]:
    """The exit status, and the last row of each model and runtime."""
    done = run(sys.executable, ROOT / "tests/bench/compare_on_gpu.py", BUILD, *QUICKLY, *flags)
    assert "Traceback" not in done.stderr, done.stderr
    rows = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if "-small | " in line]
    return done.returncode, {f"{model} {runtime}": cells for model, _, runtime, *cells in rows}


def test_it_checks_and_times_a_model_on_vulkan() -> None:
    flags = "--models=bert", "--peers=none", "--clients=0", "--tuning-seconds=0"
    status, rows = compare(*flags, "--profile")
    assert (status, len(rows)) == (0, 1), rows
    for error, time, _, untuned, device, *_ in rows.values():
        assert float(error) < 0.03
        assert min(float(time), float(untuned), float(device.split()[0])) > 0


def test_it_counts_the_inferences_of_several_clients() -> None:
    flags = "--models=none", "--peers=none", "--clients=2", "--seconds=0.05"
    status, rows = compare(*flags, "--device=cpu")
    assert status == 0 and float(rows["ResNet-50-small nnhal"][0]) > 0


def test_a_wrong_result_fails_its_row_alone() -> None:
    flags = ["--models=mobilenet,bert", "--peers=none", "--clients=0"]
    flags += ["--device=cpu", "--tuning-seconds=0"]
    assert compare(*flags)[0] == 0
    expected = Path("models/MobileNetV2-small/expected.npy")
    np.save(expected, np.load(expected) * 1.1)
    status, rows = compare(*flags)
    assert status == 1
    assert rows["MobileNetV2-small nnhal"][0].startswith("FAILED: its error is 9.1e-02")
    assert float(rows["BERT-base-small nnhal"][1]) > 0
