import numpy as np
import pytest
from PIL import Image

from labelstore.models import images
from tests.support.pictures import file_of, noise


def dark_on_the_left():
    pixels = np.full((16, 32), 255, np.uint8)
    pixels[:, :16] = 0
    return Image.fromarray(pixels)


def is_dark_on_the_left(data):
    pixels = images.square(data, 8)
    return pixels.shape == (3, 8, 8) and pixels[..., :3].max() < 30 < 225 < pixels[..., 5:].min()


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[(mode, "TIFF") for mode in ("CMYK", "I", "F", "LAB")],
        *[("RGB", format) for format in ("JPEG", "WEBP", "GIF", "BMP")],
        ("CMYK", "JPEG"),
    ],
)
def test_every_mode_shows_the_same_picture(mode, format):
    data = file_of(dark_on_the_left().convert("RGB").convert(mode), format)
    assert is_dark_on_the_left(data)
    assert images.decode(data, "L").getpixel((30, 8)) > 225


def test_sixteen_bit_greys_are_scaled_and_not_clipped():
    deep = np.asarray(dark_on_the_left(), np.uint16) * 100 + 1000
    assert is_dark_on_the_left(file_of(Image.fromarray(deep)))


def test_black_ink_on_a_transparent_ground_stays_visible():
    ink = Image.new("RGBA", (32, 16))
    ink.paste((0, 0, 0, 255), (0, 0, 16, 16))
    assert is_dark_on_the_left(file_of(ink))


def test_a_photo_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    assert is_dark_on_the_left(
        file_of(dark_on_the_left().rotate(90, expand=True), "JPEG", exif=exif)
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not an image"),
        (b"<html>404</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 10 10\n", "not an image"),
        (noise(0)[:200], "damaged"),
        (file_of(Image.new("1", (9_000, 9_000))), "more than 80,000,000 pixels"),
    ],
    ids=["empty", "html", "postscript", "truncated", "huge"],
)
def test_an_unusable_image_says_why(data, reason):
    with pytest.raises(images.UnreadableImageError, match=reason):
        images.decode(data, "RGB")
