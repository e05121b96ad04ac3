"""Operators that work element by element or along axes, and products."""

from onnx_files import Const, node_case, reals

CASES = [
    node_case("Add", reals(2, 3), Const(reals(3)), note="broadcast"),
    node_case("LeakyRelu", reals(2, 3), alpha=0.3),
]

REFUSED = [
    (node_case("LeakyRelu", reals(2), beta=1.0), 'attribute "beta" is not supported'),
]
