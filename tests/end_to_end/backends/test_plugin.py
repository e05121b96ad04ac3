"""Plug-ins as a vendor meets them: built outside the tree, and loaded by a real daemon."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import python_package  # noqa: F401
from programs import BUILD, NNHAL, NNHALD, ROOT, VTS, Argument, nnhald, output_of, run
from tiny_graphs import Graph, encode

# isort: split
import nnhal

EXAMPLE = BUILD / "lib/libnnhal_example.so"
GUIDE = (ROOT / "docs/backends.md").read_text()
ADDER = "\n".join(re.findall(r"^```c\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL))
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]
DOUBLER = r"""
  main {
    operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_INPUT }
    operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
    operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_OUTPUT }
    operations { type: ADD inputs: [0, 0, 1] outputs: 2 }
    inputs: 0 outputs: 2
  }
  operand_values: "\0\0\0\0"
"""


def replaced(text: str, old: str, new: str) -> str:
    assert text.count(old) == 1, old
    return text.replace(old, new)


@pytest.fixture(scope="module")
def kit(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A prefix with only the installed header, and the installed source of the example."""
    whole, prefix = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("kit")
    with (BUILD / "CMakeCache.txt").open() as lock:  # Installing writes in the build folder.
        fcntl.flock(lock, fcntl.LOCK_EX)
        output_of("cmake", "--install", BUILD, "--component", "development", "--prefix", whole)
    (prefix / "include/nnhal").mkdir(parents=True)
    shutil.move(whole / "include/nnhal/plugin.h", prefix / "include/nnhal")
    shutil.move(whole / "share/nnhal/example", prefix)
    shutil.rmtree(whole)
    return prefix


def compile_plugin(kit: Path, source: str) -> Path:
    Path("plugin.c").write_text(source)
    output_of("cc", *STRICT, "-shared", "-fPIC", f"-I{kit}/include", "plugin.c", "-o", "plugin.so")
    return Path("plugin.so").resolve()


def refusal(socket_path: Path, *flags: Argument) -> tuple[int, str]:
    done = run(NNHALD, "--listen", f"unix:{socket_path}", *flags, timeout=60)
    assert not socket_path.exists()
    return done.returncode, done.stderr


def passed_cases(report: str, operation: str) -> int:
    row = re.search(rf"^{operation} +\| +(\d+) +0 ", report, re.MULTILINE)
    assert row, report[-8000:]
    return int(row[1])


def test_the_guide_leads_from_an_empty_folder_to_a_passing_suite(kit, socket_path):
    folder = socket_path.parent
    (folder / "adder.c").write_text(ADDER)
    commands = re.findall(r"^```sh\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)[0]
    paths = {"CPATH": f"{kit}/include", "PATH": f"{NNHAL.parent}:{os.environ['PATH']}"}
    with Path("report").open("w") as report:
        # timeout ends the daemon along with the shell, and the trap does so after a failure.
        script = f"trap 'kill $! 2>/dev/null || true' EXIT\n{commands}"
        shell = ["timeout", "600", "bash", "-e", "-c", script]
        status = subprocess.call(
            shell, cwd=folder, env=os.environ | paths, stdout=report, stderr=report
        )
    printed = Path("report").read_text()
    assert status == 0, printed[-8000:]
    assert passed_cases(printed, "ADD") > 0


def test_python_fixes_the_sizes_for_a_device_that_takes_no_open_ones(socket_path):
    adder = compile_plugin(ROOT / "vendor/plugin", ADDER)
    graph = Graph()
    x = graph.input([-1, 2])
    doubler = encode(graph.giving(graph.node("ADD", [x, x], [-1, 2], table="Add")))
    with (
        nnhald(socket_path, "--backend", "none", "--plugin", adder),
        nnhal.load(
            doubler, target=f"unix:{socket_path}", device="adder", input_shapes=[(3, 2)]
        ) as model,
    ):
        assert model.inputs[0].shape_signature == (3, 2)
        assert model(np.ones((3, 2))).tolist() == [[2, 2]] * 3


def test_the_example_builds_by_itself_and_passes_the_suite(kit, socket_path, monkeypatch):
    output_of("cmake", "-S", kit / "example", "-B", "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={kit}")
    output_of("cmake", "--build", "out")
    built = Path("out/libnnhal_example.so")
    assert output_of("nm", "-D", "--defined-only", "-j", built).split() == ["NnhalPluginEntry"]
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path, "--backend", "none", "--plugin", built):
        report = output_of(VTS, "--device=example", "--mutants=0", "--matrix=0.2")
    layers = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    for operation in (*layers, "ADD", "SUB", "MUL", "TRANSPOSE"):
        assert passed_cases(report, operation) > 0


