"""preprocess_image, against torchvision's recipe as Pillow carries it out."""

import numpy as np
import pytest
from PIL import Image

import wgops

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize(
    ("size", "resized", "corner"),
    [((131, 90), (52, 36), (10, 2)), ((61, 100), (36, 59), (2, 14)), ((20, 21), (36, 37), (2, 2))],
)
def test_it_is_within_a_level_of_pillow(interpolation, size, resized, corner):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8))
    left, top = corner
    want = picture.resize(resized, Image.Resampling[interpolation.upper()]).crop(
        (left, top, left + 32, top + 32)
    )
    got = wgops.preprocess_image(picture, resize_size=36, crop_size=32, interpolation=interpolation)
    assert (got.shape, got.dtype) == ((1, 3, 32, 32), np.float32)
    levels = np.abs((np.asarray(got)[0].transpose(1, 2, 0) * STD + MEAN) * 255 - np.asarray(want))
    assert levels.max() < 1.01
    assert levels.mean() < 0.05


def test_what_is_no_such_image_is_refused():
    with pytest.raises(ValueError, match=r"image is uint8\[8, 8\], but must be uint8 of \(H, W, 3\)"):
        wgops.preprocess_image(np.zeros((8, 8), np.uint8))
    with pytest.raises(ValueError, match="crop_size is 300"):
        wgops.preprocess_image(np.zeros((8, 8, 3), np.uint8), crop_size=300)
