from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wgops import _core, _numpy
from wgops._device import Device, default_device
from wgops._host import SupportsDLPack, as_bytes, numpy_dtype, to_dense, to_numpy


class Tensor(_numpy.Methods):
    """An array on the GPU, with NumPy's arithmetic. `asarray` makes one, and `numpy()` reads it back."""

    def __init__(self, handle: _core.Tensor, device: Device) -> None:
        if not isinstance(handle, _core.Tensor):
            raise TypeError("use wgops.asarray to make a Tensor")
        self._handle = handle
        self._device = device

    @property
    def device(self) -> Device:
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._handle.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a wgops.Tensor is on the GPU, and cannot be read without a copy")
        self._device._check_process()
        array = np.empty(self.shape, self.dtype)
        self._handle.read_into(as_bytes(array))
        return array if dtype is None else array.astype(dtype, copy=False)

    def _call(self, op: str, *inputs: Any, **attributes: Any) -> Tensor:
        return run(op, inputs, attributes, self._device)[0]

    def __repr__(self) -> str:
        return f"wgops.Tensor(shape={self.shape}, dtype={self.dtype})"


TensorLike: TypeAlias = Tensor | ArrayLike | SupportsDLPack
Operand: TypeAlias = Tensor | NDArray[Any]


def asarray(x: TensorLike, *, device: Device | None = None) -> Tensor:
    """Copies `x` to the GPU, to use it in several calls. A Tensor that is there already is returned as is."""
    if device is not None and not isinstance(device, Device):
        raise TypeError(f"device is {device!r}, but must be a wgops.Device")
    if isinstance(x, Tensor) and device in (None, x.device):
        return x
    array = to_numpy(x, "x")
    return _upload(array, device or default_device())


def operand(value: TensorLike, name: str) -> Operand:
    return value if isinstance(value, Tensor) else to_numpy(value, name)


def with_rank(x: Operand, rank: int) -> Operand:
    """Puts axes of length 1 in front, with no copy."""
    if rank <= x.ndim:
        return x
    shape = (1,) * (rank - x.ndim) + x.shape
    return (
        run("Reshape", [x], {"shape": shape, "allowzero": 1})[0]
        if isinstance(x, Tensor)
        else x.reshape(shape)
    )


def run(
    op: str,
    inputs: Sequence[Operand],
    attributes: Mapping[str, float | str | Sequence[float]],
    device: Device | None = None,
) -> list[Tensor]:
    """Runs on `device`, or else on that of the first Tensor among `inputs`."""
    device = device or next((x.device for x in inputs if isinstance(x, Tensor)), None) or default_device()
    device._check_process()
    tensors = [x if isinstance(x, Tensor) else _upload(x, device) for x in inputs]
    results = device._handle.call(op, [x._handle for x in tensors], attributes, [])
    return [Tensor(result, device) for result in results]


def copy_into(target: Tensor, source: Operand, name: str) -> None:
    if (target.dtype, target.shape) != (source.dtype, source.shape):
        raise ValueError(
            f"{name} is {target.dtype}{list(target.shape)}, but gets {source.dtype}{list(source.shape)}"
        )
    on_device = asarray(source, device=target.device)
    target.device._handle.call("Identity", [on_device._handle], {}, [target._handle])


def _upload(array: NDArray[Any], device: Device) -> Tensor:
    device._check_process()
    dense = to_dense(array)
    return Tensor(device._handle.upload(as_bytes(dense), dense.dtype.name, dense.shape), device)
