"""If, Loop, Scan, the recurrent layers, sequences, and a model's own functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx_files import Case, Const, Fixed, graph_case, node_case, parse, reals

INT64_MAX = 2**63 - 1


def runs(name: str, text: str, *inputs: list[Any], opset: int = 23, **constants: Any) -> list[Case]:
    """A case for each list of inputs."""
    model = parse(text, opset, **constants)
    return [graph_case(f"{name}-{i}", model, *given) for i, given in enumerate(inputs)]


# What TorchScript writes for x.squeeze(-1), into `y`.
SQUEEZE = """
    shape = Shape(x)
    last = Gather(shape, minus_one)
    is_one = Equal(last, one)
    y = If(is_one) <then_branch = a() => (s) { s = Squeeze(x, last_axis) },
                    else_branch = b() => (t) { t = Identity(x) }>"""
NUMBERS = {"zero": 0, "one": 1, "two": 2, "minus_one": -1, "first_axis": [0], "last_axis": [-1]}

# The input of the LSTM is valid only if x ends in 1.
WRAPPED_LSTM = parse(
    f"""g(float[B, 3, T] x) => (z) {{ {SQUEEZE}
        y_shape = Shape(y)
        rank = Size(y_shape)
        is_batched = Equal(rank, two)
        batch = If(is_batched) <then_branch = c() => (u) {{ u = Identity(y) }},
                                else_branch = d() => (v) {{ v = Unsqueeze(y, first_axis) }}>
        steps = Unsqueeze(batch, first_axis)
        all, h = LSTM<hidden_size = 2>(steps, w, r)
        z = Squeeze(h, first_axis) }}""",
    w=reals(1, 8, 3),
    r=reals(1, 8, 2),
    **NUMBERS,
)

ONE_INVALID_BRANCH = parse(
    """g(bool c, float[2, 3] x) => (y) {
        y = If(c) <then_branch = a() => (s) { s = Neg(x) },
                   else_branch = b() => (t) { t = MatMul(x, x) }> }"""
)


def branches() -> Iterator[Case]:
    x = reals(2, 3)
    yield from runs(
        "If-captures",
        """g(bool c, float[N, 3] x) => (y, z) {
            y, z = If(c) <then_branch = a() => (s, t) { s = MatMul(x, w) t = Identity(w) },
                          else_branch = b() => (u, v) { u = Concat<axis = 0>(x, x)
                                                        v = Neg(w) }> }""",
        [True, x],
        [False, x],
        w=reals(3, 3),
    )
    yield from runs(
        "If-nested",
        """g(bool[1] c, bool d, float[N, 3] x) => (y) {
            y = If(c) <else_branch = a() => (s) { s = Abs(x) }, then_branch = b() => (t) {
                n = Neg(x)
                t = If(d) <then_branch = e() => (u) { u = Mul(n, x) },
                           else_branch = f() => (v) { v = Constant<value_floats = [1.0]>() }>
            }> }""",
        [[True], True, x],
        [[True], False, x],
        [[False], True, x],
    )
    yield from runs(
        "If-ranks",
        f"""g(float[B, 3, T] x) => (z, n, other) {{ {SQUEEZE}
            other = Neg(x)
            turned = Transpose(y)
            y_shape = Shape(y)
            n = Size(y_shape)
            flat = Flatten(turned)
            z = Transpose(flat) }}""",
        [reals(2, 3, 1)],
        [reals(2, 3, 4)],
        **NUMBERS,
    )
    yield from runs(
        "If-ranks-of-output",
        f"g(float[B, T] x) => (y) {{ {SQUEEZE} }}",
        [reals(2, 1)],
        [x],
        **NUMBERS,
    )
    yield from runs(
        "If-sequences",
        """g(bool c, float[N, 3] x) => (y) {
            list = If(c) <then_branch = a() => (s) { s = SequenceConstruct(x) },
                          else_branch = b() => (t) { t = SequenceConstruct(x, x) }>
            y = ConcatFromSequence<axis = 0>(list) }""",
        [True, x],
        [False, x],
    )
    yield graph_case("If-wrapped-lstm", WRAPPED_LSTM, reals(2, 3, 1))
    yield graph_case("If-invalid-branch", ONE_INVALID_BRANCH, True, x, oracle=[-x])


def loop(count: str, condition: str, goes_on: str, shape: str = "N, 2", **constants: Any) -> Any:
    """It carries a sum, and lists the sums and the passes' numbers."""
    return parse(
        f"""g(int64 m, bool c, float[{shape}] x) => (y, sums, numbers) {{
            y, sums, numbers = Loop({count or '""'}, {condition or '""'}, x) <body = b(
                int64 i, bool go, float[{shape}] v
            ) => (bool next, w, float[{shape}] row, int64 n) {{
                next = {goes_on}
                w = Add(v, x)
                row = Neg(w)
                n = Identity(i) }}> }}""",
        **constants,
    )


