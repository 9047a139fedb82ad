"""`NAME.planes.json` as any tool may write it, beside ground truth or predictions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, read_json, reading
from planewise.results.files import FORMAT_VERSION

_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class PlaneList:
    """Rows are indexed by label. A field that some plane lacks is None."""

    equations: np.ndarray | None  # (N, 4) unit normal facing the camera, and offset
    scores: np.ndarray | None  # (N,)
    model: str | None


def read_plane_list(path: Path, labels: np.ndarray) -> PlaneList:
    """The entries for the label map `labels`. Equations may have any scale and sign."""
    used = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    kind = "JSON object with a list of planes, each with its id"
    with reading(path, kind, KeyError, TypeError, AttributeError):
        stored = read_json(path, kind)
        check_version(path, stored.get("format_version", 1), FORMAT_VERSION)
        by_id = {plane["id"]: plane for plane in stored["planes"]}
        if lacking := [label for label in used.tolist() if label not in by_id]:
            raise PlanewiseError(
                f"{path}: lists no plane {lacking[0]}, which the label map holds; write both anew"
            )

        def column(key: str, width: int) -> np.ndarray | None:
            values = [by_id[label].get(key) for label in used]
            if any(value is None for value in values):
                return None
            rows = np.zeros((int(labels.max()) + 1, width))
            rows[used] = np.array(values, float).reshape(len(used), width)
            if not abs(rows).max() < _LARGEST:
                raise ValueError(f"a {key} is huge or not finite")
            return rows

        normals = column("normal", 3)
        offsets = column("offset", 1)
        scores = column("score", 1)
    equations = None
    if normals is not None and offsets is not None:
        length = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
        equations = np.hstack([normals, offsets]) / np.copysign(length, offsets)
    return PlaneList(equations, None if scores is None else scores[:, 0], stored.get("model"))
