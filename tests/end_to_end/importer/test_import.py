"""Compares `nnhal run` and the delegate with LiteRT's reference kernels, for each builtin."""

import re
import struct
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate
from import_cases import CASES
from import_cases.case import Case, Tensor, bias, const, given, to, weights, x
from import_cases.detection import postprocessing_options
from import_cases.models import build, limits_of
from import_graphs import GRAPHS, Example, sparse_constant
from programs import BUILD, NNHAL, ROOT, run
from tflite_files import (
    Graph,
    assert_agrees,
    assert_close,
    encode,
    run_litert,
    run_nnhal,
    save,
)

pytestmark = pytest.mark.usefixtures("shared_target")


@pytest.fixture(scope="module")
def delegate(shared_daemon: str) -> Any:
    return load_delegate(str(BUILD / "lib/libnnhal_delegate.so"), {"target": shared_daemon})


def hide_shapes(graph: Graph, inputs: list[Any]) -> None:
    """Makes all sizes of the data but its last known only at run time, by way of RESHAPE."""
    node = graph.nodes[0][1]
    for index, values in zip(list(graph.inputs), list(inputs), strict=True):
        if values.ndim < 2 or values.dtype.kind != "f":
            continue
        signature = [-1] * (values.ndim - 1) + [values.shape[-1]]
        hidden = graph.tensor(values.dtype.name, values.shape, shapeSignature=signature)
        graph.node("RESHAPE", [index, graph.input("int32", [values.ndim])], [hidden])
        graph.nodes.insert(0, graph.nodes.pop())
        node.inputs[node.inputs.index(index)] = hidden
        inputs.append(np.array(values.shape, np.int32))
    for output in (graph.tensors[index] for index in graph.outputs):
        output.shapeSignature = [-1] * len(output.shape) or None


def variants(case: Case) -> list[str]:
    """Weights must have known shapes, and other data need not."""
    has_data = any(t and len(t.shape) > 1 and not t.constant and not t.type for t in case.inputs)
    can_hide = has_data and "float32" in case.types and case.inputs[1:2] != [Tensor((5, 4))]
    return case.types.split() + (["open"] if can_hide else [])


def may_be_left_to_litert(case: Case, log: str) -> bool:
    if case.builtin in ("MULTINOMIAL", "UNIQUE", "WHERE") or case.builtin.startswith("RANDOM_"):
        return True
    takes_numbers = any(
        t and t.type and t.values is not None and not t.constant for t in case.inputs
    )
    return takes_numbers and "the shape of its result is known only at run time" in log


@pytest.mark.parametrize(
    ("case", "variant"),
    [pytest.param(case, v, id=f"{case.builtin}-{v}-") for case in CASES for v in variants(case)],
)
def test_one_operator(
    case: Case, variant: str, delegate: Any, capfd: Any, monkeypatch: Any
) -> None:
    test_type = "float32" if variant == "open" else variant
    graph, inputs = build(case, test_type)
    expected = run_litert(encode(graph), inputs, case.kernels)
    for index, values in zip(graph.outputs, expected, strict=True):
        graph.tensors[index].shape = list(values.shape)  # As a converter would.
    if variant == "open":
        hide_shapes(graph, inputs)
    limits = limits_of(case, test_type, expected)
    assert_agrees(encode(graph), inputs, expected, limits)
    if variant == "open":
        return

    # The delegate reads the same options from LiteRT's own structs.
    monkeypatch.setenv("NNHAL_LOG", "1")
    assert_close(run_litert(encode(graph), inputs, case.kernels, delegate), expected, limits)
    log = capfd.readouterr().err
    assert "delegated 1 of 1" in log or may_be_left_to_litert(case, log), log


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("outside", [False, True], ids=["inside", "outside"])
def test_graph(name: str, outside: bool, delegate: Any) -> None:
    example: Example = GRAPHS[name]()
    model = encode(*example.graphs, outside=outside)
    for inputs in example.runs:
        expected = run_litert(model, inputs, example.kernels)
        assert_agrees(model, inputs, expected)
        assert_close(run_litert(model, inputs, example.kernels, delegate), expected)


def test_a_loop_may_start_from_an_empty_list() -> None:
    """LiteRT cannot run this."""
    model = encode(*GRAPHS["collecting"]().graphs)
    for end in (np.int64(5), np.int64(8)):
        assert_agrees(model, [np.int64(5), end, np.int64([])], [end, end, np.arange(5, end)])


