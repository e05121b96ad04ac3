"""Programs that share a daemon hold a model once, and read its file again for a new daemon."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import python_package  # noqa: F401
from programs import BUILD, NNHAL, ROOT, nnhald, output_of, sanitizers
from tiny_graphs import Graph, encode

# isort: split
import nnhal


def dense(size: int, seed: int = 0) -> bytes:
    """Has `size` squared weights, no two rows of which are equal."""
    graph = Graph()
    weights = graph.constant(np.random.default_rng(seed).random((size, size), np.float32))
    inputs = [graph.input([1, size]), weights, -1]
    product = graph.node("FULLY_CONNECTED", inputs, [1, size], table="FullyConnected")
    return encode(graph.giving(product))


def memfds_of(least_bytes: int) -> int:
    """How many of at least that size this process has."""
    links = [path for path in Path("/proc/self/fd").iterdir() if path.exists()]
    files = [link.stat() for link in links if os.readlink(link).startswith("/memfd:")]
    return len({file.st_ino for file in files if file.st_size >= least_bytes})


def test_three_processes_hold_the_weights_once() -> None:
    if sanitizers():
        pytest.skip("a sanitizer holds on to freed memory")
    Path("model.tflite").write_bytes(dense(2048))
    flags = "--processes=3", "--idle-seconds=0"
    script = ROOT / "tests/bench/shared_memory.py"
    table = output_of(sys.executable, script, BUILD, "model.tflite", *flags)
    *_, clients, ratio = map(float, table.splitlines()[-1].strip("|").split("|"))
    assert clients < 3 and 0.8 < ratio < 1.5, table


@pytest.mark.usefixtures("target")
def test_only_a_model_without_a_file_is_kept() -> None:
    contents = dense(777)
    Path("model.tflite").write_bytes(contents)
    before = memfds_of(len(contents) // 2)
    from_file = nnhal.load("model.tflite")
    assert memfds_of(len(contents) // 2) == before
    from_bytes = nnhal.load(contents)
    assert memfds_of(len(contents) // 2) == before + 1
    np.testing.assert_array_equal(from_file(np.ones((1, 777))), from_bytes(np.ones((1, 777))))

    [daemon] = json.loads(output_of(NNHAL, "status", "--json"))["daemons"]
    [client] = daemon["clients"]
    names = [str(Path("model.tflite").absolute()), "2.31 MiB in memory"]
    assert [model["name"] for model in client["models"]] == names
    assert all(model["shared_bytes"] >= 4 * 777**2 for model in client["models"])
    assert client["shared_bytes"] == 0 and 4 * 777**2 <= client["own_bytes"] < 8 * 777**2


def test_a_new_daemon_gets_the_file_as_it_was_loaded(socket_path: Path) -> None:
    paths = [Path(f"{fate}.tflite") for fate in ("touched", "deleted", "replaced", "rewritten")]
    touched, deleted, replaced, rewritten = paths
    for path in paths:
        path.write_bytes(dense(16))
    x = np.ones((1, 16))
    with nnhald(socket_path) as daemon:
        *models, lost = (nnhal.load(path, target=f"unix:{socket_path}") for path in paths)
        expected = lost(x)
        daemon.kill()
    touched.write_bytes(dense(16))
    deleted.unlink()
    Path("new").write_bytes(dense(16, seed=1))
    Path("new").replace(replaced)
    rewritten.write_bytes(dense(16, seed=1))
    os.chdir("/")
    with nnhald(socket_path):
        for model in models:
            np.testing.assert_array_equal(model(x), expected)
        with pytest.raises(nnhal.Error, match=r'/rewritten.tflite": .* has been rewritten'):
            lost(x)
