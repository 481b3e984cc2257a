"""A Tensor beside the NumPy array that it was made of."""

import operator
from collections import deque

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wgops

DTYPES = [bool, np.uint8, np.int8, np.int32, np.uint32, np.int64, np.float16, np.float32, np.float64]
BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]


def sample(shape, dtype, seed=0):
    """With no zero, but in a bool."""
    values = np.random.default_rng(seed).integers(1, 7, shape)
    if dtype is bool:
        return values % 2 == 0
    signs = np.where(values % 3 == 0, -1, 1) if np.dtype(dtype).kind != "u" else 1
    return (values * signs / (4 if np.dtype(dtype).kind == "f" else 1)).astype(dtype)


def check(compute, *arrays, on_gpu=(0, 1)):
    """The same values and dtype as NumPy's, but for float32 in place of float64. Or the same refusal."""
    tensors = [wgops.asarray(x) if i in on_gpu else x for i, x in enumerate(arrays)]
    try:
        with np.errstate(all="ignore"):
            expected = np.asarray(compute(*arrays))
    except TypeError:
        with pytest.raises(TypeError):
            compute(*tensors)
        return
    result = compute(*tensors)
    assert isinstance(result, wgops.Tensor)
    assert result.shape == expected.shape
    assert result.dtype in (expected.dtype, np.float32 if expected.dtype == np.float64 else expected.dtype)
    if expected.dtype.kind == "f":
        assert_allclose(
            result.numpy(), expected, rtol=4e-3 if expected.dtype == np.float16 else 2e-5, atol=1e-6
        )
    else:
        assert_array_equal(result.numpy(), expected)


@pytest.mark.parametrize("name", BINARY)
def test_operators_promote_and_broadcast(name):
    compute = getattr(operator, name)
    pairs = [(dtype, dtype) for dtype in DTYPES] + [
        (np.uint8, np.int8),
        (np.int32, np.float32),
        (bool, np.float16),
    ]
    for left, right in pairs:
        a, b = sample((3, 1, 5), left), sample((4, 5), right, 1)
        if name in ("floordiv", "mod") and right is bool:
            b = b | True
        check(compute, a, np.abs(b) if name == "pow" else b)


@pytest.mark.parametrize("name", ["add", "sub", "truediv", "floordiv", "lt", "ne"])
def test_the_other_side_may_be_an_array_or_a_number(name):
    compute = getattr(operator, name)
    for dtype in (np.uint8, np.int64, np.float16):
        x = sample((2, 3), dtype)
        for other in (2, 0.5, True, np.float32(3), [1, 2, 4], sample(3, np.float64)):
            check(compute, x, other, on_gpu=[0])
            check(compute, other, x, on_gpu=[1])


def test_edges_of_arithmetic():
    check(operator.floordiv, np.int8([-128, 127, -7]), np.int8([3, -2, 7]))
    check(operator.floordiv, np.float32([1, -1, 7]), np.float32([0.1, 0, -2]))
    check(lambda x: x < 300, np.uint8([0, 255]))
    assert (wgops.asarray(np.ones(2, ml_dtypes.bfloat16)) * 0.5).dtype == ml_dtypes.bfloat16
    with pytest.raises(OverflowError):
        wgops.asarray(np.uint8([1])) + 300
    with pytest.raises(TypeError):
        wgops.asarray([1]) + "one"


@pytest.mark.parametrize("dtype", DTYPES)
def test_unary_operators_products_and_casts(dtype):
    x = sample((2, 3, 4), dtype)
    for compute in (
        operator.neg,
        abs,
        lambda x: x.T,
        lambda x: x.reshape(-1, 6),
        lambda x: x.transpose((0, -1, 1)),
    ):
        check(compute, x)
    if np.dtype(dtype).kind != "f":
        check(operator.invert, x)
    for to in (bool, np.int16, np.float16, np.float64):
        check(lambda x, to=to: x.astype(to), x)
    check(operator.matmul, x, sample((4, 5), dtype, 1))
    check(operator.matmul, x[0, 0], sample(4, dtype, 1), on_gpu=[0 if dtype is np.float64 else 1])


@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "var", "std", "max", "min", "any", "all", "argmax", "argmin"]
)
def test_reductions(name):
    for dtype in (bool, np.uint8, np.int32, np.float16, np.float32, np.float64):
        for options in ({}, {"axis": -2}, {"axis": 0, "keepdims": True}, {"keepdims": True}):
            check(operator.methodcaller(name, **options), sample((2, 3, 2), dtype))
    check(operator.methodcaller(name), sample((), np.float32))
    if not name.startswith("arg"):
        check(operator.methodcaller(name, (0, 2)), sample((2, 3, 2), np.float32))


