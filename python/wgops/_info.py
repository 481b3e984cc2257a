from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output. A word in `shape` is a symbol, and None is anything that is not declared."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None
    has_default: bool


@dataclass(frozen=True)
class ModelInfo:
    """What a model takes, gives and needs. `operators` counts the nodes of each."""

    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    opsets: dict[str, int]
    weight_bytes: int
    operators: dict[str, int]
    lacking: list[str]
    notices: list[str]


def parse_info(text: str | bytes) -> ModelInfo:
    info = json.loads(text)
    return ModelInfo(
        inputs=[_value(value) for value in info["inputs"]],
        outputs=[_value(value) for value in info["outputs"]],
        opsets=info["opsets"],
        weight_bytes=info["weight_bytes"],
        operators=info["operators"],
        lacking=info["lacking"],
        notices=info["notices"],
    )


def _value(value: dict[str, Any]) -> ValueInfo:
    extents = value["shape"]
    shape = None if extents is None else tuple(None if extent == "" else extent for extent in extents)
    return ValueInfo(value["name"], value["dtype"], shape, value["has_default"])
