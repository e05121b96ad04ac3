"""Convolutions, pools, resampling, boxes and the norms of images."""

from typing import Any

import numpy as np
from onnx_files import Case, Const, Fixed, graph_case, integers, node_case, parse, reals

HALF = {"tolerance": 4e-3}


def image(*shape: int, **options: Any) -> Fixed:
    """As in real models, the file fixes only its channels."""
    return Fixed(reals(*shape, **options), axes=[1])


def layer(
    operator: str, note: str, data: tuple[int, ...], weights: tuple[int, ...], **options: Any
) -> Case:
    dtype = options.pop("dtype", np.float32)
    outputs = weights[1] * options.get("group", 1) if "Transpose" in operator else weights[0]
    constants = [Const(reals(*shape, dtype=dtype)) for shape in (weights, (outputs,))]
    return node_case(operator, image(*data, dtype=dtype), *constants, note=note, **options)


def conv(*arguments: Any, **options: Any) -> Case:
    return layer("Conv", *arguments, **options)


def transposed(*arguments: Any, **options: Any) -> Case:
    return layer("ConvTranspose", *arguments, **options)


def fused(activation: str, **options: Any) -> Case:
    shapes = (1, 2, 4, 4), (3, 2, 2, 2)
    return layer("com.microsoft.FusedConv", activation, *shapes, activation=activation, **options)


CONVOLUTIONS = [
    conv("uneven", (2, 3, 7, 6), (4, 3, 3, 2), pads=[2, 0, 1, 1], strides=[2, 1], dilations=[1, 2]),
    conv("upper", (1, 2, 6, 7), (3, 2, 3, 2), auto_pad="SAME_UPPER", strides=[2, 3]),
    conv("lower", (1, 2, 6, 7), (3, 2, 3, 2), auto_pad="SAME_LOWER", strides=[2, 1]),
    conv("depthwise", (1, 3, 6, 6), (6, 1, 3, 3), group=3, dilations=[2, 1], pads=[1, 1, 1, 1]),
    conv("groups", (1, 4, 6, 6), (6, 2, 2, 3), group=2, dilations=[2, 1]),
    conv("line", (2, 3, 9), (4, 3, 3), pads=[2, 1], strides=[2], dilations=[2]),
    conv("depthwise-line", (1, 3, 8), (3, 1, 3), group=3, auto_pad="SAME_UPPER", strides=[2]),
    conv("volume", (2, 4, 5, 4, 3), (6, 2, 2, 3, 1), group=2, pads=[1, 0, 0, 2, 1, 1],
         strides=[2, 1, 1], dilations=[2, 1, 1]),
    conv("half", (1, 2, 4, 4), (2, 2, 2, 2), dtype=np.float16, **HALF),
    conv("double", (2, 4, 5, 4), (2, 2, 2, 3), dtype=np.float64, group=2, pads=[1, 0, 0, 1],
         oracle="standard", tolerance=1e-12),
    conv("no-batches", (0, 2, 4, 4), (3, 2, 2, 2)),
    node_case("Conv", reals(1, 4, 5, 5), reals(4, 1, 3, 2), group=4, auto_pad="SAME_LOWER",
              note="weights-as-inputs"),
    node_case("Conv", Fixed(np.full((1, 2048, 2), 1e-4, np.float32)),
              Const(np.ones((1, 2048, 2), np.float32)), Const([1e4]), tolerance=2e-6,
              oracle=[[[[10000.4096]]]], note="terms-too-small-for-one-long-sum"),
    transposed("plain", (2, 3, 4, 3), (3, 2, 3, 3), strides=[2, 2], pads=[1, 0, 1, 2],
               output_padding=[1, 1]),
    transposed("line", (1, 3, 5), (3, 2, 8), strides=[4], pads=[2, 2]),
    transposed("beyond", (1, 2, 3, 3), (2, 2, 2, 2), strides=[3, 2], output_padding=[2, 0]),
    transposed("groups", (1, 4, 3, 4), (4, 3, 2, 3), group=2, strides=[2, 1], dilations=[2, 1],
               pads=[3, 0, 0, 1]),
    transposed("volume", (1, 2, 2, 3, 2), (2, 3, 2, 2, 1), strides=[2, 1, 2]),
    transposed("upper", (1, 2, 3, 3), (2, 2, 3, 4), strides=[2, 1], auto_pad="SAME_UPPER"),
    transposed("lower", (1, 2, 3, 3), (2, 2, 3, 4), strides=[2, 1], auto_pad="SAME_LOWER"),
    transposed("shape", (1, 2, 3, 3), (2, 2, 3, 3), strides=[2, 2], output_shape=[6, 8]),
    node_case("ConvTranspose", reals(1, 2, 3), reals(2, 3, 2), strides=[2], note="inputs"),
    fused("Clip", activation_params=[-1.0, 0.5]),
    fused("HardSigmoid", activation_params=[0.2, 0.4]),
    fused("LeakyRelu", activation_params=[0.2]),
    node_case("com.microsoft.FusedConv", image(1, 2, 3, 3), Const(reals(2, 2, 1, 1)), None,
              image(1, 2, 3, 3), activation="Relu", note="sum"),
    node_case("DeformConv", image(2, 4, 5, 4), Const(reals(6, 2, 2, 3)), reals(2, 24, 3, 2),
              Const(reals(6)), reals(2, 12, 3, 2), group=2, offset_group=2, strides=[2, 1],
              pads=[1, 0, 1, 0], tolerance=1e-4),
]  # fmt: skip


