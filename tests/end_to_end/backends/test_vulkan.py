"""The vulkan device as users reach it, under Khronos's validation layer. CI has Mesa's lavapipe.

A message from that layer goes to standard error, and fails the daemon's later calls.
"""

import json
import re
import sys

import numpy as np
import pytest
from known_answers import SAMPLE
from programs import BUILD, NNHAL, ROOT, VTS, build_setting, nnhald, run, sanitizers

CLASSIFY = ["run", SAMPLE, SAMPLE.with_name("digit.png"), "--top=1"]
CLASSIFY += ["--labels", SAMPLE.with_name("labels.txt")]

# They have an operation that vulkan declines.
SHARED_WITH_CPU = {"keras_lstm_mnist_ptq", "ssd_coco_quant"}


@pytest.fixture(autouse=True)
def _validated(monkeypatch):
    monkeypatch.setenv("NNHAL_VULKAN_VALIDATE", "1")


@pytest.fixture
def daemon(socket_path, monkeypatch):
    """One for all of a test's commands, so that they share its driver's start-up."""
    with nnhald(socket_path):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        yield


def output_of(*command) -> str:
    done = run(*command)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    assert "Vulkan validation" not in done.stderr, done.stderr[-8000:]
    return done.stdout


@pytest.mark.parametrize("staging", ["0", pytest.param("1", marks=pytest.mark.long)])
def test_the_protocol_with_pools_in_place_and_staged(staging, monkeypatch):
    monkeypatch.setenv("NNHAL_VULKAN_STAGING", staging)
    tests = "Device.*:Bursts.*:Fences.*:Buffers.*:Cache.*:Service.*:*Shapes.ADD/*:*Shapes.WHILE/*"
    report = output_of(VTS, "--device=vulkan", f"--gtest_filter={tests}", "--matrix=0.2")
    assert re.search(r"^protocol: [1-9]\d+ passed, 0 failed", report, re.MULTILINE), report


@pytest.mark.parametrize("operation", ["pool", "resize_bilinear", "tanh", "transpose_conv"])
def test_some_vectors_through_the_c_api(test_data, operation):
    checker = test_data / "tools/check_conformance.py"
    arguments = [BUILD / "lib/libneuralnetworks.so", test_data / "conformance", "--only", operation]
    report = output_of(sys.executable, checker, *arguments, "--device=vulkan", "--min-passed=0.5")
    assert re.search(r"\b[1-9]\d* passed, 0 failed", report), report


@pytest.mark.usefixtures("daemon")
def test_models_run_whole_or_beside_cpu(test_data):
    checker = [sys.executable, test_data / "tools/check_models.py", NNHAL, test_data / "models"]
    alone = run(*checker, "--device=vulkan").stdout
    refusals = dict(re.findall(r"^failed: (\S+): (.*)", alone, re.MULTILINE))
    assert refusals.keys() == SHARED_WITH_CPU, alone
    assert all("vulkan has no kernel for it" in reason for reason in refusals.values()), alone
    assert " passed, 0 failed" in output_of(*checker, "--device=vulkan,cpu")


def test_a_float_model_at_reduced_precision_on_the_newer_driver(test_data):
    driver = build_setting("NNHAL_VULKAN_TEST_DRIVER")
    if not driver:
        pytest.skip("the build has no NNHAL_VULKAN_TEST_DRIVER, which ./test.sh installs")
    folder = test_data / "models/pretrainedResnet"
    matrices = "NNHAL_VULKAN_KERNEL=matrix"  # Software would not choose them.

    def scores(precision):
        command = [NNHAL, "run", folder / "model.tflite", folder / "input_0.npy", "--device=vulkan"]
        command += ["--precision", precision, "--output-dir", precision]
        output_of(ROOT / ".ci/on_test_driver.sh", driver, "env", matrices, *command)
        return np.load(f"{precision}/output_0.npy")

    reduced = scores("reduced")
    np.testing.assert_allclose(reduced, np.load(folder / "expected_0.npy"), rtol=0.02, atol=1e-5)
    assert (reduced != scores("exact")).any()


@pytest.mark.usefixtures("daemon")
def test_software_wins_no_plan_unless_it_is_named():
    [device] = (
        d for d in json.loads(output_of(NNHAL, "devices", "--json")) if d["name"] == "vulkan"
    )
    if device["type"] == "GPU":
        pytest.skip("this machine has a real GPU")

    def devices_used(*flags):
        plan = json.loads(output_of(NNHAL, "explain", SAMPLE, "--json", *flags))
        return {step["device"] for step in plan["blocks"][0]["steps"]}

    assert devices_used() == {"cpu"}
    assert devices_used("--device=vulkan") == {"vulkan"}


def test_with_no_driver_the_daemon_starts_and_says_why(socket_path, monkeypatch, capfd):
    monkeypatch.setenv("VK_DRIVER_FILES", "/nonexistent.json")
    with nnhald(socket_path):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        assert "vulkan" not in output_of(NNHAL, "devices")
        assert "seven" in output_of(NNHAL, *CLASSIFY)
    assert "starting without vulkan: no Vulkan driver is installed" in capfd.readouterr().err


def test_the_pack_is_small_and_brings_its_libraries(tmp_path, monkeypatch):
    monkeypatch.setenv("NNHAL_BUILD", str(BUILD))
    summary = output_of(ROOT / "tests/packaging/pack.sh", "pack.tar.gz")
    assert "with cooperative matrices" in summary or not build_setting("NNHAL_VULKAN_SDK")
    assert sanitizers() or (tmp_path / "pack.tar.gz").stat().st_size < 40e6
    (tmp_path / "else where").mkdir()
    output_of("tar", "-xf", "pack.tar.gz", "-C", "else where")
    pack = tmp_path / "else where/nnhal"
    assert "seven" in output_of(pack / "bin/nnhal", *CLASSIFY, "--device=vulkan")
    loaded = output_of("env", f"LD_LIBRARY_PATH={pack}/lib", "ldd", *(pack / "libexec").iterdir())
    outside = set(re.findall(rf"(\S+)\.so\S* => (?!{re.escape(str(pack))})", loaded))
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s"}
