"""Accuracy on labelled real frames, raw sensor frames and rendered scenes."""

import argparse
import itertools
from collections.abc import Iterable

import numpy as np
from real_frames import data_folder, raw_frames

import planewise as pw
from planewise.core.detail import DETAILS
from planewise.datasets import open_dataset
from planewise.evaluation import evaluate
from planewise.metrics import trials
from planewise.metrics.partition import overlap_table, partition_scores
from planewise.synth.frames import render_frame


def mean_voi(segmenter: pw.Segmenter, name: str) -> float:
    return evaluate(open_dataset(data_folder(name)), segmenter).estimate("voi").value.item()


def on_plane_shares(segmenter: pw.Segmenter, frames: Iterable[pw.Frame]) -> np.ndarray:
    """For each frame, the share of labelled depth within 2 cm + 1% of its plane, and of all
    depth that is labelled."""
    shares = []
    for frame in frames:
        result = segmenter(frame)
        depth = frame.depth
        points = frame.points
        close = 0
        for plane in result.planes:
            own = points[(result.labels == plane.id) & (depth > 0)]
            close += np.sum(abs(plane.signed_distance(own)) <= 0.02 + 0.01 * own[:, 2])
        labelled = np.count_nonzero(result.labels[depth > 0])
        shares.append((close / max(labelled, 1), labelled / np.count_nonzero(depth)))
    return np.array(shares)


def voi_by_half(segmenter: pw.Segmenter, name: str) -> tuple[float, float]:
    """Over the frames that the search for the thresholds used, and over those that it did not."""
    vois = []
    for labelled in open_dataset(data_folder(name)):
        trial = trials.labelled_trial(labelled.frame, labelled.truth.labels, complete=False)
        vois.append(trial.score([segmenter(labelled.frame).labels])["voi"][0])
    return np.mean(vois[::2]), np.mean(vois[1::2])


def rendered_scores(segmenter: pw.Segmenter, seed: int, count: int) -> dict[str, float]:
    """Scores over pixels that have depth. A large plane that is not found has infinite error."""
    curved = np.zeros(2)
    errors = []
    vois = []
    for index in range(count):
        frame, truth = render_frame(seed, index)
        result = segmenter(frame)
        measured = frame.depth > 0
        table = overlap_table(truth.labels[measured], result.labels[measured])
        curved += table[0, 1:].sum(), table[0].sum()
        vois.append(partition_scores(table).voi)
        for label in np.flatnonzero(table[1:].sum(axis=1) > 0.01 * measured.size) + 1:
            match = table[label].argmax()
            if match == 0:
                errors.append((np.inf, np.inf))
                continue
            true = truth.planes[label - 1]
            found = result.planes[match - 1]
            angle = np.degrees(np.arccos(min(true.normal @ found.normal, 1)))
            errors.append((angle, 1000 * abs(true.offset - found.offset)))
    degrees, millimetres = np.median(errors, axis=0)
    return {
        "curved pixels labelled, %": 100 * curved[0] / curved[1],
        "planes over 1% found, %": 100 * np.isfinite(errors).mean(),
        "median normal error, degrees": degrees,
        "median offset error, mm": millimetres,
        "VOI over all pixels": np.mean(vois),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a checkpoint, in place of the shipped model")
    parser.add_argument("--seed", type=int, default=2027, help="of the rendered scenes")
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--rendered-only", action="store_true", help="needs no real frames")
    options = parser.parse_args()
    segmenter = pw.Segmenter(options.model)
    if not options.rendered_only:
        for detail, name in itertools.product(DETAILS, ("nyu-planes", "abw", "icl")):
            at_detail = pw.Segmenter(options.model, detail=detail)
            halves = "even frames {:.3f}, odd {:.3f}".format(*voi_by_half(at_detail, name))
            print(f"{name}, {detail}: VOI {mean_voi(at_detail, name):.3f}; {halves}")
        for name in ("sensors", "tum"):
            close, labelled = on_plane_shares(segmenter, raw_frames(name)).T
            print(
                f"{name}: {close.mean():.1%} of labelled pixels on their plane "
                f"(worst frame {close.min():.1%}); {labelled.mean():.1%} of depth labelled"
            )
    for name, score in rendered_scores(segmenter, options.seed, options.scenes).items():
        print(f"rendered: {name}: {score:.2f}")


if __name__ == "__main__":
    main()
