"""The geometric plane finders that planewise is compared with.

Each takes its settings and a frame, and returns a call that gives the label map. What it does
before that call, for the camera alone, is not timed.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np

import planewise as pw
from planewise.geometry.rays import rays_of

Call = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Peer:
    module: str
    prepare: Callable[..., Call]
    grid: dict[str, tuple]  # the values that tuning tries, in every combination

    def settings(self) -> list[dict]:
        """The defaults first."""
        choices = product(*self.grid.values())
        return [{}, *(dict(zip(self.grid, values, strict=True)) for values in choices)]


def opencv(frame: pw.Frame, **settings: float) -> Call:
    """Back-projection, FALS normals and `findPlanes`."""
    matrix = frame.camera.matrix.astype(np.float32)
    estimator = cv2.RgbdNormals_create(
        *frame.shape, cv2.CV_32F, matrix, 7, 50, cv2.RgbdNormals_RGBD_NORMALS_METHOD_FALS
    )
    depth = np.where(frame.depth > 0, frame.depth, np.float32(np.nan))

    def find() -> np.ndarray:
        points = cv2.depthTo3d(depth, matrix)
        return cv2.findPlanes(points, estimator.apply(points), **settings)[0] + 1  # 255 is none

    return find


def _points(frame: pw.Frame) -> np.ndarray:
    return np.dstack([*rays_of(frame.camera), np.ones(frame.shape)]) * frame.depth[..., None]


def _on_cloud(frame: pw.Frame, label_points: Callable[[object], np.ndarray]) -> Call:
    """Open3D works on every other row and column, as its users do for speed."""
    import open3d

    def find() -> np.ndarray:
        open3d.utility.random.seed(0)
        points = _points(frame)[::2, ::2]
        measured = points[..., 2] > 0
        labels = np.zeros(points.shape[:2], np.int32)
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points[measured]))
        labels[measured] = label_points(cloud)
        return labels.repeat(2, axis=0).repeat(2, axis=1)[: frame.shape[0], : frame.shape[1]]

    return find


def open3d_patches(frame: pw.Frame, thickness: float = 0.02, **settings: float) -> Call:
    """It returns boxes. A point goes to the nearest patch whose box, thickened, holds it."""

    def label_points(cloud: object) -> np.ndarray:
        cloud.estimate_normals()
        points = np.asarray(cloud.points)
        labels = np.zeros(len(points), np.int32)
        nearest = np.full(len(points), np.inf)
        for label, box in enumerate(cloud.detect_planar_patches(**settings), start=1):
            local = abs((points - box.center) @ box.R)
            own = (local <= box.extent / 2 + [0, 0, thickness]).all(axis=1) & (
                local[:, 2] < nearest
            )
            labels[own] = label
            nearest[own] = local[own, 2]
        return labels

    return _on_cloud(frame, label_points)


def open3d_ransac(frame: pw.Frame, distance: float = 0.01, least: float = 0.01) -> Call:
    """Take out the largest plane until it holds under the share `least` of the points."""

    def label_points(cloud: object) -> np.ndarray:
        labels = np.zeros(len(cloud.points), np.int32)
        left = np.arange(len(labels))
        while len(left) > max(3, least * len(labels)):
            _, inliers = cloud.segment_plane(distance, 3, 100)
            if len(inliers) < least * len(labels):
                break
            labels[left[inliers]] = labels.max() + 1
            left = np.delete(left, inliers)
            cloud = cloud.select_by_index(inliers, invert=True)
        return labels

    return _on_cloud(frame, label_points)


def deplex(frame: pw.Frame, **settings: float) -> Call:
    """Its defaults expect millimetres, and sides that its cells divide."""
    import deplex

    cell = int(settings.get("patchSize", 10))
    rows, columns = (side // cell * cell for side in frame.shape)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "settings.ini")
        path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        extractor = deplex.PlaneExtractor(rows, columns, deplex.Config(str(path)))

    def find() -> np.ndarray:
        points = (1000 * _points(frame)[:rows, :columns]).astype(np.float32).reshape(-1, 3)
        labels = np.zeros(frame.shape, np.int32)
        labels[:rows, :columns] = np.reshape(extractor.process(points), (rows, columns))
        return labels

    return find


PEERS = {
    "OpenCV findPlanes": Peer(
        "cv2",
        opencv,
        {
            "block_size": (10, 20),
            "min_size": (300, 1000),
            "threshold": (0.003, 0.01, 0.02),
            "sensor_error_a": (0.0015, 0.004),
        },
    ),
    "Open3D planar patches": Peer(
        "open3d",
        open3d_patches,
        {"normal_variance_threshold_deg": (30, 60), "thickness": (0.005, 0.05)},
    ),
    "Open3D RANSAC loop": Peer("open3d", open3d_ransac, {"distance": (0.002, 0.02, 0.04)}),
    "deplex": Peer(
        "deplex",
        deplex,
        {"patchSize": (4, 10, 16), "minCosAngleForMerge": (0.9, 0.97), "maxMergeDist": (50, 500)},
    ),
}
