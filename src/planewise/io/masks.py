"""COCO masks, and `NAME.masks.json`: a frame's overlapping masks as run-lengths."""

from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, read_json, reading, write_json

FORMAT_VERSION = 1
_MAX_MASK_PIXELS = 2**30  # of all the masks of one frame


def decode_mask(segmentation: Any, shape: tuple[int, int], path: Path) -> np.ndarray:
    """(H, W) bool from polygons or run-lengths, which came from the file `path`."""
    from pycocotools import mask as tools  # here, so that training runs without it

    with reading(path, "COCO file with segmentations", TypeError, KeyError, OverflowError):
        if isinstance(segmentation, list):
            polygons = [np.array(polygon, float) for polygon in segmentation if len(polygon) >= 6]
            if not all(np.all(abs(polygon) < 4 * max(shape)) for polygon in polygons):
                raise ValueError("a polygon lies far outside its image")
            if not polygons:
                return np.zeros(shape, bool)
            segmentation = tools.merge(tools.frPyObjects([list(p) for p in polygons], *shape))
        elif tuple(segmentation["size"]) != shape:
            raise PlanewiseError(
                f"{path}: a mask is {'x'.join(map(str, segmentation['size'][::-1]))}; "
                f"expected the frame's size, {shape[1]}x{shape[0]}"
            )
        elif isinstance(segmentation["counts"], list):
            if sum(segmentation["counts"]) != shape[0] * shape[1]:
                raise ValueError("run-lengths do not fill their image")
            segmentation = tools.frPyObjects(segmentation, *shape)
        return np.ascontiguousarray(tools.decode(segmentation), bool)


def encode_mask(mask: np.ndarray) -> dict[str, Any]:
    """A COCO annotation's `segmentation`, `area` and `bbox`."""
    from pycocotools import mask as tools

    runs = tools.encode(np.asfortranarray(mask, np.uint8))
    return {
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
        "area": int(tools.area(runs)),
        "bbox": tools.toBbox(runs).tolist(),
    }


def read_masks(path: Path, shape: tuple[int, int]) -> np.ndarray:
    """(M, H, W) bool."""
    with reading(path, "masks file", KeyError, TypeError):
        stored = read_json(path, "masks file")
        check_version(path, stored["format_version"], FORMAT_VERSION)
        if len(stored["annotations"]) * shape[0] * shape[1] > _MAX_MASK_PIXELS:
            raise PlanewiseError(f"{path}: over a gigapixel of masks; use smaller frames")
        masks = [decode_mask(entry["segmentation"], shape, path) for entry in stored["annotations"]]
    return np.array(masks, bool).reshape(-1, *shape)


def write_masks(path: Path, masks: np.ndarray, model: str) -> None:
    header = {"format_version": FORMAT_VERSION, "labels": "model-labelled", "model": model}
    write_json(path, header | {"annotations": [encode_mask(mask) for mask in masks]})
