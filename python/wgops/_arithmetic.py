"""NumPy's operators of two operands, in terms of ONNX's."""

from typing import Any

import numpy as np

from wgops._host import to_numpy

BINARY = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.floor_divide: "Div",
    np.remainder: "Mod",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.bitwise_and: "BitwiseAnd",
    np.bitwise_or: "BitwiseOr",
    np.bitwise_xor: "BitwiseXor",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal",
    np.not_equal: "Equal",
}
_COMPARISONS = {"Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}
_ON_BOOLS = {"Add": "Or", "Mul": "And", "BitwiseAnd": "And", "BitwiseOr": "Or", "BitwiseXor": "Xor"}


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def computable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """WebGPU has no float64 arithmetic."""
    return np.dtype(np.float32) if dtype == np.float64 else dtype


def apply(tensor: Any, ufunc: np.ufunc, *values: Any) -> Any:
    """Runs where `tensor` is, which is one of the two values."""
    try:
        operands = [
            x if isinstance(x, type(tensor)) or type(x) in (int, float) else to_numpy(x, "") for x in values
        ]
    except TypeError:
        return NotImplemented
    op = BINARY[ufunc]
    if op in _COMPARISONS and any(getattr(x, "dtype", None) == np.uint64 for x in operands):
        for i, x in enumerate(operands):
            if x < 0 if type(x) is int else getattr(x, "dtype", np.dtype(float)).kind == "i":
                return _compare_with_signed(tensor, ufunc, operands, i)
    dtype, result = _dtypes(ufunc, operands)
    if dtype.kind == "b" and op in _ON_BOOLS:
        op = _ON_BOOLS[op]
    elif dtype.kind == "b" or (op == "MatMul" and is_integer(dtype) and dtype.itemsize < 4):
        dtype = np.dtype(np.int32)
    a, b = (x._cast(dtype) if isinstance(x, type(tensor)) else np.asarray(x, dtype) for x in operands)
    if ufunc is np.floor_divide:
        return _floor_divide(tensor, a, b)
    computed = tensor._call(op, a, b)
    return ~computed if ufunc is np.not_equal else computed._cast(result)


def _dtypes(ufunc: np.ufunc, operands: list[Any]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The one to compute in, and the result's. Python's numbers add only their kind."""
    kinds = [getattr(x, "dtype", type(x)) for x in operands]
    compares = BINARY[ufunc] in _COMPARISONS
    # ml_dtypes would widen bfloat16 for a Python float.
    if {kind.name for kind in kinds if isinstance(kind, np.dtype)} == {"bfloat16"}:
        dtype = next(kind for kind in kinds if isinstance(kind, np.dtype))
        return dtype, np.dtype(bool) if compares else dtype
    first, _, result = ufunc.resolve_dtypes((*kinds, None))
    dtype = computable(first)
    # Any integer may be compared with a narrow one.
    if (
        compares
        and is_integer(dtype)
        and any(type(x) is int and not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in operands)
    ):
        dtype = np.dtype(np.int64)
    return dtype, computable(result)


def _compare_with_signed(tensor: Any, ufunc: np.ufunc, operands: list[Any], position: int) -> Any:
    """No dtype holds both uint64 and a negative number."""
    signed = operands[position] if hasattr(operands[position], "dtype") else np.int64(-1)
    operands[position] = signed.astype(np.uint64)
    result = apply(tensor, ufunc, *operands)
    return (
        result | (signed < 0) if ufunc(*((-1, 0) if position == 0 else (0, -1))) else result & (signed >= 0)
    )


def _floor_divide(tensor: Any, a: Any, b: Any) -> Any:
    quotient, remainder = tensor._call("Div", a, b), tensor._call("Mod", a, b)
    if is_integer(quotient.dtype):
        return quotient - (remainder != tensor._call("Mod", a, b, fmod=1))
    # Flooring the rounded quotient would give 10 for 1 // 0.1.
    whole = tensor._call("Round", (a - remainder) / b)
    return tensor._call("Where", tensor._call("IsNaN", whole), quotient, whole)
