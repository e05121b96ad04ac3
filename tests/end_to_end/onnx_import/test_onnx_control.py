"""What the driver makes of ONNX's loops and branches."""

import re
from typing import Any

import numpy as np
import onnx
import pytest
from onnx_cases import control
from onnx_files import Case, assert_same, graph_case, parse, reals
from programs import NNHAL, output_of
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

CASES = {case.name: case for case in control.CASES}


def explain(case: Case) -> str:
    onnx.save(case.model, "model.onnx")
    shapes = [
        word
        for name, values in case.feeds().items()
        if values.ndim > 0
        for word in ("--shape", f"{name}={'x'.join(map(str, values.shape))}")
    ]
    return output_of(NNHAL, "explain", "model.onnx", "--device", "cpu", *shapes)


def load(model: onnx.ModelProto, device: str = "cpu") -> nnhal.Model:
    return nnhal.load(model.SerializeToString(), device=device, cache=False)


def treatments(explained: str) -> list[str]:
    return re.findall(r"loop, .*: (closed form|repeated|unrolled|interpreted)", explained)


@pytest.mark.parametrize(
    ("name", "loops", "views", "lists"),
    [
        ("Loop-count", 1, 0, 2),
        ("Loop-known-count", 1, 0, 2),
        ("Loop-known-rows", 1, 0, 2),
        ("Scan-forward", 1, 2, 2),
        ("GRU-22-both-ways", 2, 2, 2),
        ("LSTM-14-lengths", 2, 2, 2),
    ],
)
def test_a_counted_loop_is_compiled(name: str, loops: int, views: int, lists: int) -> None:
    explained = explain(CASES[name])
    assert treatments(explained) == ["repeated"] * loops
    assert explained.count(" is a view") == views
    assert explained.count(" writes its rows in place") == lists


def test_the_int64_number_of_a_pass_picks_a_view() -> None:
    explained = explain(CASES["Loop-nested-0"])
    assert "repeated" in treatments(explained)
    assert explained.count(" is a view") == 2


def test_rows_are_written_in_place_though_a_condition_ends_the_loop() -> None:
    assert explain(CASES["Loop-condition"]).count(" writes its rows in place") == 2


def test_an_ordinary_lstm_of_known_sizes_needs_no_loop() -> None:
    assert treatments(explain(CASES["LSTM-22-both-ways"])) == []


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_only_a_loop_that_its_data_does_not_bound_times_out(device: str) -> None:
    for name in ("GRU-7-plain", "LSTM-14-lengths", "Scan-forward"):
        case = CASES[name]
        results = load(case.model, device)(*case.inputs, loop_timeout=0)
        assert_same(results, case.expected())
    case = CASES["Loop-count"]
    with pytest.raises(nnhal.DeadlineExceededError, match="loop timeout"):
        load(case.model, device)(*case.inputs, loop_timeout=0)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_open_sizes_that_lead_to_an_invalid_branch_fail_the_run(device: str) -> None:
    model = load(control.WRAPPED_LSTM, device)
    with pytest.raises(nnhal.InvalidArgumentError):
        model(reals(2, 3, 4))
    for batch in (1, 5):
        case = graph_case("", control.WRAPPED_LSTM, reals(batch, 3, 1))
        assert_same(model.run(case.inputs), case.expected())


def test_open_lengths_of_scan_inputs_must_agree() -> None:
    model = load(control.scan())
    for first, second in [(4, 5), (5, 4)]:
        with pytest.raises(nnhal.InvalidArgumentError, match="Scan"):
            model(reals(3, 2), reals(first, 3, 2), reals(second, 3, 2))


def test_ifs_in_a_row_do_not_multiply() -> None:
    """Each Flatten needs the rank of the If before it."""
    count = 40
    blocks = "".join(
        f"""y{i} = If(c) <then_branch = a() => (s{i}) {{ s{i} = Unsqueeze(x{i}, last_axis) }},
                          else_branch = b() => (t{i}) {{ t{i} = Neg(x{i}) }}>
            x{i + 1} = Flatten(y{i}) """
        for i in range(count)
    )
    model = load(parse(f"g(bool c, float[N, 3] x0) => (x{count}) {{ {blocks} }}", last_axis=[-1]))
    x: Any = reals(2, 3)
    for condition in (True, False):
        assert_same(model.run([np.array(condition), x]), [x])
