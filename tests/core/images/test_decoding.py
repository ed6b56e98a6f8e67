import numpy as np
import pytest
from PIL import ExifTags, Image

from npr_spark.features.images.decoding import decode_image


@pytest.mark.parametrize(
    ("mode", "colour", "file_format", "rgb"),
    [
        ("L", 128, "JPEG", (128, 128, 128)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("RGB", (0, 0, 255), "WEBP", (0, 0, 255)),
    ],
)
def test_every_mode_becomes_rgb(encode, mode, colour, file_format, rgb):
    image = decode_image(encode(Image.new(mode, (8, 8), colour), file_format))
    assert image.pixels.getpixel((4, 4)) == pytest.approx(rgb, abs=3)


def test_orientation_is_honoured(encode):
    upright = Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = decode_image(encode(upright.rotate(90, expand=True), exif=exif))
    np.testing.assert_array_equal(image.pixels, upright)


@pytest.mark.parametrize(
    ("gps", "position"),
    [
        ({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 0, 36)}, (-33.5, -70.01)),
        ({1: "N", 2: (0, 0, 0), 3: "E", 4: (10, 0, 0)}, (0, 10)),
        ({1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)}, (None, None)),
        ({1: "N", 2: (95, 0, 0), 3: "E", 4: (1, 0, 0)}, (None, None)),
        ({1: "N", 2: (45, 0, 0)}, (None, None)),
    ],
)
def test_position_from_gps(encode, gps, position):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = gps
    image = decode_image(encode(Image.new("RGB", (8, 8)), "JPEG", exif=exif))
    assert (image.problem, image.latitude, image.longitude) == pytest.approx((None, *position))


def test_a_bad_file_gives_a_reason(encode):
    whole = encode(Image.effect_noise((64, 64), 50), "JPEG")
    images = [*map(decode_image, [None, b"", b"<html>", whole[:-500]]), decode_image(whole, 4000)]
    reasons = [image.problem.split(":")[0] for image in images]
    assert reasons == ["missing", "corrupt", "corrupt", "corrupt", "oversized"]
    assert all(image.pixels is None for image in images)
