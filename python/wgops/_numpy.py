"""What makes a Tensor act as NumPy's arrays do. Each method is a few operators on the GPU."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from wgops import _arithmetic
from wgops._arithmetic import computable, is_integer
from wgops._host import numpy_dtype

Self = TypeVar("Self", bound="Methods")
Axes: TypeAlias = int | Sequence[int] | None


def _binary(ufunc: np.ufunc, *, swapped: bool = False) -> Callable[[Self, Any], Self]:
    def method(self: Self, other: Any) -> Self:
        result: Self = _arithmetic.apply(self, ufunc, *((other, self) if swapped else (self, other)))
        return result

    return method


def _on_host(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Methods) else value


# These write to their first argument, and refuse a Tensor there.
_WRITERS = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}


def _listed(extents: tuple[Any, ...]) -> list[int]:
    """NumPy takes `f(2, 3)` as well as `f((2, 3))`."""
    return [
        operator.index(extent)
        for extent in (extents[0] if len(extents) == 1 and np.iterable(extents[0]) else extents)
    ]


class Methods(ABC):
    _truth: bool | None = None

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def _call(self: Self, op: str, *inputs: Any, **attributes: Any) -> Self: ...

    def numpy(self) -> NDArray[Any]:
        """Waits for the GPU, and reads it back."""
        return np.asarray(self)

    def item(self) -> Any:
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __bool__(self) -> bool:
        return bool(self.numpy()) if self._truth is None else self._truth

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `array + tensor` comes here, and stays on the GPU unless that would lose float64's digits.
        if method == "__call__" and not options and ufunc in _arithmetic.BINARY and inputs[0] is not self:
            result = NotImplemented if self.dtype == np.float64 else _arithmetic.apply(self, ufunc, *inputs)
            if result is not NotImplemented:
                return result
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(target, Methods) for target in written):
            return NotImplemented
        return getattr(ufunc, method)(
            *map(_on_host, inputs), **{name: _on_host(x) for name, x in options.items()}
        )

    def __array_function__(self, function: Any, _: object, inputs: Any, options: dict[str, Any]) -> Any:
        """NumPy's own functions read a Tensor back, where they would otherwise call its methods."""
        if function not in _WRITERS:
            inputs = (*map(_on_host, inputs[:1]), *inputs[1:])
            options = {name: x if name == "out" else _on_host(x) for name, x in options.items()}
        return getattr(function, "_implementation", function)(*inputs, **options)

    __add__ = _binary(np.add)
    __radd__ = _binary(np.add, swapped=True)
    __sub__ = _binary(np.subtract)
    __rsub__ = _binary(np.subtract, swapped=True)
    __mul__ = _binary(np.multiply)
    __rmul__ = _binary(np.multiply, swapped=True)
    __truediv__ = _binary(np.divide)
    __rtruediv__ = _binary(np.divide, swapped=True)
    __floordiv__ = _binary(np.floor_divide)
    __rfloordiv__ = _binary(np.floor_divide, swapped=True)
    __mod__ = _binary(np.remainder)
    __rmod__ = _binary(np.remainder, swapped=True)
    __pow__ = _binary(np.power)
    __rpow__ = _binary(np.power, swapped=True)
    __matmul__ = _binary(np.matmul)
    __rmatmul__ = _binary(np.matmul, swapped=True)
    __and__ = _binary(np.bitwise_and)
    __rand__ = _binary(np.bitwise_and, swapped=True)
    __or__ = _binary(np.bitwise_or)
    __ror__ = _binary(np.bitwise_or, swapped=True)
    __xor__ = _binary(np.bitwise_xor)
    __rxor__ = _binary(np.bitwise_xor, swapped=True)
    __lt__ = _binary(np.less)
    __le__ = _binary(np.less_equal)
    __gt__ = _binary(np.greater)
    __ge__ = _binary(np.greater_equal)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return self._equality(np.equal, other)

    def __ne__(self, other: object) -> Any:
        return self._equality(np.not_equal, other)

    def _equality(self, ufunc: np.ufunc, other: object) -> Any:
        if not isinstance(other, Methods):
            return _arithmetic.apply(self, ufunc, self, other)
        # `tensor in tensors` asks for the truth of such a result. Where an array has none, identity decides.
        try:
            result = _arithmetic.apply(self, ufunc, self, other)
        except ValueError:
            return NotImplemented
        if math.prod(result.shape) != 1:
            result._truth = (self is other) == (ufunc is np.equal)
        return result

    def __pos__(self: Self) -> Self:
        return self.copy()

    def copy(self: Self) -> Self:
        return self._call("Tile", self, repeats=[1] * len(self.shape))

    def __neg__(self: Self) -> Self:
        x = self._cast(computable(np.negative.resolve_dtypes((self.dtype, None))[1]))
        return 0 - x if x.dtype.kind == "u" else self._call("Neg", x)

    def __abs__(self: Self) -> Self:
        return (
            self.copy() if self.dtype.kind in "bu" else self._call("Abs", self._cast(computable(self.dtype)))
        )

    def __invert__(self: Self) -> Self:
        return self._call("Not" if self.dtype == bool else "BitwiseNot", self)

    def astype(self: Self, dtype: DTypeLike) -> Self:
        result = self._cast(dtype)
        return self.copy() if result is self else result

    def _cast(self: Self, dtype: DTypeLike) -> Self:
        target = numpy_dtype(dtype) if isinstance(dtype, str) else np.dtype(dtype)
        if target == self.dtype:
            return self
        # The GPU converts float64 only to and from other floats. float32 holds narrow integers exactly.
        other = self.dtype if target == np.float64 else target if self.dtype == np.float64 else None
        if other is not None and is_integer(other) and (other.itemsize > 2 or other == target):
            return self._call("Identity", self.numpy().astype(target))
        by_float32 = target == np.float64 and self.dtype.kind in "biu"
        return self._call("Cast", self._cast(np.float32) if by_float32 else self, to=target.name)

    def reshape(self: Self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> Self:
        return self._call("Reshape", self, shape=_listed(shape), allowzero=1)

    def transpose(self: Self, *axes: SupportsIndex | Sequence[SupportsIndex]) -> Self:
        perm = {"perm": normalize_axis_tuple(_listed(axes), len(self.shape))} if axes else {}
        return self._call("Transpose", self, **perm)

    @property
    def T(self: Self) -> Self:
        return self.transpose()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a Tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self: Self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self: Self, key: Any) -> Self:
        """Integers, slices, `...` and None. The result is a copy."""
        ranges, shape = _select(list(key) if isinstance(key, tuple) else [key], self.shape)
        if all(kept == range(extent) for kept, extent in zip(ranges, self.shape, strict=True)):
            return self.copy().reshape(shape)
        ranges = [kept or range(0) for kept in ranges]
        # To Slice, an end of -1 is the last element.
        ends = [kept.stop if kept.stop >= 0 else -(2**63) for kept in ranges]
        steps = [kept.step for kept in ranges]
        return self._call(
            "Slice", self, starts=[kept.start for kept in ranges], ends=ends, steps=steps
        ).reshape(shape)

    def sum(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._widened()._reduce("ReduceSum", axis, keepdims)

    def prod(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._widened()._reduce("ReduceProd", axis, keepdims)

    def mean(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._real()._reduce("ReduceMean", axis, keepdims)

    def var(self: Self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        return self._variance(axis, ddof, keepdims)._cast(self._real_dtype())

    def std(self: Self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Self:
        return self._call("Sqrt", self._variance(axis, ddof, keepdims))._cast(self._real_dtype())

    def max(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._comparable(axis)._reduce("ReduceMax", axis, keepdims)._cast(self.dtype)

    def min(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._comparable(axis)._reduce("ReduceMin", axis, keepdims)._cast(self.dtype)

    def any(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._cast(bool)._reduce("ReduceMax", axis, keepdims)

    def all(self: Self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._cast(bool)._reduce("ReduceMin", axis, keepdims)

    def argmax(self: Self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return self._position("ArgMax", axis, keepdims)

    def argmin(self: Self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return self._position("ArgMin", axis, keepdims)

    def _axes(self, axis: Axes) -> tuple[int, ...]:
        rank = len(self.shape)
        return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)

    def _reduce(self: Self, op: str, axis: Axes, keepdims: bool) -> Self:
        return self._call(op, self, axes=self._axes(axis), keepdims=int(keepdims), noop_with_empty_axes=1)

    def _widened(self: Self) -> Self:
        """NumPy sums narrow integers in 64 bits."""
        return self._cast(
            {"b": "int64", "i": "int64", "u": "uint64"}.get(self.dtype.kind, computable(self.dtype))
        )

    def _real_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32) if self.dtype.kind in "biu" else computable(self.dtype)

    def _real(self: Self) -> Self:
        return self._cast(self._real_dtype())

    def _variance(self: Self, axis: Axes, ddof: int, keepdims: bool) -> Self:
        x = self._cast(np.float32)
        deviations = x - x.mean(axis, keepdims=True)
        count = math.prod(self.shape[i] for i in self._axes(axis))
        return (deviations * deviations).sum(axis, keepdims=keepdims) / max(count - ddof, 0)

    def _comparable(self: Self, axis: Axes) -> Self:
        if 0 in (self.shape[i] for i in self._axes(axis)):
            raise ValueError(f"a Tensor of shape {self.shape} has no elements to compare along {axis=}")
        return self._cast(np.uint8 if self.dtype == bool else computable(self.dtype))

    def _position(self: Self, op: str, axis: int | None, keepdims: bool) -> Self:
        x = self._comparable(axis)
        if axis is not None:
            return self._call(op, x, axis=normalize_axis_index(axis, len(self.shape)), keepdims=int(keepdims))
        return self._call(op, x.reshape(-1)).reshape((1,) * len(self.shape) if keepdims else ())


def _select(items: list[Any], extents: tuple[int, ...]) -> tuple[list[range], list[int]]:
    """What an index keeps of each axis, and the shape of its result."""
    count = sum(item is not None and item is not Ellipsis for item in items)
    dots = [i for i, item in enumerate(items) if item is Ellipsis] or [len(items)]
    if count > len(extents) or len(dots) > 1:
        raise IndexError(f"too many indices for a Tensor of shape {extents}")
    items[dots[0] : dots[0] + 1] = [slice(None)] * (len(extents) - count)
    ranges: list[range] = []
    shape: list[int] = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        whole = range(extents[len(ranges)])
        if isinstance(item, slice):
            ranges.append(whole[item])
            shape.append(len(ranges[-1]))
        elif not isinstance(item, int | np.integer) or isinstance(item, bool):
            raise IndexError(
                "a Tensor takes integers, slices, ... and None. For a list or a mask, call Gather or Compress"
            )
        elif not -len(whole) <= int(item) < len(whole):
            raise IndexError(f"index {item} is out of range for axis {len(ranges)} of {len(whole)} elements")
        else:
            ranges.append(range(whole[item], whole[item] + 1))
    return ranges, shape
