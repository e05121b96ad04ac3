"""Pictures as cameras and browsers save them, against Pillow."""

import io

import numpy as np
import pytest
from command_line import (
    MODEL,
    as_the_model_gets_it,
    encoded,
    error_of,
    saved,
)
from PIL import Image, ImageOps


def gradient(mode: str) -> Image.Image:
    """A smooth picture of 24 by 16 pixels that no turn or mirror leaves the same."""
    y, x = np.mgrid[:16, :24]
    return Image.fromarray(np.dstack([8 * x, 12 * y, 4 * (x + y)]).astype(np.uint8)).convert(mode)


def assert_shows(contents: bytes, expected: Image.Image, tolerance: int) -> None:
    shape = [1, expected.height, expected.width, 3]
    pixels = as_the_model_gets_it(contents, shape, "--pixel-range", "0,255")[0]
    assert np.abs(pixels - np.asarray(expected.convert("RGB"))).max() <= tolerance


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        *(("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *(("BMP", mode) for mode in ("RGB", "L", "P", "1")),
        *(("WEBP", mode) for mode in ("RGB", "RGBA", "L")),
        *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
    ],
)
def test_picture_modes(form: str, mode: str) -> None:
    contents = encoded(gradient(mode), form)
    assert_shows(contents, Image.open(io.BytesIO(contents)), 4 if form == "JPEG" else 0)


def test_progressive_and_16_bit_pictures() -> None:
    assert_shows(encoded(gradient("RGB"), "JPEG", progressive=True, quality=99), gradient("RGB"), 9)
    deep = Image.fromarray(np.asarray(gradient("L")).astype(np.uint16) * 257)
    assert_shows(encoded(deep, "PNG"), gradient("L"), 0)


@pytest.mark.parametrize(
    ("form", "code"),
    [*(("JPEG", code) for code in range(1, 9)), ("PNG", 6), ("WEBP", 5), ("WEBP", 8)],
)
def test_exif_orientation(form: str, code: int) -> None:
    exif = Image.Exif()
    exif[0x112] = code
    exif.endian = "<" if code % 2 else ">"
    contents = encoded(gradient("RGB"), form, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
    assert upright is not None
    assert_shows(contents, upright, 4)


@pytest.mark.parametrize("seed", range(12))
def test_pictures_are_resized_as_pillow_does(seed):
    """The outermost pixels may differ, since our filter mirrors the picture at its edges."""
    rng = np.random.default_rng(seed)
    height, width = (int(size) for size in rng.integers(3, 240, 2))
    noise = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 700, 2), 3), np.uint8))
    shape = [1, height, width, 3]
    ours = as_the_model_gets_it(encoded(noise, "PNG"), shape, "--pixel-range", "0,255")[0]
    errors = np.abs(ours - np.asarray(noise.resize((width, height), Image.Resampling.BILINEAR)))
    assert errors[1:-1, 1:-1].max() <= 1 and errors.max() <= 32


def test_pixel_range() -> None:
    ramp = encoded(Image.fromarray(np.array([[0, 255]], np.uint8)), "PNG")
    assert as_the_model_gets_it(ramp, [1, 1, 2, 1]).ravel().tolist() == [0, 1]
    signed = as_the_model_gets_it(ramp, [1, 1, 2, 1], "--pixel-range", "-1,1")
    assert signed.ravel().tolist() == [-1, 1]


def segments(jpeg):
    """Its segments before the scan, and then the rest."""
    parts, rest = [jpeg[:2]], jpeg[2:]
    while rest[1] != 0xDA:
        size = 2 + int.from_bytes(rest[2:4], "big")
        parts, rest = [*parts, rest[:size]], rest[size:]
    return [*parts, rest]


def test_a_webcams_frame_has_no_huffman_tables_and_stray_bytes():
    whole = encoded(gradient("RGB"), "JPEG", subsampling="4:2:2")
    *headers, scan = (part for part in segments(whole) if part[1] != 0xC4)
    frame = b"".join([*headers, bytes(3), scan, bytes(100)])
    assert len(headers) < len(segments(whole)) - 1
    assert_shows(frame, Image.open(io.BytesIO(whole)), 1)
    assert "truncated" in error_of("run", MODEL, saved(frame[:-130]))


def test_lossless_transparent_and_animated_webp():
    picture = gradient("RGBA")
    assert_shows(encoded(picture, "WEBP", lossless=True), picture, 0)
    others = [ImageOps.mirror(picture)]
    film = encoded(picture, "WEBP", lossless=True, save_all=True, append_images=others)
    assert_shows(film, picture, 0)
    picture.putalpha(0)
    assert_shows(encoded(picture, "WEBP"), Image.new("RGB", picture.size, "white"), 0)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WebP", "BMP"])
def test_a_truncated_picture_is_refused(form):
    line = error_of("run", MODEL, saved(encoded(gradient("RGB"), form)[:-20]))
    assert f"a {form} picture that is truncated" in line
