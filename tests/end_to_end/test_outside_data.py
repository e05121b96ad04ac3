"""Runs the public models and conformance vectors of NNHAL_TEST_DATA, with its own checkers."""

import re
import sys

import pytest
from programs import BUILD, NNHAL, VTS, output_of, serving

DEVICES = ["cpu", "reference"]
SMALL_CASES = [
    "int64_arithmetic",
    "int64_from_float",
    "signature_not_first_subgraph",
    "cast_float_to_uint8_out_of_range",
    "int32_mean_overflow",
    "l2_normalization_epsilon",
    "strided_slice_offset",
    "extreme_of_two_nan",
    "int64_beyond_32_bits",
    "other_float_types",
    "wide_unsigned_types",
    "empty_input",
    "arg_extreme_of_no_rows",
]


def check_models(test_data, device):
    checker = test_data / "tools/check_models.py"
    arguments = [NNHAL, test_data / "models", "--device", device]
    report = output_of(sys.executable, checker, *arguments)
    assert re.search(r"^[1-9]\d* passed, 0 failed", report, re.MULTILINE), report


def check_conformance(test_data, *flags) -> str:
    checker = test_data / "tools/check_conformance.py"
    library = BUILD / "lib/libneuralnetworks.so"
    return output_of(sys.executable, checker, library, test_data / "conformance", *flags)


@pytest.mark.parametrize("device", DEVICES)
def test_models(test_data, device):
    check_models(test_data, device)


@pytest.mark.parametrize("device", DEVICES)
def test_small_cases(test_data, device):
    arguments = [NNHAL, test_data / "cases", "--device", device, "--only", *SMALL_CASES]
    report = output_of(sys.executable, test_data / "tools/check_models.py", *arguments)
    assert f"{len(SMALL_CASES)} passed, 0 failed" in report, report


def test_models_on_a_discrete_device(test_data, socket_path, monkeypatch):
    with serving(socket_path, BUILD / "tests/discrete_daemon", f"unix:{socket_path}"):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        check_models(test_data, "discrete")


@pytest.mark.parametrize("device", DEVICES)
def test_vectors_through_the_c_api(test_data, device):
    report = check_conformance(test_data, "--device", device)
    assert re.search(r"\b8155 passed, 0 failed, 0 skipped", report), report


@pytest.mark.parametrize("device", ["cpu", pytest.param("reference", marks=pytest.mark.long)])
def test_vectors_with_unknown_outputs(test_data, device):
    report = check_conformance(test_data, "--device", device, "--unknown-outputs")
    assert re.search(r"\b[1-9]\d* passed, 0 failed", report), report


@pytest.mark.long
@pytest.mark.parametrize("device", DEVICES)
def test_the_suite_with_vectors(test_data, device):
    flags = ["--vectors", test_data / "conformance", "--min-passed=1", "--gtest_filter=*.vector/*"]
    flags += ["--mutants=0.05", "--matrix=0.03"]
    report = output_of(VTS, "--device", device, *flags)
    assert re.search(r"^mutants: [1-9]\d* sent, 0 failed", report, re.MULTILINE), report
