"""Colour images and label maps."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from planewise.core.camera import MAX_PIXELS, Camera, check_size
from planewise.core.errors import PlanewiseError
from planewise.io.files import reading

_FILM_DIAGONAL = 43.27  # millimetres


@contextmanager
def open_image(path: Path, kind: str) -> Iterator[Image.Image]:
    """Open an image and check its size, before any pixel is decoded."""
    with reading(path, kind, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(path, formats=["PNG", "JPEG", "WEBP", "BMP", "PPM"])
        except Image.DecompressionBombError as error:
            raise PlanewiseError(
                f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
            ) from error
        with image:
            check_size(*image.size, path)
            yield image


def read_color(path: Path, with_depth: bool) -> np.ndarray:
    """(H, W, 3) RGB uint8, as the image is displayed."""
    with open_image(path, "PNG or JPEG image") as image:
        if image.mode.startswith(("I", "F")):
            raise PlanewiseError(
                f"{path}: one deep channel, as depth has; pass depth with --depth, "
                "and colour as an 8-bit image"
            )
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        upright = ImageOps.exif_transpose(image)
        if with_depth and orientation in range(2, 9) and upright.size == image.size:
            raise PlanewiseError(
                f"{path}: its EXIF tag turns or mirrors it, and nothing shows whether the depth "
                "follows; save both the same way up, without the tag"
            )
        return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))[
            ..., :3
        ]


def read_exif_camera(path: Path, shape: tuple[int, ...]) -> Camera | None:
    """From the 35 mm equivalent focal length, if the photo states a believable one."""
    with open_image(path, "PNG or JPEG image") as image:
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    length = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(length, Real) or not 8 <= float(length) <= 2000:
        return None
    degrees = 2 * math.degrees(math.atan(_FILM_DIAGONAL / 2 / float(length)))
    return Camera.from_field_of_view(shape[1], shape[0], degrees)


def read_labels(path: Path) -> np.ndarray:
    """(H, W) int32. A palette image gives its indices."""
    with open_image(path, "PNG label map") as image:
        labels = np.asarray(image)
    if labels.ndim != 2:
        raise PlanewiseError(f"{path}: a colour picture, not a label map; save one 16-bit channel")
    return labels.astype(np.int32)


def encode_image(pixels: np.ndarray, kind: str, **options: Any) -> bytes:
    """`kind` is "PNG" or "JPEG"; `options` go to Pillow."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, kind, **{"compress_level": 2, "quality": 90, **options})
    return stream.getvalue()
