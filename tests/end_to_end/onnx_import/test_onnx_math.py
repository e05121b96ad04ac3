"""What a comparison with ONNX Runtime cannot show of the mathematical operators."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from onnx_files import Case, Const, graph_case, node_case, parse, reals
from python_package import PACKAGE_FOLDER  # noqa: F401

# isort: split
import nnhal

pytestmark = pytest.mark.usefixtures("shared_target")

COUNT = 20_000


def run(case: Case, times: int = 1, device: str = "cpu") -> list[Any]:
    """The first output of each run."""
    with nnhal.load(case.model.SerializeToString(), device=device, cache=False) as model:
        return [model.run(case.inputs)[0] for _ in range(times)]


def softplus(x: Any) -> Any:
    return np.logaddexp(x, 0)


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Sinh": np.sinh,
    "Softplus": softplus,
    "Tan": np.tan,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_formula_keeps_its_relative_accuracy(name: str, dtype: Any) -> None:
    info = np.finfo(dtype)
    small = np.geomspace(1e-30, 1, 200)
    sizes = np.concatenate([small, 1 - small, 1 + small, np.linspace(1, 80, 200), [89.2, info.max]])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.longdouble)).astype(dtype)
    for device in ("reference", "cpu"):
        [result] = run(node_case(name, x, opset=29), device=device)
        np.testing.assert_allclose(result, expected, 16 * info.eps, 100 * info.tiny, err_msg=device)


def test_zeros_have_the_right_sign() -> None:
    zeros = np.float32([0.0, -0.0])
    for name in "Asin", "Asinh", "Atanh", "Expm1", "Log1p", "Sinh":
        assert list(np.signbit(run(node_case(name, zeros, opset=29))[0])) == [False, True], name
    [rest] = run(node_case("Mod", [-4.0, 4.0], [2.0, -2.0], opset=29))
    assert list(np.signbit(rest)) == [False, True]


def draws(**seed: Any) -> list[tuple[Case, float, float]]:
    """Each with its mean and standard deviation."""
    ones = np.ones(COUNT, np.float32)
    logits = np.log(np.float32([[1, 3]]))
    whole_seed = {name: int(value) for name, value in seed.items()}
    return [
        (node_case("RandomNormalLike", ones, mean=1.0, scale=2.0, **seed), 1, 2),
        (node_case("RandomUniformLike", ones, low=-1.0, high=5.0, **seed), 2, 3**0.5),
        (node_case("Bernoulli", ones * 0.2, **seed), 0.2, 0.4),
        (node_case("Multinomial", logits, sample_size=COUNT, **seed), 0.75, 3**0.5 / 4),
        (node_case("Dropout", ones, 0.2, Const(True), **whole_seed), 1, 0.5),
    ]


def test_each_run_draws_anew_from_the_distribution() -> None:
    for case, mean, deviation in draws():
        first, second = run(case, times=2)
        assert (first != second).any(), case.name
        assert abs(first.mean() - mean) < 0.06 * deviation, case.name
        assert abs(first.std() - deviation) < 0.06 * deviation, case.name


def test_a_seed_decides_the_numbers() -> None:
    for (case, *_), (other, *_) in zip(draws(seed=0.0), draws(seed=5.0), strict=True):
        first, second = run(case, times=2)
        np.testing.assert_array_equal(first, second, case.name)
        assert (first != run(other)[0]).any(), case.name


def test_constant_arithmetic_is_known_while_importing() -> None:
    """A list whose length only a run knows could not be a reduction's axes."""
    text = """g (float[?, ?, ?] x) => (float[?] y) {
        is_off = Not(on)
        either = Or(is_off, on)
        any = ReduceMax<keepdims = 0>(either)
        wide = Cast<to = 11>(any)
        power = Pow(root, exponent)
        product = Mul(wide, power)
        positive = Relu(product)
        count = Cast<to = 7>(positive)
        axes = Range(zero, count, one)
        y = ReduceSum<keepdims = 0>(x, axes)
    }"""
    constants = {"on": [True, False], "root": np.float64(4), "exponent": np.float64(0.5)}
    x = reals(2, 3, 4)
    [y] = run(graph_case("folded", parse(text, 23, zero=0, one=1, **constants), x))
    np.testing.assert_allclose(y, x.sum((0, 1)), atol=1e-5)
