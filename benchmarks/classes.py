"""Areas and gravity on rendered scenes, floors on posed walks, and classes against NYU's labels."""

import argparse
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from real_frames import NYU_CLASSES, UNLABELLED, data_folder
from use import FLOOR_BAND, GRAVITY_TOLERANCE, HEIGHT_TOLERANCE, LEAST_FLOOR, rolled

import planewise as pw
from planewise.geometry.rays import rays_of
from planewise.io.images import read_labels
from planewise.synth.frames import render_frame

_WALKS = ("lounge", "kitchen", "meeting")  # in their worlds, z is up and the floor is z = 0
_WALK_STRIDE = 3


def true_area(truth: pw.Segmentation, plane: pw.Plane) -> float:
    """The quadrilaterals between the corners of its pixels, added up."""
    v, u = np.nonzero(truth.labels == plane.id)
    corners = []
    for across, down in ((-0.5, -0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5)):
        rays = (
            np.column_stack([u + across, v + down, np.ones(len(u))])
            @ np.linalg.inv(truth.camera.matrix).T
        )
        corners.append(rays * (-plane.offset / (rays @ plane.normal))[:, None])
    return (
        np.linalg.norm(np.cross(corners[1] - corners[0], corners[3] - corners[2]), axis=1).sum() / 2
    )


def rendered(
    segmenter: pw.Segmenter, seed: int, count: int, sensor: str | None
) -> tuple[list, list]:
    """Relative errors of the areas of planes over 2% of the image, and gravity's errors in degrees
    where over 2% is floor. What is not found has infinite error."""
    areas = []
    angles = []
    for index in range(count):
        frame, truth = render_frame(seed, index, sensor=sensor)
        result = segmenter(pw.Frame(color=frame.color, depth=frame.depth, camera=frame.camera))
        large = [plane for plane in truth.planes if plane.pixels > 0.02 * truth.labels.size]
        for plane in large:
            match = np.bincount(result.labels[truth.labels == plane.id]).argmax()
            areas.append(
                abs(result.planes[match - 1].area / true_area(truth, plane) - 1)
                if match
                else np.inf
            )
        if any(
            p.normal @ frame.gravity < -0.999 and abs(p.offset - frame.pose[2, 3]) < 0.02
            for p in large
        ):
            cosine = np.nan if result.gravity is None else min(result.gravity @ frame.gravity, 1)
            angles.append(np.nan_to_num(np.degrees(np.arccos(cosine)), nan=np.inf))
    return areas, angles


def floor_scores(frames: Iterable[pw.Frame], results: Iterable[pw.Segmentation]) -> str:
    """Found: the camera's height is right, of the frames with floor in view. Wrong: a false height
    or gravity is given, of all frames."""
    rows = []
    for frame, result in zip(frames, results, strict=True):
        *up, true_height = frame.pose[2]
        x, y = rays_of(frame.camera.resize(*frame.depth.shape[::-1]))
        on_floor = abs((x * up[0] + y * up[1] + up[2]) * frame.depth + true_height) < FLOOR_BAND
        height = result.camera_height
        right = height is not None and abs(height - true_height) < HEIGHT_TOLERANCE
        tilted = result.gravity is not None and -result.gravity @ up < np.cos(GRAVITY_TOLERANCE)
        found = right if on_floor.mean() > LEAST_FLOOR else np.nan
        rows.append((found, tilted or (height is not None and not right), result.gravity is None))
    return "found {:.2f}, wrong {:.2f}, no gravity {:.2f}".format(*np.nanmean(rows, axis=0))


def walks(segmenter: pw.Segmenter) -> None:
    """Neither the model nor the tracker gets the poses."""
    for name in _WALKS:
        upright = list(pw.read_frames(data_folder("walks") / name)[::_WALK_STRIDE])
        for held, frames in (("upright", upright), ("rolled", [*map(rolled, upright)])):
            results = [segmenter(replace(frame, pose=None, gravity=None)) for frame in frames]
            print(f"{name}, {held}: {floor_scores(frames, results)}")
            print(f"{name}, {held}, tracked: {floor_scores(frames, map(pw.Tracker(), results))}")


def class_ious(results: dict[str, pw.Segmentation]) -> dict[str, float]:
    """Pooled over the pixels of all frames."""
    sums = {kind: np.zeros(2) for kind in NYU_CLASSES}
    for name, result in results.items():
        classes = read_labels(data_folder("nyu-test") / f"{name}.classes.png")
        for kind, number in NYU_CLASSES.items():
            found = (result.filter(kind=kind).labels > 0) & (classes != UNLABELLED)
            true = classes == number
            sums[kind] += np.sum(found & true), np.sum(found | true)
    return {kind: round(float(shared / either), 3) for kind, (shared, either) in sums.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--scenes", type=int, default=80)
    options = parser.parse_args()
    segmenter = pw.Segmenter()
    for sensor in ("perfect", None):
        areas, angles = map(np.array, rendered(segmenter, options.seed, options.scenes, sensor))
        print(
            f"{sensor or 'all'} sensors: {len(areas)} areas, median error {np.median(areas):.1%}, "
            f"{np.mean(areas < 0.03):.0%} within 3%; gravity in {len(angles)} frames, median error "
            f"{np.median(angles):.2f} degrees, {np.mean(angles < 1):.0%} within 1, "
            f"{np.isinf(angles).mean():.0%} unknown"
        )
    walks(segmenter)
    recording = pw.read_frames(data_folder("nyu-test"))
    results = dict(zip(recording.names, map(segmenter, recording), strict=True))
    print("nyu-test", class_ious(results))


if __name__ == "__main__":
    main()
