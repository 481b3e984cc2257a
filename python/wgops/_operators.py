from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from wgops import _core
from wgops._arguments import (
    Floats,
    Integers,
    attributes_of,
    floats,
    integers,
    is_plain,
    promoted,
    readings,
    scalar_attribute,
)
from wgops._device import Device
from wgops._tensor import Tensor, TensorLike, operand, run, with_rank


def operators() -> list[str]:
    """The ids of all operators, such as `ai.onnx.Add`."""
    return _core.operators()


def call(op: str, /, *inputs: TensorLike | None, device: Device | None = None, **attributes: Any) -> Any:
    """Any operator by name, with ONNX's own rules. Returns a Tensor, or a list for Split or `num_outputs`.

    Inputs are in ONNX's order, and None leaves one out. Python's numbers take the dtype that is needed.
    """
    values: list[Any] = list(inputs)
    if _core.has_repeated_inputs(op):
        if len(values) == 1 and isinstance(values[0], list | tuple) and not is_plain(values[0]):
            values = list(values[0])
    else:
        on_host = dict(enumerate(_core.host_operands(op)))
        for position, value in enumerate(inputs):
            if (name := on_host.get(position)) and value is not None:
                if attributes.get(name) is not None:
                    raise ValueError(f"{op}: {name} is given twice")
                attributes[name] = value
        values = [value for position, value in enumerate(inputs) if not on_host.get(position)]
    while values and values[-1] is None:
        values.pop()
    converted = attributes_of(op, attributes)
    *others, last = readings(op, values)
    for operands in others:
        with suppress(ValueError):
            return _results(op, run(op, operands, converted, device))
    return _results(op, run(op, last, converted, device))


def _results(op: str, outputs: list[Tensor]) -> Any:
    return outputs if len(outputs) > 1 or _core.has_several_outputs(op) else outputs[0]


def transpose(x: TensorLike, perm: Integers | None = None) -> Tensor:
    """As `numpy.transpose`: axis `i` of the result is axis `perm[i]` of `x`. The default reverses them."""
    x = operand(x, "Transpose: x")
    if perm is None:
        return run("Transpose", [x], {})[0]
    axes = [axis + x.ndim if -x.ndim <= axis < 0 else axis for axis in integers(perm, "Transpose: perm")]
    return run("Transpose", [x], {"perm": axes})[0]


def tile(x: TensorLike, reps: Integers) -> Tensor:
    """As `numpy.tile`: the shorter of `reps` and the shape of `x` gets ones in front."""
    if reps is None:
        raise TypeError("Tile: reps is None, but must be integers")
    repeats = integers(reps, "Tile: reps")
    x = with_rank(operand(x, "Tile: x"), len(repeats))
    return run("Tile", [x], {"repeats": [1] * (x.ndim - len(repeats)) + repeats})[0]


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """As `numpy.where`, but a Tensor is never converted: it must have the dtype that its place needs."""
    condition = operand(condition, "Where: condition")
    if not isinstance(condition, Tensor):
        condition = condition.astype(bool, copy=False)
    return run("Where", [condition, *promoted("Where", x=x, y=y)], {})[0]


def bias_add(x: TensorLike, bias: TensorLike, skip: TensorLike) -> Tensor:
    """`x + bias + skip`, with `bias` along the last axis, summed in float32 and rounded once."""
    inputs = [operand(x, "BiasAdd: x"), operand(bias, "BiasAdd: bias"), operand(skip, "BiasAdd: skip")]
    return run("BiasAdd", inputs, {})[0]


def resize(
    x: TensorLike,
    sizes: Integers | None = None,
    *,
    scales: Floats | None = None,
    axes: Integers | None = None,
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    antialias: bool = False,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    roi: Floats | None = None,
    extrapolation_value: float = 0.0,
    integer_rounding: Literal["half_to_even", "truncate"] = "half_to_even",
) -> Tensor:
    """ONNX's Resize. Give `sizes` or `scales`: one value for each of `axes`, which by default are all."""
    scalars = {
        "mode": mode,
        "antialias": antialias,
        "coordinate_transformation_mode": coordinate_transformation_mode,
        "nearest_mode": nearest_mode,
        "cubic_coeff_a": cubic_coeff_a,
        "exclude_outside": exclude_outside,
        "keep_aspect_ratio_policy": keep_aspect_ratio_policy,
        "extrapolation_value": extrapolation_value,
        "integer_rounding": integer_rounding,
    }
    attributes: dict[str, float | str | Sequence[float]] = {
        "sizes": integers(sizes, "Resize: sizes"),
        "scales": floats(scales, "Resize: scales"),
        "axes": integers(axes, "Resize: axes"),
        "roi": floats(roi, "Resize: roi"),
        **{name: scalar_attribute(value, f"Resize: {name}") for name, value in scalars.items()},
    }
    return run("Resize", [operand(x, "Resize: x")], attributes)[0]