def loops() -> Iterator[Case]:
    x = reals(3, 2)
    stays, stops = "Identity(go)", "Less(i, limit)"
    for name, model, m, c in [
        ("count", loop("m", "", stays), 5, True),
        ("count-of-1", loop("m", "c", stays), 1, True),
        ("known-count", loop("k", "", stays, k=7), 0, True),
        ("known-rows", loop("m", "c", stays, "3, 2"), 6, True),
        ("condition", loop("", "c", stops, limit=40), 0, True),
        ("neither", loop("", "", stops, limit=15), 0, True),
        ("count-first", loop("m", "c", stops, limit=40), 17, True),
        ("condition-first", loop("m", "c", stops, limit=2), INT64_MAX, True),
        ("no-count", loop("m", "c", stays, "3, 2"), 0, True),
        ("negative-count", loop("k", "c", stays, "3, 2", k=-3), 0, True),
        ("not-entered", loop("m", "c", stays, "3, 2"), 4, False),
        ("not-entered-with-condition", loop("m", "c", stops, "3, 2", limit=2), 4, False),
    ]:
        yield graph_case(f"Loop-{name}", model, m, c, x, tolerance=1e-4)
    yield from runs(
        "Loop-grows",
        """g(int64 m, float[1, N] x) => (y) {
            y = Loop(m, "", none) <body = b(int64 i, bool go, float[?, 2] v) => (bool next, w) {
                next = Identity(go)
                f = Cast<to = 1>(i)
                row = Mul(x, f)
                w = Concat<axis = 0>(v, row) }> }""",
        [4, reals(1, 2)],
        [0, reals(1, 2)],
        none=np.zeros((0, 2), np.float32),
    )
    yield from runs(
        "Loop-nested",
        """g(int64 m, float[N, 2] x) => (sums) {
            sums = Loop(m, "") <body = b(int64 i, bool go) => (bool next, sum) {
                next = Identity(go)
                first = Gather(x, i)
                sum = Loop(i, "", first) <body = c(
                    int64 j, bool on, float[2] v) => (bool again, w) {
                    again = Identity(on)
                    row = Gather(x, j)
                    w = Add(v, row) }> }> }""",
        [3, x],
    )
    yield from runs(
        "Loop-int64",
        """g(int64 m, int64 start) => (y) {
            y = Loop(m, "", start) <body = b(int64 i, bool go, int64 v) => (bool next, int64 w) {
                wide = Mul(i, large)
                next = Less(wide, limit)
                w = Add(v, wide) }> }""",
        [9, 2**53 + 1],
        large=2**30,
        limit=2**32,
    )
    yield from runs(
        "Loop-appends",
        """g(float[N, 2] x) => (y, rows) {
            empty = SequenceEmpty()
            list, rows = Loop(three, "", empty) <body = b(
                int64 i, bool go, seq(float[2]) s) => (bool next, seq(float[2]) t, row) {
                next = Identity(go)
                row = Gather(x, i)
                t = SequenceInsert(s, row) }>
            y = ConcatFromSequence<axis = 1, new_axis = 1>(list) }""",
        [x],
        three=3,
    )


SCAN_BODY = "body = b(s, u, v) => (t, p, q) { p = Mul(u, v) t = Add(s, p) q = Neg(t) }"
SCAN_8_BODY = SCAN_BODY.replace("(s, u, v)", "(float[2] s, float[2] u, float[2] v)")


def scan(attributes: str = "", first: str = "T, N, 2", second: str = "U, N, 2") -> Any:
    return parse(
        f"""g(float[N, 2] s0, float[{first}] a, float[{second}] b) => (last, y, z) {{
            last, y, z = Scan<num_scan_inputs = 2, {attributes} {SCAN_BODY}>(s0, a, b) }}"""
    )


