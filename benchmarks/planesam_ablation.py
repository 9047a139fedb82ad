"""PlaneSAM's ablations at equal steps, and the shipped model under noisy boxes.

The mask networks are prompted with true boxes, and their masks are scored before any geometry.
"""

from pathlib import Path

import numpy as np
from real_frames import data_folder
from runs import cell, print_row, run_options, scored, trained

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import Evaluation
from planewise.evaluation.paper_protocol import true_boxes
from planewise.evaluation.predictions import Prediction
from planewise.evaluation.scoring import score_frame
from planewise.extraction.masks import resolve_overlaps
from planewise.geometry.boxes import jittered
from planewise.geometry.grid import make_grid

# Whether it is pretrained, and its settings.
VARIANTS = {
    "full": (True, {}),
    "frozen": (True, {"frozen": True}),
    "four-channel": (True, {"fusion": "channels"}),
    "no-pretraining": (False, {}),
    "no-pretraining-random-decoder": (False, {"decoder": "random"}),
}
MEASURES = ("voi", "ri", "sc", "plane_recall")


def with_true_boxes(segmenter: pw.Segmenter, noise: float = 0, fitted: bool = False) -> Evaluation:
    sam = segmenter.loaded().pipeline
    rng = np.random.default_rng(0)
    evaluation = Evaluation("nyu-planes", "frame folder", segmenter.model, "planar")
    for labelled in open_dataset(data_folder("nyu-planes")):
        frame = labelled.frame
        boxes = jittered(true_boxes(labelled.truth.labels), noise, frame.shape, rng)
        if fitted:
            labels = sam(frame, frame.camera, boxes).labels
        else:
            embedded = sam.embed(frame.color, frame.depth, make_grid(frame.depth, frame.camera))
            labels = resolve_overlaps(*sam.decode(embedded, frame.camera, boxes), frame.shape)
        evaluation.add("", score_frame(labelled, Prediction(labels), "planar"))
    return evaluation


def show(name: str, evaluation: Evaluation) -> None:
    print_row(name, *(cell(evaluation, measure) for measure in MEASURES))


def main() -> None:
    parser = run_options(__doc__, steps=150)
    parser.add_argument("--masks", type=Path, required=True, help="frames with SAM's masks")
    parser.add_argument("variants", nargs="*", default=[*VARIANTS, "shipped"])
    options = parser.parse_args()
    print_row("variant", *MEASURES)
    for name in (name for name in options.variants if name != "shipped"):
        pretrained, settings = VARIANTS[name]
        start = None
        shared = {
            "learning_rate": 2.5e-3,
            "changes": {**settings, "learns": "masks", "batch_size": 4},
        }
        if pretrained:
            start = options.runs / f"planesam-{name}-pretraining"
            trained(
                start, "planesam-pretrain", data=options.masks, steps=options.steps // 3, **shared
            )
        folder = options.runs / f"planesam-{name}"
        data = options.data
        steps = options.steps
        show(
            name,
            with_true_boxes(
                trained(folder, "planesam", data=data, start=start, steps=steps, **shared)
            ),
        )
    if "shipped" in options.variants:
        shipped = pw.Segmenter("planesam")
        show("shipped, automatic", scored(shipped))
        show("shipped, the paper's protocol", scored(shipped, protocol="planesam"))
        show("shipped, true boxes, with the plane fit", with_true_boxes(shipped, fitted=True))
        for noise in (0, 0.1, 0.2, 0.3):
            show(f"shipped, true boxes with {noise:.0%} noise", with_true_boxes(shipped, noise))


if __name__ == "__main__":
    main()
