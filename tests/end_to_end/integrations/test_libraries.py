"""Checks what the shared libraries export, and that a plain C program runs on one."""

import re

from programs import BUILD, ROOT, run


def exports_of(library: str) -> set[str]:
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", BUILD / "lib" / library)
    assert listing.returncode == 0, listing.stderr
    return {line.split(" ", 2)[2] for line in listing.stdout.splitlines()}


def test_the_c_api_exports_its_header_and_nothing_else():
    header = (ROOT / "client/integrations/nnapi/include/android/NeuralNetworks.h").read_text()
    declared = set(re.findall(r"\b(ANeuralNetworks\w*_\w+)\(", header))
    assert exports_of("libneuralnetworks.so") == declared
    assert len(declared) == 69 + 6  # NNAPI's public functions, and its platform's.


def test_the_sdk_exports_no_grpc_or_generated_message():
    owners = {name.split("(")[0] for name in exports_of("libnnhal.so")}
    assert "nnhal::Client::Connect" in owners
    assert not [name for name in owners if re.search(r"grpc|google::|nnhal::(v1|wire)::", name)]


def test_the_delegate_exports_its_two_entry_points_alone():
    entry_points = {"tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"}
    assert exports_of("libnnhal_delegate.so") == entry_points


def test_the_provider_exports_its_two_entry_points_alone():
    entry_points = {"CreateEpFactories", "ReleaseEpFactory"}
    assert exports_of("libonnxruntime_providers_nnhal.so") == entry_points


def test_a_c_program_runs_with_no_daemon_of_its_own():
    done = run(BUILD / "tests/c_program")
    assert (done.returncode, done.stderr) == (0, "")