def scans() -> Iterator[Case]:
    state, rows = reals(3, 2), reals(6, 3, 2)
    yield graph_case("Scan-forward", scan(), state, rows, reals(6, 3, 2))
    yield graph_case("Scan-one-row", scan(), state, rows[:1], rows[1:2])
    turned = """scan_input_axes = [0, -2], scan_input_directions = [1, 0],
        scan_output_axes = [-1, 1], scan_output_directions = [0, 1],"""
    yield graph_case("Scan-turned", scan(turned, second="N, U, 2"), state, rows, reals(3, 6, 2))
    none = np.zeros((0, 2), np.float32)
    model = parse(
        f"""g(float[2] s0, float[T, 2] a) => (last, y, z) {{
            last, y, z = Scan<num_scan_inputs = 2, {SCAN_BODY}>(s0, a, a) }}"""
    )
    yield graph_case("Scan-no-rows", model, state[0], none, oracle=[state[0], none, none])
    for name, lengths in [("whole", '""'), ("lengths", "n")]:
        yield from runs(
            f"Scan-8-{name}",
            f"""g(int64[B] n, float[B, 2] s0, float[B, T, 2] a) => (last, y, z) {{
                last, y, z = Scan<num_scan_inputs = 2, directions = [0, 1], {SCAN_8_BODY}>(
                    {lengths}, s0, a, a) }}""",
            [[4, 1, 2], state, reals(3, 4, 2)],
            opset=8,
        )


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(
    operator: str,
    note: str,
    steps: int = 6,
    lengths: Any = None,
    extras: bool = True,
    peepholes: bool = False,
    weights: Any = Const,
    dtype: Any = np.float32,
    **options: Any,
) -> Case:
    """`extras` are the biases and the initial states."""
    batch, width, units = 3, 5, 4
    ways = 2 if options.get("direction") == "bidirectional" else 1
    rows, states = GATES[operator] * units, 2 if operator == "LSTM" else 1

    def small(*shape: int) -> Any:
        return reals(*shape, low=-0.8, high=0.8, dtype=dtype)

    def laid_out(first: int, last: int) -> Any:
        return small(batch, first, last) if options.get("layout") else small(first, batch, last)

    x = laid_out(steps, width)
    inputs = [
        Fixed(x, axes=[0]) if steps == 1 else x,
        weights(small(ways, rows, width)),
        weights(small(ways, rows, units)),
        weights(small(ways, 2 * rows)) if extras else None,
        None if lengths is None else np.array(lengths, np.int32),
        *(laid_out(ways, units) if extras else None for _ in range(states)),
        *([weights(small(ways, 3 * units))] if peepholes else []),
    ]
    options = {"outputs": 1 + states, "hidden_size": units, "opset": 14, **options}
    return node_case(operator, *inputs, note=note, **options)


