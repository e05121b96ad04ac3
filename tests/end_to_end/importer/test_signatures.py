"""Which graph of a file with several signatures is run."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from programs import NNHAL, output_of, run
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, save

# isort: split
import nnhal

A, B = np.float32([[1, 2, 3]]), np.float32([[8, 4, 2]])


def binary(builtin: str) -> Graph:
    graph = Graph()
    inputs = [graph.input("float32", (1, 3), shapeSignature=[-1, 3]) for _ in range(2)]
    graph.outputs = [graph.apply(builtin, inputs, "float32", (-1, 3))]
    return graph


def model_with(**signatures: int) -> bytes:
    return encode(binary("MUL"), binary("SUB"), binary("DIV"), signatures=signatures)


def from_litert(model: bytes, key: str, a=A, b=B):
    runner = Interpreter(model_content=model).get_signature_runner(key)
    return [runner(input_0=a, input_1=b)["output_0"]]


@pytest.mark.parametrize(
    ("signatures", "flags", "key"),
    [
        ({"embed": 0, "serving_default": 1, "ratio": 2}, [], "serving_default"),
        ({"embed": 0, "serving_default": 1, "ratio": 2}, ["--signature", "ratio"], "ratio"),
        ({"ratio": 2}, [], "ratio"),
    ],
)
def test_runs_the_signature(signatures, flags, key) -> None:
    model = model_with(**signatures)
    output_of(NNHAL, "run", *save(model, [A, B]), *flags, "--output-dir", "out")
    assert_close([np.load("out/output_0.npy")], from_litert(model, key))


def test_keeps_the_signature_at_other_shapes() -> None:
    model, inputs = model_with(embed=0, ratio=2), [np.vstack([A, B]), np.vstack([B, A])]
    output_of(NNHAL, "run", *save(model, inputs), "--signature", "ratio", "--output-dir", "out")
    assert_close([np.load("out/output_0.npy")], from_litert(model, "ratio", *inputs))


@pytest.mark.parametrize("command", ["run", "bench", "explain"])
def test_lists_the_signatures_unless_one_is_named(command: str) -> None:
    files = save(model_with(embed=0, ratio=2), [A, B] if command == "run" else [])
    for flags, message in (
        ([], 'name one of its signatures: "embed", "ratio"'),
        (["--signature", "decode"], 'no signature "decode"; the file has "embed", "ratio"'),
    ):
        done = run(NNHAL, command, *files, *flags)
        assert done.returncode == 1 and message in done.stderr
    output_of(NNHAL, command, *files, "--signature", "ratio")


def test_refuses_a_key_if_the_file_has_no_signatures() -> None:
    done = run(NNHAL, "validate", *save(model_with(), []), "--signature", "embed")
    assert 'no signature "embed"; the file has none' in done.stderr


@pytest.mark.usefixtures("target")
def test_the_number_of_signatures_has_a_limit() -> None:
    keys = {f"key_{i}": 1 for i in range(256)}
    assert_close([nnhal.load(model_with(**keys), signature="key_255")(A, B)], [A - B])
    with pytest.raises(nnhal.Error, match="has 257 signatures, above the limit of 256"):
        nnhal.load(model_with(**keys, one_more=1))


def test_needs_only_the_operators_of_its_signature() -> None:
    graphs = binary("SKIP_GRAM"), binary("SUB"), binary("HASHTABLE_FIND")
    files = save(encode(*graphs, signatures={"a": 0, "b": 1, "c": 2}), [])
    output_of(NNHAL, "validate", *files, "--signature", "b")
    done = run(NNHAL, "validate", *files, "--signature", "c")
    assert done.stderr.endswith("unsupported operator HASHTABLE_FIND\n")


def test_python_keeps_signatures_apart_in_its_cache_and_at_other_shapes(target: str) -> None:
    model = model_with(embed=0, serving_default=1, ratio=2)
    for key in ("ratio", None, "embed", "ratio"):
        loaded = nnhal.load(model, signature=key, target=target)
        for inputs in ([A, B], [np.vstack([A, B]), np.vstack([B, A])]):
            assert_close([loaded(*inputs)], from_litert(model, key or "serving_default", *inputs))
    with pytest.raises(nnhal.NotFoundError, match='"embed", "serving_default", "ratio"'):
        nnhal.load(model, signature="decode")
