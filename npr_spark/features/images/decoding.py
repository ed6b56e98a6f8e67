"""Bytes of an image file to upright RGB pixels and a position, or the reason why not."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from npr_spark.limits import IMAGE_PIXELS

# Pillow's other formats include some that it hands to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
FEATURES_SCHEMA = pa.schema(
    {
        "visual": pa.list_(pa.float32()),
        "latitude": pa.float64(),
        "longitude": pa.float64(),
        "problem": pa.string(),
    }
)


@dataclass(frozen=True)
class DecodedImage:
    """Either `pixels` or `problem` is set; a problem starts with missing, corrupt or oversized."""

    pixels: Image.Image | None = None
    latitude: float | None = None
    longitude: float | None = None
    problem: str | None = None


def decode_image(
    content: bytes | None, max_pixels: int = IMAGE_PIXELS, least_side: int | None = None
) -> DecodedImage:
    """Decode one file. `None` stands for a file that is not there.

    With `least_side`, a JPEG is decoded at a smaller scale, which is many times faster.
    """
    if content is None:
        return DecodedImage(problem="missing: there is no such file")
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                size = f"{image.width} x {image.height}"
                return DecodedImage(problem=f"oversized: {size} is over {max_pixels:,} pixels")
            if least_side:
                image.draft(None, (least_side, least_side))
            return DecodedImage(_rgb(ImageOps.exif_transpose(image)), *_position(image))
    except Image.DecompressionBombError as error:
        return DecodedImage(problem=f"oversized: {error}")
    except UnidentifiedImageError:
        return DecodedImage(problem=f"corrupt: not one of {', '.join(FORMATS)}")
    except Exception as error:  # Damaged files raise anything from OSError to struct.error.
        return DecodedImage(problem=f"corrupt: {error}")


def thumbnail(content: bytes | None, side: int) -> bytes | None:
    """Return an upright, square JPEG with none of the file's metadata."""
    if not (pixels := decode_image(content, least_side=side).pixels):
        return None
    square = ImageOps.fit(pixels, (side, side))
    square.info.clear()
    square.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return encoded.getvalue()


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit values to white rather than scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    return image.convert("RGB")


def _position(image: Image.Image) -> tuple[float, float] | tuple[None, None]:
    gps, field = image.getexif().get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
    try:
        latitude = _degrees(gps[field.GPSLatitude], gps.get(field.GPSLatitudeRef) == "S")
        longitude = _degrees(gps[field.GPSLongitude], gps.get(field.GPSLongitudeRef) == "W")
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None, None
    # Cameras with no fix write zeros, or 0/0, which reads as NaN and fails these bounds.
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
        return latitude, longitude
    return None, None


def _degrees(sexagesimal: tuple[float, float, float], negative: bool) -> float:
    degrees, minutes, seconds = map(float, sexagesimal)
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if negative else 1)
