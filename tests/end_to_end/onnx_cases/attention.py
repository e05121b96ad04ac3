"""Attention, norms and the rest of a transformer's layer."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx_files import Case, Const, Fixed, integers, node_case, reals

HALF = np.float16
HALF_TOLERANCE = 4e-3


def microsoft(operator: str, *inputs: Any, **options: Any) -> Case:
    return node_case("com.microsoft." + operator, *inputs, **options)


def standard(operator: str, *inputs: Any, **options: Any) -> Case:
    """For the forms that ONNX Runtime lacks."""
    return node_case(operator, *inputs, **{"opset": 29, "oracle": "standard"} | options)


def ints(*values: Any) -> Any:
    return np.array(values, np.int32)


def zeros(*shape: int) -> Any:
    return np.zeros(shape, np.float32)


def norms() -> list[Case]:
    x, row = reals(2, 3, 4), Const(reals(4))
    halves = [reals(*shape, dtype=HALF) * 200 for shape in ((3, 4), (4,))]
    words, places, segments = (Const(reals(rows, 4)) for rows in (10, 5, 2))
    ids = integers(2, 3, dtype=np.int32)

    def embed(note: str, *inputs: Any) -> Case:
        return microsoft("EmbedLayerNormalization", ids, *inputs, outputs=3, note=note)

    return [
        node_case("LayerNormalization", x, row, Const(reals(4)), note="plain"),
        node_case("LayerNormalization", x, reals(3, 1), reals(4), axis=1, outputs=3, epsilon=0.5),
        node_case("LayerNormalization", x, reals(2, 1, 4), note="gains_by_batch"),
        node_case("LayerNormalization", reals(0, 4), row, note="empty"),
        node_case("LayerNormalization", *halves, note="half", tolerance=HALF_TOLERANCE),
        node_case("RMSNormalization", x, row, note="plain"),
        node_case("RMSNormalization", x, reals(3, 4), axis=-2, note="two_axes"),
        node_case(
            "RMSNormalization", reals(3, 4, dtype=float), reals(4, dtype=float), stash_type=11
        ),
        node_case("SimplifiedLayerNormalization", x, row, outputs=2, epsilon=0.1),
        microsoft("SkipLayerNormalization", x, reals(3, 4), row, reals(4), reals(4), outputs=4),
        microsoft(
            "SkipSimplifiedLayerNormalization", x, reals(2, 3, 4), row, reals(4), epsilon=1.0
        ),
        embed(
            "all", ids % 2, words, places, segments, row, row, ints([1, 1, 0], [0, 1, 0]), ids % 5
        ),
        embed("least", None, words, places, None, row, row),
    ]


def rotations() -> list[Case]:
    heads, joined, positions = reals(2, 3, 5, 8), reals(2, 5, 24), integers(2, 5)
    whole, part = ((reals(10, pairs), reals(10, pairs)) for pairs in (4, 2))
    partly = {"num_heads": 3, "rotary_embedding_dim": 4}
    return [
        node_case("RotaryEmbedding", heads, *whole, positions, note="heads"),
        node_case("RotaryEmbedding", joined, *part, positions, interleaved=1, **partly),
        node_case(
            "RotaryEmbedding", joined, reals(2, 5, 2), reals(2, 5, 2), note="angles", **partly
        ),
        microsoft("RotaryEmbedding", joined, [3], *whole, note="first_position"),
        microsoft("RotaryEmbedding", heads, positions, *whole, interleaved=1, note="heads"),
        microsoft("RotaryEmbedding", joined, positions, *part, scale=1.0, note="partly", **partly),
    ]


def standard_attention() -> list[Case]:
    q, k, v = reals(2, 4, 3, 8), reals(2, 2, 5, 8), reals(2, 2, 5, 6)
    past = (reals(2, 2, 4, 8), reals(2, 2, 4, 6))
    holes = np.array([[1, 0, 1, 1, 0], [0] * 5, [1] * 5], bool)
    joined = (reals(2, 3, 32), reals(2, 3, 16), reals(2, 3, 12))
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    capped = {"softcap": 1.5, "outputs": 4}

    def case(note: str, *inputs: Any, **options: Any) -> Case:
        return standard("Attention", *inputs, note=note, **options)

    return [
        node_case("Attention", *(Fixed(x, axes=(1, 3)) for x in (q, k, v)), note="grouped"),
        node_case("Attention", *joined, None, *past, is_causal=1, outputs=3, note="past", **heads),
        case("no_past_yet", *joined, None, *(x[:, :, :0] for x in past), outputs=3, **heads),
        case("row_masked_whole", q, k, v, holes, scale=0.3),
        case("short_mask", q, k, v, reals(4, 3, 4)),
        case("short_boolean_mask", q, k, v, holes[:, :3]),
        case("counts", q, k, v, None, None, None, [2, 4], is_causal=1),
        case("window", q, k, v, left_window_size=0, right_window_size=1),
        case("no_queries", q[:, :, :0], k, v),
        case("half", *(x.astype(HALF) for x in (q, k, v)), is_causal=1, tolerance=HALF_TOLERANCE),
        case("double", *(x.astype(float) for x in (q, k, v)), holes, tolerance=1e-7),
        *(
            case(f"scores_{mode}", q, k, v, holes, qk_matmul_output_mode=mode, **capped)
            for mode in (1, 2, 3)
        ),
        # Against the standard's text, its evaluator caps these too.
        node_case("Attention", q, k, v, note="scores_0", **capped),
    ]


def projected_attention() -> list[Case]:
    x, weights, bias = reals(2, 3, 5), Const(reals(5, 24) / 2), Const(reals(24))
    past = reals(2, 2, 2, 4, 4)

    def case(note: str, *inputs: Any, **options: Any) -> Case:
        return microsoft("Attention", x, weights, bias, *inputs, num_heads=2, note=note, **options)

    # ONNX Runtime has no kernel for these two forms, so it computes what they stand for.
    y, present = case("", None, past, outputs=2).expected()
    buffer = np.concatenate([past, reals(2, 2, 2, 5, 4)], 3)
    filled = np.concatenate([present, buffer[:, :, :, 7:]], 3)
    square = integers(2, 1, 9, 9, high=2, dtype=np.int32) | np.eye(9, dtype=np.int32)
    masked = case("", square[:, 0, 4:7, :7], past, outputs=2).expected()
    return [
        case("widths", qkv_hidden_sizes=[6, 6, 12], scale=0.2),
        case("ends", ints(2, 3)),
        case("ends_and_starts", ints(2, 3, 0, 1)),
        case("padding", ints([1, 0, 1], [0, 0, 0]), mask_filter_value=-3.0),
        case("by_query", square[:, 0, :3, :3], None, reals(1, 2, 3, 3)),
        case("past", None, past, unidirectional=1, outputs=2),
        case("square_mask", square, past, outputs=2, oracle=masked),
        case(
            "buffer",
            None,
            buffer,
            None,
            ints(4),
            past_present_share_buffer=1,
            outputs=2,
            oracle=[y, filled],
        ),
    ]


def multi_head_attention() -> list[Case]:
    q, k, v, bias = reals(2, 3, 8), reals(2, 3, 8), reals(2, 3, 8), reals(24)
    past = (reals(2, 2, 4, 4), reals(2, 2, 4, 4))
    step = (q[:, :1], k[:, :1], v[:, :1])

    def case(note: str, *inputs: Any, **options: Any) -> Case:
        result = microsoft("MultiHeadAttention", *inputs, num_heads=2, note=note, **options)
        result.model.graph.output[-1].type.tensor_type.elem_type = TensorProto.FLOAT
        return result

    def packed(*parts: Any) -> Any:
        return np.stack([x.reshape(2, 3, 2, 4) for x in parts], 3)

    unpacked = case("", q, k, v, bias).expected()
    beams = ints([[1, 0, 0, 0], [0, 1, 1, 1]])
    return [
        case("cross", q, reals(2, 5, 8), reals(2, 5, 6), reals(22), ints(5, 2), reals(2, 1, 3, 5)),
        case("cached_cross", q, *past, bias),
        case("past", q, k, v, bias, None, None, *past, unidirectional=1, outputs=3),
        case("scores", q, k, v, None, ints([1, 0, 1], [1, 1, 1]), unidirectional=1, outputs=4),
        case("long_list", q, k, v, None, ints(2, 3, 0, 3, 6, 0, 3, 6)),
        case("buffer", *step, None, None, None, *past, ints(2), outputs=3),
        case("beams", *step, None, None, None, *past, ints(2), beams, outputs=3),
        case("packed", packed(q, k, v), None, None, bias, oracle=unpacked),
        case("packed_keys", q, packed(k, v), None, bias, oracle=unpacked),
    ]


def group_query_attention() -> list[Case]:
    angles = reals(12, 8)
    tables = (np.cos(angles), np.sin(angles))

    def inputs(
        tokens: int, room: int, lengths: list[int], packs: bool = False, depth: int = 16
    ) -> list[Any]:
        """As with real caches, the unused part has zeros."""
        size = len(lengths)
        parts = [reals(size, tokens, heads * depth) for heads in (4, 2, 2)]
        past = [reals(size, 2, room, depth) for _ in range(2)]
        for batch, length in enumerate(lengths):
            for x in past:
                x[batch, :, max(length - tokens, 0) :] = 0
        head = [np.concatenate(parts, 2), None, None] if packs else parts
        return [*head, *past, ints(*lengths) - 1, np.int32(max(*lengths, tokens))]

    def case(note: str, *given: Any, **options: Any) -> Case:
        heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        return microsoft("GroupQueryAttention", *given, note=note, **heads | options)

    prompt, step, chunk = inputs(3, 0, [3, 2]), inputs(1, 4, [5, 3]), inputs(2, 3, [5])
    rest = (None, None, None, reals(1, 4, 2, 5))
    spoiled = inputs(1, 8, [4])
    unspoiled = case("", *spoiled).expected()[:1]
    spoiled[3][:, :, 4:] = spoiled[4][:, :, 4:] = np.nan

    def normalized(x: Any, gains: Any) -> Any:
        heads = x.reshape(*x.shape[:2], -1, 16)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + 0.25) * gains).reshape(x.shape)

    gains = (reals(16), reals(16))
    with_norms = case("", *map(normalized, step, gains), *step[2:]).expected()
    return [
        case("padded_prompt", *prompt),
        case("no_past", *prompt[:3], None, None, *prompt[5:], causal=0),
        case("growing", *step, *tables, do_rotary=1),
        case("buffer", *inputs(1, 8, [5, 3], packs=True), *tables, do_rotary=1),
        case("buffer_of_one", *inputs(3, 8, [5], packs=True), local_window_size=2),
        case("spoiled_buffer", *spoiled, outputs=1, oracle=unspoiled),
        case("positions", *step, *tables, [[7], [2]], do_rotary=1, rotary_interleaved=1),
        case("first_position", *prompt, *tables, integers(2, 3), do_rotary=1),
        case("partly_rotary", *inputs(2, 3, [5], depth=32), *tables, do_rotary=1),
        case(
            "borrowed_cache", step[0], zeros(2, 0, 32), zeros(2, 0, 32), *inputs(0, 5, [5, 5])[3:]
        ),
        case("counts", *inputs(2, 6, [4, 3]), *[None] * 9, ints(2, 2)),
        case("norms", *step, *[None] * 7, *gains, qk_norm_epsilon=0.25, oracle=with_norms),
        case("smooth", *chunk, smooth_softmax=1, scale=0.1),
        case("sinks", *chunk, *rest, reals(4), qk_output=2, outputs=4),
        case("scores", *chunk, *rest, softcap=2.0, qk_output=1, outputs=4),
    ]


def recurrences() -> list[Case]:
    def linear(
        note: str, tokens: int, heads: tuple[int, int, int], *rest: Any, **options: Any
    ) -> Case:
        widths = (heads[0] * 3, heads[1] * 3, (heads[2] or heads[1]) * 2)
        counts = dict(zip(("q_num_heads", "kv_num_heads", "v_num_heads"), heads, strict=True))
        parts = (reals(2, tokens, width) / 2 for width in widths)
        return standard(
            "LinearAttention", *parts, *rest, note=note, **{"outputs": 2} | counts | options
        )

    def convolution(note: str, length: int, size: int, *rest: Any, **options: Any) -> Case:
        operands = (reals(2, 3, length), reals(3, 1, size), *rest)
        return standard("CausalConvWithState", *operands, note=note, outputs=2, **options)

    state, gates = reals(2, 2, 3, 2), reals(2, 4, 2, low=-1, high=0)
    return [
        linear("linear", 4, (4, 2, 0), update_rule="linear", scale=0.5),
        linear("gated", 4, (2, 2, 0), state, reals(2, 4, 6, high=0), update_rule="gated"),
        linear("delta", 4, (2, 2, 0), None, None, -gates[:, :, :1], update_rule="delta"),
        linear("states", 4, (1, 1, 2), state, gates, -gates, outputs=3),
        linear("step", 1, (4, 2, 0), state, gates[:, :1], -gates[:, :1], outputs=3),
        linear("no_tokens", 0, (2, 2, 0), state, gates[:, :0], gates[:, :0], outputs=3),
        microsoft(
            "LinearAttention",
            reals(2, 4, 3),
            reals(2, 4, 6),
            reals(2, 4, 4),
            state,
            gates,
            -gates,
            q_num_heads=1,
            kv_num_heads=2,
            outputs=2,
            tolerance=1e-4,
        ),
        convolution("first", 2, 4, reals(3), activation="silu"),
        convolution("dilated", 5, 3, None, reals(2, 3, 4), dilation=2),
        convolution("no_state", 5, 1),
        convolution("no_tokens", 0, 3, None, reals(2, 3, 2)),
        microsoft("CausalConvWithState", reals(2, 3, 5), Const(reals(3, 1, 4)), ndim=1, outputs=2),
    ]


def feed_forward() -> list[Case]:
    x, row, skip = reals(2, 3, 4), reals(4), reals(2, 3, 4)
    left, right = np.split(x + row, 2, axis=2)
    gated = left * right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2
    a, b = reals(3, 4), Const(reals(4, 2))
    experts = (Const(reals(3, 4, 2)), Const(reals(3, 2, 4)))
    return [
        microsoft("Gelu", x),
        microsoft("BiasGelu", x, row),
        microsoft("FastGelu", x, row),
        microsoft("QuickGelu", x),
        microsoft("QuickGelu", x, alpha=1.0, note="silu"),
        microsoft("BiasSplitGelu", x, row, oracle=[gated.astype(np.float32)]),
        microsoft("BiasAdd", x, row, skip, oracle=[x + row + skip]),
        microsoft("FusedMatMul", x, skip, alpha=0.5, transB=1),
        microsoft(
            "FusedMatMul", x, reals(2, 3, 5), transA=1, transBatchA=1, transBatchB=1, note="batches"
        ),
        microsoft("FusedGemm", a, b, note="plain", oracle=[a @ b.values]),
        microsoft("FusedGemm", a, b, reals(2), activation="Relu", alpha=2.0),
        microsoft("FusedGemm", a, b, activation="LeakyRelu", activation_alpha=0.3, note="leaky"),
        standard("GroupedMatMul", a, experts[0], integers(3, 2, high=3), reals(3, 2), note="many"),
        standard("GroupedMatMul", a[:1], experts[1], ints([2, 0]), transB=1, note="few"),
        standard("GroupedMatMul", a, experts[0], integers(3, 0), note="none"),
    ]


def group_norms() -> list[Case]:
    x, skip, gains, biases = reals(2, 6, 3, 2), reals(2, 6), reals(6), reals(6)
    added = x + (skip + gains)[:, :, None, None]

    def normalized(image: Any) -> Any:
        return node_case("GroupNormalization", image, gains, biases, num_groups=2).expected()[0]

    def last(image: Any) -> Any:
        return np.ascontiguousarray(image.transpose(0, 2, 3, 1))

    y = normalized(x)
    return [
        microsoft(
            "GroupNorm",
            x,
            gains,
            biases,
            groups=2,
            activation=1,
            channels_last=0,
            oracle=[y / (1 + np.exp(-y))],
        ),
        microsoft(
            "SkipGroupNorm",
            last(x),
            gains,
            biases,
            skip,
            gains,
            groups=2,
            activation=0,
            outputs=2,
            oracle=[last(normalized(added)), last(added)],
        ),
    ]


CASES = [
    *norms(),
    *rotations(),
    *standard_attention(),
    *projected_attention(),
    *multi_head_attention(),
    *group_query_attention(),
    *recurrences(),
    *feed_forward(),
    *group_norms(),
]


def refusals() -> list[tuple[Case, str]]:
    x, heads = reals(2, 1, 8), reals(2, 2, 3, 4)
    table = reals(5, 2)

    def grouped(lengths: Any, **options: Any) -> Case:
        given = (x, x, x, heads, heads, lengths, np.int32(3))
        return microsoft("GroupQueryAttention", *given, num_heads=2, kv_num_heads=2, **options)

    one = (x[:1], x[:1], x[:1], None, None, None, heads[:1], heads[:1])
    return [
        (node_case("LayerNormalization", x, reals(8), axis=3), "there is no axis 3"),
        (node_case("Attention", x, x, x, q_num_heads=3, kv_num_heads=1), "does not divide into 3"),
        (node_case("Attention", reals(2, 3, 3, 4), heads, heads), "3 heads cannot share 2"),
        (node_case("RotaryEmbedding", heads, table, table, [[0, 1, 5]] * 2), "must be 0 to 4"),
        (microsoft("RotaryEmbedding", heads, [0], table, table, scale=2.0), '"scale" other than 1'),
        (microsoft("Attention", x, reals(8, 6), num_heads=1, do_rotary=1), '"do_rotary"'),
        (microsoft("MultiHeadAttention", *one, ints(3), num_heads=2), 'input "x8"'),
        (grouped(ints(2, 2), sliding_window_cache=1), '"sliding_window_cache"'),
        (grouped(ints(2, 2), k_quant_type="PER_TENSOR"), '"k_quant_type"'),
        (grouped(ints(2, 3)), '"seqlens_k" does not suit'),
        (standard("LinearAttention", x, x, x, q_num_heads=1, kv_num_heads=1), '"decay"'),
    ]


REFUSED = refusals()
