"""Operators that draw by chance, over several runs."""

from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from import_graphs import F, I, call, increment, taking
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_close, encode, outputs_of

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

DEVICES = ("cpu", "reference")


def draw(graph: Graph, builtin: str, size: int, seed: int) -> int:
    return graph.apply(builtin, [graph.constant([size])], F, (size,), "Random", seed=seed)


def twice(builtin: str, size: int, seed: int) -> bytes:
    """Two equal nodes, which read only constants and whose results are no outputs."""
    graph = Graph()
    graph.outputs = [
        graph.apply("NEG", [draw(graph, builtin, size, seed)], F, (size,)) for _ in range(2)
    ]
    return encode(graph)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("builtin", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_seeds_give_litert_s_sequence_until_a_reset(builtin: str, device: str) -> None:
    file = twice(builtin, 7, seed=11)
    peer = Interpreter(model_content=file)
    peer.allocate_tensors()
    model = nnhal.load(file, device=device)
    runs = []
    for _ in range(3):
        peer.invoke()
        runs.append(outputs_of(peer))
        assert_close(list(model.run([])), runs[-1])
    model.reset_state()
    assert_close(list(model.run([])), runs[0])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("builtin", "mean", "deviation"),
    [("RANDOM_UNIFORM", -0.5, 12**-0.5), ("RANDOM_STANDARD_NORMAL", 0, 1)],
)
def test_without_seeds_no_two_draws_agree(
    builtin: str, mean: float, deviation: float, device: str
) -> None:
    file = twice(builtin, 20_000, seed=0)
    models = [nnhal.load(file, device=device) for _ in range(2)]
    draws = [values for model in models * 2 for values in model.run([])]
    assert len({values.tobytes() for values in draws}) == 8
    assert np.mean(draws) == pytest.approx(mean, abs=0.02)
    assert np.std(draws) == pytest.approx(deviation, abs=0.02)


@pytest.mark.parametrize("seed", [0, 5])
def test_each_pass_of_a_loop_draws_anew(seed: int) -> None:
    values = [(I, ()), (F, (64,)), (F, (64,))]
    body, (i, _, last) = taking(*values)
    body.outputs = [
        increment(body, i),
        body.apply("ABS", [last], F, (64,)),
        draw(body, "RANDOM_UNIFORM", 64, seed),
    ]
    main, (x,) = taking((F, (64,)))
    test, (i, _, _) = taking(*values)
    test.outputs = [test.apply("LESS", [i, test.constant(3)], "bool", ())]
    arguments = [main.constant(0), x, x]
    main.outputs = call(main, arguments, values, condSubgraphIndex=1, bodySubgraphIndex=2)[1:]
    before, after = nnhal.load(encode(main, test, body)).run([np.zeros(64, F)])
    assert before.any() and not np.array_equal(before, after)


def test_a_seeded_multinomial_goes_on_and_can_be_repeated() -> None:
    graph, (logits,) = taking((F, (1, 50)))
    inputs = [logits, graph.constant(20)]
    graph.outputs = [graph.apply("MULTINOMIAL", inputs, I, (1, 20), "Random", seed=3)]

    def three_runs() -> list[Any]:
        model = nnhal.load(encode(graph))
        return [model(np.zeros((1, 50), F)).tobytes() for _ in range(3)]

    runs = three_runs()
    assert len(set(runs)) == 3 and three_runs() == runs