def layers() -> Iterator[Case]:
    for operator in GATES:
        yield layer(operator, "plain", extras=False, opset=7)
        yield layer(operator, "one-step", steps=1)
        yield layer(operator, "both-ways", direction="bidirectional", opset=22)
        yield layer(operator, "reverse-weights-as-inputs", direction="reverse", weights=np.array)
        yield layer(operator, "lengths", lengths=[6, 0, 3], direction="bidirectional")
        yield layer(operator, "clip", clip=0.3)
        yield layer(operator, "batch-first", layout=1, extras=False, outputs=1, oracle="standard")
    yield layer("GRU", "linear", linear_before_reset=1, direction="bidirectional")
    yield layer("GRU", "float16", dtype=np.float16, tolerance=2e-3)
    yield layer("LSTM", "float64", dtype=np.float64, outputs=2, oracle="standard")
    yield layer("LSTM", "peepholes", peepholes=True, direction="bidirectional")
    yield layer(
        "LSTM", "no-hidden-size", weights=np.array, hidden_size=None, oracle="standard", outputs=2
    )
    yield layer("LSTM", "coupled", input_forget=1)
    yield layer(
        "LSTM",
        "activations",
        direction="bidirectional",
        activations=["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "ScaledTanh", "Affine"],
        activation_alpha=[0.3, 0.1, 0.9, 0.5],
        activation_beta=[0.4, 1.2, 0.1],
    )
    yield layer("GRU", "defaults", activations=["HardSigmoid", "LeakyRelu"])
    for name in ["Relu", "Elu", "Softplus", "ThresholdedRelu"]:
        yield layer("RNN", name, activations=[name], activation_alpha=[0.25], activation_beta=[0.0])
    none, state = np.zeros((0, 2, 3), np.float32), reals(1, 2, 4)
    w, r = Const(reals(1, 12, 3)), Const(reals(1, 12, 4))
    for note, x, first in [
        ("no-steps", none, state),
        ("no-batch", none.swapaxes(0, 1), state[:, :0]),
    ]:
        oracle = [np.zeros((len(x), *first.shape), np.float32), first]
        yield node_case("GRU", x, w, r, None, None, first, outputs=2, note=note, oracle=oracle)
    last_only = layer("GRU", "only-the-last-state")
    last_only.model.graph.node[0].output[0] = ""
    del last_only.model.graph.output[0]
    yield last_only


PICK = parse(
    """g(int64 i, float[N, 2] x) => (y) {
        twice = Concat<axis = 0>(x, x)
        minus = Neg(x)
        list = SequenceConstruct(x, twice, minus)
        y = SequenceAt(list, i) }"""
)


def sequences() -> Iterator[Case]:
    x = reals(2, 5)
    yield from runs(
        "Optional",
        """g(float[N, 5] x) => (y, has) {
            maybe = Optional(x)
            has = OptionalHasElement(maybe)
            y = OptionalGetElement(maybe) }""",
        [x],
    )
    yield from runs(
        "Sequence-edits",
        """g(float[N, 5] x) => (y, n, picked) {
            parts = SplitToSequence<axis = -1>(x, two)
            longer = SequenceInsert(parts, x, minus_one)
            fewer = SequenceErase(longer, zero)
            shorter = SequenceErase(fewer)
            n = SequenceLength(shorter)
            picked = SequenceAt(longer, minus_one)
            y = ConcatFromSequence<axis = 1>(shorter) }""",
        [x],
        **NUMBERS,
    )
    yield from runs(
        "Sequence-unbind",
        """g(float[2, N] x) => (y) {
            rows = SplitToSequence<keepdims = 0>(x)
            y = ConcatFromSequence<axis = -1, new_axis = 1>(rows) }""",
        [x],
    )
    yield from runs(
        "Sequence-loop-over-unbind",
        """g(float[2, 5] x) => (y) {
            rows = SplitToSequence<axis = 1, keepdims = 0>(x, one)
            n = SequenceLength(rows)
            y = Loop(n, "") <body = b(int64 i, bool go) => (bool next, row) {
                next = Identity(go)
                row = SequenceAt(rows, i) }> }""",
        [x],
        one=1,
    )
    yield from runs(
        "Sequence-lengths",
        """g(float[M, N] x, int64[2] lengths) => (y) {
            parts = SplitToSequence<axis = 1>(x, lengths)
            y = SequenceAt(parts, one) }""",
        [x, [1, 4]],
        [x, [5, 0]],
        one=1,
    )
    for position in [0, 1, -1]:
        yield graph_case(f"Sequence-position-{position}", PICK, position, reals(3, 2))


def function(text: str, opset: int = 23, more: str = "") -> str:
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]{more}> {text}'


