from collections.abc import Sequence
from typing import Literal

import numpy as np

from wgops._arguments import floats, integers
from wgops._device import Device
from wgops._operators import call, resize, transpose
from wgops._tensor import Tensor, TensorLike, asarray, with_rank

_MODES: dict[str, Literal["linear", "cubic"]] = {"bilinear": "linear", "bicubic": "cubic"}


def preprocess_image(
    image: TensorLike,
    *,
    resize_size: int = 256,
    crop_size: int = 224,
    interpolation: Literal["bilinear", "bicubic"] = "bilinear",
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    device: Device | None = None,
) -> Tensor:
    """torchvision's Resize, CenterCrop, ToTensor and Normalize of a Pillow image, on the GPU.

    Takes uint8 of (H, W, C) or (N, H, W, C), and gives float32 of (N, C, crop_size, crop_size).
    """
    side, crop = integers([resize_size, crop_size], "preprocess_image: resize_size and crop_size")
    means, deviations = floats(mean, "preprocess_image: mean"), floats(std, "preprocess_image: std")
    if interpolation not in _MODES:
        raise ValueError(f"preprocess_image: interpolation is {interpolation!r}, but must be in {[*_MODES]}")
    if not 0 < crop <= side:
        raise ValueError(f"preprocess_image: crop_size is {crop}, but must be from 1 to resize_size, {side}")
    if len(deviations) != len(means) or 0 in deviations:
        raise ValueError(f"preprocess_image: std is {std}, but must be {len(means)} numbers, none of them 0")
    given = asarray(image, device=device)
    if given.dtype != np.uint8 or given.ndim not in (3, 4) or given.shape[-1] != len(means) or not given.size:
        raise ValueError(
            f"preprocess_image: image is {given.dtype}{list(given.shape)}, but must be uint8 of "
            f"(H, W, {len(means)}) or (N, H, W, {len(means)}), and not empty"
        )

    pixels = with_rank(given, 4)
    shorter = min(pixels.shape[1:3])
    # Pillow filters rows and then columns, and rounds to 8 bits after each.
    for axis in (2, 1):
        length = side * pixels.shape[axis] // shorter
        pixels = resize(
            pixels,
            length,
            axes=axis,
            mode=_MODES[interpolation],
            antialias=True,
            exclude_outside=True,
            cubic_coeff_a=-0.5,
        )
        start = round((length - crop) / 2)
        pixels = call("Slice", pixels, starts=[start], ends=[start + crop], axes=[axis])

    planes = call("Cast", transpose(pixels, (0, 3, 1, 2)), to="float32")
    centre, spread = (255 * np.array([means, deviations])).astype(np.float32)[..., None, None]
    normalised: Tensor = call("Div", call("Sub", planes, centre), spread)
    return normalised
