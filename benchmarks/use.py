"""Three measures of what a user of the planes needs. They run on real frames without labels.

steps   In a frame's flattest window, a slab is tinted, and raised by 0, 5 or 10 times the window's
        rms. `flat_whole`: the slab that is only tinted stays in its plane. `found_N`: the raised
        one leaves it, and the plane around it stays whole.
steady  What becomes of each plane over 1% of the image after a crop of 1 to 7 pixels, or in a
        mirror. `kept`: it is found again with an IoU over 0.7. `vanished`: over half is unlabelled.
floors  The frames' poses, which planewise does not get, give the true floor: z = 0, with z up.
        `whole`: the share of it that lies in one plane. `found`: the camera's height is right to
        12 cm where the floor is in view. `wrong`: a false height is given, or gravity that is 10
        degrees off. Both are also measured with the camera rolled by 90 degrees.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import peers
from real_frames import data_folder

import planewise as pw
from planewise.core.detail import DETAILS
from planewise.metrics import trials
from planewise.metrics.trials import Tally

Labeller = Callable[[pw.Frame], np.ndarray]

WALKS = ["walks/kitchen", "walks/lounge", "walks/meeting"]
OPENCV = {"block_size": 20, "min_size": 1000, "threshold": 0.01, "sensor_error_a": 0.0015}

FLOOR_BAND = 0.025  # metres
LEAST_FLOOR = 0.05  # of the image
HEIGHT_TOLERANCE = 0.12  # metres
GRAVITY_TOLERANCE = np.radians(10)
_QUARTER_TURN = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def scored(trial: trials.Trial, label: Labeller) -> Tally:
    return trial.score([label(frame) for frame in trial.frames])


def steps(frame: pw.Frame, label: Labeller) -> Tally:
    frame = trials.at_depth_size(frame)
    windows = trials.flat_windows(frame)
    return scored(trials.slab_trial(frame, windows[0]), label) if windows else {}


def steady(frame: pw.Frame, label: Labeller) -> Tally:
    return scored(trials.steadiness_trial(trials.at_depth_size(frame)), label)


def rolled(frame: pw.Frame) -> pw.Frame:
    """The same view from a camera that is rolled so that the image turns anticlockwise."""
    old = frame.camera
    camera = pw.Camera(
        width=old.height, height=old.width, fx=old.fy, fy=old.fx, cx=old.cy, cy=old.mirror().cx
    )
    color = None if frame.color is None else np.rot90(frame.color)
    pose = None if frame.pose is None else frame.pose @ _QUARTER_TURN
    return pw.Frame(color=color, depth=np.rot90(frame.depth), camera=camera, pose=pose)


def floors(posed: pw.Frame, segmenter: pw.Segmenter) -> Tally:
    up = posed.pose[2, :3]
    true_height = posed.pose[2, 3]
    frame = trials.at_depth_size(posed)
    floor = (abs(frame.points @ up + true_height) < FLOOR_BAND) & (frame.depth > 0)
    in_view = floor.mean() > LEAST_FLOOR
    tally = {}
    for name, view, down in (
        ("upright", frame, -up),
        ("rolled", rolled(frame), np.array([-up[1], up[0], -up[2]])),
    ):
        result = segmenter(view)
        height = result.camera_height
        false_height = height is not None and abs(height - true_height) >= HEIGHT_TOLERANCE
        tilted = result.gravity is not None and result.gravity @ down < np.cos(GRAVITY_TOLERANCE)
        if in_view and name == "upright":
            tally["whole"] = (trials.main_label(result.labels[floor])[1], 1)
        if in_view:
            tally[f"{name}_found"] = (height is not None and not false_height, 1)
        tally[f"{name}_wrong"] = (false_height or tilted, 1)
    return tally


def opencv_labels(frame: pw.Frame) -> np.ndarray:
    return peers.opencv(frame, **OPENCV)()


def report(
    title: str, measure: Callable[[pw.Frame], Tally], folders: list[str], count: int
) -> None:
    """A line for each folder, and one for their frames together."""
    pooled = []
    for folder in folders:
        frames = trials.spread(pw.read_frames(data_folder(folder)), count)
        tallies = list(map(measure, frames))
        pooled += tallies
        print_figures(f"{title}, {folder}", tallies)
    print_figures(f"{title}, all", pooled)


def print_figures(title: str, tallies: list[Tally]) -> None:
    figures = (f"{name} {mean:.3f}" for name, mean in sorted(trials.means(tallies).items()))
    print(f"{title:<34}", ", ".join(figures) or "no cases", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures = ["steps", "steady", "floors"]
    parser.add_argument("--measures", nargs="+", choices=measures, default=measures)
    parser.add_argument("--folders", nargs="+", help="under PLANEWISE_DATA; floors needs poses")
    parser.add_argument("--model")
    parser.add_argument("--detail", choices=DETAILS)
    options = parser.parse_args()
    segmenter = pw.Segmenter(options.model, detail=options.detail)
    labellers = {"planewise": lambda frame: segmenter(frame).labels, "OpenCV": opencv_labels}
    for measure, count in ((steps, 30), (steady, 15)):
        if measure.__name__ in options.measures:
            for name, label in labellers.items():
                folders = options.folders or ["sensors", *WALKS]
                report(f"{measure.__name__}, {name}", partial(measure, label=label), folders, count)
    if "floors" in options.measures:
        measure = partial(floors, segmenter=segmenter)
        report("floors, planewise", measure, options.folders or WALKS, 50)


if __name__ == "__main__":
    main()
