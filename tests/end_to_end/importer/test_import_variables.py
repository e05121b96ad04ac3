"""Variables inside IF and WHILE, against LiteRT over several runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from import_graphs import F, I, call, increment, reals, taking
from programs import NNHAL, run
from python_package import PACKAGE_FOLDER  # noqa: F401
from tflite_files import Graph, assert_agrees, assert_close, encode, outputs_of, save

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

HANDLE = ("resource", ())
COUNT = (I, ())
ROW = (F, (3,))
FLAG = ("bool", ())


def handle(graph: Graph, name: str) -> int:
    return graph.apply("VAR_HANDLE", [], *HANDLE, "VarHandle", container="", sharedName=name)


def read(graph: Graph, variable: int, value: Any = ROW) -> int:
    return graph.apply("READ_VARIABLE", [variable], *value)


def assign(graph: Graph, variable: int, value: int) -> None:
    graph.node("ASSIGN_VARIABLE", [variable, value], [])


def update(graph: Graph, variable: int, builtin: str, x: int, value: Any = ROW) -> int:
    result = graph.apply(builtin, [read(graph, variable, value), x], *value, builtin.title())
    assign(graph, variable, result)
    return result


def less(graph: Graph, a: int, b: int) -> list[int]:
    return [graph.apply("LESS", [a, b], *FLAG)]


def start() -> tuple[Graph, Graph, int, int]:
    """A main graph that takes a count and a row, and graph 1, which gives the first values."""
    main, (count, row) = taking(COUNT, ROW)
    main.node("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    first = Graph()
    for name, values, kind in (("sum", [1, 2, 3], F), ("gain", [2, -1, 0.5], F), ("calls", 0, I)):
        assign(first, handle(first, name), first.constant(values, kind))
    return main, first, count, row


def loop(graph: Graph, inputs: list[int], values: Any, test: int) -> list[int]:
    return call(graph, inputs, values, condSubgraphIndex=test, bodySubgraphIndex=test + 1)


def branch(graph: Graph, inputs: list[int], values: Any, then: int) -> list[int]:
    return call(graph, inputs, values, thenSubgraphIndex=then, elseSubgraphIndex=then + 1)


def passed_to_a_loop() -> list[Graph]:
    """One variable is assigned and another only read. The handle is read back from WHILE."""
    main, first, count, row = start()
    values = [COUNT, HANDLE, COUNT, ROW, HANDLE]
    test, (i, _, limit, _, _) = taking(*values)
    test.outputs = less(test, i, limit)
    body, (i, total, limit, x, gain) = taking(*values)
    update(body, total, "ADD", body.apply("MUL", [x, read(body, gain)], *ROW, "Mul"))
    body.outputs = [increment(body, i), total, limit, x, gain]
    before = read(main, handle(main, "sum"))
    inputs = [main.constant(0), handle(main, "sum"), count, row, handle(main, "gain")]
    main.outputs = [before, read(main, loop(main, inputs, values, 2)[1])]
    return [main, first, test, body]


def named_in_a_branch() -> list[Graph]:
    """Only one branch assigns, the main graph never does, and IF has no output."""
    main, first, count, row = start()
    then, (x,) = taking(ROW)
    update(then, handle(then, "sum"), "MUL", x)
    other, _ = taking(ROW)
    branch(main, [*less(main, main.constant(1), count), row], [], 2)
    main.outputs = [read(main, handle(main, "sum"))]
    return [main, first, then, other]


def read_by_the_condition() -> list[Graph]:
    """The body passes all its values on, and only a variable ends the loop."""
    main, first, count, _ = start()
    test, (limit,) = taking(COUNT)
    test.outputs = less(test, read(test, handle(test, "calls"), COUNT), limit)
    body, body_inputs = taking(COUNT)
    update(body, handle(body, "calls"), "ADD", body.constant(2), COUNT)
    body.outputs = body_inputs
    loop(main, [count], [COUNT], 2)
    main.outputs = [read(main, handle(main, "calls"), COUNT)]
    return [main, first, test, body]


def assigned_by_the_condition() -> list[Graph]:
    """The condition runs once more than the body, which sees what it has assigned."""
    main, first, count, row = start()
    values = [COUNT, COUNT, ROW]
    test, (i, limit, x) = taking(*values)
    update(test, handle(test, "sum"), "ADD", x)
    test.outputs = less(test, i, limit)
    body, (i, limit, x) = taking(*values)
    following = body.apply("SUB", [read(body, handle(body, "sum")), x], *ROW, "Sub")
    body.outputs = [increment(body, i), limit, body.apply("TANH", [following], *ROW)]
    last = loop(main, [main.constant(0), count, row], values, 2)[2]
    main.outputs = [last, read(main, handle(main, "sum"))]
    return [main, first, test, body]


def nested() -> list[Graph]:
    """A WHILE in a WHILE holds an IF, whose branches assign different variables."""
    main, first, count, row = start()
    values = [COUNT, COUNT, ROW, HANDLE]
    graphs = [main, first]
    for depth in (0, 1):
        test, (i, limit, _, _) = taking(*values)
        test.outputs = less(test, i, limit)
        body, (i, limit, x, total) = taking(*values)
        if depth == 0:
            total = loop(body, [body.constant(0), i, x, total], values, 4)[3]
        else:
            (x,) = branch(body, [*less(body, i, body.constant(1)), x, total], [ROW], 6)
        body.outputs = [increment(body, i), limit, x, total]
        graphs += [test, body]
    then, (x, total) = taking(ROW, HANDLE)
    then.outputs = [then.apply("TANH", [update(then, total, "ADD", x)], *ROW)]
    other, (x, _) = taking(ROW, HANDLE)
    update(other, handle(other, "calls"), "ADD", other.constant(1), COUNT)
    other.outputs = [x]
    loop(main, [main.constant(0), count, row, handle(main, "sum")], values, 2)
    main.outputs = [read(main, handle(main, "sum")), read(main, handle(main, "calls"), COUNT)]
    return [*graphs, then, other]


def first_assigned_in_both_branches() -> list[Graph]:
    main, (count, row) = taking(COUNT, ROW)
    graphs = [main]
    for builtin in ("NEG", "EXP"):
        graph, (x,) = taking(ROW)
        assign(graph, handle(graph, "result"), graph.apply(builtin, [x], *ROW))
        graphs.append(graph)
    branch(main, [*less(main, count, main.constant(2)), row], [], 1)
    main.outputs = [read(main, handle(main, "result"))]
    return graphs


def growing() -> list[Graph]:
    """A variable gets longer in each pass, and so from run to run."""
    main, first, count, row = start()
    values = [COUNT, COUNT, ROW]
    test, (i, limit, _) = taking(*values)
    test.outputs = less(test, i, limit)
    body, (i, limit, x) = taking(*values)

    def items(graph: Graph) -> int:
        """LiteRT lets a read change its shape only if the file gives it none."""
        result = read(graph, handle(graph, "sum"), (F, ()))
        graph.tensors[result].hasRank = False
        return result

    longer = body.apply("CONCATENATION", [items(body), x], F, (-1,), "Concatenation")
    assign(body, handle(body, "sum"), longer)
    body.outputs = [increment(body, i), limit, body.apply("NEG", [x], *ROW)]
    loop(main, [main.constant(0), count, row], values, 2)
    main.outputs = [items(main)]
    return [main, first, test, body]


@pytest.mark.parametrize(
    "build",
    [
        passed_to_a_loop,
        named_in_a_branch,
        read_by_the_condition,
        assigned_by_the_condition,
        nested,
        first_assigned_in_both_branches,
        growing,
    ],
)
def test_agrees_with_litert_from_run_to_run(build: Callable[[], list[Graph]]) -> None:
    file = encode(*build())
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    peer = Interpreter(model_content=file, experimental_op_resolver_type=kernels)
    peer.allocate_tensors()
    models = [nnhal.load(file, device=device) for device in ("cpu", "reference")]
    models.append(nnhal.load(file, device="cpu", state="device"))
    for step, count in enumerate((3, 0, 1, 7)):
        inputs: list[Any] = [np.array(count, I), reals(3) + np.float32(step / 8)]
        for details, values in zip(peer.get_input_details(), inputs, strict=True):
            peer.set_tensor(details["index"], values)
        peer.invoke()
        if step == 0:
            assert_agrees(file, inputs, outputs_of(peer))
        for model in models:
            assert_close(list(model.run(inputs)), outputs_of(peer))


def refusal(*graphs: Graph) -> str:
    done = run(NNHAL, "validate", *save(encode(*graphs), []))
    assert done.returncode == 1
    return str(done.stderr)


def test_refuses_a_variable_that_only_one_branch_gives_a_value() -> None:
    main, then, _ = first_assigned_in_both_branches()
    assert 'variable "result" may have no value yet' in refusal(main, then, taking(ROW)[0])


def test_refuses_a_loop_that_swaps_its_handles() -> None:
    graphs = passed_to_a_loop()
    outputs = graphs[3].outputs
    outputs[1], outputs[4] = outputs[4], outputs[1]
    assert "value 1 must be the handle of one variable in every pass" in refusal(*graphs)