def pools(note: str, shape: tuple[int, ...], **options: Any) -> list[Case]:
    """Each kind of pool, with one window. Ties show which index a maximum takes."""
    ties = Fixed(integers(*shape, high=3, dtype=np.float32), axes=[1])
    return [
        node_case("MaxPool", image(*shape), note=note, **options),
        node_case("MaxPool", ties, outputs=2, note=f"{note}-indices", **options),
        node_case("AveragePool", image(*shape), note=note, **options),
        node_case("AveragePool", image(*shape), count_include_pad=1, note=f"{note}-pad", **options),
    ]


POOLS = [
    *pools("ceil", (2, 2, 6, 5), kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 1],
           ceil_mode=1),
    *pools("line", (1, 2, 7), kernel_shape=[4], strides=[2], auto_pad="SAME_LOWER"),
    *pools("volume", (1, 2, 4, 6, 3), kernel_shape=[2, 2, 3], strides=[1, 3, 1],
           dilations=[2, 2, 1], pads=[1, 0, 2, 0, 1, 1], ceil_mode=1),
    node_case("AveragePool", image(1, 2, 5, 6), kernel_shape=[3, 3], strides=[2, 2],
              auto_pad="SAME_UPPER", note="upper"),
    node_case("MaxPool", reals(2, 2, 3, 4, 2), kernel_shape=[2, 2, 1], storage_order=1, outputs=2,
              note="column-major"),
    node_case("MaxPool", integers(1, 2, 4, 4, low=-128, dtype=np.int8), kernel_shape=[2, 2],
              pads=[1, 1, 0, 0], note="int8"),
    node_case("MaxPool", np.zeros((1, 1, 3), np.uint8), kernel_shape=[2], pads=[1, 1], outputs=2,
              note="ties-with-padding", oracle=[np.zeros((1, 1, 4), np.uint8), [[[0, 0, 1, 2]]]]),
    node_case("MaxPool", reals(1, 2, 5, dtype=np.float64), kernel_shape=[2], note="double"),
    node_case("MaxPool", [[[-np.inf, 1.0, -np.inf]]], kernel_shape=[2], dilations=[2],
              note="infinite", oracle=[[[[-np.inf]]]]),
    node_case("LpPool", image(1, 2, 5, 5), kernel_shape=[2, 3], pads=[1, 0, 0, 1], note="2"),
    node_case("LpPool", image(1, 2, 6), kernel_shape=[2], strides=[2], dilations=[2], ceil_mode=1,
              p=3, note="3"),
    node_case("GlobalAveragePool", image(2, 3, 4, 2)),
    node_case("GlobalMaxPool", image(2, 3, 4)),
    node_case("GlobalLpPool", image(1, 2, 3, 2), p=1, opset=18),
    node_case("MaxUnpool", [[[1.0, 3.0, 3.0]]], [[[0, 2, 2]]], kernel_shape=[2], note="overlap"),
    node_case("MaxUnpool", reals(1, 2, 1, 2), [[[[1, 7]], [[16, 29]]]], Fixed([1, 2, 3, 5]),
              kernel_shape=[2, 2], strides=[2, 2], note="shape", oracle="standard"),
    node_case("Col2Im", reals(2, 12, 9), Const([4, 5]), Const([2, 3]), strides=[2, 1],
              dilations=[1, 2], pads=[1, 2, 1, 0], opset=18),
]  # fmt: skip


