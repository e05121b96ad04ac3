"""Errors, explanations and profiles speak of the file's nodes, and of the user's inputs."""

import json
import re

import pytest
import signature_graphs as files
from ai_edge_litert import interpreter as litert
from import_graphs import F, I, call, counting_to, increment, reals, taking
from programs import BUILD, NNHAL, nnhald, output_of, run, serving
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import encode, run_litert, save

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

ENCODER = files.sentence_encoder()
TOO_LONG = files.sentence(1, 2, 3, 4, 5)
POSITIONS = r'node 4 \(GATHER\) "\.\.\.[a-z/]*/embeddings/positions" cannot take the shape of '
FAULTS = [
    (TOO_LONG, POSITIONS + 'input "input_ids".*: .*must be 0 to 3, got 4'),
    (
        files.sentence(1, 10),
        r'node 0 \(GATHER\) "embeddings/words" cannot take the values of input "input_ids": .*10',
    ),
]


def assert_fails(model: nnhal.Model, inputs: list, pattern: str) -> None:
    with pytest.raises(nnhal.InvalidArgumentError, match=pattern) as caught:
        model(*inputs)
    assert not re.search(r"operation \d|referenced subgraph", str(caught.value))


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(("inputs", "pattern"), FAULTS)
def test_an_index_names_its_node_and_its_input(device: str, inputs: list, pattern: str) -> None:
    model = nnhal.load(ENCODER, device=device)
    for _ in range(3):  # By gRPC, and then through a burst.
        assert_fails(model, inputs, f"^(?!.*mask).*{pattern}")
    done = run(NNHAL, "run", *save(ENCODER, inputs), "--device", device)
    assert done.returncode == 1 and re.search(pattern, done.stderr), done.stderr


def test_shapes_that_disagree_name_both_inputs() -> None:
    inputs = [files.sentence(1, 2)[0], files.sentence(1, 2, 3)[1]]
    node = r'node 6 \(MUL\) "PartitionedCall:0"'
    both = ' cannot take the shape of input "input_ids" and the shape of input "mask": '
    assert_fails(nnhal.load(ENCODER), inputs, node + both)
    error = run(NNHAL, "run", *save(ENCODER, inputs)).stderr
    assert re.search(rf'input 1 "mask" as \[1, 3, 1\]: {node}: ', error), error
    assert "operation" not in error


def test_a_wrong_count_or_type_names_the_inputs() -> None:
    model = nnhal.load(ENCODER)
    assert_fails(model, TOO_LONG[:1], r"its inputs are \['input_ids', 'mask'\]")
    assert_fails(model, TOO_LONG[::-1], r"input 0 \('input_ids'\) must")
    error = run(NNHAL, "run", *save(ENCODER, TOO_LONG[::-1])).stderr
    assert 'input 0 "input_ids" from "input_0.npy": ' in error


def test_a_part_of_a_plan_keeps_the_labels(shared_daemon, socket_path, monkeypatch) -> None:
    daemon = [BUILD / "tests/limited_daemon", f"unix:{socket_path}", "npu", "unstated", "GATHER"]
    with serving(socket_path, *daemon):
        monkeypatch.setenv("NNHAL_TARGET", f"{shared_daemon},unix:{socket_path}")
        for inputs, pattern in FAULTS:
            error = run(NNHAL, "run", *save(ENCODER, inputs), "--device", "npu,cpu").stderr
            assert re.search(rf"step \d on \w+: {pattern}", error), error
        error = run(NNHAL, "explain", "model.tflite", "--device", "npu").stderr
        assert re.search(r"no device supports node \d \(", error), error


def rows_in_a_loop() -> bytes:
    """Adds up the first `count` rows of a table, if `flag` is set."""
    values = [(I, ()), (I, ()), (F, (4, 2)), (F, (2,))]
    main, arguments = files.entry(None, flag=("bool", ()), count=values[0], table=values[2])
    [total] = call(main, arguments, values[3:], thenSubgraphIndex=1, elseSubgraphIndex=2)
    then, (count, table) = taking(*values[1:3])
    start = [then.constant(0), count, table, then.constant([0, 0], F)]
    then.outputs = call(then, start, values, condSubgraphIndex=3, bodySubgraphIndex=4)[3:]
    other, _ = taking(*values[1:3])
    other.outputs = [other.constant([0, 0], F)]
    body, (i, count, table, so_far) = taking(*values)
    row = body.apply("GATHER", [table, i], *values[3], "Gather")
    body.tensors[row].name = "while/row"
    added = body.apply("ADD", [so_far, row], *values[3], "Add")
    body.outputs = [increment(body, i), count, table, added]
    graphs = files.giving(main, y=total), then, other, counting_to(1, *values), body
    return encode(*graphs, signatures={"serving_default": 0})


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_inside_if_and_while(device: str) -> None:
    assert_fails(
        nnhal.load(rows_in_a_loop(), device=device),
        [True, 5, reals(4, 2)],
        r'^node 0 \(IF\) "PartitionedCall:0": node 0 \(WHILE\) of graph 1: '
        r'node 0 \(GATHER\) "while/row" of graph 4 cannot take the values of input "count": ',
    )


def test_a_node_that_a_pass_has_made_keeps_the_label() -> None:
    graph, [ids] = files.entry(None, ids=(I, (2,)))
    table = graph.constant(reals(64, 32), "float16")
    widened = graph.apply("DEQUANTIZE", [table], F, (64, 32))
    found = graph.apply("GATHER", [widened, ids], F, (2, 32), "Gather")
    file = encode(files.giving(graph, y=found), signatures={"serving_default": 0})
    pattern = r'node 1 \(GATHER\) "PartitionedCall:0" cannot take the values of input "ids"'
    assert_fails(nnhal.load(file, device="cpu"), [[0, 64]], pattern)


def test_the_delegate_names_the_node() -> None:
    delegate = litert.load_delegate(nnhal.delegate_path())
    with pytest.raises(RuntimeError, match=POSITIONS + 'tensor "serving_input_ids:0"'):
        run_litert(ENCODER, TOO_LONG, "BUILTIN_WITHOUT_DEFAULT_DELEGATES", delegate)


def test_an_older_daemon_gets_no_labels(socket_path) -> None:
    with nnhald(socket_path, "--disable=source-nodes"):
        model = nnhal.load(ENCODER, target=f"unix:{socket_path}")
        with pytest.raises(nnhal.InvalidArgumentError, match=r"operation \d+ \(GATHER\): index"):
            model(*TOO_LONG)


def test_bytes_have_no_path() -> None:
    with pytest.raises(nnhal.InvalidModelError, match=r"^the model in memory \(2 KiB\): "):
        nnhal.load(b"\0\0\0\0TFL3".ljust(2048, b"\xff"))
    with pytest.raises(nnhal.InvalidModelError, match="empty"):
        nnhal.load(b"")


def test_explanations_and_profiles_name_the_nodes() -> None:
    arguments = [*save(ENCODER, []), "--device", "cpu"]
    label = 'node 0 (GATHER) "embeddings/words"'
    explained = output_of(NNHAL, "explain", *arguments)
    assert label in explained and not re.search(r"operations? \d", explained)
    profile = ["bench", *arguments, "--runs=1", "--profile"]
    assert label in output_of(NNHAL, *profile)
    commands = json.loads(output_of(NNHAL, *profile, "--json"))["commands"]
    assert commands[0]["nodes"] == [{"graph": -1, "number": 0, "label": label}]
    explained = output_of(NNHAL, "explain", *save(rows_in_a_loop(), []), "--device", "cpu")
    assert "loop, node 0 (WHILE) of graph 1: " in explained