def test_the_example_runs_the_convolutions_of_a_uint8_mobilenet(test_data, socket_path, target):
    model = test_data / "models/mobilenet_v1_0.25_128_quant/model.tflite"
    np.save("x.npy", np.random.default_rng(0).integers(0, 256, (1, 128, 128, 3), np.uint8))
    npu = socket_path.with_name("npu.sock")
    with nnhald(npu, "--backend", "none", "--plugin", EXAMPLE), pytest.MonkeyPatch.context() as env:
        env.setenv("NNHAL_TARGET", f"{target},unix:{npu}")
        steps = json.loads(output_of(NNHAL, "explain", model, "--json"))["blocks"][0]["steps"]
        checker = [sys.executable, test_data / "tools/check_models.py", NNHAL, test_data / "models"]
        report = output_of(*checker, "--device", "example,cpu", "--only", model.parent.name)
        for devices in ("example,reference", "reference"):
            output_of(NNHAL, "run", model, "x.npy", "--device", devices, "--output-dir", devices)
    places = [(each["type"], step["device"]) for step in steps for each in step["operations"]]
    assert sum(device == "example" for _, device in places) == 28
    assert all(device == ("example" if "CONV" in name else "cpu") for name, device in places)
    assert re.search(r"^1 passed, 0 failed", report, re.MULTILINE), report
    split, whole = (np.load(f"{each}/output_0.npy") for each in ("example,reference", "reference"))
    np.testing.assert_allclose(split.astype(int), whole.astype(int), atol=1)


def test_a_plugin_for_a_newer_abi_is_refused(kit, socket_path):
    header = (kit / "include/nnhal/plugin.h").read_text()
    version = int(re.findall(r"#define NNHAL_ABI_VERSION (\d+)", header)[0])
    header = replaced(header, f"ABI_VERSION {version}\n", f"ABI_VERSION {version + 1}\n")
    header = replaced(header, "} NnhalPlugin;", "void (*invented_later)(void); } NnhalPlugin;")
    plugin = compile_plugin(kit, replaced(ADDER, "#include <nnhal/plugin.h>", header))
    status, message = refusal(socket_path, "--plugin", plugin)
    assert status == 1
    assert f'plug-in "{plugin}": it was built for version {version + 1} of the plug-in' in message
    assert f"this daemon has version {version}" in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("NnhalPluginEntry", "Misspelt", "it does not export NnhalPluginEntry"),
        ("return &plugin;", "void Lost(void); Lost(); return &plugin;", "undefined symbol: Lost"),
        ('"adder"', '"cpu"', "the device name cpu is taken"),
    ],
)
def test_a_faulty_plugin_is_refused(kit, socket_path, old, new, words):
    plugin = compile_plugin(kit, replaced(ADDER, old, new))
    status, message = refusal(socket_path, "--backend", "none", "--plugin", plugin)
    assert status == 1
    assert words in message


@pytest.mark.parametrize(
    ("flags", "expected_status", "words"),
    [
        (["--plugin", "absent.so"], 2, "absent.so"),
        (["--plugin", ROOT / "README.md"], 1, "cannot load it"),
        (["--plugin", EXAMPLE, "--plugin", EXAMPLE], 1, "the device name example is taken"),
        (["--backend", "none"], 2, "there is no device to serve"),
    ],
)
def test_wrong_flags_are_refused(socket_path, flags, expected_status, words):
    status, message = refusal(socket_path, *flags)
    assert status == expected_status
    assert words in message