def resize(mode: str, transformation: str, to: list[Any], x: Any = None, **options: Any) -> Case:
    """`to` has scales or sizes."""
    note = "-".join(map(str, [mode, transformation, *to, *options.values()]))
    lists = [Const(to)] if isinstance(to[0], float) else [None, Const(to)]
    roi = options.pop("roi", None)
    return node_case("Resize", Fixed(reals(1, 2, 5, 4), axes=[0, 1]) if x is None else x, roi,
                     *lists, note=note[:70], mode=mode,
                     coordinate_transformation_mode=transformation, **options)  # fmt: skip


LIKE_ANOTHER = """like (float[n, 2, h, w] x, float[m, 2, a, b] other) => (float[] y) {
    sizes = Shape(other)
    y = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, , , sizes)
}"""
CROP = Const([0.0, 0.0, -0.2, 0.3, 1.0, 1.0, 0.9, 1.2])

RESIZES = [
    resize("nearest", "asymmetric", [1.0, 1.0, 3.0, 41.0], nearest_mode="floor"),
    resize("nearest", "half_pixel", [1, 2, 10, 12]),
    resize("nearest", "half_pixel", [1.0, 1.0, 2.0, 2.0], nearest_mode="floor"),
    resize("nearest", "asymmetric", [1.0, 1.0, 0.7, 2.5], nearest_mode="round_prefer_ceil"),
    resize("nearest", "align_corners", [2, 1, 3, 7], integers(1, 2, 2, 3) + 2**40,
           nearest_mode="ceil", oracle="standard"),
    resize("nearest", "tf_half_pixel_for_nn", [1, 2, 3, 7], nearest_mode="floor", opset=18),
    resize("nearest", "half_pixel", [3, 3], axes=[3, 2], keep_aspect_ratio_policy="not_smaller"),
    resize("linear", "half_pixel", [1.0, 1.0, 2.0, 0.5]),
    resize("linear", "half_pixel", [1.0, 1.0, 1.5, 0.7]),
    resize("linear", "half_pixel_symmetric", [1.0, 1.0, 1.5, 0.7]),
    resize("linear", "pytorch_half_pixel", [1, 2, 1, 7]),
    resize("linear", "align_corners", [1.0, 1.0, 1.7, 0.3]),
    resize("linear", "asymmetric", [1.0, 2.0, 3.0, 1.0]),
    resize("linear", "half_pixel", [1.0, 1.0, 3.0], image(2, 2, 3), oracle="standard"),
    resize("linear", "half_pixel", [1.0, 1.0, 2.0, 2.0, 0.5], image(1, 2, 2, 3, 4)),
    resize("linear", "half_pixel", [1.0, 1.0, 2.0, 0.1]),
    resize("nearest", "half_pixel", [1.0, 1.0, 2.0, 2.0], image(0, 2, 2, 2)),
    resize("linear", "half_pixel", [1, 2, 2, 9], antialias=1),
    resize("linear", "half_pixel", [1.0, 1.0, 1.5, 1.5],
           integers(1, 1, 3, 3, high=256, dtype=np.uint8), tolerance=1),
    resize("linear", "tf_crop_and_resize", [1, 2, 4, 5], roi=CROP, extrapolation_value=7.0),
    resize("cubic", "half_pixel", [1.0, 1.0, 1.6, 0.8], tolerance=1e-4),
    resize("cubic", "half_pixel", [1, 2, 2, 3], antialias=1, exclude_outside=1, cubic_coeff_a=-0.5),
    node_case("Resize", [[1.0, 3.0], [np.inf, np.inf]], None, Fixed([1.0, 2.0]), mode="linear",
              note="scales-as-inputs", oracle=[[[1, 1.5, 2.5, 3], [np.inf] * 4]]),
    node_case("Resize", image(1, 2, 5, 4), Const([1.0, 1.0, 0.6, 1.5]), opset=10),
    node_case("Resize", reals(1, 1, 2, 2), Const(reals(0)), Const(reals(0)), Fixed([1, 1, 3, 5]),
              opset=11),
    node_case("Upsample", image(1, 2, 3, 2), scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=7),
    graph_case("Resize-like-another", parse(LIKE_ANOTHER), reals(2, 2, 3, 3), reals(2, 2, 1, 5)),
]  # fmt: skip

