"""One value that tells results apart by their input, their model and their options."""

import hashlib
from collections.abc import Iterable

from planewise.core.frame import Frame

TRACKED = "tracked"  # the step that a `Tracker` adds
_DIGITS = 32


def frame_fingerprint(frame: Frame) -> str:
    """Of what a model sees, so it covers every option of reading and not where the files lie."""
    digest = hashlib.sha256(repr((frame.camera, frame.source.registered)).encode())
    for array in (frame.color, frame.depth, frame.pose, frame.gravity):
        digest.update(b"none" if array is None else repr(array.shape).encode())
        if array is not None:
            digest.update(array.ravel().data)
    return digest.hexdigest()[:_DIGITS]


def after_steps(fingerprint: str, steps: Iterable[str]) -> str:
    """Each step names something that was done, with all its settings."""
    for step in steps:
        fingerprint = hashlib.sha256(f"{fingerprint} {step}".encode()).hexdigest()[:_DIGITS]
    return fingerprint
