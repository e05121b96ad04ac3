"""Decoders as exporters write them: their compounds are recognized, and their caches carry on."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx_files import assert_same, parse, reals, run_onnxruntime
from programs import NNHAL, output_of
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

# As PyTorch's exporter has it. Four heads share two of the cache, and the mask's length has a name
# of its own.
EXPORTED = """g (float[1, new, 32] x, float[1, 2, past, 8] k, float[1, 2, past, 8] v,
        float[new, 8] angles, float[1, 1, new, total] mask) => (float[1, 4, new, 8] y) {
    squares = Pow(x, two)
    mean = ReduceMean(squares, last)
    padded = Add(mean, epsilon)
    root = Sqrt(padded)
    inverse = Reciprocal(root)
    unit = Mul(x, inverse)
    normal = Mul(gains, unit)
    gate = Sigmoid(normal)
    gated = Mul(normal, gate)
    apart = Reshape(gated, by_head)
    q = Transpose<perm = [0, 2, 1, 3]>(apart)

    cosines = Cos(angles)
    sines = Sin(angles)
    first = Slice(q, start, half, last)
    second = Slice(q, half, end, last)
    negated = Neg(second)
    swapped = Concat<axis = -1>(negated, first)
    along = Mul(q, cosines)
    across = Mul(swapped, sines)
    turned = Add(along, across)

    k1 = Unsqueeze(k, group_axis)
    k2 = Expand(k1, twice)
    k3 = Reshape(k2, matrices)
    k4 = Transpose<perm = [0, 2, 1]>(k3)
    k5 = Reshape(k4, columns)
    v1 = Unsqueeze(v, group_axis)
    v2 = Expand(v1, twice)
    values = Reshape(v2, rows)

    queries = Mul(turned, factor)
    keys = Mul(k5, factor)
    products = MatMul(queries, keys)
    scores = Add(products, mask)
    weights = Softmax(scores)
    is_nan = IsNaN(weights)
    cleaned = Where(is_nan, zero, weights)
    y = MatMul(cleaned, values)
}"""
CONSTANTS = {
    **{"zero": 0.0, "two": 2.0, "epsilon": 1e-5, "factor": 8**-0.25, "gains": reals(32)},
    **{"last": [-1], "start": [0], "half": [4], "end": [2**63 - 1], "group_axis": [2]},
    **{"by_head": [1, -1, 4, 8], "twice": [1, 1, 2, 1, 1], "matrices": [4, -1, 8]},
    **{"columns": [1, 4, 8, -1], "rows": [1, 4, -1, 8]},
}
SHAPES = {"x": "1xNx32", "k": "1x2xNx8", "v": "1x2xNx8", "angles": "Nx8", "mask": "1x1xNxN"}


@pytest.mark.parametrize("size", ["3", "?"])
def test_each_compound_is_one_operation(size: str, tmp_path: Path) -> None:
    onnx.save(parse(EXPORTED, **CONSTANTS), path := tmp_path / "layer.onnx")
    flags = [f"--shape={name}={shape.replace('N', size)}" for name, shape in SHAPES.items()]
    graph = output_of(NNHAL, "explain", path, "--graph", "--device=cpu", *flags)
    operations = set(re.findall(r"^ *t\d+: .* = (\w+)", graph, re.MULTILINE))
    moves = {"input", "constant", "reshape", "transpose", "tile"}
    assert operations - moves == {"rms_norm", "silu", "cos", "sin", "rotary", "attention"}


@pytest.mark.parametrize("mask_length", [5, 1])
def test_a_row_without_weights_gives_zeros(mask_length: int) -> None:
    file = parse(EXPORTED, **CONSTANTS).SerializeToString()
    mask = reals(1, 1, 4, mask_length)
    mask[0, 0, 0], mask[0, 0, 1, 0], mask[0, 0, 2, 0] = -np.inf, np.nan, np.inf
    values = (reals(1, 4, 32), reals(1, 2, 5, 8), reals(1, 2, 5, 8), reals(4, 8), mask)
    feeds = dict(zip(SHAPES, values, strict=True))
    with nnhal.load(file, device="cpu", cache=False) as model:
        (y,) = model.run(values)
    assert not y[:, :, :3].any()
    assert_same([y[:, :, 3]], [run_onnxruntime(file, feeds)[0][:, :, 3]])


# As ONNX Runtime's model builder has it: both lengths come from the mask.
GROUPED = """g (float[batch, new, 128] qkv, int64[batch, total] mask, float[batch, 2, past, 16] k,
        float[batch, 2, past, 16] v) => (y, next_k, next_v) {
    counts = ReduceSum(mask, one)
    last = Sub(counts, one)
    last32 = Cast<to = 6>(last)
    shape = Shape(mask)
    total = Gather(shape, second)
    total32 = Cast<to = 6>(total)
    y, next_k, next_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
        do_rotary = 1, local_window_size = 4>(qkv, "", "", k, v, last32, total32, cosines, sines)
}"""


@pytest.mark.parametrize("room", [0, 8], ids=["growing", "buffer"])
def test_tokens_one_by_one_give_what_a_prompt_does(room: int) -> None:
    angles = reals(8, 8)
    tables = {"cosines": np.cos(angles), "sines": np.sin(angles)}
    file = parse(GROUPED, one=[1], second=1, **tables).SerializeToString()
    tokens, mask = reals(2, 7, 128), np.ones((2, 7), np.int64)
    caches: list[Any] = [np.zeros((2, 2, room, 16), np.float32)] * 2
    expected = run_onnxruntime(file, {"qkv": tokens, "mask": mask, "k": caches[0], "v": caches[1]})
    results = []
    with nnhal.load(file, device="cpu", cache=False) as model:
        for start, end in ((0, 4), (4, 5), (5, 6), (6, 7)):
            y, *caches = model.run([tokens[:, start:end], mask[:, :end], *caches])
            results.append(y)
    assert_same([np.concatenate(results, 1), *caches], expected)