GRIDS = [
    *(
        node_case("GridSample", image(2, 2, 3, 4), reals(2, 3, 2, 2, low=-3, high=3), mode=mode,
                  padding_mode=padding, align_corners=(i + j) % 2, note=f"{mode}-{padding}",
                  tolerance=1e-4, opset=20)
        for i, mode in enumerate(["nearest", "linear", "cubic"])
        for j, padding in enumerate(["zeros", "border", "reflection"])
    ),
    node_case("GridSample", image(1, 2, 2, 3, 2), reals(1, 2, 1, 3, 3), opset=20, note="volume"),
    node_case("GridSample", image(1, 2, 3, 3), reals(1, 0, 2, 2), opset=20, note="no-points"),
    node_case("AffineGrid", reals(2, 2, 3), Const([2, 1, 3, 4]), note="plane"),
    node_case("AffineGrid", reals(1, 3, 4), Fixed([1, 1, 2, 2, 3]), align_corners=1, note="volume"),
]  # fmt: skip

REGIONS = np.array([[1, 2, 9, 7], [-6, -3, 4, 20], [5, 5, 5, 5], [8, 1, 3, 6]], np.float32)


def align(note: str, **options: Any) -> Case:
    return node_case("RoiAlign", image(2, 2, 6, 5), REGIONS, [1, 0, 0, 1], output_height=2,
                     output_width=3, spatial_scale=0.5, note=note, **options)  # fmt: skip


def suppression(note: str, *limits: Any, **options: Any) -> Case:
    boxes, scores = reals(2, 12, 4, low=0.5), reals(2, 3, 12)
    return node_case("NonMaxSuppression", boxes, scores, *limits, note=note, **options)


BOXES = [
    align("adaptive", opset=16),
    align("fixed", sampling_ratio=2, opset=10),
    align("max", mode="max", coordinate_transformation_mode="output_half_pixel", opset=16),
    node_case("RoiAlign", image(1, 2, 3, 3), reals(0, 4), integers(0), opset=16, note="none"),
    node_case("MaxRoiPool", image(2, 2, 6, 5), np.insert(REGIONS, 0, [1, 0, 0, 1], axis=1),
              pooled_shape=[2, 3], spatial_scale=0.5, opset=18),
    suppression("corners", Const([2**63 - 1]), Const([0.1]), Const([-1.0])),
    suppression("centers", Fixed([3]), Fixed([0.4]), center_point_box=1),
    suppression("no-overlap", Const([4])),
    suppression("none-wanted", Fixed([0]), Const([0.5])),
    node_case("NonMaxSuppression", reals(1, 0, 4), reals(1, 2, 0), Const([4]), note="no-boxes"),
    suppression("none-found", Const([4]), Const([0.5]), Const([9.0])),
]  # fmt: skip


def batch_norm(note: str, x: Any, *shape: int, **options: Any) -> Case:
    dtype = options.pop("dtype", np.float32)
    lists = [Const(reals(*shape, low=low, dtype=dtype)) for low in (-2, -2, -2, 0.1)]
    return node_case("BatchNormalization", x, *lists, note=note, **options)


NORMS = [
    batch_norm("image", image(2, 3, 2, 2), 3, epsilon=0.1),
    batch_norm("rows", reals(4, 3), 3, opset=9),
    batch_norm("half", image(2, 3, 2, dtype=np.float16), 3, dtype=np.float16, tolerance=1e-2),
    batch_norm("each-pixel", image(2, 3, 2), 3, 2, spatial=0, opset=7),
    batch_norm("training", image(2, 3, 4), 3, training_mode=1, momentum=0.7, outputs=3),
    node_case("InstanceNormalization", image(2, 3, 2, 3), Const(reals(3)), Const(reals(3))),
    node_case("GroupNormalization", image(2, 6, 3), reals(6), reals(6), num_groups=2),
    node_case("GroupNormalization", [[[1.0], [3.0], [0.0], [8.0]]], [2.0, 3.0], [1.0, 0.0],
              num_groups=2, epsilon=0.0, opset=18, oracle=[[[[-1.0], [3.0], [-3.0], [3.0]]]]),
    node_case("LRN", image(2, 5, 2, 2), size=3, alpha=0.5, beta=0.6, bias=2.0, note="odd"),
    node_case("LRN", [[1.0, 2.0, 3.0]], size=2, alpha=2.0, beta=1.0, note="even",
              oracle=[[[1 / 6, 2 / 14, 3 / 10]]]),
    node_case("LpNormalization", [[0.0, 3.0], [0.0, -4.0]], axis=0, note="2"),
    node_case("LpNormalization", [[0.0, 0.0], [1.0, -4.0]], p=1, note="1"),
    node_case("MeanVarianceNormalization", image(2, 3, 2, 2), tolerance=1e-4),
]  # fmt: skip


