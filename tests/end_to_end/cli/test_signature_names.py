"""The names of a file's signatures, and of their inputs and outputs, on the command line."""

import numpy as np
import pytest
import signature_graphs as files
import tflite_files
from programs import NNHAL, output_of, run
from tflite_files import assert_close, encode, save

pytestmark = pytest.mark.usefixtures("shared_target")

A, B = np.float32([1, 2, 3]), np.float32([8, 4, 2])


@pytest.mark.parametrize("name", ["größe=1", "serving_größe=1:0", "1"])
def test_an_input_answers_to_its_name_its_tensors_and_its_position(name: str) -> None:
    model, a, b = save(files.difference("a", "größe=1"), [A, B])
    printed = output_of(NNHAL, "run", model, f"{name}={b}", a, "--output-dir", "out")
    assert 'output 0 "差"' in printed
    assert_close([np.load("out/output_0.npy")], [A - B])
    assert "größe=1=3" in output_of(NNHAL, "explain", model, "--shape", f"{name}=3")


def test_validate_lists_each_signature() -> None:
    [model] = save(files.accumulator(files.unsupported()), [])
    *valid, refused = output_of(NNHAL, "validate", model).split("\n\n")
    for key, block in zip(("add", "get", "put", "negate"), valid, strict=True):
        heading, *ports = block.splitlines()
        assert heading.startswith("valid: ") and heading.endswith(f'in signature "{key}"')
        assert ports == ['input 0 "x": float32 [3]', 'output 0 "y": float32 [3]']
    assert refused.startswith("not valid: ") and 'signature "more_0": unsupported' in refused
    assert output_of(NNHAL, "validate", model, "--signature", "get").strip() == valid[1]


@pytest.mark.parametrize("signatures", [{"serving_default": 0, "b": 1}, {"a": 0, "b": 0}])
def test_validate_fails_if_the_default_does_or_all_do(signatures: dict[str, int]) -> None:
    graph, [x] = files.entry(None, x=files.ROW)
    sound = files.giving(graph, y=graph.apply("NEG", [x], *files.ROW))
    [model] = save(encode(files.unsupported(), sound, signatures=signatures), [])
    done = run(NNHAL, "validate", model)
    assert (done.returncode, done.stdout) == (1, "") and "MyOperator" in done.stderr


def test_a_signature_that_points_at_other_tensors_leaves_the_tensors_names(monkeypatch) -> None:
    """Some converters change a graph's inputs and outputs, and forget its signature."""
    named = tflite_files.named
    monkeypatch.setattr(tflite_files, "named", lambda p, t, n: named(p, [99] * len(t), n))
    listed = output_of(NNHAL, "validate", *save(files.difference("a", "b"), []))
    assert 'input 1 "serving_b:0"' in listed and listed.count("output") == 2
