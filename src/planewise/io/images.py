"""Colour images and label maps."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from numbers import Real
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageColor, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from planewise.core.arrays import pillow_color
from planewise.core.camera import MAX_PIXELS, Camera, check_size, same_aspect
from planewise.core.errors import OptionError, PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.core.frame import Frame

# Pillow imports all its plug-ins at the first name whose own is not loaded.
_FORMATS = [PngImagePlugin.PngImageFile.format, JpegImagePlugin.JpegImageFile.format]
_FORMATS += ["WEBP", "BMP", "PPM", "TIFF"]
PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".heic", ".heif")
_OTHER_ENDINGS = (".tif", ".tiff", ".pgm")
_FILM_DIAGONAL = 43.27  # millimetres
_changing = Lock()
_restore = ExitStack()
_inside = 0  # threads that are decoding


@contextmanager
def open_image(path: Path, kind: str, content: bytes | None = None) -> Iterator[Image.Image]:
    """Open an image, or the `content` of one within `path`, and check its size before decoding."""
    formats = _FORMATS
    if path.suffix.lower() in (".heic", ".heif"):
        with needs_extra("formats", f"{path}: reading it"):
            import pi_heif
        pi_heif.register_heif_opener()  # it turns the image upright, and resets the EXIF tag
        formats = ["HEIF", *_FORMATS]
    with (
        reading(path, kind, SyntaxError, RuntimeError, folder=bool(content)),
        quiet_decoders(),
    ):
        try:
            image = Image.open(path if content is None else io.BytesIO(content), formats=formats)
        except UnidentifiedImageError as error:
            if content is None and path.suffix.lower() not in (*PHOTOS, *_OTHER_ENDINGS):
                raise PlanewiseError(
                    f"{path}: planewise does not read this format; give a PNG or JPEG image, or a "
                    "folder or recording that the files page of the manual lists"
                ) from error
            raise ValueError("it does not start as one") from error
        except Image.DecompressionBombError as error:
            raise PlanewiseError(
                f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
            ) from error
        with image:
            check_size(*image.size, path)
            yield image


def image_mode(path: Path) -> str | None:
    """Pillow's name for the image's kind of pixels, from its header. None if it is no image."""
    with suppress(PlanewiseError), open_image(path, "image") as image:
        return image.mode
    return None


def is_deep_grey(mode: str | None) -> bool:
    """Whether an image of this mode has one channel of over 8 bits, as depth has."""
    return mode is not None and mode.startswith(("I", "F"))


def read_photo(
    path: Path,
    with_depth: bool,
    warn: Callable[[str], object] = lambda message: None,
    may_hold_depth: bool = False,
) -> tuple[np.ndarray, Camera | None]:
    """The uint8 pixels as they are displayed, and the camera that EXIF's focal length implies."""
    with open_image(path, "PNG or JPEG image") as image:
        if image.mode == "F":
            raise OptionError(f"{path}: one channel of floats, as depth has; pass it with --depth")
        if may_hold_depth and is_deep_grey(image.mode):
            raise OptionError(
                f"{path}: 16-bit grey, as depth is; pass it with --depth, or add --ignore-depth if "
                "it is a photo"
            )
        if may_hold_depth and image.info.get("depth_images"):
            warn(f"{path}: holds a portrait's depth map, which is no measurement and is not used")
        pixels = pillow_color(image)
        exif = image.getexif()
        turned = exif.get(ExifTags.Base.Orientation) in range(2, 9)
        if with_depth and turned and pixels.shape[1::-1] == image.size:
            raise PlanewiseError(
                f"{path}: its EXIF tag turns or mirrors it, and nothing shows whether the depth "
                "follows; save both the same way up, without the tag"
            )
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    return pixels, _exif_camera(tags, pixels.shape[1], pixels.shape[0])


def _exif_camera(tags: dict[int, Any], width: int, height: int) -> Camera | None:
    length = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(length, Real) or not 8 <= float(length) <= 2000:
        return None
    sides = [tags.get(tag) for tag in (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)]
    taken = tuple(sorted(side for side in sides if isinstance(side, int) and side > 0))
    if len(taken) == 2 and not same_aspect(taken, tuple(sorted((width, height)))):
        return None  # it was cropped since, so it no longer shows that lens's view
    degrees = 2 * math.degrees(math.atan(_FILM_DIAGONAL / 2 / float(length)))
    return Camera.from_field_of_view(width, height, degrees)


def read_color(path: Path) -> np.ndarray:
    """(H, W, 3) RGB uint8 of an image that goes with depth."""
    return np.atleast_3d(read_photo(path, with_depth=True)[0])[..., :3]


def read_texture(given: Any) -> np.ndarray:
    """(h, w, 3) uint8 from an image, its file, RGB values, or a colour's name or #rrggbb."""
    if isinstance(given, str) and not Path(given).is_file():
        try:
            given = ImageColor.getcolor(given, "RGB")
        except ValueError as error:
            raise PlanewiseError(
                f"{given}: neither a file nor a colour; give one such as #c0d8e0"
            ) from error
    if isinstance(given, str | PathLike):
        given = read_photo(Path(given), with_depth=False)[0]
    if np.shape(given) == (3,):
        given = np.clip(given, 0, 255).astype(np.uint8)[None, None]
    return np.asarray(Frame(color=given).color)


def decode_color(content: bytes, path: Path) -> np.ndarray:
    """(H, W, 3) RGB uint8 of an image within the recording `path`."""
    with open_image(path, "recording with whole images", content) as image:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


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


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Keep the decoders' own warnings, of large images and odd metadata, off the console.

    The settings are the whole process's, so the first thread in changes them and the last one out
    puts them back.
    """
    global _inside
    with _changing:
        if _inside == 0:
            _restore.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="PIL")
            log = cv2.utils.logging
            _restore.callback(log.setLogLevel, log.setLogLevel(log.LOG_LEVEL_SILENT))
        _inside += 1
    try:
        yield
    finally:
        with _changing:
            _inside -= 1
            if _inside == 0:
                _restore.close()
