#!/usr/bin/env python3
"""Compares the recipes of docs/resize.md with Pillow, OpenCV and PyTorch, which must be installed.

tools/resize_recipes.py cases > cases/test/resize_recipes.json   their outputs, as test cases
tools/resize_recipes.py measure ./run                            the table of docs/resize.md
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import numpy.typing as npt
import PIL
import torch
from PIL import Image

Array = npt.NDArray[Any]
Size = tuple[int, int]
Attributes = dict[str, str | float]
Peer = Callable[[Array, Size], Array]

# One axis grows and the other shrinks.
CASE_SIZES: tuple[Size, Size] = ((7, 11), (9, 5))
MEASURED_SIZES: list[tuple[Size, Size]] = [
    ((480, 640), (224, 224)),
    ((333, 517), (701, 1013)),
    ((1080, 1920), (540, 960)),
]


@dataclass(frozen=True)
class Recipe:
    name: str
    peer: Peer
    attributes: Attributes
    dtypes: tuple[str, ...] = ("float32", "uint8")


def pillow(resample: Image.Resampling) -> Peer:
    return lambda x, size: np.asarray(Image.fromarray(x).resize(size[::-1], resample))


def opencv(interpolation: int) -> Peer:
    return lambda x, size: cv2.resize(x, size[::-1], interpolation=interpolation)


def pytorch(mode: str, **options: Any) -> Peer:
    def resize(x: Array, size: Size) -> Array:
        y = torch.nn.functional.interpolate(torch.from_numpy(x)[None, None], size, mode=mode, **options)
        return np.asarray(y[0, 0])

    return resize


LINEAR: Attributes = {"mode": "linear"}
CUBIC: Attributes = {"mode": "cubic"}
SMOOTH_LINEAR: Attributes = LINEAR | {"antialias": 1, "exclude_outside": 1}
SMOOTH_CUBIC: Attributes = SMOOTH_LINEAR | CUBIC | {"cubic_coeff_a": -0.5}
CORNERS: Attributes = {"coordinate_transformation_mode": "align_corners"}
NEAREST_CENTRE: Attributes = {"nearest_mode": "round_prefer_ceil"}
NEAREST_FLOOR: Attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
FLOAT = ("float32",)

RECIPES = [
    Recipe("pillow_nearest", pillow(Image.Resampling.NEAREST), NEAREST_CENTRE, FLOAT),
    Recipe("pillow_bilinear", pillow(Image.Resampling.BILINEAR), SMOOTH_LINEAR),
    Recipe("pillow_bicubic", pillow(Image.Resampling.BICUBIC), SMOOTH_CUBIC),
    Recipe("opencv_nearest", opencv(cv2.INTER_NEAREST), NEAREST_FLOOR, FLOAT),
    Recipe("opencv_linear", opencv(cv2.INTER_LINEAR), LINEAR),
    Recipe("opencv_cubic", opencv(cv2.INTER_CUBIC), CUBIC),
    Recipe("pytorch_nearest", pytorch("nearest"), NEAREST_FLOOR, FLOAT),
    Recipe("pytorch_nearest_exact", pytorch("nearest-exact"), NEAREST_CENTRE, FLOAT),
    Recipe("pytorch_bilinear", pytorch("bilinear"), LINEAR, FLOAT),
    Recipe("pytorch_bicubic", pytorch("bicubic"), CUBIC, FLOAT),
    Recipe("pytorch_bilinear_corners", pytorch("bilinear", align_corners=True), LINEAR | CORNERS, FLOAT),
    Recipe("pytorch_bicubic_corners", pytorch("bicubic", align_corners=True), CUBIC | CORNERS, FLOAT),
    Recipe("pytorch_bilinear_antialias", pytorch("bilinear", antialias=True), SMOOTH_LINEAR, FLOAT),
    Recipe("pytorch_bicubic_antialias", pytorch("bicubic", antialias=True), SMOOTH_CUBIC, FLOAT),
]


def noise(size: Size, dtype: str, low: int = 0, high: int = 256) -> Array:
    return np.random.default_rng(1).integers(low, high, size).astype(dtype)


def tensor(x: Array, values: object) -> dict[str, object]:
    return {"dtype": x.dtype.name, "shape": x.shape, "data": {"kind": "values", "values": values}}


def make_cases(x: Array, size: Size) -> Iterator[dict[str, object]]:
    for recipe in RECIPES:
        for dtype in recipe.dtypes:
            y = recipe.peer(x.astype(dtype), size)
            values = [round(value, 5) for value in y.ravel().tolist()]
            yield {
                "name": f"{recipe.name}_{dtype}",
                "attrs": recipe.attributes,
                "inputs": {"x": tensor(x.astype(dtype), {"$ref": "#/fixtureArrays/image"})},
                "outputs": {"y": tensor(y, values) | {"tolerance": 1 if dtype == "uint8" else 5e-4}},
            }


def print_cases() -> None:
    # Away from 0 and 255, since Pillow clips a cubic's overshoot between its two passes.
    x = noise(CASE_SIZES[0], "uint8", 32, 224)
    versions = f"Pillow {PIL.__version__}, OpenCV {cv2.__version__} and PyTorch {torch.__version__}"
    head = {
        "op": "ai.onnx.Resize",
        "provenance": {"notes": f"Written by tools/resize_recipes.py with {versions}."},
        "fixtureArrays": {"image": x.ravel().tolist()},
    }
    members = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    cases = ",\n".join(f"    {json.dumps(case)}" for case in make_cases(x, CASE_SIZES[1]))
    print(f'{{\n{members}  "cases": [\n{cases}\n  ]\n}}')


def run_wgops(command: str, x: Array, size: Size, attributes: Attributes) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "x.npy"), Path(folder, "y.npy")
        np.save(source, x)
        arguments = [command, "run", "Resize", "-i", f"x={source}", "-o", f"y={result}"]
        for name, value in (attributes | {"sizes": json.dumps(size)}).items():
            arguments += ["-a", f"{name}={value}"]
        subprocess.run(arguments, check=True)
        return np.asarray(np.load(result))


def differences(command: str, recipe: Recipe, dtype: str, before: Size, after: Size) -> Array:
    x = noise(before, dtype)
    ours = run_wgops(command, x, after, recipe.attributes)
    return np.asarray(np.abs(ours.astype(float) - recipe.peer(x, after)))


def print_differences(command: str) -> None:
    print("| recipe | dtype | largest difference | worst share off by over 0.5 | at |\n|---|---|---|---|---|")
    for recipe in RECIPES:
        for dtype in recipe.dtypes:
            found = {sizes: differences(command, recipe, dtype, *sizes) for sizes in MEASURED_SIZES}
            largest = max(difference.max() for difference in found.values())
            share, (before, after) = max((np.mean(found[sizes] > 0.5), sizes) for sizes in found)
            place = "{}x{} to {}x{}".format(*before, *after) if share > 0 else ""
            print(f"| {recipe.name} | {dtype} | {largest:.2g} | {share:.2%} | {place} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("cases")
    commands.add_parser("measure").add_argument("wgops", help="the wgops command")
    arguments = parser.parse_args()
    if arguments.command == "cases":
        print_cases()
    else:
        print_differences(arguments.wgops)


if __name__ == "__main__":
    main()
