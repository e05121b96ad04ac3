"""Fields of a .tflite file that are refused by name, or that cannot affect results."""

from typing import Any

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import load_delegate
from flatbuffers import flexbuffers
from import_cases.detection import postprocessing_options
from import_graphs import sparse_constant
from programs import BUILD, NNHAL, run
from tflite_files import Graph, assert_agrees, assert_close, encode, make, run_litert, save

F = "float32"
X = np.float32([[1, -2, 3, 4], [5, 6, -7, 8]])
TYPES = schema.TensorType
MFCC = {"lower_frequency_limit": 20, "upper_frequency_limit": 4000}
COUNTS = ("filterbank_channel_count", "dct_coefficient_count")


def one_node(builtin: str, table: str, **options: Any) -> Graph:
    graph = Graph()
    x = graph.input(F, X.shape)
    if builtin in ("FULLY_CONNECTED", "ADD"):
        inputs = [x, graph.constant(X[::-1], F)] + ([-1] if builtin != "ADD" else [])
    elif builtin == "SPLIT":
        inputs = [graph.constant(0), x]
    elif builtin == "SPLIT_V":
        inputs = [x, graph.constant([2]), graph.constant(0)]
    else:
        inputs = [x, graph.constant(0)] if builtin.startswith("ARG") else [x]
    kind = "int32" if builtin in ("ARG_MAX", "ARG_MIN", "SHAPE", "CAST") else F
    shape = (2, 2) if builtin == "FULLY_CONNECTED" else X.shape
    graph.outputs = [graph.apply(builtin, inputs, kind, shape, table, **options)]
    return graph


def refusal(graph: Graph) -> str:
    done = run(NNHAL, "validate", *save(encode(graph), []))
    assert done.returncode == 1
    return done.stderr


@pytest.fixture
def delegate(target: str, monkeypatch: pytest.MonkeyPatch) -> Any:
    monkeypatch.setenv("NNHAL_LOG", "1")
    return load_delegate(str(BUILD / "lib/libnnhal_delegate.so"), {"target": target})


@pytest.mark.parametrize(
    ("builtin", "table", "options", "message"),
    [
        (
            "FULLY_CONNECTED",
            "FullyConnected",
            {"quantSpec": list(flexbuffers.Dumps({"spec": "new"}))},
            "quant_spec is not supported",
        ),
        ("L2_NORMALIZATION", "L2Norm", {"fusedActivationFunction": 1}, "fused_activation_function"),
        ("PACK", "Pack", {"valuesCount": 3}, "values_count is 3, but the node has 1 input"),
        ("UNPACK", "Unpack", {"num": 2}, "num is 2, but the node has 1 output"),
        ("SPLIT", "Split", {"numSplits": 2}, "num_splits is 2, but the node has 1 output"),
        ("SPLIT_V", "SplitV", {"numSplits": 2}, "num_splits is 2, but the node has 1 output"),
    ],
)
def test_refuses_what_litert_does(builtin, table, options, message, delegate, capfd) -> None:
    graph = one_node(builtin, table, **options)
    assert message in refusal(graph)
    with pytest.raises(RuntimeError, match="failed to prepare"):
        run_litert(encode(graph), [X], delegate=delegate)
    assert f"is left to LiteRT: {message}" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("builtin", "table", "option", "field"),
    [
        ("ARG_MAX", "ArgMax", "outputType", "output_type"),
        ("ARG_MIN", "ArgMin", "outputType", "output_type"),
        ("SHAPE", "Shape", "outType", "out_type"),
    ],
)
def test_refuses_a_type_that_is_not_the_outputs(builtin, table, option, field, delegate) -> None:
    graph = one_node(builtin, table, **{option: TYPES.INT64})
    assert f"{field} is int64, but the output is int32" in refusal(graph)
    assert_close(run_litert(encode(graph), [X], delegate=delegate), run_litert(encode(graph), [X]))


@pytest.mark.parametrize(
    ("builtin", "table", "options", "message"),
    [
        ("MAX_POOL_2D", "Pool2D", {"padding": 2}, "padding 2 is unknown"),
        ("LSTM", "LSTM", {"kernelType": 2}, "kernel_type 2 is unknown"),
        ("LSTM", "LSTM", {"kernelType": 1, "cellClip": 1}, "cell_clip is not supported"),
        ("LSTM", "LSTM", {"kernelType": 1, "projClip": 1}, "proj_clip is not supported"),
        (
            "LSTM",
            "LSTM",
            {"kernelType": 1, "fusedActivationFunction": 1},
            "fused_activation_function 1",
        ),
        ("FULLY_CONNECTED", "FullyConnected", {"weightsFormat": 2}, "weights_format 2 is unknown"),
    ],
)
def test_refuses_an_option_by_name(builtin, table, options, message) -> None:
    assert message in refusal(one_node(builtin, table, **options))


