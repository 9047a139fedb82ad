"""Keeping the decoders' own warnings, of large images and odd metadata, off the console."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import cv2

_changing, _restore, _inside = Lock(), ExitStack(), 0


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """The settings are the whole process's, so the first thread in changes them and the last one
    out puts them back."""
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