FAR = 2**32 + 1  # Its low half would be a valid index.


@pytest.mark.parametrize("make_indices", [given, const])
@pytest.mark.parametrize(
    ("builtin", "inputs", "options"),
    [
        ("GATHER", lambda f: [x(3), f([FAR], "int64")], {}),
        ("GATHER", lambda f: [x(2, 3), f([[0], [FAR]], "int64")], {"axis": 1, "batchDims": 1}),
        ("GATHER_ND", lambda f: [x(3), f([[FAR]], "int64")], {}),
        ("SCATTER_ND", lambda f: [f([[FAR]], "int64"), x(1), const([3], "int64")], {}),
        ("SLICE", lambda f: [x(3), f([FAR], "int64"), const([1], "int64")], {}),
        ("TILE", lambda f: [x(3), f([FAR], "int64")], {}),
        ("PAD", lambda f: [x(3), f([[0, FAR]], "int64")], {}),
        ("BROADCAST_TO", lambda f: [x(1), f([FAR], "int64")], {}),
        ("FILL", lambda f: [f([FAR], "int64"), x()], {}),
        ("ARG_MAX", lambda f: [x(2, 3), f(FAR, "int64")], {}),
        ("REVERSE_SEQUENCE", lambda f: [x(1, 3), f([FAR], "int64")], {"seqDim": 1}),
        ("SPARSE_TO_DENSE", lambda f: [f([FAR], "int64"), const([3], "int64"), x(), x()], {}),
    ],
)
def test_an_int64_index_is_never_cut_short(
    builtin: str, inputs: Any, options: dict[str, int], make_indices: Any
) -> None:
    table = builtin.title().replace("_", "") if options else ""
    outputs = to("int32") if builtin == "ARG_MAX" else (Tensor(),)
    graph, arrays = build(
        Case(builtin, inputs(make_indices), "", table, options, outputs), "float32"
    )
    for device in ("cpu", "reference"):
        done = run(NNHAL, "run", *save(encode(graph), arrays), "--device", device)
        assert done.returncode == 1, done.stdout
        assert re.search("axis|index|indices|fit 32 bits|outside|range|constant", done.stderr), (
            done.stderr
        )


@pytest.mark.parametrize("kind", ["string", "float8_e4m3fn"])
def test_names_a_type_that_it_lacks(kind: str) -> None:
    graph = Graph()
    graph.outputs = [graph.apply("CAST", [graph.input("float32", (1,))], kind, (1,))]
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.returncode == 1 and f"{kind} tensors are not supported" in done.stderr


def test_a_picture_feeds_bytes_without_a_scale() -> None:
    graph = Graph()
    pixels = graph.apply("CAST", [graph.input("uint8", (1, 4, 4, 1))], "int32", (1, 4, 4, 1))
    axes = graph.constant([0, 1, 2, 3])
    graph.outputs = [graph.apply("REDUCE_MAX", [pixels, axes], "int32", (), "Reducer")]
    # A BMP file of one grey pixel.
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 58, 54, 40, 1, 1, 1, 24)
    Path("grey.bmp").write_bytes(header + bytes([200, 200, 200, 0]))
    done = run(NNHAL, "run", *save(encode(graph), []), "grey.bmp")
    assert (done.stdout, done.stderr) == ("output 0: int32 scalar\n  200\n", "")


def test_bfloat16_files_are_float32() -> None:
    graph = Graph()
    graph.outputs = [graph.input("bfloat16", (2,))]
    (result,) = run_nnhal(encode(graph), [np.float32([257, 2.0**100])])
    np.testing.assert_array_equal(result, np.float32([256, 2.0**100]), strict=True)


def litert_has_a_kernel(name: str) -> bool:
    graph = Graph()
    graph.node(name, [], [])
    model = schema.ModelT.InitFromPackedBuf(encode(graph), 0)
    model.subgraphs[0].operators = []  # LiteRT looks up every code that a file lists.
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    try:
        Interpreter(model_content=bytes(builder.Output()))
    except ValueError as error:
        assert "Didn't find op" in str(error), error
        return False
    return True


