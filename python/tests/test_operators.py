import itertools

import ml_dtypes
import numpy as np
import pytest

import wgops

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16]
DTYPES = [*FLOATS, np.float64, bool, *(f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8))]
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}


def noise(shape, dtype=np.float32, seed=0):
    values = np.random.default_rng(seed).uniform(0, 100, shape)
    return values > 50 if dtype is bool else values.astype(dtype)


def assert_same(tensor, expected):
    assert isinstance(tensor, wgops.Tensor)
    assert (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype)
    assert np.asarray(tensor).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_moves(dtype):
    x, y, condition = noise((3, 5, 7), dtype), noise((7,), dtype, 1), noise((5, 1), bool)
    assert_same(wgops.transpose(x, perm=[1, 2, 0]), x.transpose(1, 2, 0))
    assert_same(wgops.tile(x, (2, 1, 3)), np.tile(x, (2, 1, 3)))
    assert_same(wgops.where(condition, x, y), np.where(condition, x, y))
    assert_same(wgops.resize(x, scales=[2], axes=[1]), x.repeat(2, axis=1))


@pytest.mark.parametrize("perm", [None, *itertools.permutations((0, -2, -1)), np.array([2, 0, 1])])
def test_transpose(perm):
    x = noise((2, 3, 5))
    assert_same(wgops.transpose(x, perm), np.transpose(x, perm))


@pytest.mark.parametrize("place", [np.asarray, wgops.asarray])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
@pytest.mark.parametrize("reps", [2, (), (2,), (2, 0), (3, 1, 2), np.array([1, 2], np.uint8), np.array(2)])
def test_tile(place, shape, reps):
    x = noise(shape, np.int16)
    assert_same(wgops.tile(place(x), reps), np.tile(x, reps))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (1, 2),
        (1, 0.5),
        (True, False),
        (noise(3, np.float16), -np.inf),
        (7, noise(3, np.uint8)),
        (noise(3, np.uint8), 0.5),
        (noise(3, np.uint8), noise(3, np.int8)),
        (noise(3, np.float32), np.float64(2)),
        ([1, 2, 3], noise(3, ">f4")),
    ],
)
def test_where_promotes_as_numpy_does(x, y):
    condition = [[2, 0, -1], [0, 0, 0.5]]
    assert_same(wgops.where(condition, x, y), np.where(condition, x, y))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_python_scalar_takes_the_dtype_of_a_tensor(dtype):
    x, condition = noise(9, dtype), noise(9, bool, 1)
    result = wgops.where(wgops.asarray(condition), wgops.asarray(x), 0.5)
    assert_same(result, np.where(condition, x, dtype(0.5)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_bias_add_rounds_once(dtype):
    inputs = noise((2, 3, 5), dtype), noise(5, dtype, 1), noise((2, 3, 5), dtype, 2)
    x, bias, skip = (array.astype(np.float32) for array in inputs)
    assert_same(wgops.bias_add(*inputs), (x + bias + skip).astype(dtype))


@pytest.mark.parametrize(
    ("coordinates", "positions"),
    [("half_pixel", (np.arange(11) + 0.5) * 7 / 11 - 0.5), ("align_corners", np.linspace(0, 6, 11))],
)
def test_linear_resize_interpolates(coordinates, positions):
    x = noise((3, 7))
    y = wgops.resize(x, 11, axes=-1, mode="linear", coordinate_transformation_mode=coordinates)
    np.testing.assert_allclose(y, [np.interp(positions, np.arange(7), row) for row in x], rtol=1e-5)


@pytest.mark.parametrize(
    ("base", "option"),
    [
        ({"mode": "linear"}, {"antialias": True}),
        ({}, {"nearest_mode": "floor"}),
        ({"mode": "cubic"}, {"cubic_coeff_a": -0.5}),
        ({"mode": "cubic"}, {"exclude_outside": True}),
        ({}, {"keep_aspect_ratio_policy": "not_larger"}),
        ({"mode": "linear"}, {"integer_rounding": "truncate"}),
        (CROP, {"roi": [0, 0, 0.5, 0.5]}),
        (CROP | {"roi": [0, 0, 2, 2]}, {"extrapolation_value": 9}),
    ],
)
def test_each_resize_option_reaches_the_kernel(base, option):
    x = noise((9, 8), np.uint8)
    assert not np.array_equal(wgops.resize(x, (5, 13), **base), wgops.resize(x, (5, 13), **base, **option))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "Transpose.*holds -3", lambda x: wgops.transpose(x, (0, -3))),
        (ValueError, "Transpose.*twice", lambda x: wgops.transpose(x, (1, -1))),
        (TypeError, "perm.*integers", lambda x: wgops.transpose(x, (1.0, 0.0))),
        (TypeError, "x has dtype complex64", lambda x: wgops.transpose(x * 1j)),
        (TypeError, "x has dtype object", lambda x: wgops.transpose(None)),
        (ValueError, "Tile.*negative", lambda x: wgops.tile(x, -1)),
        (ValueError, "Tile", lambda x: wgops.tile(x, 2**40)),
        (ValueError, "reps.*int64", lambda x: wgops.tile(x, 2**70)),
        (TypeError, "reps is None", lambda x: wgops.tile(x, None)),
        (ValueError, "Where.*broadcast", lambda x: wgops.where([True] * 4, x, x)),
        (ValueError, "condition is float32", lambda x: wgops.where(wgops.asarray(x), x, x)),
        (ValueError, "y is 300.*uint8", lambda x: wgops.where(True, x.astype(np.uint8), 300)),
        (TypeError, "x is a Tensor of float32", lambda x: wgops.where(True, wgops.asarray(x), np.zeros(3))),
        (ValueError, "BiasAdd.*float64", lambda x: wgops.bias_add(np.zeros(3), np.zeros(3), np.zeros(3))),
        (ValueError, "Resize.*scales or sizes", wgops.resize),
        (ValueError, "mode.*bicubic", lambda x: wgops.resize(x, (1, 1), mode="bicubic")),
        (TypeError, "mode is None", lambda x: wgops.resize(x, (1, 1), mode=None)),
        (TypeError, "scales.*numbers", lambda x: wgops.resize(x, scales="22")),
    ],
)
def test_errors_name_the_argument(error, message, call):
    with pytest.raises(error, match=message):
        call(noise((2, 3)))


