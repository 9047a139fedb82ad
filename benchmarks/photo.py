"""The `photo` model: its planes, depth, paint and scale, and its normals on unseen cameras."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from real_frames import NYU_CLASSES, UNLABELLED, data_folder, raw_frames

import planewise as pw
from planewise.datasets import Dataset, open_dataset
from planewise.evaluation import evaluate
from planewise.geometry.resample import resize_nearest
from planewise.metrics.detection import Matches

FIXTURES = [7, 8, 10]  # doors, windows and pictures
FALSE_SCALE = 1.5  # factor between predicted and measured depth
# Thresholds were chosen on the even frames of each labelled set.
PARTS = {"all": slice(None), "odd": slice(1, None, 2)}


def painted_pixels(result: pw.Segmentation, kind: str) -> np.ndarray:
    """Those that differ clearly between two coats of opposite colours."""
    try:
        magenta, green = (result.retexture(kind, paint) for paint in ("#ff00ff", "#00ff00"))
    except pw.PlanewiseError:  # the view has no such plane
        return np.zeros(result.labels.shape, bool)
    return abs(magenta.astype(int) - green).max(axis=2) > 0.25 * result.frame.color.max(axis=2) + 4


def paint_counts(segmenter: pw.Segmenter, with_depth: bool = False) -> np.ndarray:
    """(frames, 4, 40) pixels of each true class: under each coat, and in all."""
    rows = []
    for labelled in open_dataset(data_folder("nyu-test"), ignore_depth=not with_depth):
        result = segmenter(labelled.frame)
        parts = [labelled.classes[painted_pixels(result, kind)] for kind in NYU_CLASSES]
        rows.append(
            [np.bincount(part, minlength=40) for part in (*parts, labelled.classes.ravel())]
        )
    return np.array(rows)


def paint_scores(counts: np.ndarray) -> dict[str, float]:
    *coats, total = counts.sum(axis=0)
    scores = {
        kind: coat[own] / (coat[:UNLABELLED].sum() + total[own] - coat[own])
        for (kind, own), coat in zip(NYU_CLASSES.items(), coats, strict=True)
    }
    scores["fixtures"] = coats[0][FIXTURES].sum() / total[FIXTURES].sum()
    return {name: round(float(score), 3) for name, score in scores.items()}


def scales(photo: pw.Segmenter, name: str, with_camera: bool = True) -> dict[str, int]:
    """Frames in all, those of unknown scale, and those with a false one."""
    verdicts = []
    for frame in (frame for frame in raw_frames(name) if frame.color is not None):
        result = photo(pw.Frame(color=frame.color, camera=frame.camera if with_camera else None))
        depth = resize_nearest(frame.depth, frame.shape)
        ratio = np.median(result.depth[depth > 0] / depth[depth > 0])
        is_unknown = result.scale == "unknown"
        verdicts.append((1, is_unknown, not is_unknown and max(ratio, 1 / ratio) > FALSE_SCALE))
    return dict(zip(("frames", "unknown", "false"), np.sum(verdicts, 0).tolist(), strict=True))


def normal_errors(photo: pw.Segmenter, with_camera: bool) -> list[float]:
    """Degrees, for each plane of `rgbd` that `photo` matches at an IoU above a half."""
    rgbd = pw.Segmenter("rgbd", detail="coarse")
    errors = []
    for frame in (frame for frame in raw_frames("sensors") if frame.color is not None):
        measured = rgbd(frame)
        found = photo(replace(frame, depth=None, camera=frame.camera if with_camera else None))
        matches = Matches.between(measured.labels, found.labels)
        errors += matches.normal_errors(measured.equations[:, :3], found.equations[:, :3]).tolist()
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="photo")
    model = parser.parse_args().model
    fine = pw.Segmenter(model)
    coarse = pw.Segmenter(model, detail="coarse")
    for name, segmenter, measures in (
        ("nyu-planes", coarse, ("voi", "plane_recall")),
        ("nyu-test", fine, ("rel", "delta1")),
    ):
        whole = open_dataset(data_folder(name))
        for part, chosen in PARTS.items():
            readers = {each: partial(whole.__getitem__, each) for each in whole.names[chosen]}
            scores = evaluate(Dataset(whole.path, whole.layout, readers), segmenter)
            print(name, part, {key: scores.estimate(key).value.round(3).item() for key in measures})
    for source, segmenter in (("colour alone", fine), ("with depth", pw.Segmenter())):
        counts = paint_counts(segmenter, with_depth=segmenter is not fine)
        for part, chosen in PARTS.items():
            print(f"paint, {source}, {part}", paint_scores(counts[chosen]))
    print("scale on nyu-test", scales(coarse, "nyu-test"))
    for with_camera in (True, False):
        errors = normal_errors(coarse, with_camera)
        camera = "true" if with_camera else "assumed"
        print(f"sensors, {camera} camera: median {np.median(errors):.1f} degrees of {len(errors)}")
        print(f"sensors, {camera} camera: scale", scales(coarse, "sensors", with_camera))


if __name__ == "__main__":
    main()