def test_every_builtin_is_compared_or_needs_strings_or_tables() -> None:
    names = {name for name in vars(schema.BuiltinOperator) if name.isupper()} - {"CUSTOM"}
    graph = Graph()
    for name in names:
        graph.node(name, [], [])
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    listed = re.findall(r"unsupported operators ([^;\n]*)", done.stderr)[0].split(", ")
    # A builtin that is newer than the importer goes by its code.
    codes = {f"builtin {getattr(schema.BuiltinOperator, name)}": name for name in names}
    imported = names - {codes.get(entry, entry) for entry in listed}
    missing = {name for name in names - imported if litert_has_a_kernel(name)}
    assert missing == {"SKIP_GRAM"} | {f"HASHTABLE{x}" for x in ("", "_FIND", "_IMPORT", "_SIZE")}
    compared = {case.builtin for case in CASES}
    compared |= {name for make in GRAPHS.values() for g in make().graphs for name, _ in g.nodes}
    assert imported == compared & names
    table = (ROOT / "docs/importer.md").read_text().split("## Operators")[1].split("\n## ")[0]
    assert imported == set(re.findall(r"\w+", table)) & names


def detector(**options: Any) -> list[str]:
    """Three anchors in a row, of which the first two hold something."""
    graph = Graph()
    anchors = graph.constant([[0.5, at, 0.5, 0.2] for at in (0.2, 0.5, 0.8)], "float32")
    sources = [graph.input("float32", (1, 3, 4)), graph.input("float32", (1, 3, 4)), anchors]
    graph.outputs = [graph.tensor(shape=()) for _ in range(4)]
    node = graph.node("TFLite_Detection_PostProcess", sources, graph.outputs)
    node.customOptions = list(postprocessing_options(**options))
    scores = np.array([[[1, 0.5, 0, 0], [0, 0, 0, 0.75], [1, 0, 0.1, 0]]], np.float32)
    return save(encode(graph), [np.zeros((1, 3, 4), np.float32), scores])


@pytest.mark.parametrize("background", ["", "???\n"])
def test_prints_detections(background: str) -> None:
    Path("labels").write_text(f"{background}cat\ndog\nowl\n")
    assert run(NNHAL, "run", *detector(), "--labels", "labels").stdout.splitlines() == [
        "  0.7500  owl (2)  left 0.400, top 0.250, right 0.600, bottom 0.750",
        "  0.5000  cat (0)  left 0.100, top 0.250, right 0.300, bottom 0.750",
    ]


def test_prints_each_class_of_a_box() -> None:
    Path("labels").write_text("cat\ndog\nowl\n")
    files = detector(max_classes_per_detection=2)
    lines = run(NNHAL, "run", *files, "--labels", "labels").stdout.splitlines()
    assert [line[:17] for line in lines[:4]] == [
        "  0.7500  owl (2)",
        "  0.0000  cat (0)",
        "  0.5000  cat (0)",
        "  0.0000  dog (1)",
    ]
    assert lines[4].startswith("output 3")


def test_refuses_labels_that_are_not_the_detectors() -> None:
    Path("labels").write_text("cat\ndog\n")
    assert "class 2" in run(NNHAL, "run", *detector()).stdout
    done = run(NNHAL, "run", *detector(), "--labels", "labels")
    assert "has 2 labels, but the number of the detector's classes is 3" in done.stderr


@pytest.mark.parametrize(
    ("regular", "classes", "scores"),
    [
        (False, [2, 0, 1, 0, 0, 1, 2, 0], [0.75, 0, 0, 0, 0.5, 0, 0, 0]),
        (True, [2, 0], [0.75, 0.5]),
    ],
)
def test_a_detectors_unused_rows_are_zeros(regular: bool, classes: Any, scores: Any) -> None:
    """LiteRT does not write them. The lesser score equals the threshold."""
    options = {"max_classes_per_detection": 4, "nms_score_threshold": 0.5}
    model, *inputs = detector(use_regular_nms=regular, **options)
    for device in ("cpu", "reference"):
        boxes, *rest = run_nnhal(Path(model).read_bytes(), [np.load(i) for i in inputs], device)
        rows = [np.float32([[*row, *[0] * (20 - len(row))]]) for row in (classes, scores)]
        assert_close(rest, [*rows, np.float32([2])])
        used = [0, 1] if regular else [0, 1, 2, 4, 5, 6]
        assert np.flatnonzero(boxes.any(axis=2)).tolist() == used


