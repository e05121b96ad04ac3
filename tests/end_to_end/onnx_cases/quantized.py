"""Quantizers, quantized layers, and weights in blocks."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx_files import Case, Const, Fixed, graph_case, integers, node_case, parse, reals

I8, U8, F16, F32 = np.int8, np.uint8, np.float16, np.float32
STEP = 1  # Quantized layers round in their own way.


def stored(dtype: Any, *shape: int) -> Any:
    limits = np.iinfo(dtype)
    return integers(*shape, low=limits.min, high=limits.max + 1, dtype=dtype)


def weights(dtype: Any, *shape: int) -> Const:
    """Of 7 bits, since ONNX Runtime's sums of full bytes saturate on some CPUs."""
    return Const(stored(dtype, *shape) // 2)


def scales(*shape: int, dtype: Any = F32) -> Const:
    return Const(reals(*shape, low=0.01, high=0.03, dtype=dtype))


def packed(element: int, *shape: int) -> Const:
    bits = 4 if element in (TensorProto.INT4, TensorProto.UINT4) else 2
    data = stored(U8, -(-int(np.prod(shape)) * bits // 8)).tobytes()
    return Const(TensorProto(data_type=element, dims=shape, raw_data=data))


def scaling(scale: float, zero_point: int, dtype: Any = U8) -> tuple[Const, Const]:
    return Const(scale), Const(dtype(zero_point))


def tensor(*shape: int, dtype: Any = U8) -> tuple[Fixed, Const, Const]:
    """An input with its scale and zero point. Axis 1 is fixed, as the channels of a model are."""
    return Fixed(stored(dtype, *shape), [1]), *scaling(0.02, 120 if dtype is U8 else -3, dtype)


def ms(operator: str, *inputs: Any, **options: Any) -> Case:
    return node_case(f"com.microsoft.{operator}", *inputs, **options)


def quantizers() -> list[Case]:
    # Every tie, and its neighbours, for a scale whose reciprocal is inexact.
    ties = (np.arange(-140, 140, dtype=F32) + F32(0.5)) * F32(0.3)
    ties = np.stack([ties, np.nextafter(ties, F32(99)), np.nextafter(ties, F32(-99))])
    x = reals(4, 5, low=-5, high=5)

    def q(note: str, *inputs: Any, **options: Any) -> Case:
        return node_case("QuantizeLinear", *inputs, note=note, **options)

    def dq(note: str, *inputs: Any, **options: Any) -> Case:
        return node_case("DequantizeLinear", *inputs, note=note, **options)

    narrow = "g (float[?, 5] x) => (y) {q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)}"
    blocks = {"axis": 1, "block_size": 2}
    return [
        q("ties", ties, *scaling(0.3, -3, I8), opset=10),
        q("constant ties", Const(ties), *scaling(0.3, 128)),
        q("run-time ties", ties, F32(0.3), U8(127)),
        q("infinities", [np.inf, -np.inf, 1e30, -0.0], Const(0.5)),
        q("rank 0", F32(2.5), *scaling(1.0, 0)),
        q("empty", reals(0, 3), *scaling(0.5, 1)),
        q("axis", x, scales(4), Const(stored(I8, 4)), axis=-2),
        q("run-time axis", x, scales(5).values, stored(U8, 5)),
        q("constant axis", Const(x), scales(5), Const(stored(I8, 5))),
        q("blocks", x, scales(4, 3), Const(stored(I8, 4, 3)), **blocks),
        q("constant blocks", Const(x), scales(4, 3), Const(stored(I8, 4, 3)), **blocks),
        q("int16", x, *scaling(1e-4, 500, np.int16)),
        q("output_dtype", x, Const(1e-4), output_dtype=TensorProto.UINT16, oracle="standard"),
        q("float16", x.astype(F16), Const(F16(0.03)), Const(I8(1)), oracle="standard"),
        *(
            graph_case(f"{element} between", parse(narrow, 25, s=0.7, z=packed(element).values), x)
            for element in (TensorProto.INT4, TensorProto.UINT4, TensorProto.INT2)
        ),
        dq("uint8", *tensor(3, 4), opset=10),
        dq("run-time", stored(I8, 3, 4), F32(0.5), I8(-7)),
        dq("negative scale", stored(I8, 3), Const(-0.5)),
        dq("rank 0", Const(U8(9)), *scaling(0.5, 3)),
        dq("empty", stored(I8, 2, 0), Const(0.5)),
        dq("axis", stored(U8, 2, 3, 4), scales(3), Const(stored(U8, 3))),
        dq("blocks", stored(I8, 4, 5), scales(4, 3).values, stored(I8, 4, 3), **blocks),
        dq("bias", Const(stored(np.int32, 6)), scales(6), axis=0),
        dq("uint16", stored(np.uint16, 7), *scaling(0.01, 40000, np.uint16)),
        dq("float16", Const(stored(I8, 3, 4)), scales(4, dtype=F16), tolerance=1e-3),
        dq("channels", Const(stored(U8, 3, 4)), scales(3), Const(stored(U8, 3)), axis=0),
        dq("int4", packed(TensorProto.INT4, 3, 5), scales(3, 3), **blocks),
        dq("uint2", packed(TensorProto.UINT2, 3, 5), *scaling(0.5, 0)[:1], opset=25),
        dq("int4 at run time", packed(TensorProto.INT4, 3), F32(2), packed(TensorProto.INT4)),
        ms("QuantizeLinear", x, *scaling(0.01, 9, np.uint16)),
        ms("DequantizeLinear", stored(I8, 2, 3), scales(2), Const(stored(I8, 2)), axis=0),
        *(
            node_case("DynamicQuantizeLinear", values, outputs=3, note=note)
            for note, values in {
                "mixed": x,
                "above": abs(x),
                "zeros": x * 0,
                "one": x[0, 0],
            }.items()
        ),
    ]


def static_layers() -> list[Case]:
    def conv(note: str, data: Any, kind: Any, *shape: int, per_channel: bool, **more: Any) -> Case:
        each = shape[:1] if per_channel else ()
        zero = np.full(each, 0 if per_channel and kind is I8 else 20, kind)
        return node_case(
            more.pop("operator", "QLinearConv"),
            *data,
            weights(kind, *shape),
            scales(*each),
            Const(zero),
            Const(0.1),
            data[2],
            Const(integers(shape[0], low=-3000, high=3000, dtype=np.int32)),
            note=note,
            tolerance=STEP,
            **more,
        )

    image, signed = tensor(2, 4, 6, 5), tensor(2, 4, 6, 5, dtype=I8)
    last = (Fixed(stored(U8, 1, 5, 6, 4), [3]), *image[1:])
    result = scaling(0.03, 100)
    columns = (weights(I8, 8, 5), scales(5), Const(np.zeros(5, I8)))
    rows = (weights(I8, 5, 8), *columns[1:])
    bias = Const(integers(5, low=-900, high=900, dtype=np.int32))
    a = tensor(3, 8)

    def step(operator: str, *inputs: Any, **options: Any) -> Case:
        return ms(operator, *inputs, tolerance=STEP, **options)

    def product(note: str, *inputs: Any) -> Case:
        return node_case("QLinearMatMul", *inputs, *scaling(0.1, 128), note=note, tolerance=STEP)

    return [
        conv("uint8", image, U8, 3, 4, 3, 3, per_channel=False, pads=[1, 0, 2, 1]),
        conv("int8", signed, I8, 3, 4, 2, 2, per_channel=True, strides=[2, 1], dilations=[1, 2]),
        conv("mixed", image, I8, 3, 4, 3, 3, per_channel=False, auto_pad="SAME_LOWER"),
        conv("uint8 channels", image, U8, 3, 4, 1, 1, per_channel=True),
        conv("depthwise", image, I8, 4, 1, 3, 3, per_channel=True, group=4),
        conv("mixed depthwise", image, I8, 4, 1, 3, 3, per_channel=False, group=4),
        conv("groups", signed, I8, 6, 2, 1, 1, per_channel=True, group=2),
        conv("1-D", tensor(1, 4, 9), I8, 3, 4, 3, per_channel=True, pads=[1, 1]),
        conv("3-D", tensor(1, 2, 3, 4, 4), I8, 3, 2, 2, 2, 2, per_channel=True),
        conv(
            "last",
            last,
            *(I8, 3, 4, 2, 2),
            per_channel=True,
            operator="com.microsoft.QLinearConv",
            channels_last=1,
        ),
        product("columns", Fixed(stored(U8, 2, 3, 8), [2]), *a[1:], *columns),
        product("mixed", *a, weights(I8, 8, 5), *scaling(0.02, 5, I8)),
        product("data", *tensor(2, 3, 8), *tensor(1, 8, 4)),
        product("vector", *a, weights(U8, 8), *scaling(0.02, 60)),
        step("QGemm", *a, *rows, bias, *scaling(0.1, 128), transB=1),
        ms("QGemm", *tensor(8, 3), *columns, bias, transA=1, alpha=0.5, note="floats"),
        step("QLinearAdd", *image, *tensor(6, 1), *result),
        step("QLinearAdd", *a, weights(U8, 8), *scaling(0.01, 0), Const(0.05), note="constant"),
        step("QLinearMul", *signed, *tensor(2, 4, 1, 1, dtype=I8), *scaling(0.05, 3, I8)),
        step("QLinearSigmoid", *signed, *scaling(1 / 256, -128, I8)),
        step("QLinearLeakyRelu", *image, *result, alpha=0.2),
        step("QLinearConcat", *result, *image, *tensor(2, 1, 6, 5), axis=-3),
        step("QLinearWhere", reals(3, 1) > 0, *a, *tensor(1, 8), *result),
        step("QLinearAveragePool", *image, *result, kernel_shape=[2, 3], pads=[1, 1, 0, 0]),
        step("QLinearAveragePool", *last, *last[1:], kernel_shape=[2, 2], channels_last=1),
        step("QLinearGlobalAveragePool", *image, *scaling(0.005, 128)),
        *(softmax(opset) for opset in (11, 13)),
        step(
            "QLinearReduceMean",
            *(U8([[2, 4], [9, 21]]), *scaling(0.5, 2), *scaling(0.25, 1)),
            axes=[-1],
            keepdims=0,
            oracle=[U8([3, 27])],
        ),
    ]


def softmax(opset: int) -> Case:
    inputs = (*tensor(2, 3, 4), *scaling(1 / 256, 0))
    case = ms("QLinearSoftmax", *inputs, axis=1, note=f"of {opset}", tolerance=STEP)
    case.model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    return case


def dynamic_layers() -> list[Case]:
    def chain(operator: str, x: Any, w: Const, scale: Const, zero_point: Any) -> Case:
        shape = ", ".join(["?", *map(str, x.shape[1:])])
        text = f"""g (float[{shape}] x) => (y) {{
            q, scale, zero_point = DynamicQuantizeLinear(x)
            sums = {operator}(q, w, zero_point, w_zero_point)
            floats = Cast<to = 1>(sums)
            both = Mul(scale, w_scale)
            y = Mul(floats, both)
        }}"""
        model = parse(text, w=w.values, w_scale=scale.values, w_zero_point=zero_point)
        return graph_case(f"dynamic {operator}", model, x)

    long = (np.full((1, 2001), 255, U8), Const(np.full((2001, 2), 255, U8)))
    columns = (weights(I8, 8, 5), scales(5), Const(stored(I8, 5) // 16))
    x = Fixed(stored(U8, 2, 3, 8), [2])
    return [
        node_case("MatMulInteger", *long, note="beyond float32"),
        node_case("MatMulInteger", x, columns[0], U8(100), columns[2], note="columns"),
        node_case("MatMulInteger", stored(I8, 2, 1, 3, 4), stored(I8, 3, 4, 2), note="batches"),
        node_case(
            "MatMulInteger",
            *(U8([[3, 4], [5, 9]]), I8([[1], [-2]]), U8([1, 5])),
            note="rows",
            oracle=[np.int32([[-4], [-8]])],
        ),
        node_case("ConvInteger", *(long[0][..., None], long[0][..., None]), note="beyond float32"),
        node_case(
            "ConvInteger",
            *(stored(U8, 2, 4, 5, 6), weights(U8, 6, 2, 3, 2), U8(77), Const(U8(9))),
            group=2,
            pads=[1, 2, 0, 1],
            strides=[2, 1],
        ),
        chain("MatMulInteger", reals(2, 3, 8), columns[0], columns[1], columns[2].values),
        chain("ConvInteger", reals(1, 3, 5, 5), weights(U8, 4, 3, 2, 2), scales(), U8(60)),
        ms("MatMulInteger16", stored(np.int16, 3, 2), stored(np.int16, 2, 4) // 4),
        ms("DynamicQuantizeMatMul", reals(2, 3, 8), *columns, Const(reals(5))),
        ms("MatMulIntegerToFloat", x, columns[0], F32(0.1), columns[1], U8(99), columns[2]),
        ms(
            "QAttention",
            *(x, weights(I8, 8, 24), Const(reals(24)), F32(0.002), scales(24)),
            *(np.int32([3, 2]), U8(128)),
            num_heads=2,
            tolerance=1e-4,
        ),
        ms(
            "QEmbedLayerNormalization",
            *(integers(2, 3, high=high, dtype=np.int32) for high in (10, 2)),
            *(Const(stored(U8, *shape)) for shape in [(10, 8), (4, 8), (2, 8), (8,), (8,)]),
            np.int32([[1, 1, 0], [1, 1, 1]]),
            *(scales() for _ in range(5)),
            *(Const(stored(U8)) for _ in range(5)),
            outputs=2,
            tolerance=1e-4,
        ),
        ms(
            "DynamicQuantizeLSTM",
            *(Fixed(reals(3, 2, 5), [2]), weights(I8, 2, 5, 16), weights(I8, 2, 4, 16)),
            *(Const(reals(2, 32)), None, None, None, None),
            *(scales(2, 16), Const(np.zeros((2, 16), I8)), scales(2), Const(I8([1, -2]))),
            outputs=3,
            direction="bidirectional",
            hidden_size=4,
            tolerance=0.03,  # ONNX Runtime rounds the inputs and the state to 8 bits.
        ),
    ]


def block_weights() -> list[Case]:
    def product(
        note: str,
        bits: int,
        depth: int,
        *more: Any,
        wrap: Any = Const,
        dtype: Any = F32,
        **rest: Any,
    ) -> Case:
        blocks = -(-depth // 16)
        return ms(
            "MatMulNBits",
            Fixed(reals(2, 3, depth, dtype=dtype), [2]),
            wrap(stored(U8, 5, blocks, 2 * bits)),
            wrap(scales(5 * blocks, dtype=dtype).values),
            *more,
            **{"K": depth, "N": 5, "bits": bits, "block_size": 16, "tolerance": 1e-4, **rest},
            note=note,
        )

    def gather(note: str, data: Const, *more: Any, **options: Any) -> Case:
        indices = [[0, -1], [2, -3]]
        return ms("GatherBlockQuantized", data, indices, *more, note=note, block_size=16, **options)

    int4, uint4 = TensorProto.INT4, TensorProto.UINT4
    owners = Const(integers(32, high=2, dtype=np.int32))
    return [
        *(product(f"{bits} bits", bits, 32) for bits in (2, 4, 8)),
        *(
            product(f"{bits} bits and a rest", bits, 41, Const(stored(U8, 5, -(-3 * bits // 8))))
            for bits in (2, 4, 8)
        ),
        product("float zero points", 4, 41, Const(reals(5, 3, high=15)), None, Const(reals(5))),
        # Beside g_idx, ONNX Runtime takes every zero point for 8.
        product("g_idx", 4, 32, Const(np.full((5, 1), 0x88, U8)), owners),
        product("run-time", 4, 41, stored(U8, 5, 2), wrap=np.asarray),
        product("run-time symmetric", 4, 32, wrap=np.asarray),
        product("float16", 4, 32, dtype=F16, tolerance=4e-3),
        ms(
            "MatMulNBits",
            *(reals(2, 16), Const(stored(U8, 0, 1, 8)), scales(0), None, None, Const([1.0, 2.0])),
            note="no weights",
            **{"K": 16, "N": 2, "block_size": 16},
            oracle=[F32([[1, 2], [1, 2]])],
        ),
        gather("int4", packed(int4, 3, 40), scales(3, 3)),
        gather("uint4", packed(uint4, 3, 40), scales(3, 3), packed(uint4, 3, 3)),
        gather("uint4 alone", packed(uint4, 3, 16), scales(3, 1)),
        gather("other axes", packed(int4, 32, 3), scales(2, 3), gather_axis=1, quantize_axis=0),
        gather("nibbles", Const(stored(U8, 3, 24)), scales(3, 3), Const(stored(U8, 3, 2))),
        gather("bytes", Const(stored(U8, 3, 32)), scales(3, 2), bits=8),
        ms(
            "GatherBlockQuantized",
            *(Const(np.full((2, 16), 130, U8)), [1, 2, -3], Const([[1.0], [3.0]])),
            note="out of range",
            bits=8,
            block_size=16,
            oracle=[np.outer(F32([6, 0, 0]), np.ones(16, F32))],
        ),
    ]


# The elements and the bytes of a block.
GGUF = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20)},
    **{"q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36)},
    **{"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176)},
    **{"q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136)},
    **{"tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36)},
}


def packings() -> list[Case]:
    def case(operator: str, note: str, *inputs: Any, **options: Any) -> Case:
        return node_case(operator, *inputs, note=note, opset=29, oracle="standard", **options)

    ternary, wide = {"radix": 3, "group_size": 5}, {"radix": 200, "group_size": 8}
    words = case("Pack", "wide", integers(2, 11, high=200, dtype=U8), **wide, output_type=12)
    return [
        case("Pack", "bits", integers(7, 2, high=8, dtype=U8), bits=3, axis=0),
        case("Pack", "ternary", integers(2, 7, high=3, dtype=U8), **ternary),
        case("Pack", "empty", stored(U8, 2, 0), bits=8),
        words,
        case("Unpack", "bits", stored(U8, 3, 2), Const(7), bits=3, axis=0),
        case("Unpack", "ternary", integers(2, 2, high=243, dtype=U8), 7, **ternary),
        case("Unpack", "wide", words.expected()[0], 11, **wide),
        case("DequantizePacked", "empty", Const(stored(U8, 0)), format="gguf:q4_0", shape=[0, 32]),
        *(
            case(
                "DequantizePacked",
                name,
                Const(stored(U8, 4 * size)),
                format=f"gguf:{name}",
                shape=[2, 2 * elements],
            )
            for name, (elements, size) in GGUF.items()
        ),
    ]


CASES = [*quantizers(), *static_layers(), *dynamic_layers(), *block_weights(), *packings()]

REFUSED = [
    (node_case("QuantizeLinear", reals(2, 3), scales(2)), "must have shape [3]"),
    (node_case("QuantizeLinear", reals(2, 3), scales(3), axis=2), "there is no axis 2"),
    (node_case("QuantizeLinear", reals(2), scales(), output_dtype=1), "cannot quantize to float32"),
    (node_case("DequantizeLinear", stored(I8, 2), *scaling(1.0, 0)), "zero point of int8"),
    (node_case("DequantizeLinear", reals(2), scales()), "must have integers"),
    (node_case("DequantizeLinear", stored(I8, 2, 4), scales(2, 3), block_size=2), "shape [2, 2]"),
    (node_case("DequantizeLinear", stored(I8, 4), scales(2), block_size=-2), "block_size is out"),
    (node_case("Pack", stored(U8, 2), opset=29, radix=256, group_size=2**40), "does not fit int64"),
    (node_case("Pack", stored(U8, 2), opset=29, bits=9), "needs either 1 to 8 bits"),
    *(
        (node_case("DequantizePacked", x, opset=29, format=f"gguf:{name}", shape=[32]), words)
        for x, name, words in [
            (Const(stored(U8, 17)), "q4_0", "is no gguf:q4_0 of shape [32]"),
            (Const(stored(U8, 50)), "iq1_s", 'format "gguf:iq1_s" is not supported'),
            (stored(U8, 18), "q4_0", "must be a constant"),
        ]
    ),
    (
        ms("MatMulNBits", reals(1, 16), weights(U8, 1, 6), scales(1), K=16, N=1, bits=3),
        "bits must be 2, 4 or 8",
    ),
]