@pytest.mark.parametrize("length", [1, 2, 97, 400, 1024, 2 * 521, 4099, 5000, 2**17])
def test_fourier_transforms_of_any_length_agree_with_numpy(length):
    x = np.random.default_rng(length).standard_normal((2, length, 2), np.float32)
    exact = x.astype(np.float64)

    def check(got, want):
        parts = np.stack([want.real, want.imag][: got.shape[-1]], -1)
        assert np.abs(np.asarray(got) - parts).max() <= 2e-6 * np.abs(parts).max()

    check(wgops.call("DFT", x), np.fft.fft(exact @ [1, 1j]))
    check(wgops.call("DFT", x, inverse=1), np.fft.ifft(exact @ [1, 1j]))
    check(
        wgops.call("DFT", x[..., :1], onesided=1, dft_length=length + 3),
        np.fft.rfft(exact[..., 0], length + 3),
    )
    check(
        wgops.call("DFT", x, onesided=1, inverse=1, dft_length=length), np.fft.irfft(exact @ [1, 1j], length)
    )


def test_a_call_waits_for_a_length_that_depends_on_values():
    x = np.int32([[3, 0, 3], [0, 0, 1]])
    assert np.array_equal(wgops.call("NonZero", x), np.nonzero(x))
    values, _, _, counts = wgops.call("Unique", x, num_outputs=4)
    assert np.array_equal([values, counts], np.unique(x, return_counts=True))


def test_random_numbers_have_their_distribution_and_repeat_only_with_a_seed():
    def draw(op, **attributes):
        return np.asarray(wgops.call(op, shape=[300, 1000], **attributes)).astype(np.float64)

    normal = draw("RandomNormal", mean=3.0, scale=2.0, seed=1.0)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.02)
    assert np.mean(np.abs(normal - 3) > 4) == pytest.approx(0.0455, abs=0.002)
    assert abs(np.corrcoef(normal.flat[1:], normal.flat[:-1])[0, 1]) < 0.01
    counts, _ = np.histogram(draw("RandomUniform", low=-1.0, seed=2.0), 10, (-1, 1))
    assert counts.sum() == 300_000
    assert np.abs(counts - 30_000).max() < 700
    assert np.array_equal(normal, draw("RandomNormal", mean=3.0, scale=2.0, seed=1.0))
    assert abs(np.corrcoef(draw("RandomNormal").flat, draw("RandomNormal").flat)[0, 1]) < 0.02
