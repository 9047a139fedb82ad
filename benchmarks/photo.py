"""The `photo` model: VOI, depth error, and its normals on cameras that it never saw."""

import argparse
from dataclasses import replace

import numpy as np
from real_frames import data_folder, raw_frames

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import evaluate
from planewise.metrics.detection import Matches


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
    photo = pw.Segmenter(parser.parse_args().model)
    for name, measures in (
        ("nyu-planes", ("voi", "plane_recall")),
        ("nyu-test", ("rel", "delta1")),
    ):
        scores = evaluate(open_dataset(data_folder(name)), photo)
        print(
            name, {measure: scores.estimate(measure).value.round(3).item() for measure in measures}
        )
    for with_camera in (True, False):
        errors = normal_errors(photo, with_camera)
        camera = "true" if with_camera else "assumed"
        print(f"sensors, {camera} camera: median {np.median(errors):.1f} degrees of {len(errors)}")


if __name__ == "__main__":
    main()
