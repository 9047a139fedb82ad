"""Cameras that can exist, but far more likely hold a mistyped or misplaced number."""

import math

from planewise.core.camera import Camera

OFF_CENTRE = 0.15  # of a side: how far the centre may be from the image's middle
_SQUARE = 1.05  # the larger focal length over the smaller, for square pixels
_USUAL_ASPECTS = (4 / 3, 3 / 2, 16 / 9)
_ASPECT_TOLERANCE = 0.02
_WIDEST = 140  # degrees along the longer side
_NARROWEST_DEPTH = 10  # degrees; photos may be taken through any long lens


def off_centre(camera: Camera) -> float:
    """The centre's distance from the middle, as a share of the image's side."""
    return max(abs(camera.cx / camera.width - 0.5), abs(camera.cy / camera.height - 0.5))


def doubt_about(camera: Camera, has_depth: bool) -> str | None:
    """What is implausible about the camera, if anything."""
    size = f"{camera.width}x{camera.height}"
    focals = f"the focal lengths {camera.fx:g} and {camera.fy:g}"
    if off_centre(camera) > OFF_CENTRE:
        return f"the centre ({camera.cx:g}, {camera.cy:g}) does not fit a {size} image"
    across = camera.width / camera.fx
    down = camera.height / camera.fy
    degrees = 2 * math.degrees(math.atan(max(across, down) / 2))
    if degrees > _WIDEST or (has_depth and degrees < _NARROWEST_DEPTH):
        return f"{focals}, in pixels, give a {size} image a view of {degrees:.3g} degrees"
    is_square = max(camera.fx, camera.fy) <= _SQUARE * min(camera.fx, camera.fy)
    if not is_square and not _is_stretched(camera, across / down):
        return f"{focals} differ more than those of a {size} image can"
    return None


def _is_stretched(camera: Camera, view_aspect: float) -> bool:
    """Whether resizing a usual image to this one's shape explains pixels that are not square."""
    if camera.width == camera.height:  # networks' inputs and range scanners
        return max(view_aspect, 1 / view_aspect) < max(_USUAL_ASPECTS) * (1 + _ASPECT_TOLERANCE)
    aspect = view_aspect if camera.width > camera.height else 1 / view_aspect
    return any(abs(aspect / usual - 1) < _ASPECT_TOLERANCE for usual in _USUAL_ASPECTS)
