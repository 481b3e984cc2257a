"""The command's pictures, against Pillow."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 14, 4), np.uint8)


def run(*arguments, status=0):
    result = subprocess.run(
        [sys.executable, "-m", "wgops", "run", *arguments], capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result.stderr


def copied(source, target, status=0):
    return run("Identity", "-i", f"x={source}", "-o", f"y={target}", status=status)


@pytest.mark.parametrize(
    ("mode", "read_as"), [("1", "L"), ("L", "L"), ("LA", "LA"), ("P", "RGB"), ("RGBA", "RGBA")]
)
def test_a_png_keeps_its_samples(tmp_path, mode, read_as):
    picture = Image.fromarray(PIXELS).convert("RGB" if mode == "P" else "RGBA").convert(mode)
    picture.save(tmp_path / "in.png")
    copied(tmp_path / "in.png", tmp_path / "out.PNG")
    assert np.array_equal(Image.open(tmp_path / "out.PNG"), picture.convert(read_as))


def test_sixteen_bits_survive(tmp_path):
    samples = PIXELS.view(np.uint16)[..., 0]
    Image.fromarray(samples).save(tmp_path / "in.png")
    copied(tmp_path / "in.png", tmp_path / "out.npy")
    copied(tmp_path / "out.npy", tmp_path / "out.png")
    assert np.array_equal(np.load(tmp_path / "out.npy")[..., 0], samples)
    assert np.array_equal(Image.open(tmp_path / "out.png"), samples)


@pytest.mark.parametrize(("name", "orientation"), [*(("in.jpg", n) for n in range(1, 9)), ("in.png", 6)])
def test_a_photo_is_turned_upright(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS[..., :3]).save(tmp_path / name, exif=exif, progressive=orientation % 2 == 0)
    copied(tmp_path / name, tmp_path / "out.npy")
    assert np.array_equal(np.load(tmp_path / "out.npy"), ImageOps.exif_transpose(Image.open(tmp_path / name)))


@pytest.mark.parametrize("name", ["in.png", "in.jpg"])
def test_a_truncated_picture_is_refused(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(PIXELS[..., :3]).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    message = copied(path, tmp_path / "out.png", status=2)
    assert name in message
    assert "truncated" in message
    assert not (tmp_path / "out.png").exists()


def test_what_is_no_picture_is_refused_by_name(tmp_path):
    np.save(tmp_path / "floats.npy", np.zeros((4, 4), np.float32))
    Image.fromarray(PIXELS).convert("CMYK").save(tmp_path / "print.jpg")
    Image.fromarray(PIXELS).save(tmp_path / "other.jpg", format="TIFF")
    assert "float32[4, 4], but a PNG holds" in copied(tmp_path / "floats.npy", tmp_path / "out.png", status=2)
    assert "written as .png" in copied(tmp_path / "floats.npy", tmp_path / "out.jpg", status=2)
    assert "CMYK" in copied(tmp_path / "print.jpg", tmp_path / "out.png", status=2)
    assert "neither PNG nor JPEG" in copied(tmp_path / "other.jpg", tmp_path / "out.png", status=2)
