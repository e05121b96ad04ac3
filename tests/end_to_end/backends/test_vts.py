"""Shows that nnhal-vts passes a sound device, and catches each device that has a fault."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from programs import BUILD, ROOT, VTS, serving

SAMPLES = ["--mutants=0.05", "--matrix=0.05"]

# A few operations keep each run short.
SOME_CASES = "--gtest_filter=*Shapes.ADD/*:*Shapes.WHILE/*:Coupling.ADD/*:MeantToFail.ADD/*"


@pytest.fixture
def faulty_daemon(socket_path: Path) -> Iterator[str]:
    """The address of a daemon with the devices of tests/vts/tools/faulty_daemon.cc."""
    with serving(socket_path, BUILD / "tests/faulty_daemon", f"unix:{socket_path}"):
        yield f"unix:{socket_path}"


def run_vts(target: str, *arguments: str) -> tuple[int, str]:
    """The exit status, and all that was printed."""
    result = subprocess.run(
        [VTS, *arguments],
        env={**os.environ, "NNHAL_TARGET": target},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    return result.returncode, result.stdout


# reference_test runs the same cases on reference, without a daemon.
@pytest.mark.parametrize("device", ["cpu", pytest.param("reference", marks=pytest.mark.long)])
def test_our_devices_pass_every_built_in_case(target: str, device: str) -> None:
    status, output = run_vts(target, f"--device={device}", "--min-passed=1", *SAMPLES)
    assert status == 0, output[-8000:]
    assert re.search(r"^rules: \d+ passed, 0 failed, 0 unsupported", output, re.MULTILINE)
    # The one that is left needs an extension.
    assert re.search(r"^protocol: \d+ passed, 0 failed, 1 unsupported", output, re.MULTILINE)


@pytest.mark.parametrize(
    ("device", "tests"),
    [("discrete", "Buffers.*:Fences.*:Bursts.*:*.WHILE/*"), ("extended", "Service.*extension*")],
)
def test_the_test_backends_pass_what_they_are_for(
    socket_path: Path, device: str, tests: str
) -> None:
    with serving(socket_path, BUILD / "tests/discrete_daemon", f"unix:{socket_path}"):
        arguments = [f"--device={device}", f"--gtest_filter={tests}", "--mutants=0"]
        status, output = run_vts(f"unix:{socket_path}", *arguments)
    assert status == 0, output[-8000:]
    assert re.search(r"^protocol: [1-9]\d* passed, 0 failed, 0 unsupported", output, re.MULTILINE)


def test_each_rule_of_the_manual_names_a_test(target: str) -> None:
    manual = (ROOT / "docs/validation.md").read_text()
    rules = set(re.findall(r"^\| ([MRBCH]\d+) \|", manual, re.MULTILINE))
    _, listing = run_vts(target, "--gtest_list_tests")
    assert len(rules) == 33 + 16 + 9 + 7 + 13
    assert rules <= set(re.findall(r"^  (\w+)/", listing, re.MULTILINE))


def test_a_sound_device_passes_and_is_reported(faulty_daemon: str) -> None:
    status, output = run_vts(faulty_daemon, "--device=sound", "--min-passed=1", SOME_CASES)
    assert status == 0, output
    assert re.search(r"^ADD +(\| +[1-9]\d* +0 +0 ?){3}$", output, re.MULTILINE), output


@pytest.mark.parametrize(
    ("device", "complaint"),
    [
        ("rounds-to-half", r"element \d+ is \S+, expected"),
        ("writes-past-outputs", "the run wrote past output 0"),
        ("cannot-prepare", "claimed the model, but cannot prepare it"),
        ("declines-everything", "the device passed no case"),
        ("declines-signed", "only one of the signed and unsigned forms is supported"),
    ],
)
def test_a_faulty_device_fails(faulty_daemon: str, device: str, complaint: str) -> None:
    status, output = run_vts(faulty_daemon, f"--device={device}", SOME_CASES)
    assert status == 1, output
    assert re.search(complaint, output), output


def test_a_declined_case_is_a_skip_that_counts_against_the_share(faulty_daemon: str) -> None:
    arguments = ["--device=declines-signed", "--gtest_filter=KnownShapes.ADD/*"]
    status, output = run_vts(faulty_daemon, *arguments)
    assert status == 0, output
    assert "no unit for int8" in output

    status, output = run_vts(faulty_daemon, *arguments, "--min-passed=1")
    assert status == 1, output
    assert "below the required share of 1" in output


def test_the_daemon_refuses_invalid_models_for_a_device_that_runs_none(faulty_daemon: str) -> None:
    only = "--gtest_filter=Rules.M*:Mutants.ADD/*"
    status, output = run_vts(faulty_daemon, "--device=declines-everything", "--mutants=0.2", only)
    assert status == 0, output
    assert re.search(r"^mutants: [1-9]\d* sent, 0 failed", output, re.MULTILINE), output


@pytest.mark.parametrize(
    ("argument", "expected_status", "words"),
    [
        ("--device=absent", 1, "absent"),
        ("--vectors=/nonexistent", 1, "/nonexistent"),
        ("--gtest_filter=Absent.*", 1, "no test matches"),
        ("--min-passed=2", 2, "--min-passed"),
        ("--unknown", 2, "--unknown"),
    ],
)
def test_a_run_that_tests_nothing_fails(
    faulty_daemon: str, argument: str, expected_status: int, words: str
) -> None:
    device = [] if argument.startswith("--device") else ["--device=sound"]
    status, output = run_vts(faulty_daemon, *device, argument)
    assert status == expected_status, output
    assert words in output
