"""NumPy's habits for arguments, where ONNX is stricter."""

import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypeGuard

import numpy as np

from wgops._tensor import Operand, Tensor, TensorLike, operand

Integers: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Floats: TypeAlias = SupportsFloat | Iterable[SupportsFloat]


def integers(value: Integers | None, name: str) -> list[int]:
    try:
        items = [operator.index(item) for item in _items(value)]
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be integers") from None
    if any(not -(2**63) <= item < 2**63 for item in items):
        raise ValueError(f"{name} is {value!r}, but must fit int64")
    return items


def floats(value: Floats | None, name: str) -> list[float]:
    items = _items(value)
    if not all(isinstance(item, numbers.Real) for item in items):
        raise TypeError(f"{name} is {value!r}, but must be numbers")
    return [float(item) for item in items]


def scalar_attribute(value: object, name: str) -> float | str:
    if isinstance(value, str):
        return value
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"{name} is {value!r}, but must be a number or a word")
    return float(value)


def attributes_of(op: str, values: Mapping[str, Any]) -> dict[str, float | str | Sequence[float]]:
    """Whole numbers stay whole, and a dtype becomes its name. None counts as absent."""
    return {name: _attribute(value, f"{op}: {name}") for name, value in values.items() if value is not None}


def _attribute(value: Any, name: str) -> float | str | Sequence[float]:
    if isinstance(value, str):
        return value
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    items = _items(value)
    if all(isinstance(item, numbers.Integral | np.bool_) for item in items):
        if any(2**63 <= int(item) < 2**64 for item in items):
            return " ".join(map(str, items))  # as uint64 is given
        converted: Sequence[float] = integers([int(item) for item in items], name)
    else:
        converted = floats(items, name)
    is_list = len(value.shape) > 0 if isinstance(value, np.ndarray | Tensor) else isinstance(value, Iterable)
    return converted if is_list else converted[0]


def promoted(op: str, **values: TensorLike) -> list[Operand]:
    """The values in NumPy's common dtype, to which a Python scalar adds only its kind."""
    scalars = {name: value for name, value in values.items() if _is_python_scalar(value)}
    arrays = {name: operand(value, f"{op}: {name}") for name, value in values.items() if name not in scalars}
    dtypes = [array.dtype for array in arrays.values()]
    # ml_dtypes would widen bfloat16 for a Python float.
    all_bfloat16 = {dtype.name for dtype in dtypes} == {"bfloat16"}
    common = dtypes[0] if all_bfloat16 else np.result_type(*dtypes, *scalars.values())
    return [_converted(arrays.get(name, value), common, f"{op}: {name}") for name, value in values.items()]


def is_plain(value: object) -> bool:
    """Whether it holds only Python's own numbers, and so has no dtype of its own."""
    return all(map(is_plain, value)) if isinstance(value, list | tuple) else _is_python_scalar(value)


def readings(op: str, values: Sequence[Any]) -> list[list[Operand]]:
    """The operands with Python's numbers as NumPy reads them, then with its floats, and then with its
    integers too, in the dtype of the first operand that has one. None stands for one that is left out."""
    first = [
        np.empty(0, np.float32) if value is None else operand(value, f"{op}: input {i}")
        for i, value in enumerate(values)
    ]
    plain = [i for i, value in enumerate(values) if is_plain(value)]
    dtypes = [
        x.dtype for i, x in enumerate(first) if i not in plain and values[i] is not None and x.dtype != bool
    ]
    floats = [dtype for dtype in dtypes if dtype.kind not in "iu"]
    all_readings = [first]
    real = floats[0] if floats else np.dtype(np.float32)
    has_floats = any(first[i].dtype.kind == "f" for i in plain)
    for kind, dtype in (("f", real), ("i", dtypes[0] if dtypes else real if has_floats else None)):
        changing = [i for i in plain if dtype and first[i].dtype.kind == kind and first[i].dtype != dtype]
        # A number that does not fit is an index, or else the operator's to refuse.
        with suppress(OverflowError):
            reading = [
                np.asarray(values[i], dtype) if i in changing else x for i, x in enumerate(all_readings[-1])
            ]
            all_readings += [reading] if changing else []
    return all_readings


def _is_python_scalar(value: object) -> TypeGuard[float]:
    # Not isinstance: numpy.float64 is a float, but has a dtype.
    return type(value) in (bool, int, float)


def _converted(value: TensorLike, dtype: np.dtype[Any], name: str) -> Operand:
    if isinstance(value, Tensor):
        if value.dtype != dtype:
            raise TypeError(f"{name} is a Tensor of {value.dtype}, and cannot be promoted to {dtype}")
        return value
    try:
        return operand(np.asarray(value, dtype=dtype), name)
    except OverflowError:
        raise ValueError(f"{name} is {value!r}, which {dtype} cannot hold") from None


def _items(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray | Tensor):
        value = np.asarray(value).tolist()
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) else [value]