@pytest.mark.parametrize(
    ("table", "scheme"),
    [("Custom", "custom"), ("MultiAxis", "multi-axis")],
)
def test_refuses_a_kind_of_quantization_by_name(table: str, scheme: str) -> None:
    graph = one_node("ADD", "Add")
    graph.tensors[1].quantization = make(
        "QuantizationParameters",
        detailsType=getattr(schema.QuantizationDetails, f"{table}Quantization"),
        details=make(f"{table}Quantization"),
    )
    assert f"{scheme} quantization is not supported" in refusal(graph)


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("AudioSpectrogram", [(9, 1)], {"window_size": 2**31 - 1, "stride": 1}),
        ("Mfcc", [(1, 1, 9), (1,)], MFCC | dict.fromkeys(COUNTS, 5000)),
    ],
)
def test_refuses_options_that_expand_past_the_limit(name, shapes, options) -> None:
    graph = Graph()
    inputs = [graph.input(kind, shape) for kind, shape in zip((F, "int32"), shapes, strict=False)]
    graph.outputs = [graph.apply(name, inputs, F, (1, 1, 1))]
    graph.nodes[0][1].customOptions = list(flexbuffers.Dumps(options))
    assert "the constants that importing adds are above the limit" in refusal(graph)


def test_refuses_a_sparse_tensor_that_expands_past_the_limit() -> None:
    graph = Graph()
    index = sparse_constant(graph, np.float32([[1, 2, 0, 0], [0, 0, 3, 4]]), 2, "Int32")
    graph.tensors[index].shape = [2, 2**28]
    graph.outputs = [graph.apply("DENSIFY", [index], F, (2, 2**28))]
    assert "the constants that importing adds are above the limit" in refusal(graph)


def test_refuses_a_function_of_complex_numbers() -> None:
    graph = Graph()
    graph.outputs = [graph.apply("EXP", [graph.input("complex64", (2,))], "complex64", (2,))]
    assert "(EXP): it does not take complex numbers" in refusal(graph)


def test_refuses_data_in_another_file() -> None:
    graph = one_node("ADD", "Add")
    graph.tensors[1].externalBuffer = 1
    assert "tensor 1: external_buffer is not supported" in refusal(graph)


def test_refuses_another_format_of_custom_options() -> None:
    graph = one_node("ADD", "Add")
    graph.nodes[0][1].customOptionsFormat = 1
    assert "node 0: custom_options_format 1 is unknown" in refusal(graph)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(
    ("builtin", "table", "options"),
    [
        ("ADD", "Add", {"potScaleInt16": False}),
        ("CAST", "Cast", {"inDataType": TYPES.INT8, "outDataType": TYPES.BOOL}),
        (
            "FULLY_CONNECTED",
            "FullyConnected",
            {"asymmetricQuantizeInputs": True, "quantizedBiasType": TYPES.INT64},
        ),
    ],
)
def test_some_options_change_nothing(builtin, table, options) -> None:
    model = encode(one_node(builtin, table, **options))
    assert_agrees(model, [X], run_litert(model, [X]))


@pytest.mark.usefixtures("target")
def test_sparse_indices_may_be_in_any_order() -> None:
    graph, values = Graph(), np.float32([1, 2, 3])
    inputs = [
        graph.constant([3, 0, 2]),
        graph.constant([5]),
        graph.input(F, (3,)),
        graph.constant(9, F),
    ]
    graph.outputs = [
        graph.apply("SPARSE_TO_DENSE", inputs, F, (5,), "SparseToDense", validateIndices=True)
    ]
    assert_agrees(encode(graph), [values], run_litert(encode(graph), [values]))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(
    ("begin", "offset", "stride", "taken"),
    [(-2, 2, 1, [3, 4]), (1, -2, -1, [1, 0]), (3, 2**31 - 1, 1, [3, 4])],
)
def test_an_offset_from_the_data_reaches_the_edge(begin, offset, stride, taken) -> None:
    """LiteRT crashes unless the bounds are constants."""
    graph = Graph()
    inputs = [
        graph.input(F, (5,)),
        graph.input("int32", (1,)),
        graph.input("int32", (1,)),
        graph.constant([stride]),
    ]
    graph.outputs = [graph.apply("STRIDED_SLICE", inputs, F, (-1,), "StridedSlice", offset=True)]
    values = [np.arange(5, dtype=F), np.int32([begin]), np.int32([offset])]
    assert_agrees(encode(graph), values, [np.float32(taken)])


@pytest.mark.usefixtures("target")
def test_a_detector_gets_its_boxes_as_the_concatenation_rounds_them() -> None:
    graph, rng = Graph(), np.random.default_rng(1)

    def steps(scale: float, zero_point: int) -> Any:
        return make("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])

    heads = [graph.input("uint8", (1, 5, 4), quantization=steps(s, 128)) for s in (0.013, 0.19)]
    boxes = graph.tensor("uint8", (1, 10, 4), quantization=steps(0.19, 128))
    graph.node("CONCATENATION", heads, [boxes], "Concatenation", axis=1)
    scores = graph.input("uint8", (1, 10, 4), quantization=steps(1 / 256, 0))
    anchors = graph.constant([[128, 20 * (i + 1), 30, 10] for i in range(10)], "uint8")
    graph.tensors[anchors].quantization = steps(1 / 256, 0)
    graph.outputs = [graph.tensor(shape=()) for _ in range(4)]
    node = graph.node("TFLite_Detection_PostProcess", [boxes, scores, anchors], graph.outputs)
    node.customOptions = list(postprocessing_options())
    inputs = [rng.integers(110, 146, (1, 5, 4), np.uint8) for _ in heads]
    inputs.append(rng.permutation(np.arange(200, 240, dtype=np.uint8)).reshape(1, 10, 4))
    model = encode(graph)
    assert_agrees(model, inputs, run_litert(model, inputs, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"))