@pytest.mark.parametrize(("padding", "size"), [(1, (5, 7)), (2, (8, 10))], ids=["same", "valid"])
def test_mediapipes_transposed_convolution_has_the_files_size(padding: int, size: Any) -> None:
    case = Case(
        "Convolution2DTransposeBias",
        [x(1, 3, 4, 2), weights(2, 3, 3, 2), bias(2)],
        outputs=(x(1, *size, 2),),
        custom_options=struct.pack("<3i", padding, 2, 2),
    )
    graph, inputs = build(case, "float32")
    assert_agrees(encode(graph), inputs, run_litert(encode(graph), inputs, "AUTO"))


@pytest.mark.parametrize("axis", [2, -3])
@pytest.mark.parametrize("builtin", ["ARG_MAX", "CUMSUM", "REVERSE_V2", "SPLIT_V"])
def test_an_axis_from_the_data_is_checked(builtin: str, axis: int) -> None:
    sizes = [const([2])] if builtin == "SPLIT_V" else []
    outputs = to("int32") if builtin == "ARG_MAX" else (Tensor(),)
    graph, inputs = build(
        Case(builtin, [x(2, 2), *sizes, given([axis])], outputs=outputs), "float32"
    )
    done = run(NNHAL, "run", *save(encode(graph), inputs))
    assert done.returncode == 1 and re.search("axis|index", done.stderr), done.stderr


def test_a_refusal_leaves_out_what_follows_from_its_cause() -> None:
    graph = Graph()
    picture = graph.input("float32", (1, 8, 8, 1))
    stale = graph.apply("Unheard", [picture], "float32", (1, 1, 1, 1))
    pool = {"padding": 1, "strideW": 1, "strideH": 1, "filterWidth": 3, "filterHeight": 3}
    graph.outputs = [
        graph.apply("MAX_POOL_2D", [stale], "float32", (1, 1, 1, 1), "Pool2D", **pool),
        graph.apply("ADD", [picture], "float32", (1,)),
    ]
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.stderr.endswith('operator custom "Unheard"; node 2 (ADD): needs 2 inputs, got 1\n')


def test_resizes_only_what_may_vary() -> None:
    model = encode(*GRAPHS["shape_arithmetic"]().graphs)
    done = run(NNHAL, "run", *save(model, [np.zeros((3, 5, 7), np.float32)]))
    assert "expected float32 [?, ?, 6], got float32 [3, 5, 7]" in done.stderr
    assert run(NNHAL, "bench", "model.tflite", "--runs", "1").returncode == 0


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("traversalOrder", [0, 1, 1], "must name each of 3 axes once"),
        ("blockMap", [2], "the blocks of level 2 do not divide an axis of [2, 4]"),
        ("denseSize", 3, "the blocks of level 2 do not divide"),
        ("arraySegments", [0, 3, 2], "level 1: its segments must divide 2 indices into 2 runs"),
        ("arraySegments", [0, 2], "its segments must divide"),
        ("arrayIndices", [0, 2], "an index must be 0 to 1, got 2"),
        ("data", bytes(12), "needs 16 bytes of data, got 12"),
    ],
)
def test_names_the_fault_of_a_sparse_tensor(field: str, value: Any, message: str) -> None:
    graph = Graph()
    index = sparse_constant(graph, np.float32([[1, 2, 0, 0], [0, 0, 3, 4]]), 2, "Int32")
    inputs = [graph.input("float32", (1, 4)), index]
    graph.outputs = [graph.apply("FULLY_CONNECTED", inputs, "float32", (1, 2), "FullyConnected")]
    sparsity = graph.tensors[index].sparsity
    _, rows, blocks = sparsity.dimMetadata
    if field == "data":
        graph.data[index] = value
    elif field.startswith("array"):
        getattr(rows, field).values = value
    else:
        setattr(blocks if field == "denseSize" else sparsity, field, value)
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.returncode == 1 and message in done.stderr


def test_survives_damaged_detector_options() -> None:
    arguments = detector()
    model, options = Path(arguments[0]).read_bytes(), postprocessing_options()
    rng = np.random.default_rng(1)
    refused = 0
    for place in range(
        model.index(options) + len(options) // 2, model.index(options) + len(options), 2
    ):
        damaged = bytearray(model)
        damaged[place] = rng.integers(256)
        Path(arguments[0]).write_bytes(damaged)
        status = run(NNHAL, "validate", arguments[0]).returncode
        assert status in (0, 1)
        refused += status
    assert refused > 0