def test_basic_indexing():
    x = np.arange(120, dtype=np.int16).reshape(4, 5, 6)
    s = np.s_
    for key in (
        1,
        -1,
        s[1:3],
        s[:],
        (),
        s[::-1],
        s[..., 2],
        s[None, 1, :, None],
        s[3:1],
        s[1:3:-1],
        s[9:],
        s[-9::-1],
        s[2, -1, 0],
        s[::2, 4:0:-3, -2:],
        s[np.int64(1), ..., ::-4],
    ):
        check(lambda x, key=key: x[key], x)
    t = wgops.asarray(x)
    assert [row.shape for row in t] == [(5, 6)] * len(t)
    for key in (4, s[0, 0, 0, 0], s[..., ...], [0, 1], 1.5, True):
        with pytest.raises(IndexError):
            t[key]


def test_a_tensor_is_hashable_and_converts_to_numbers():
    t = wgops.asarray(np.float32([[1.5, 2]]))
    assert {t: "found"}[t] == "found"
    assert (float(t[0, 0]), int(t.sum()), t.tolist()) == (1.5, 3, [[1.5, 2]])
    assert (t == None) is False  # noqa: E711


def test_numpy_s_own_functions_still_give_arrays():
    x = np.float32([[1, 4], [9, 16]])
    t = wgops.asarray(x)
    for compute in (
        np.sqrt,
        np.transpose,
        lambda x: np.sum(x, 0, np.float64),
        lambda x: np.stack([x, x]),
        np.add.reduce,
    ):
        assert type(compute(t)) is np.ndarray
        assert_array_equal(compute(t), compute(x), strict=True)
    total = alias = np.ones((2, 2))
    total += t
    assert_array_equal(alias, x + 1)


def test_numpy_neither_loses_a_write_nor_float64_s_digits():
    x = np.float32([1, 2])
    t = wgops.asarray(x)
    assert type(np.add(t, t)) is np.ndarray
    assert_array_equal(np.concatenate(deque([t, t])), [1, 2, 1, 2])
    assert_array_equal(np.array([1j, 2j]) * t, [1j, 4j])
    assert_array_equal(np.float64([1e9 + 1]) - wgops.asarray([1e9]), [1])
    for write in (lambda: np.copyto(t, 0), lambda: np.add.at(t, [0], 1), lambda: np.sum([x], 0, out=t)):
        with pytest.raises(TypeError):
            write()


def test_wide_integers_compare_and_convert_exactly():
    big = np.uint64([2**63 + 5, 0, 7])
    for name in ("lt", "ge", "eq", "ne"):
        for other in (-1, np.int64([1, -1, 7])):
            check(getattr(operator, name), big, other, on_gpu=[0])
            check(getattr(operator, name), other, big, on_gpu=[1])
        check(getattr(operator, name), np.int8([1, -1, 7]), big)
    assert wgops.asarray([2**24 + 1]).astype(float).astype(int).tolist() == [2**24 + 1]


def test_a_list_finds_a_tensor_and_a_conversion_is_a_copy():
    tensors = [wgops.asarray(x) for x in ([1, 2], [1, 2, 3], [1, 2])]
    assert [tensors.index(t) for t in tensors] == [0, 1, 2]
    graph = wgops.Graph()
    graph.output(graph.node("Neg", graph.input("x", np.int64), output="y"))
    copies = [tensors[0].astype(np.int64), +tensors[0], tensors[0][:]]
    wgops.Model(graph).run_into({"y": tensors[0]}, x=[5, 5])
    assert [copy.tolist() for copy in copies] == [[1, 2]] * 3


def test_call_takes_python_s_numbers_and_lists():
    x = np.arange(6, dtype=np.float16).reshape(2, 3)
    t = wgops.asarray(x)
    for result, expected in [
        (wgops.call("Mul", t, 0.5), x * 0.5),
        (wgops.call("Sub", 1, t), 1 - x),
        (wgops.call("Where", x > 2, t, 0), np.where(x > 2, x, 0)),
        (wgops.call("Reshape", t, [3, 2]), x.reshape(3, 2)),
        (wgops.call("Reshape", t, wgops.asarray([-1])), x.ravel()),
        (wgops.call("Clip", t, None, 3), x.clip(None, 3)),
        (wgops.call("Concat", [t, x], axis=0), np.concatenate([x, x])),
        (wgops.call("Concat", t, t, axis=1), np.concatenate([x, x], 1)),
        (wgops.call("Gather", t, [1, 1]), x[[1, 1]]),
        (wgops.call("ScatterND", t, [[0, 0]], [0.0]), x),
        (wgops.call("CastLike", t, 0), x.astype(np.int64)),
        (wgops.call("Add", [1.0], 2), np.float32([3])),
    ]:
        assert_array_equal(result.numpy(), expected, strict=True)
    with pytest.raises(ValueError, match="shape is given twice"):
        wgops.call("Reshape", t, [6], shape=[6])


def test_the_package_describes_itself():
    assert wgops.__version__.count(".") == 2
    assert {"ai.onnx.Conv", "com.microsoft.MatMulNBits"} <= set(wgops.operators())
    first = wgops.devices()[0]
    assert wgops.Device(first.index).name == first.name
    with pytest.raises(ValueError, match="Give part of a name, or a number: 0 for "):
        wgops.Device(9)
