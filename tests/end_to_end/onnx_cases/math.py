"""Operators that work element by element or along axes, and products."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx_files import Case, Const, Fixed, graph_case, integers, node_case, parse, reals

INF, NAN = np.inf, np.nan
BIG = 2**60 + 1  # No float holds it.
SPECIAL = np.float32([-INF, -100, -1, -0.5, -0.0, 0, 1e-8, 0.5, 1, 3, 100, INF, NAN])
EMPTY = reals(2, 0, 3)


def by_numpy(operator: str, function: Callable[..., Any], *inputs: Any, **options: Any) -> Case:
    """Where ONNX Runtime lacks the operator or the type. Floats are computed in float64."""
    arrays = [np.asarray(x) for x in inputs]
    with np.errstate(all="ignore"):
        result = function(*(x.astype(float) if x.dtype.kind == "f" else x for x in arrays))
        expected = np.asarray(result).astype(arrays[0].dtype)
    return node_case(operator, *inputs, oracle=[expected], **{"opset": 29, **options})


def booleans(*shape: int) -> Any:
    return np.asarray(reals(*shape) > 0)


def halves(*shape: int) -> Any:
    return reals(*shape, dtype=np.float16)


def functions() -> Iterator[Case]:
    names = (
        "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Round "
        "Sin Sinh Sqrt Tan"
    )
    yield from (node_case(name, SPECIAL) for name in names.split())
    yield by_numpy("Sign", np.sign, SPECIAL)
    yield by_numpy("Log1p", np.log1p, SPECIAL)
    yield by_numpy("Expm1", np.expm1, SPECIAL)
    yield by_numpy("Asinh", np.arcsinh, halves(9) * 3000, note="half", tolerance=1e-3)
    yield node_case("Atan", reals(), note="scalar")
    yield node_case("Cosh", EMPTY, note="empty")
    yield node_case("Neg", np.int64([BIG, -3]), note="int64")


def activations() -> Iterator[Case]:
    finite = SPECIAL[1:-2]
    for name in ["Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"]:
        yield node_case(name, finite)
        yield node_case(name, finite, alpha=0.7, note="alpha")
    for name in ["Gelu", "HardSwish", "Mish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"]:
        yield node_case(name, finite)
    yield node_case("Elu", finite, alpha=-2.0, note="negative")
    yield node_case("Gelu", finite, approximate="tanh", note="tanh")
    yield node_case("Relu", integers(5, low=-5, dtype=np.int32), note="int32")
    yield node_case("PRelu", reals(2, 3, 4), Const(reals(3, 1)))
    channels = -np.ones((1, 2, 2), np.float32), Const([2.0, 3.0])
    yield node_case("PRelu", *channels, opset=6, oracle=[[[[-2.0, -2], [-3, -3]]]])
    yield by_numpy("PRelu", lambda x, s: np.where(x < 0, x * s, x), [-3, BIG], [2], note="int64")
    yield node_case("Shrink", finite, bias=1.5, lambd=0.75)
    yield node_case(
        "Shrink", [BIG, 1, -7], bias=2.0, lambd=1.0, oracle=[[BIG - 2, 0, -5]], note="i"
    )
    yield by_numpy("Swish", lambda x: x / (1 + np.exp(-2 * x)), finite, alpha=2.0)
    yield by_numpy("SwiGLU", lambda a, b: a / (1 + np.exp(-a)) * b, reals(2, 3), reals(2, 3))
    gates = halves(2, 3), halves(2, 3)
    yield node_case("GeGLU", *gates, opset=29, oracle="standard", tolerance=2e-3)

    x = reals(3, 4, low=-9, high=9)
    for low, high in [(0.0, 6.0), (-1.0, 1.0), (0.0, 2.0), (3.0, 1.0)]:
        yield node_case("Clip", x, Const(low), Const(high), note=f"{low}-{high}")
    yield node_case("Clip", x, None, 1.0, note="given-maximum")
    yield node_case("Clip", x, -1.0, Const(0.5), note="given-minimum")
    yield node_case("Clip", SPECIAL, note="no-limits")
    yield node_case("Clip", x, opset=7, min=-1.5)
    yield node_case("Clip", [BIG, 0, BIG + 2], Const(1), Const(BIG + 1), note="int64")


def arithmetic() -> Iterator[Case]:
    dividends, divisors = np.int64([-7, 7, -7, BIG, 0]), np.int64([2, -2, -2, 3, 5])
    for name in ["Add", "Sub", "Mul", "Div", "Max", "Min"]:
        yield node_case(name, reals(2, 1, 3), reals(4, 1))
        yield node_case(name, dividends, divisors, note="int64")
    yield node_case("Add", np.uint8([200, 1]), Const(np.uint8(100)), note="wraps")
    yield node_case("Mul", reals(), reals(), note="scalars")
    yield node_case("Max", SPECIAL, SPECIAL[::-1].copy(), Const(0.25), note="special")
    yield node_case("Sum", reals(3), note="one")
    yield node_case("Sum", reals(3), reals(2, 1), reals())
    yield by_numpy("Mean", lambda a, b: (a + b) / 2, np.float16([6e4]), np.float16([6e4]))
    yield node_case("Mod", dividends, divisors)
    yield by_numpy("Mod", np.fmod, dividends, divisors, fmod=1, note="int64")
    pairs = np.float32([1e30, -1e-30, 5, -5, INF, 3]), np.float32([7, 1e30, -INF, 3, 2, 0])
    yield by_numpy("Mod", np.fmod, *pairs, fmod=1, note="truncated")
    yield by_numpy("Mod", np.mod, *pairs, note="floored")
    yield node_case("Pow", reals(2, 3, low=0), reals(3))
    yield node_case("Pow", reals(2, 3), Const(3), note="cube")
    yield node_case("Pow", [-1.0], [2**24 + 1], note="odd")
    yield node_case("Pow", np.int32([2, 9]), [-1.0, 0.5], note="real-exponent")
    yield node_case("Pow", [3], np.uint8([39]), oracle=[[3**39]], note="exact")
    yield node_case("Pow", np.float16([1.001]), [3000.5], note="half", tolerance=1e-3)


def logic() -> Iterator[Case]:
    for name in ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]:
        yield node_case(name, SPECIAL[:, None], SPECIAL)
    yield node_case("Less", [BIG, BIG - 1], Const(BIG), note="int64")
    yield from (node_case(name, booleans(4, 1), booleans(5)) for name in ("And", "Or", "Xor"))
    yield node_case("Not", booleans(2, 3))
    yield node_case("IsNaN", SPECIAL)
    for negative, positive in np.ndindex(2, 2):
        signs: dict[str, Any] = {"detect_negative": negative, "detect_positive": positive}
        yield node_case("IsInf", SPECIAL, note=f"{negative}{positive}", **signs)
    yield node_case("Where", booleans(3, 1), reals(4), Const(-INF))
    words = integers(6, low=-100, high=100, dtype=np.int8)
    for name in "BitwiseAnd", "BitwiseOr", "BitwiseXor":
        yield node_case(name, words, words[::-1].copy())
    yield node_case("BitwiseNot", words.astype(np.uint16))
    for direction in "LEFT", "RIGHT":
        shifts = np.uint8([200, 3]), np.uint8([1, 7])
        yield node_case("BitShift", *shifts, direction=direction, note=direction)
    x = reals(2, 3)
    yield node_case("BitCast", x, to=TensorProto.INT32, opset=26, oracle=[x.view(np.int32)])

    for name in ["BOOL", "FLOAT16", "DOUBLE"]:
        yield node_case("Cast", SPECIAL * 1000, to=getattr(TensorProto, name), note=name)
    for name in ["INT8", "UINT32", "FLOAT", "BOOL"]:
        yield node_case("Cast", [-200, 0, 200, BIG], to=getattr(TensorProto, name), note=f"i{name}")
    yield node_case("Cast", reals(9) * 5, to=TensorProto.INT64, note="truncates")
    yield node_case("CastLike", booleans(3), halves(0))


def reductions() -> Iterator[Case]:
    x = reals(2, 3, 4, low=0.5)
    kinds = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    for kind in kinds.split():
        yield node_case(f"Reduce{kind}", x, Const([-1, 0]), keepdims=0)
    for name in "ReduceL2", "ReduceLogSumExp", "ReduceMin", "ReduceProd":
        yield node_case(name, x, Fixed([1]), note="given-axes")
        yield node_case(name, -x, noop_with_empty_axes=1, oracle="standard", note="noop")
        yield node_case(name, EMPTY, Const([1]), oracle="standard", note="empty")
    yield node_case("ReduceLogSumExp", x, Fixed([2, -3, 1]), keepdims=0, note="given-axes-to-none")
    yield node_case("ReduceMean", x, axes=[1], opset=11)
    yield node_case("ReduceSum", x, keepdims=0, note="all")
    yield node_case("ReduceSum", x, Const([1, -2]), keepdims=0, oracle=[x.sum(1)], note="twice")
    yield node_case("ReduceSumSquare", reals(), note="scalar")
    yield node_case("ReduceSum", np.int32([2**31 - 1, 1]), oracle=[np.int32([-(2**31)])], note="i")
    yield node_case("ReduceL2", np.int32([[3, 4], [1, 1]]), Const([1]), note="int32")
    yield node_case("ReduceMean", [[-3, -4], [1, 2]], Const([1]), note="int64")
    yield node_case("ReduceMax", booleans(3, 2), Const([1]), note="bool")
    yield node_case("ReduceMin", booleans(3, 2), Const([1]), note="bool")
    far = np.float32([[500, 501], [-INF, -INF], [INF, 1], [-500, -INF]])
    expected = [np.logaddexp.reduce(far, 1)]
    yield node_case("ReduceLogSumExp", far, Const([1]), keepdims=0, oracle=expected, note="far")


def rankings() -> Iterator[Case]:
    ties = integers(3, 5, 2, high=3, dtype=np.float32)
    for name in "ArgMax", "ArgMin":
        yield node_case(name, ties, axis=1)
        yield node_case(name, ties, axis=-2, keepdims=0, select_last_index=1, note="last")
    yield node_case("ArgMax", [BIG, BIG + 1, 0], keepdims=0, select_last_index=1, note="vector")
    yield node_case("ArgMax", EMPTY, axis=2, note="empty")
    for name in "Hardmax", "LogSoftmax", "Softmax":
        yield node_case(name, ties * 100, axis=1)
        yield node_case(name, ties, opset=11)
    yield node_case("Softmax", EMPTY, note="empty")
    yield node_case("TopK", ties, Const([3]), axis=1, outputs=2)
    yield node_case("TopK", ties, [2], axis=1, outputs=2, note="k-of-open-length")
    yield node_case("TopK", ties, Fixed([2]), axis=0, largest=0, outputs=2, note="least")
    yield node_case("TopK", [5, -(2**63), 5, 7], Const([3]), largest=0, outputs=2, note="int64")
    yield node_case("TopK", [NAN, 2, 1], Const([3]), largest=0, outputs=2, note="nan")
    yield node_case("TopK", ties, Const([0]), largest=0, outputs=2, note="none")
    yield node_case("TopK", ties, k=1, opset=9, outputs=2)


def iterations() -> Iterator[Case]:
    x = reals(2, 7, 3)
    yield node_case("CumSum", x, Const(1))
    yield node_case("CumSum", x, np.int32(-1), exclusive=1, reverse=1, note="given-axis")
    options: dict[str, Any] = {"opset": 26, "oracle": "standard"}
    yield node_case("CumProd", x, Const(1), **options)
    yield node_case("CumProd", x, -2, exclusive=1, reverse=1, note="given-axis", **options)
    yield node_case("CumProd", [3] * 39, Const(0), note="int64", **options)
    yield node_case("CumProd", [0.0, 1e30, 1e30], Const(0), note="range", **options)
    yield node_case("CumProd", EMPTY, Const(1), note="empty", **options)
    far = np.float32([-INF, -INF, -900, -900, 2, 700, 700, INF, 1, NAN, 0])
    yield by_numpy("LogCumSumExp", np.logaddexp.accumulate, far)
    yield by_numpy("LogCumSumExp", lambda x: np.logaddexp.accumulate(x, 1), x, axis=-2, note="axis")
    yield node_case("Det", reals(2, 3, 5, 5), tolerance=1e-4)
    yield node_case("Det", [[0.0, 2, 0], [0, 0, 3], [1e-20, 1, 1]], note="pivots")
    yield node_case("Det", [[0.0, 1, 2], [0, 3, 4], [0, 5, 6]], note="singular")
    yield by_numpy("Det", np.linalg.det, reals(2, 0, 0), note="empty")


def products() -> Iterator[Case]:
    for a, b in [
        ((3, 4), (4, 5)),
        ((2, 3, 4), (4, 5)),
        ((2, 1, 3, 4), (3, 4, 5)),
        ((4,), (2, 4, 5)),
        ((2, 3, 4), (4,)),
        ((4,), (4,)),
        ((3, 0), (0, 5)),
    ]:
        yield node_case("MatMul", reals(*a), reals(*b), note=f"{a}{b}")
    yield node_case("MatMul", reals(2, 3, 4), Const(reals(4, 5)), note="weights")
    yield by_numpy("MatMul", np.matmul, [[BIG, 1]], [[2], [1]], note="int64")
    layer = parse(
        "g (float[?, ?, 4] x) => (float[?, ?, 5] y) { p = MatMul(x, w) s = Add(b, p) y = Relu(s) }",
        w=reals(4, 5),
        b=reals(5),
    )
    yield graph_case("layer", layer, reals(2, 3, 4))

    rows, weights = Fixed(reals(3, 4), axes=[1]), Const(reals(5, 4))
    for bias in (5,), (1, 5), (3, 1), (3, 5), ():
        yield node_case("Gemm", rows, weights, Const(reals(*bias)), transB=1, note=f"{bias}")
    yield node_case("Gemm", rows, weights, transB=1, note="no-bias")
    yield node_case("Gemm", reals(4, 3), reals(4, 5), reals(5), transA=1, alpha=0.5, beta=-2.0)
    square = reals(2, 2)
    yield node_case("Gemm", square, square, [NAN], beta=0.0, oracle=[square @ square], note="beta")
    for a in (4,), (2, 3, 4):
        inputs = reals(*a), reals(5, 4), reals(5)
        yield by_numpy("Gemm", lambda a, b, c: a @ b.T + c, *inputs, transB=1, note=f"{a}")
    whole = integers(2, 3), integers(3, 2), integers(2)
    for alpha, beta in (2.0, 0.5), (0.5, 3.0):
        expected = [(alpha * (whole[0] @ whole[1]) + beta * whole[2]).astype(np.int64)]
        yield node_case("Gemm", *whole, alpha=alpha, beta=beta, oracle=expected, note=f"i{alpha}")

    for equation, shapes in {
        "ij->ji": [(2, 3)],
        "iji": [(3, 2, 3)],
        "...iii ->...i": [(2, 3, 3, 3)],
        "i,i": [(4,), (4,)],
        "bA,a": [(2, 3), (4,)],
        "bhid,bhjd->bhij": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "abcd,dbe->ea": [(2, 3, 4, 5), (5, 3, 6)],
        "ij,jk,kl,->il": [(2, 3), (3, 4), (4, 5), ()],
        "ij,ij,ij->i": [(2, 3), (2, 1), (2, 3)],
    }.items():
        arrays = [reals(*shape) for shape in shapes]
        expected = [np.einsum(equation, *arrays)]
        yield node_case("Einsum", *arrays, equation=equation, oracle=expected, note=equation)


def signals() -> Iterator[Case]:
    for name in "BlackmanWindow", "HammingWindow", "HannWindow":
        yield node_case(name, 10)
        double = TensorProto.DOUBLE
        yield node_case(name, Const(7), periodic=0, output_datatype=double, note="symmetric")
    expected = [np.hamming(6).astype(np.float32)]
    yield node_case("HammingWindow", 6, periodic=0, opset=29, oracle=expected)
    yield node_case("MelWeightMatrix", 8, 16, 8192, 0.0, 4096.0)
    yield node_case("MelWeightMatrix", *map(Const, (40, 400, 16000, 20.0, 7600.0)), note="speech")

    real, both = reals(2, 6, 5, 1), reals(2, 6, 5, 2)
    close: dict[str, Any] = {"tolerance": 1e-4}
    yield node_case("DFT", real, opset=17, onesided=1, **close)
    yield node_case("DFT", both, inverse=1, **close)
    yield node_case("DFT", real, 8, -3, note="given", **close)
    yield node_case("DFT", both, None, 1, note="given-axis", **close)
    signal = np.fft.irfft(both[..., 0] + 1j * both[..., 1])[..., None].astype(np.float32)
    yield node_case("DFT", both, inverse=1, onesided=1, oracle=[signal], note="to-real")
    yield node_case("STFT", reals(2, 30, 1), Const(4), Const(reals(8)), **close)
    yield node_case("STFT", reals(2, 30), 7, None, 6, note="given", **close)
    options: dict[str, Any] = {"onesided": 0, "oracle": "standard", "note": "complex", **close}
    yield node_case("STFT", reals(1, 20, 2), 5, reals(4), 4, **options)


def certain_draws() -> Iterator[Case]:
    """tests/end_to_end/onnx_import/test_onnx_math.py has those with other outcomes."""
    x = reals(2, 3)
    yield node_case("Dropout", x, outputs=2)
    yield node_case("Dropout", x, outputs=2, opset=7, oracle=[x, np.ones_like(x)])
    yield node_case("Dropout", x, 0.5, False, outputs=2, note="given-mode")
    yield node_case("Dropout", x, 0.0, True, outputs=2, note="training")
    yield node_case("Bernoulli", [0.0, 1.0], dtype=TensorProto.BOOL, oracle=[[False, True]])
    certain = [[-INF, 0, -INF], [-INF, -INF, 5]]
    yield node_case("Multinomial", certain, sample_size=2, oracle=[np.int32([[1, 1], [2, 2]])])
    yield node_case("RandomNormal", shape=[2], mean=3.0, scale=0.0, oracle=[[3.0, 3.0]])
    yield node_case("RandomNormalLike", reals(), scale=0.0, oracle=[0.0])
    yield node_case("RandomUniform", shape=[2], low=3.0, high=3.0, oracle=[[3.0, 3.0]])
    yield node_case("RandomUniformLike", EMPTY, oracle=[EMPTY])


CASES = [
    *functions(),
    *activations(),
    *arithmetic(),
    *logic(),
    *reductions(),
    *rankings(),
    *iterations(),
    *products(),
    *signals(),
    *certain_draws(),
]


def einsum(equation: str, *shapes: tuple[int, ...]) -> Case:
    return node_case("Einsum", *(reals(*s) for s in shapes), equation=equation, note=equation)


REFUSED = [
    (node_case("LeakyRelu", reals(2), beta=1.0), 'attribute "beta" is not supported'),
    (node_case("Gelu", reals(2), approximate="fast"), 'must be one of "none"'),
    (node_case("SwiGLU", reals(2, 3), reals(3), opset=28), "the same type and shape"),
    (node_case("BitShift", np.uint8([1]), np.uint8([1])), '"direction" is required'),
    (node_case("BitCast", reals(2), to=TensorProto.INT64, opset=26), "have different widths"),
    (node_case("Cast", reals(2), to=TensorProto.INT4), "only a constant can be"),
    (node_case("Pow", [2], [-1]), "must be at least 0"),
    (node_case("ReduceSum", reals(2, 3), Const([2])), "there is no axis 2"),
    (node_case("ReduceMax", reals(2), [0, 0], keepdims=0), "cannot be reduced along 2 axes"),
    (node_case("Softmax", reals(2), axis=2**40), "there is no axis"),
    (node_case("TopK", reals(3), [4], outputs=2), "k must be"),
    (node_case("TopK", reals(3), [1, 2], outputs=2, note="two"), "needs 1 value, got 2"),
    (node_case("CumProd", reals(3), 1, opset=26), "must be 0 to 0, got 1"),
    (node_case("Det", reals(2, 3)), "axes of one size, got 2 and 3"),
    (node_case("Gemm", reals(1, 2), reals(2, 2), reals(3, 2)), "does not broadcast"),
    (node_case("Gemm", reals(2, 4), Const(reals(3, 2)), transB=1, note="depth"), "cannot multiply"),
    (node_case("STFT", reals(1, 9, 1), Const(0)), "frame_step must be at least 1"),
    (node_case("STFT", reals(1, 9, 1), 0, note="given"), "frame_step must be at least 1"),
    (node_case("STFT", reals(1, 9, 1), 1, reals(1), Const(4), note="window"), "window must have"),
    (einsum("i,j", (2,)), "has 2 terms for 1 input"),
    (einsum("ijk", (2, 2)), "does not fit input 0"),
    (einsum("i.j", (2, 2)), "letters and one ellipsis"),
    (einsum("i->ii", (2,)), "and each once"),
    (einsum("ij,ij", (2, 3), (3, 2)), "have the sizes 2 and 3"),
]