def network(name: str, text: str, *inputs: Any, **shapes: tuple[int, ...]) -> Case:
    constants = {key: reals(*shape, low=0.1, high=1) for key, shape in shapes.items()}
    return graph_case(name, parse(text, **constants), *inputs, tolerance=1e-4)


# Between its first layer and its last, each has only what works with the channels last.
NETWORKS = [
    network("detector", """g (float[n, 4, h, w] x) => (float[] y) {
        a = Conv<group = 4, pads = [1, 1, 1, 1]>(x, depthwise)
        b = BatchNormalization(a, c, c, c, c)
        left, right = Split<axis = 1, num_outputs = 2>(b)
        pooled = MaxPool<kernel_shape = [2, 2], auto_pad = "SAME_UPPER">(right)
        sum = Add(pooled, right)
        joined = Concat<axis = 1>(left, sum)
        mean = GlobalAveragePool(joined)
        gate = HardSigmoid(mean)
        gated = Mul(x, gate)
        scales = Constant<value_floats = [1.0, 1.0, 1.5, 0.7]>()
        resized = Resize(gated, , scales)
        up = ConvTranspose<strides = [2, 2]>(resized, transposed)
        divided = Div(up, row)
        y = Sub(divided, row)
    }""", reals(2, 4, 5, 6), depthwise=(4, 1, 3, 3), c=(4,), transposed=(4, 3, 2, 2),
    row=(3, 1, 1)),
    network("vocoder", """g (float[n, 4, t] x, float[n, 1, t] mask) => (float[] y) {
        a = Conv<pads = [1, 1]>(x, w, c)
        rows = Transpose<perm = [0, 2, 1]>(a)
        normal = LayerNormalization(rows, c)
        columns = Transpose<perm = [0, 2, 1]>(normal)
        masked = Mul(columns, mask)
        sum = Add(masked, x)
        left, right = Split<axis = 1, num_outputs = 2>(sum)
        gate = Sigmoid(right)
        gated = Mul(left, gate)
        y = ConvTranspose<strides = [2]>(gated, transposed)
    }""", reals(2, 4, 5), reals(2, 1, 5), w=(4, 4, 3), c=(4,), transposed=(2, 3, 4)),
]  # fmt: skip

CASES = CONVOLUTIONS + POOLS + RESIZES + GRIDS + BOXES + NORMS + NETWORKS

LINE = (1, 2, 4), (2, 2, 2)
REFUSED = [
    (conv("groups", *LINE, group=3), "cannot form 3 groups"),
    (conv("stride", *LINE, strides=[0]), "strides must be 1 to"),
    (conv("pads", *LINE, pads=[1]), "pads needs 2 values, got 1"),
    (conv("both", *LINE, pads=[1, 1], auto_pad="VALID"), "both auto_pad and pads"),
    (conv("kernel", *LINE, kernel_shape=[3]), "is not that of the weights"),
    (conv("rank", (1, 2, 4, 4), (2, 2, 2)), "one rank of 3 or more, got 4 and 3"),
    (node_case("MaxPool", reals(2, 2), kernel_shape=[1]), "rank 3 or more, got 2"),
    (node_case("MaxUnpool", [[[1.0]]], [[[2]]], kernel_shape=[2]), "index"),
    (node_case("Resize", reals(2)), "either scales or sizes"),
    (resize("linear", "half_pixel", [1.0, 2.0]), "scales must have shape [4]"),
    (resize("linear", "half_pixel", [1.0, 1.0, 1.0, -2.0]), "a scale must be above 0"),
    (resize("area", "half_pixel", [1, 2, 3, 3]), 'attribute "mode" must be one of'),
    (node_case("RoiAlign", image(1, 1, 2, 2), REGIONS[:1], [2**32]), "index"),
    (node_case("GroupNormalization", reals(1, 3), reals(3), reals(3), num_groups=2), "must divide"),
]
