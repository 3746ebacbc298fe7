"""From a photo as a camera saved it to the pixels that a network sees.

This file is stored with each model version and runs without Culicast, so it imports none of it.
"""

import io
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

Source = str | Path | bytes
SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .heic .heif .hif .avif .webp .tif .tiff .bmp .gif".split()
)
MAX_PIXELS = 260_000_000  # above any phone's sensor
MAX_BYTES = 512 << 20
MIN_SIDE = 32
REDUCED_SIDE = 512  # the most that either side keeps: networks see a square
_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF")
_REDUCED_MARK = b"culicast reduced 1"
_BACKGROUND = "white"

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or math.inf, MAX_PIXELS)  # type: ignore[assignment]


class UnreadableError(OSError):
    """Its text says what is wrong with the file, in a few words."""


class Reduced(NamedTuple):
    jpeg: bytes  # upright, with no metadata, and squeezed to at most REDUCED_SIDE each way
    aspect: float  # width over height, before the squeeze
    lon: float | None
    lat: float | None
    taken: date | None
    camera: str | None


def load_photo(path: Source) -> Image.Image:
    """The whole photo, upright, as 8-bit RGB with no metadata. Transparency becomes white."""
    with _opened(path) as image:
        return _upright_rgb(image)


def reduce_photo(source: Source) -> Reduced:
    """The one form in which photos are stored, learned from and scored."""
    with _opened(source) as image:
        if isinstance(source, bytes) and image.info.get("comment") == _REDUCED_MARK:
            image.load()
            return Reduced(source, image.width / image.height, None, None, None, None)
        exif = image.getexif()
        facts = (*_position(exif), _day(exif), _camera(exif))
        image.draft(None, (REDUCED_SIDE, REDUCED_SIDE))  # a JPEG decodes straight to 1/2, 1/4, 1/8
        upright = _upright_rgb(image)
    size = min(upright.width, REDUCED_SIDE), min(upright.height, REDUCED_SIDE)
    jpeg = io.BytesIO()
    upright.resize(size, Image.Resampling.LANCZOS, reducing_gap=3).save(
        jpeg, "JPEG", quality=95, subsampling=0, comment=_REDUCED_MARK
    )
    return Reduced(jpeg.getvalue(), upright.width / upright.height, *facts)


def pixels(jpeg: bytes, side: int) -> NDArray[np.uint8]:
    """A reduced photo as (side, side, 3)."""
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def check_file(path: str | Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113  (pathlib raises on a very long name)
        raise UnreadableError("missing")
    if not os.access(path, os.R_OK):
        raise UnreadableError("unreadable: no permission")
    if Path(path).stat().st_size > MAX_BYTES:
        raise UnreadableError(f"too large: over {MAX_BYTES >> 20} MB")


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    if not isinstance(source, bytes):
        check_file(source)
    too_large = UnreadableError(f"too large: over {MAX_PIXELS // 10**6} megapixels")
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if min(image.size) < MIN_SIDE:
                raise UnreadableError(f"too small: under {MIN_SIDE} pixels on a side")
            yield image
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UnreadableError("unreadable: not a photo, or cut off") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        raise UnreadableError("unreadable: cut off or damaged") from error


def _upright_rgb(image: Image.Image) -> Image.Image:
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white
        values = np.asarray(image, np.float32)
        white = (
            1 if image.mode == "F" and values.max() <= 1 else 255 if image.mode == "F" else 65535
        )
        image = Image.fromarray(np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, _BACKGROUND)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    rgb = image.convert("RGB")
    rgb.info = {}
    return rgb


def _position(exif: Image.Exif) -> tuple[float | None, float | None]:
    tags, gps = ExifTags.GPS, exif.get_ifd(ExifTags.IFD.GPSInfo)
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        lon = _degrees(gps[tags.GPSLongitude], gps[tags.GPSLongitudeRef], {"E": 1, "W": -1})
        lat = _degrees(gps[tags.GPSLatitude], gps[tags.GPSLatitudeRef], {"N": 1, "S": -1})
        # A camera with no fix writes zeros.
        if abs(lon) <= 180 and abs(lat) <= 90 and (lon or lat):
            return lon, lat
    return None, None


def _degrees(parts: Any, hemisphere: Any, signs: dict[str, int]) -> float:
    whole = sum(float(part) / 60**place for place, part in enumerate(np.atleast_1d(parts)))
    return round(signs[_text(hemisphere).upper()[:1]] * abs(whole), 7)


def _day(exif: Image.Exif) -> date | None:
    written = _text(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))
    with suppress(ValueError):
        return datetime.strptime(written[:10].replace("-", ":"), "%Y:%m:%d").date()
    return None


def _camera(exif: Image.Exif) -> str | None:
    return _text(exif.get(ExifTags.Base.Model, ""))[:80] or None


def _text(tag: object) -> str:
    return (tag.decode("latin-1") if isinstance(tag, bytes) else str(tag)).strip("\0 ")
