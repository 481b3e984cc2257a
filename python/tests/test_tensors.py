import ctypes
import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wgops

X = np.arange(24, dtype=np.int32).reshape(4, 6)


class Exporter:
    """Offers an array by DLPack alone."""

    def __init__(self, array, device_type=1):
        self.array = array
        self.device_type = device_type

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device_type, 0


class BFloat16Exporter(Exporter):
    """As PyTorch exports bfloat16, which NumPy neither writes nor reads."""

    def __dlpack__(self, **options):
        capsule = self.array.view(np.uint16).__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        type_code_offset, bfloat = 20, 4
        ctypes.c_uint8.from_address(address + type_code_offset).value = bfloat
        return capsule


@pytest.mark.parametrize(
    "array",
    [
        X.T,
        X[::-1, ::2],
        np.broadcast_to(X[0], (3, 6)),
        X.astype(">i4"),
        X.astype(">f2").T,
        np.frombuffer(b"\0" + X.tobytes(), np.int32, offset=1),
        X.astype(np.longlong),
        X[:0],
        X[:1, 1],
        X[1, 1],
    ],
)
def test_any_layout_comes_back_equal(array):
    result = np.asarray(wgops.asarray(array))
    assert_array_equal(result, array.astype(array.dtype.name), strict=True)


def test_dlpack():
    assert_array_equal(wgops.transpose(Exporter(X[:, ::2])), X[:, ::2].T)
    with pytest.raises(ValueError, match="must be on the CPU"):
        wgops.transpose(Exporter(X, device_type=2))
    with pytest.raises(TypeError, match="cannot be read by DLPack"):
        wgops.transpose(Exporter(X.astype(">i4")))


def test_bfloat16_by_dlpack():
    x = X.astype(ml_dtypes.bfloat16)[:, ::2]
    assert_array_equal(np.asarray(wgops.transpose(BFloat16Exporter(x))), x.T, strict=True)


def test_ml_dtypes_is_optional():
    script = "import sys; sys.modules['ml_dtypes'] = None; import wgops; assert wgops.tile([1.5], 1)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_chain_reads_nothing_back(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(wgops.Tensor, "__array__", lambda *_, **__: pytest.fail("a Tensor was read"))
        x = wgops.asarray(X.astype(np.float32))
        assert wgops.asarray(x) is x
        y = wgops.resize(wgops.tile(wgops.transpose(x), (2, 1, 1)), scales=(1, 1, 1))
        y = wgops.where(True, wgops.bias_add(y, np.ones(4, np.float32), y), 0)
    assert_array_equal(y, 2 * np.tile(X.T, (2, 1, 1)) + 1)


def test_the_array_may_change_after_the_call():
    x = X.copy()
    y = wgops.transpose(x)
    x[:] = 0
    assert_array_equal(y, X.T)


def test_a_tensor_describes_and_converts_itself():
    x = wgops.asarray(X)
    assert (x.shape, x.ndim, x.size, x.dtype) == (X.shape, X.ndim, X.size, X.dtype)
    assert repr(x) == "wgops.Tensor(shape=(4, 6), dtype=int32)"
    assert_array_equal(np.asarray(x, np.float64), X.astype(np.float64), strict=True)
    assert not wgops.asarray(0)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)


def test_a_call_runs_where_its_tensors_are():
    device = wgops.Device(0)
    there, here = wgops.asarray(X, device=device), wgops.asarray(X)
    assert wgops.where(X > 3, 0, there).device is device
    with pytest.raises(ValueError, match="another Device"):
        wgops.where(True, here, there)
    assert_array_equal(wgops.where(True, wgops.asarray(here, device=device), there), X)
    with pytest.raises(ValueError, match="no adapter matches 'abacus'"):
        wgops.Device("abacus")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_an_error_rather_than_a_hang():
    wgops.asarray(X)
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(wgops.DeviceError, match="spawn"):
        pool.apply_async(wgops.transpose, [X]).get(timeout=30)


def test_a_busy_daemon_thread_does_not_spoil_the_exit():
    script = """
import numpy, threading, wgops
started = threading.Event()
def work():
    while True:
        numpy.asarray(wgops.tile([1], 2))
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_threads_share_the_device():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: np.asarray(wgops.transpose(X + i)), range(100)))
    assert_array_equal(results, [X.T + i for i in range(100)])


@pytest.mark.parametrize("wait", [np.asarray, lambda tensor: tensor.device.wait()])
def test_other_threads_run_during_a_wait(wait):
    x = wgops.asarray(np.zeros((2000, 2000), np.uint8))
    for _ in range(4):
        x = wgops.transpose(x)
    # Small, since NumPy itself may let go of the GIL for a large array.
    x = wgops.resize(x, (2, 2))
    ticks, done = [], threading.Event()

    def tick():
        while not done.is_set():
            ticks.append(None)
            time.sleep(0.0001)

    # With no forced switches, the other thread runs only while this one gives up the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        before = len(ticks)
        wait(x)
        assert len(ticks) > before
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
