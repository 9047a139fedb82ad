"""How well ids last without poses, judged with the true poses; and what tracking costs."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np
from real_frames import raw_frames
from speed import median_milliseconds

import planewise as pw
from planewise.synth.frames import render_walk

LARGE = 0.02  # of the image


def _moved(
    result: pw.Segmentation, plane: pw.Plane, into: pw.Frame
) -> tuple[np.ndarray, np.ndarray]:
    """The plane's normal and a sample of its points, in the camera frame of `into`."""
    motion = np.linalg.inv(into.pose) @ result.frame.pose
    rows, columns = np.nonzero(result.labels == plane.id)
    some = np.linspace(0, len(rows) - 1, 200).astype(int)
    rays = (
        np.column_stack([columns[some], rows[some], np.ones(200)])
        @ np.linalg.inv(result.camera.matrix).T
    )
    points = rays * (-plane.offset / (rays @ plane.normal))[:, None]
    return motion[:3, :3] @ plane.normal, points @ motion[:3, :3].T + motion[:3, 3]


def _same_surface(normal: np.ndarray, points: np.ndarray, plane: pw.Plane) -> bool:
    near = abs(plane.signed_distance(points)) < 0.05 + 0.02 * abs(points[:, 2])
    return normal @ plane.normal > np.cos(np.radians(20)) and near.mean() > 0.5


def judge(results: Iterable[pw.Segmentation]) -> Counter:
    """Tracks results with their poses hidden, and counts what became of the ids."""
    tracker = pw.Tracker()
    counts = Counter()
    latest = {}
    before = None
    for posed in results:
        blind = replace(posed, frame=replace(posed.frame, pose=None))
        now = replace(tracker(blind), frame=posed.frame)
        for plane in now.planes:
            if plane.id in latest:
                counts["carried"] += 1
                counts["moved"] += not _same_surface(*_moved(*latest[plane.id], now.frame), plane)
            latest[plane.id] = now, plane
        for first, second in _large_partners(before, now) if before else ():
            counts["large"] += 1
            counts["kept"] += first == second
        before = now
    return counts


def _large_partners(before: pw.Segmentation, now: pw.Segmentation) -> Iterator[tuple[int, int]]:
    """The ids of a surface that is large in both frames. Of its pieces, the largest counts."""
    large = [
        [p for p in each.planes if p.pixels > LARGE * each.labels.size] for each in (before, now)
    ]
    overlaps = []
    for plane in large[0]:
        normal, points = _moved(before, plane, now.frame)
        u, v, _ = np.round(now.camera.matrix @ (points / points[:, 2:]).T).astype(int)
        inside = (
            (points[:, 2] > 0)
            & (u >= 0)
            & (u < now.camera.width)
            & (v >= 0)
            & (v < now.camera.height)
        )
        for other in large[1]:
            shared = (
                plane.pixels * np.sum(now.labels[v[inside], u[inside]] == other.id) / len(points)
            )
            if shared > 0.25 * min(plane.pixels, other.pixels) and _same_surface(
                normal, points, other
            ):
                overlaps.append((shared, plane.id, other.id))
    firsts = set()
    seconds = set()
    for _, first, second in sorted(overlaps, reverse=True):
        if first not in firsts and second not in seconds:
            yield first, second
        firsts.add(first), seconds.add(second)


def show(name: str, counts: Counter) -> None:
    print(
        f"{name}: {counts['kept'] / counts['large']:.1%} of {counts['large']} large planes keep "
        f"their id; {counts['moved'] / counts['carried']:.2%} of {counts['carried']} ids move"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--walks", type=int, default=30)
    options = parser.parse_args()
    segmenter = pw.Segmenter()
    results = [segmenter(frame) for frame in raw_frames("tum")]
    show("tum", judge(results))
    show("tum, every fourth", sum((judge(results[start::4]) for start in range(4)), Counter()))
    walks = (map(segmenter, render_walk(options.seed, index, 8)) for index in range(options.walks))
    show("rendered walks", sum(map(judge, walks), Counter()))

    tracker = pw.Tracker()
    times = []
    for frame in (replace(result.frame, pose=None) for result in results):
        latest = [segmenter(frame)]
        times.append(
            median_milliseconds(
                lambda f=frame, r=latest: r.append(segmenter(f)),
                lambda r=latest: [(plane.kind, plane.polygon) for plane in r[-1].planes],
                lambda r=latest: deepcopy(tracker)(r[-1]),
                rounds=3,
            )
        )
        tracker(latest[0])
    base, described, tracked = np.median(times, axis=0)
    print(
        f"over {base:.1f} ms, outlines and classes add {described / base:.0%}, "
        f"tracking {tracked / base:.0%}"
    )


if __name__ == "__main__":
    main()
