"""Runs the manual's examples. test_plugin.py has those of the page on backends."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from onnx_files import parse
from programs import BUILD, NNHAL, NNHALD, ROOT, build_setting, output_of, sanitizers
from python_package import PACKAGE_FOLDER
from tiny_graphs import mean_colour, token_store

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What the Python examples take for granted.
PYTHON_SETTING = """
import numpy as np
import nnhal

[source] = nnhal.load("model.tflite").inputs
picture = np.zeros(source.shape, source.dtype)
x = np.ones(3, np.float32)
first_token, prompt = 1, [1] * 64
shown = []
show = shown.append

class camera:
    def read_into(frame):
        frame[...] = picture
        return len(shown) < 2
"""

CPP_SETTING = """
#include <iostream>

#include "client/client.h"
#include "client/model_builder.h"
#include "client/model_file.h"
#include "client/signatures.h"
#include "hal/base/fence.h"
#include "hal/operations/built_in_types.h"

using namespace nnhal;

absl::Status Examples() {
  FIRST
  std::cout << *reinterpret_cast<const float*>(outputs[0].bytes.data()) << "\\n";

  const CompiledModel &detector = compiled, &tracker = compiled;
  NNHAL_ASSIGN_OR_RETURN(const auto frame, Memory::CreateShared(8));
  NNHAL_ASSIGN_OR_RETURN(const auto result, Memory::CreateShared(8));
  *reinterpret_cast<float*>(frame->data()) = 3;
  const auto frame_is_ready = std::make_shared<Fence>();
  frame_is_ready->Signal(absl::OkStatus());
  SECOND
  std::cout << *reinterpret_cast<const float*>(result->data()) << "\\n";
  return absl::OkStatus();
}

absl::Status GeneralExample() {
  BUILDING
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, builder.Build());
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled, client.Compile(model));
  const auto outputs = RUNNING
  NNHAL_RETURN_IF_ERROR(outputs.status());
  std::cout << ShapeText(outputs->front().info.dimensions) << "\\n";
  return absl::OkStatus();
}

absl::Status StateExample(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  const Array token = Array::Of<int32_t>(Int32Tensor({1, 1}), {7});
  const Array position = Array::Of<int32_t>(Int32Tensor({1}), {3});
  CARRYING
  std::cout << logits[0].values<float>()[3] << "\\n";
  return absl::OkStatus();
}

absl::Status SignaturesExample(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  const Array prompt = Array::Of(Int32Tensor({1, 64}), std::vector<int32_t>(64, 5));
  const Array positions = Array::Of(Int32Tensor({64}), std::vector<int32_t>(64, 0));
  const Array token = Array::Of<int32_t>(Int32Tensor({1, 1}), {7});
  const Array position = Array::Of<int32_t>(Int32Tensor({1}), {64});
  SHARING
  std::cout << logits.values<float>()[63] + logits.values<float>()[64] << "\\n";
  return absl::OkStatus();
}

int main() {
  std::cout << Examples() << "\\n" << GeneralExample() << "\\n";
  std::cout << StateExample("decoder.tflite") << "\\n";
  std::cout << SignaturesExample("decoder.tflite") << "\\n";
}
"""


def examples(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language: str) -> list:
    return [pytest.param(page, id=page.name) for page in PAGES if examples(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", PACKAGE_FOLDER)
    for name in ("model.tflite", "mobilenet_v2.tflite"):
        shutil.copy(ROOT / "client/sample/digits.tflite", name)
    Path("classifier.tflite").write_bytes(mean_colour())
    Path("decoder.tflite").write_bytes(token_store())
    doubling = parse("g (float[n] x) => (float[n] y) { y = Add(x, x) }")
    Path("model.onnx").write_bytes(doubling.SerializeToString())
    output_of(sys.executable, "-c", "\n".join([PYTHON_SETTING, *examples(page, "python")]))


def test_the_examples_of_the_sdk():
    first, general, carrying, second = examples(ROOT / "docs/sdk.md", "cpp")
    building, running = general.split("// ...\n")
    parts = {"FIRST": first, "SECOND": second, "BUILDING": building, "RUNNING": running}
    parts["CARRYING"] = carrying
    [parts["SHARING"]] = examples(ROOT / "docs/signatures.md", "cpp")
    Path("decoder.tflite").write_bytes(token_store())
    Path("main.cc").write_text(re.sub("|".join(parts), lambda name: parts[name[0]], CPP_SETTING))
    abseil = output_of("pkg-config", "--cflags", "--libs", "absl_statusor").split()
    library = [f"-L{BUILD}/lib", "-lnnhal", f"-Wl,-rpath,{BUILD}/lib,--allow-shlib-undefined"]
    compiler = [build_setting("CMAKE_CXX_COMPILER"), "-std=c++20"]
    compiler += [f"-fsanitize={sanitizers()}"] if sanitizers() else []
    output_of(*compiler, f"-I{ROOT}", "main.cc", *library, *abseil, "-o", "main")
    assert output_of("./main").split() == ["2", "12", "OK", "[0]", "OK", "7", "OK", "12", "OK"]


def test_the_sample_gives_what_the_manual_shows():
    shutil.copytree(ROOT / "client/sample", "client/sample")
    for session in examples(ROOT / "docs/command-line.md", "console"):
        command, *shown = session.splitlines()
        printed = output_of(NNHAL, *shlex.split(command.removeprefix("$ nnhal")))
        for line in shown:
            # Figures may differ, and with them the columns' widths.
            assert set(re.findall(r"\b[A-Za-z]\w+", line)) <= set(re.findall(r"\w+", printed))


def test_the_configuration_file_is_valid():
    (settings,) = examples(ROOT / "docs/daemon.md", "ini")
    Path("nnhald.conf").write_text(settings)
    assert "valid" in output_of(NNHALD, "--config", "nnhald.conf", "--check-config")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{file}#{anchor}"