def test_a_configuration_file_may_name_several_plugins(kit, socket_path, monkeypatch):
    settings = f"backend = none\nplugin = {EXAMPLE}\nplugin = {compile_plugin(kit, ADDER)}\n"
    Path("npu.conf").write_text(f"version = 1\n{settings}")
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path, "--config", "npu.conf"):
        listing = output_of(NNHAL, "devices", "--json")
    assert re.findall(r'"name": "(adder|example|cpu)"', listing) == ["example", "adder"]


def test_a_plugin_that_aborts_costs_only_its_worker(kit, socket_path, monkeypatch):
    plugin = compile_plugin(
        kit, replaced(ADDER, "submission->finish(", "abort(); submission->finish(")
    )
    Path("double.txtpb").write_text(DOUBLER)
    np.save("x.npy", np.float32([1, 2]))
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    with nnhald(socket_path, "--backend", "cpu", "--plugin", plugin) as daemon:
        done = run(NNHAL, "run", "double.txtpb", "x.npy", "--output-dir", "out")
        assert daemon.poll() is None
    assert done.returncode == 0, done.stderr
    assert "adder" in done.stderr  # The warning of the fallback.
    assert np.load("out/output_0.npy").tolist() == [2, 4]


def abi_of(kit: Path) -> list[str]:
    """The place and size of each field of the header, and the value of each constant."""
    header = re.sub(r"/\*.*?\*/", "", (kit / "include/nnhal/plugin.h").read_text(), flags=re.DOTALL)
    lines = []
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", header, re.DOTALL):
        if "struct_size" not in body:
            lines.append(f'printf("{name} size %zu\\n", sizeof({name}));')
        for field in body.split(";")[:-1]:
            member = re.findall(r"\(\*(\w+)\)|(\w+)(?:\[\d+\])?$", field)[0]
            place = f"offsetof({name}, {''.join(member)})"
            declared = re.sub(r"\(\s+", "(", " ".join(field.split()))
            lines.append(f'printf("{name} +%zu {declared}\\n", {place});')
    constants = re.findall(r"\b(NNHAL_\w+) =", header)
    for constant in [*constants, "NNHAL_WIDE(1)", "NNHAL_EXTENSION_CODE(2, 3)"]:
        lines.append(f'printf("{constant} %d\\n", {constant});')
    includes = "#include <nnhal/plugin.h>\n#include <stddef.h>\n"
    Path("abi.c").write_text(includes + "int main(void) {\n" + "\n".join(lines) + "\n}\n")
    output_of("cc", *STRICT, f"-I{kit}/include", "abi.c", "-o", "abi")
    return output_of("./abi").splitlines()


def test_nothing_of_the_first_abi_has_changed(kit):
    if np.intp().itemsize != 8:
        pytest.skip("the offsets are those of 64-bit systems")
    frozen = (ROOT / "tests/vendor/plugin/abi_v1.txt").read_text().splitlines()
    assert len(frozen) > 200
    assert set(frozen) - set(abi_of(kit)) == set()


def test_the_header_has_the_code_of_every_operation_that_is_shown():
    def codes(path: str, pattern: str, first: int = 0) -> dict[str, int]:
        found = re.findall(pattern, (ROOT / path).read_text())
        return {name.upper().replace("_", ""): first + int(code, 0) for name, code in found}

    expected = codes("hal/model/operation_type.h", r"  k(\w+) = (\d+),")
    expected |= codes("hal/operations/built_in_types.h", r"k(\w+) = WithId\((\d+)", 0x7FFF0000)
    del expected["IF"], expected["WHILE"]
    # Later built-in operations reach a plug-in in parts, or not at all.
    expected = {name: code for name, code in expected.items() if code < 0x7FFF0010}
    assert codes("vendor/plugin/include/nnhal/plugin.h", r"NNHAL_OP_(\w+) = (\w+)") == expected
