"""Data on the host, as NumPy arrays of a dtype that wgops has."""

from importlib import import_module
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wgops import _core

_DTYPES = (
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
    "bfloat16",
)
# DLPack's device types that the CPU can read: its own memory, and CUDA's and ROCm's pinned memory.
_HOST_MEMORY = (1, 3, 11)


@runtime_checkable
class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            import_module("ml_dtypes")
        except ImportError:
            raise TypeError("bfloat16 needs the package ml_dtypes") from None
    return np.dtype(name)


def to_numpy(value: ArrayLike | SupportsDLPack, name: str) -> NDArray[Any]:
    """Copies nothing that is an array already. `name` is for messages."""
    if not isinstance(value, np.ndarray | np.generic) and isinstance(value, SupportsDLPack):
        array = _from_dlpack(value, name)
    else:
        array = np.asarray(value)
    if array.dtype.name not in _DTYPES:
        raise TypeError(f"{name} has dtype {array.dtype}, but must have one of {', '.join(_DTYPES)}")
    return array


def to_dense(array: NDArray[Any]) -> NDArray[Any]:
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.asarray(array, dtype=native, order="C")


def as_bytes(dense: NDArray[Any]) -> NDArray[np.uint8]:
    return dense.reshape(-1).view(np.uint8)


def _from_dlpack(value: SupportsDLPack, name: str) -> NDArray[Any]:
    device_type = value.__dlpack_device__()[0]
    if device_type not in _HOST_MEMORY:
        raise ValueError(f"{name} is on a device of DLPack's type {int(device_type)}, but must be on the CPU")
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        bits = _core.bfloat16_bits(value)
        if bits is None:
            raise TypeError(f"{name} cannot be read by DLPack: {error}") from error
        return bits.view(numpy_dtype("bfloat16"))
