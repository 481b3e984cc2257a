"""Single operators beside ONNX Runtime's CPU results: those that ONNX has no test for, and larger or odder
problems than its tests have."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import wgops

RANDOM = np.random.default_rng(0)
CASES = []


def floats(*shape, scale=1.0):
    return (RANDOM.standard_normal(shape) * scale).astype(np.float32)


def positive(*shape):
    return RANDOM.uniform(0.005, 0.02, shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int64):
    return RANDOM.integers(low, high, shape).astype(dtype)


def levels(*shape, dtype=np.uint8):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def case(op, *inputs, outputs=1, error=1e-5, opset=22, **attributes):
    """None leaves an input out. `error` is a share of the largest value, or a count of integer levels."""
    CASES.append(pytest.param(op, inputs, outputs, error, opset, attributes, id=f"{op}-{len(CASES)}"))


def microsoft(op, *inputs, **attributes):
    case(f"com.microsoft.{op}", *inputs, **attributes)


def quantized_products():
    for bits, block, rows, depth, columns, zeros in [
        (4, 32, 1, 576, 100, None),
        (4, 16, 3, 77, 33, "packed"),
        (4, 128, 70, 300, 130, "packed"),
        (4, 64, 2, 5000, 24, "floats"),
        (8, 32, 1, 200, 64, "packed"),
        (8, 16, 40, 48, 19, None),
        (2, 32, 5, 256, 40, None),
        (2, 16, 33, 64, 40, "packed"),
    ]:
        blocks = -(-depth // block)
        points = {
            None: None,
            "packed": levels(columns, -(-blocks * bits // 8)),
            "floats": floats(columns, blocks) + 8,
        }[zeros]
        matrix = levels(columns, blocks, block * bits // 8), positive(columns, blocks), points
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        microsoft("MatMulNBits", floats(1, rows, depth), *matrix, None, floats(columns), **sizes)
    for bits in (2, 4, 8):
        table = levels(50, 96 * bits // 8), integers(-50, 50, 2, 7), positive(50, 3)
        microsoft("GatherBlockQuantized", *table, bits=bits, block_size=32)
        microsoft("GatherBlockQuantized", *table, levels(50, -(-3 * bits // 8)), bits=bits, block_size=32)
    for kind, rows in [(0, 1), (1, 1), (0, 9), (1, 9)]:
        operands = floats(rows, 70), levels(35 * 21), positive(-(-70 * 21 // 32))
        microsoft("MatMulBnb4", *operands, K=70, N=21, block_size=32, quant_type=kind)


def integer_products():
    for rows, depth, columns in [(37, 100, 45), (130, 1500, 70), (1, 3000, 33)]:
        a, b = levels(2, rows, depth), levels(depth, columns)
        case("MatMulInteger", a, b, levels(), levels(columns))
        case("MatMulInteger", a, levels(depth, columns, dtype=np.int8) // 2, levels(), np.int8(0))
        scaled = a, positive(), levels(), b, positive(), levels(), positive() * 40, levels()
        case("QLinearMatMul", *scaled, error=1, opset=10)
    # Past what a float32 holds.
    case("MatMulInteger", np.full((9, 4001), 255, np.uint8), np.full((4001, 9), 255, np.uint8))
    for channels, filters, group in [(3, 16, 1), (64, 24, 1), (16, 16, 16), (64, 6, 2)]:
        x, w = levels(2, channels, 11, 13), levels(filters, channels // group, 3, 3)
        window = {"group": group, "pads": [1, 0, 1, 2], "strides": [1, 2]}
        case("ConvInteger", x, w, levels(), levels(), **window)
        rest = w, positive(filters), np.full(filters, 128, np.uint8), positive() * 30, levels()
        bias = integers(-999, 999, filters, dtype=np.int32)
        case("QLinearConv", x, positive(), levels(), *rest, bias, error=1, **window)
        last = x.transpose(0, 2, 3, 1).copy()
        microsoft("QLinearConv", last, positive(), levels(), *rest, bias, error=1, channels_last=1, **window)
    for x in (floats(33, 1000), np.abs(floats(5)), np.zeros(4, np.float32)):
        case("DynamicQuantizeLinear", x, outputs=3, error=1e-6)


def group_query(batch, tokens, past, filled, size=16, heads=(6, 2), packed=True, more=(), **attributes):
    widths = [heads[0] * size, heads[1] * size, heads[1] * size]
    parts = [floats(batch, tokens, width) for width in widths]
    caches = [floats(batch, heads[1], past, size) if past else None for _ in range(2)]
    angles = floats(past + tokens, attributes.pop("pairs", size // 2), scale=3)
    lengths = np.int32(filled) + tokens - 1, np.int32(max(filled) + tokens)
    tables = (np.cos(angles), np.sin(angles)) if attributes.get("do_rotary") else (None, None)
    inputs = [np.concatenate(parts, 2), None, None] if packed else parts
    # The rows of a cache past its tokens are left open.
    outputs = 3 if set(filled) == {past} else [0]
    operands = *inputs, *caches, *lengths, *tables, *more
    microsoft(
        "GroupQueryAttention",
        *operands,
        outputs=outputs,
        num_heads=heads[0],
        kv_num_heads=heads[1],
        **attributes,
    )


def attentions():
    for tokens, past in [(1, 0), (1, 300), (1, 1500), (37, 0), (9, 20)]:
        group_query(1, tokens, past, [past], do_rotary=1)
        group_query(1, tokens, past, [past], size=40, packed=False, local_window_size=7, softcap=2.0)
        group_query(1, tokens, past, [past], size=48, do_rotary=1, rotary_interleaved=1, pairs=16, scale=0.3)
    group_query(3, 1, 50, [49, 3, 20], do_rotary=1)
    group_query(2, 1, 9, [9, 9], do_rotary=1, more=[integers(0, 10, 2, 1), floats(2, 1, 1, 10)])
    group_query(2, 5, 0, [0, 0], more=[None, None, floats(6)])
    group_query(1, 1, 4, [4], smooth_softmax=1)
    tables = floats(40, 8), floats(40, 8)
    microsoft("RotaryEmbedding", floats(2, 5, 48), integers(0, 40, 2, 5), *tables)
    microsoft("RotaryEmbedding", floats(2, 3, 5, 16), np.int64([7]), *tables, interleaved=1)
    microsoft(
        "RotaryEmbedding",
        floats(2, 5, 48),
        integers(0, 40, 2, 5),
        *tables,
        num_heads=2,
        rotary_embedding_dim=16,
    )

    x, weights, bias = floats(2, 7, 20), floats(20, 72, scale=0.3), floats(72)
    masks = [None, np.int32([7, 3]), np.int32([7, 5, 1, 0]), np.int32(np.arange(7) < [[6], [2]])]
    for mask in masks:
        microsoft("Attention", x, weights, bias, mask, num_heads=3)
    microsoft("Attention", x, weights, bias, None, None, floats(2, 3, 7, 7), num_heads=3, scale=0.4)
    microsoft("Attention", x, weights, bias, num_heads=2, qkv_hidden_sizes=[16, 16, 40])
    microsoft(
        "Attention", x, weights, bias, None, floats(2, 2, 3, 4, 8), outputs=2, num_heads=3, unidirectional=1
    )
    scaled = levels(2, 7, 20), levels(20, 72), bias, positive(), positive(72) / 4
    microsoft("QAttention", *scaled, masks[1], levels(), levels(72), num_heads=3, error=1e-4)


def fusions():
    x, row = floats(2, 9, 34), floats(34)
    microsoft("SkipLayerNormalization", x, floats(9, 34), row, floats(34), floats(34), outputs=[0, 3])
    microsoft("SkipSimplifiedLayerNormalization", x, floats(2, 9, 34), row, outputs=[0, 3], epsilon=1e-3)
    ids, mask = integers(0, 30, 2, 9, dtype=np.int32), np.int32(np.arange(9) < [[9], [4]])
    tables = floats(30, 34), floats(12, 34), floats(2, 34)
    microsoft("EmbedLayerNormalization", ids, ids % 2, *tables, row, floats(34), mask, outputs=3)
    microsoft("EmbedLayerNormalization", ids, None, *tables[:2], None, row, row, None, ids % 12, outputs=2)
    for op in ("BiasGelu", "FastGelu"):
        microsoft(op, x, row)
    for op in ("Gelu", "FastGelu", "QuickGelu"):
        microsoft(op, x)
    image, filters = floats(2, 4, 9, 9), floats(6, 2, 3, 3)
    for name, numbers in [
        ("Relu", None),
        ("LeakyRelu", [0.1]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ]:
        operands = image, filters, floats(6), floats(2, 6, 7, 7)
        microsoft("FusedConv", *operands, group=2, activation=name, activation_params=numbers)
    microsoft(
        "FusedGemm", x[0], x[1], row[:9], transB=1, alpha=0.5, activation="LeakyRelu", activation_alpha=0.2
    )
    microsoft("FusedMatMul", floats(5, 2, 3, 7), floats(2, 3, 9, 7), transBatchA=1, transB=1, alpha=0.3)
    microsoft(
        "FusedMatMul", floats(7, 2, 5), floats(9, 2, 7), transBatchA=1, transBatchB=1, transA=1, transB=1
    )
    microsoft("TransposeMatMul", floats(2, 7, 5), floats(7, 4), transA=1)


def recurrences():
    for op, gates, functions in [("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)]:
        for steps, batch, hidden, direction in [(150, 1, 7, "reverse"), (9, 5, 70, "bidirectional")]:
            ways = 2 if direction == "bidirectional" else 1
            width = gates * hidden
            weights = floats(ways, width, 6, scale=0.3), floats(ways, width, hidden, scale=0.5 / hidden**0.5)
            lengths = integers(1, steps + 1, batch, dtype=np.int32)
            operands = [
                floats(steps, batch, 6),
                *weights,
                floats(ways, 2 * width),
                lengths,
                floats(ways, batch, hidden),
            ]
            usual = {"hidden_size": hidden, "direction": direction, "outputs": 3 if op == "LSTM" else 2}
            case(op, *operands[:3], **usual)
            if op == "LSTM":
                operands += [floats(ways, batch, hidden), floats(ways, 3 * hidden, scale=0.3)]
            case(op, *operands, clip=1.5, **usual)
            other = {"GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}.get(op, {})
            names = ["HardSigmoid", "Softsign", "Tanh"][:functions] * ways
            numbers = {"activation_alpha": [0.3] * ways, "activation_beta": [0.4] * ways} if ways == 1 else {}
            case(op, *operands, activations=names if numbers else None, **numbers, **other, **usual)


def selections():
    for shape, axis, count in [
        ((3, 5000), 1, 50),
        ((2100, 3), 0, 2100),
        ((700, 9), -1, 4),
        ((40000,), 0, 3000),
    ]:
        case("TopK", floats(*shape), np.int64([count]), outputs=2, axis=axis)
        case("TopK", integers(-9, 9, *shape) << 40, np.int64([count]), outputs=2, axis=axis, largest=0)
    data = floats(30, 40)
    for reduction in ("add", "mul", "max", "min"):
        case("ScatterElements", data, integers(-30, 30, 300, 17), floats(300, 17), reduction=reduction)
        case("ScatterND", data, integers(0, 3, 2, 500, 1), 1 + floats(2, 500, 40) / 50, reduction=reduction)
    case("ScatterND", levels(5, 6, 7), np.int64([[4, -1], [0, 2]]), levels(2, 7))
    for x in (integers(-1, 2, 30, 7, 11), floats(3000) > 2, np.zeros((2, 3), np.float32)):
        case("NonZero", x)
    case("Compress", floats(4, 900, 3), floats(800) > 0, axis=1)
    for order in (0, 1):
        case("Unique", integers(-300, 300, 50, 60), outputs=4, sorted=order)
        case("Unique", integers(0, 2, 3, 200, 2).astype(np.float32), outputs=4, sorted=order, axis=1)
    centres = np.concatenate([floats(2, 900, 2, scale=4), 1 + np.abs(floats(2, 900, 2))], 2)
    for most, least in [(1000, None), (20, np.float32([0.5]))]:
        limits = np.int64([most]), np.float32([0.3]), least
        case("NonMaxSuppression", centres, floats(2, 3, 900), *limits, center_point_box=1)
        case("NonMaxSuppression", floats(1, 600, 4), floats(1, 2, 600), *limits)
    case("ReverseSequence", floats(5, 9, 3), integers(1, 10, 5), batch_axis=0, time_axis=1)
    case("OneHot", integers(-9, 12, 4, 5), np.int64(7), np.float32([2, 5]), axis=1)


def signals():
    case("STFT", floats(2, 3000, 1), np.int64(160), floats(400), error=1e-4)
    for equation, shapes in [
        ("bhqd,bhkd->bhqk", [(2, 3, 17, 8), (2, 3, 9, 8)]),
        ("ij,kl,jk", [(5, 6), (7, 8), (6, 7)]),
        ("...ii,...j->...ij", [(2, 1, 4, 4), (1, 3, 5)]),
        ("aib,b->", [(3, 4, 5), (5,)]),
    ]:
        case("Einsum", *(floats(*shape) for shape in shapes), equation=equation)


def samplings():
    for mode in ("linear", "nearest", "cubic"):
        for padding in ("zeros", "border", "reflection"):
            # ONNX Runtime moves a cubic sample to the border. We move its taps, as PyTorch does.
            grid = floats(2, 9, 11, 2).clip(*((-1, 1) if (mode, padding) == ("cubic", "border") else (-9, 9)))
            settings = {"mode": mode, "padding_mode": padding, "align_corners": int(padding != "border")}
            case("GridSample", floats(2, 5, 8, 13), grid, error=1e-4, **settings)
    case("GridSample", floats(1, 2, 4, 5, 6), floats(1, 3, 4, 5, 3), padding_mode="reflection")
    corners = np.sort(RANDOM.uniform(-9, 70, (30, 2, 2)), 1).reshape(30, 4).astype(np.float32)
    for samples, mode in [(0, "avg"), (2, "avg"), (1, "max")]:
        bins = {"output_height": 3, "output_width": 4, "spatial_scale": 0.5, "sampling_ratio": samples}
        case(
            "RoiAlign",
            floats(2, 3, 25, 30),
            corners,
            integers(0, 2, 30),
            mode=mode,
            error=1e-4,
            opset=16,
            **bins,
        )
    operands = floats(2, 6, 9, 8), floats(4, 3, 3, 2), floats(2, 36, 5, 6), floats(4), floats(2, 18, 5, 6)
    case(
        "DeformConv", *operands, group=2, offset_group=3, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 0]
    )
    window = {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 2, 1]}
    case("Col2Im", floats(2, 3 * 12, 20), np.int64([10, 12]), np.int64([3, 4]), **window)


for add_cases in (
    quantized_products,
    integer_products,
    attentions,
    fusions,
    recurrences,
    selections,
    signals,
    samplings,
):
    add_cases()


def model_of(op, inputs, outputs, opset, attributes):
    """The first input is fed, and the others are constants."""
    domain, _, name = op.rpartition(".")
    wanted = [f"y{i}" for i in (range(outputs) if isinstance(outputs, int) else outputs)]
    count = 3 if name == "GroupQueryAttention" else int(wanted[-1][1:]) + 1
    written = [f"y{i}" if f"y{i}" in wanted or count == 3 else "" for i in range(count)]
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    node = helper.make_node(name, names, written, domain=domain, **attributes)
    fed = helper.make_tensor_value_info(
        "x0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), inputs[0].shape
    )
    pairs = zip(inputs[1:], names[1:], strict=True)
    constants = [numpy_helper.from_array(np.asarray(value), own) for value, own in pairs if own]
    graph = helper.make_graph(
        [node], op, [fed], list(map(helper.make_empty_tensor_value_info, wanted)), constants
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


@pytest.mark.parametrize(("op", "inputs", "outputs", "error", "opset", "attributes"), CASES)
def test_it_agrees(op, inputs, outputs, error, opset, attributes):
    model = model_of(op, inputs, outputs, opset, attributes)
    expected = onnxruntime.InferenceSession(model).run(None, {"x0": inputs[0]})
    for got, want in zip(wgops.Model(model).run(x0=inputs[0]).values(), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        allowed = error * np.abs(want).max(initial=0) if want.dtype.kind == "f" else int(error)
        difference = np.asarray(got).astype(np.result_type(want, np.int64)) - want
        assert np.abs(difference).max(initial=0) <= allowed
