"""PlaneSAM on the real frames: automatic, from true and noisy boxes, and from clicks."""

import argparse

import cv2
import numpy as np
from real_frames import data_folder
from runs import print_row, scored

import planewise as pw
from planewise.datasets import LabelledFrame, open_dataset

MEASURES = ("voi", "ri", "sc", "plane_recall", "plane_precision")
WAYS = {
    "Automatic": {},
    "Automatic, raw masks": {"raw_masks": True},
    "The paper's protocol": {"protocol": "planesam"},
    "True boxes, with the plane fit": {"box_noise": 0},
    **{
        f"True boxes with {noise:.0%} noise, raw masks": {"box_noise": noise, "raw_masks": True}
        for noise in (0, 0.1, 0.2, 0.3)
    },
}
LEAST_CLICKED = 0.01  # of the image


def clicks(segmenter: pw.Segmenter, labelled: LabelledFrame) -> list[tuple[bool, float]]:
    """For the innermost pixel of each plane: whether the answer holds it, and the answer's IoU.

    Pixels without a label do not count, since many real planes have none.
    """
    truth = labelled.truth.labels
    outcomes = []
    for plane in np.flatnonzero(np.bincount(truth.ravel())[1:] > LEAST_CLICKED * truth.size) + 1:
        own = truth == plane
        inwards = cv2.distanceTransform(np.pad(own, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        row, column = np.unravel_index(inwards.argmax(), own.shape)
        found = segmenter(labelled.frame, points=[(column, row)]).labels > 0
        iou = np.sum(found & own) / np.sum(found & (truth > 0) | own)
        outcomes.append((found[row, column], iou))
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="planesam")
    segmenter = pw.Segmenter(parser.parse_args().model)
    print_row("prompts", *MEASURES, "voi of the odd frames")
    for title, way in WAYS.items():
        vois = []
        summary = scored(
            segmenter, observe=lambda *seen, v=vois: v.append(seen[-1]), **way
        ).to_json()
        cells = [f"{summary[measure]:.3f}" for measure in MEASURES]
        cells[0] += " ({:.2f} to {:.2f})".format(*summary["intervals"]["voi"])
        print_row(title, *cells, f"{np.mean(vois[1::2]):.3f}")
    outcomes = [clicks(segmenter, labelled) for labelled in open_dataset(data_folder("nyu-planes"))]
    for title, frames in (("all frames", outcomes), ("odd frames", outcomes[1::2])):
        pooled = [outcome for frame in frames for outcome in frame]
        holds, iou = np.mean(pooled, axis=0)
        print(f"{len(pooled)} clicks in {title}: {holds:.3f} hold the click; IoU {iou:.3f}")


if __name__ == "__main__":
    main()