def functions() -> Iterator[Case]:
    x = reals(2, 3)
    leaky = function(
        "Leaky<slope: float = 0.5>(v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }"
    )
    outer = function("Outer<s>(v) => (w) { w = local.Leaky<slope: float = @s>(v) }")
    bare = function("Bare<slope>(v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }")
    model = parse(
        f"""g(float[N, 3] x) => (given, default, passed_on, left_out) {{
            given = local.Leaky<slope = 0.25>(x)
            default = local.Leaky(x)
            passed_on = local.Outer<s = 2.0>(x)
            left_out = local.Bare(x) }} {leaky} {outer} {bare}"""
    )
    slopes = [np.where(x < 0, np.float32(slope) * x, x) for slope in (0.25, 0.5, 2, 0.01)]
    yield graph_case("Function-attributes", model, x, oracle=slopes)

    limit = function("Limit(v, low, high) => (w, minus) { w = Clip(v, low, high) minus = Neg(v) }")
    yield from runs(
        "Function-omitted",
        f"""g(float[N, 3] x, float h) => (y, z, n) {{
            y, n = local.Limit(x, "", h)
            z, unused = local.Limit(x, h) }} {limit}""",
        [x, 0.5],
    )

    model = parse(
        f"""g(float[N, 3] x) => (y, z) {{ y = local.F(x) z = local.F(x) }}
        {function("F(v) => (w) { w = Neg(v) }")} {function("F(v) => (w) { w = Abs(v) }")}"""
    )
    model.functions[1].overload = model.graph.node[1].overload = "size"
    yield graph_case("Function-overloads", model, x, oracle=[-x, abs(x)])

    older = function("Older(v) => (w) { w = Unsqueeze<axes = [1]>(v) }", opset=11)
    model = parse(f"g(float[N, 3] x) => (y) {{ y = local.Older(x) }} {older}")
    yield graph_case("Function-opset", model, x, oracle=[x[:, None]])

    repeat = function(
        """Repeat<slope>(n, v) => (w) {
            w = Loop(n, "", v) <body = b(int64 i, bool go, float[N, 3] u) => (bool next, sum) {
                next = Identity(go)
                leaked = local.Leaky<slope: float = @slope>(v)
                sum = Add(u, leaked) }> }"""
    )
    model = parse(
        f"""g(int64 m, float[N, 3] x) => (y) {{ y = local.Repeat<slope = 0.25>(m, x) }}
        {repeat} {leaky}"""
    )
    yield graph_case("Function-subgraph", model, 3, x, oracle=[x + 3 * slopes[0]])


CASES = [*branches(), *loops(), *scans(), *layers(), *sequences(), *functions()]

REFUSED = [
    (
        graph_case("If-takes-invalid-branch", ONE_INVALID_BRANCH, False, reals(2, 3)),
        "this run takes the else_branch, which is invalid",
    ),
    (
        *runs(
            "If-types",
            """g(bool c, float[2] x) => (y) {
                y = If(c) <then_branch = a() => (s) { s = Neg(x) },
                           else_branch = b() => (t) { t = Shape(x) }> }""",
            [True, reals(2)],
        ),
        "in one branch",
    ),
    (
        graph_case("Loop-endless", loop("m", "c", "Identity(go)"), INT64_MAX, True, reals(3, 2)),
        "(Loop)",
    ),
    (
        *runs(
            "Loop-rows-differ",
            """g(int64 m, float[4] x) => (y, rows) {
                y, rows = Loop(m, "", x) <body = b(int64 i, bool go, v) => (bool next, w, row) {
                    next = Identity(go)
                    row = Neg(v)
                    w = Slice(v, first_axis, last_axis) }> }""",
            [3, reals(4)],
            **NUMBERS,
        ),
        "(Loop)",
    ),
    (
        *runs(
            "Loop-sequence",
            """g(int64 m, float[2] x) => (y) {
                empty = SequenceEmpty()
                list = Loop(m, "", empty) <body = b(int64 i, bool go, s) => (bool next, t) {
                    next = Identity(go)
                    t = SequenceInsert(s, x) }>
                y = ConcatFromSequence<axis = 0>(list) }""",
            [2, reals(2)],
        ),
        "it carries a sequence, so its passes must be known before a run",
    ),
    (
        graph_case("Scan-lengths-differ", scan(), reals(3, 2), reals(4, 3, 2), reals(5, 3, 2)),
        "scan input 0 must have shape",
    ),
    (layer("GRU", "too-long", lengths=[1, 7, 1]), "a length in sequence_lens is out of range"),
    (layer("LSTM", "hidden-size", hidden_size=5), "W must have shape"),
    (layer("RNN", "activation", activations=["Gelu"]), 'no activation is "Gelu"'),
    (
        *runs(
            "Sequence-negative-length",
            """g(float[5] x, int64[2] lengths) => (y) {
                parts = SplitToSequence(x, lengths)
                y = SequenceAt(parts, zero) }""",
            [reals(5), [-1, 6]],
            zero=0,
        ),
        "(SplitToSequence)",
    ),
    (graph_case("Sequence-outside", PICK, 3, reals(3, 2)), "the position is outside the sequence"),
    (
        *runs(
            "Function-sees-no-outer-name",
            "g(float[2] x) => (y) { y = local.F(x) }" + function("F(v) => (w) { w = Add(v, x) }"),
            [reals(2)],
        ),
        '"x"',
    ),
]
