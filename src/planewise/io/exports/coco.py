"""COCO instance annotations."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise.io.masks import encode_mask


class Instance(NamedTuple):
    id: int  # its value in the label map
    category: str
    score: float
    normal: np.ndarray  # (3,)
    offset: float  # metres


def to_coco(
    labels: np.ndarray,
    instances: Sequence[Instance],
    categories: Sequence[str],
    image_name: str,
    description: str,
) -> bytes:
    """The JSON for one (H, W) label map. Category ids count from 1, in the order given."""
    height, width = labels.shape
    content = {
        "info": {"description": description},
        "images": [{"id": 1, "file_name": image_name, "width": width, "height": height}],
        "categories": [
            {"id": number, "name": name, "supercategory": "plane"}
            for number, name in enumerate(categories, start=1)
        ],
        "annotations": [
            {
                "id": instance.id,
                "image_id": 1,
                "category_id": 1 + categories.index(instance.category),
                "iscrowd": 0,
                **encode_mask(labels == instance.id),
                "score": instance.score,
                "normal": instance.normal.tolist(),
                "offset": instance.offset,
            }
            for instance in instances
        ],
    }
    return json.dumps(content).encode()
