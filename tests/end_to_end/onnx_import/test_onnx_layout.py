"""What the passes make of ONNX's channels-first layers."""

import re
from collections import Counter
from pathlib import Path

import pytest
from onnx_cases.images import NETWORKS
from onnx_files import Case
from programs import NNHAL, output_of

pytestmark = pytest.mark.usefixtures("shared_target")


@pytest.mark.parametrize("case", NETWORKS, ids=lambda case: case.name)
def test_only_the_ends_have_transposes_and_no_channel_is_scaled_apart(case: Case) -> None:
    Path("model.onnx").write_bytes(case.model.SerializeToString())
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in case.feeds().items()]
    graph = output_of(NNHAL, "explain", "model.onnx", "--graph", "--device", "cpu", *shapes)
    nodes = Counter(re.findall(r" = (\w+)", graph))
    assert nodes["transpose"] == 2, graph
    assert nodes["div"] + nodes["sub"] == 0, graph
    assert not re.search(
        r"(t\d+): .* = convolution .*\n(.* = constant.*\n)*.* = mul\w* \1\b", graph
    )
