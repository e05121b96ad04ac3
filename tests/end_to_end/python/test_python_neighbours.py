"""The package and the delegate beside grpcio. tests/packaging/check_neighbours.sh has the rest."""

import sys
from pathlib import Path

import pytest
from programs import run


@pytest.mark.parametrize(
    "order",
    ["grpc nnhal delegate", "nnhal grpc delegate", "delegate grpc nnhal", "grpc delegate nnhal"],
)
def test_in_any_order(order):
    done = run(sys.executable, Path(__file__).parents[1] / "neighbours.py", *order.split())
    assert done.returncode == 0 and done.stdout.startswith("passed"), done.stderr
