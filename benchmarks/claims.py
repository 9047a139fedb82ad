"""Each paper's main claim: its addition against none, at equal steps, over several seeds.

A finished run is used as it is, and an interrupted one goes on.
"""

import argparse
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from runs import print_row, scored
from scipy import stats

import planewise as pw
from planewise.training.loop import train


class Claim(NamedTuple):
    recipe: str
    steps: int
    changes: dict[str, Any]  # to both arms
    setting: str
    arms: tuple[str, str]  # its value without the paper's addition, and with it
    ways: dict[str, dict[str, Any]]  # of scoring
    measures: tuple[str, ...]


CLAIMS = {
    "planeseg": Claim(
        "planeembedding",
        3000,
        {"rendered": 0.1},
        "variant",
        ("C", "E+C+R"),
        {"Raw masks": {"raw_masks": True}, "Finished": {}},
        ("voi", "ri", "sc", "ap_0.6", "trimap_5", "mar_medium"),
    ),
    # The paper's own network and depth input, at a small size.
    "planesam": Claim(
        "planesam",
        500,
        {"decoder": "random", "depth": "metres", "learns": "masks", "rendered": 0.1}
        | {"batch_size": 6, "prompts": 4, "point_prompts": 0, "box_noise": 0.1}
        | {"varied_noise": False},
        "fusion",
        ("channels", "branch"),
        {"True boxes": {"raw_masks": True, "box_noise": 0}},
        ("voi", "ri", "sc", "plane_recall"),
    ),
}


def trained(claim: Claim, arm: str, seed: int, options: argparse.Namespace) -> pw.Segmenter:
    folder = options.runs / f"{claim.recipe}-{arm}-{seed}"
    checkpoint = train(
        claim.recipe,
        folder,
        data=options.data,
        steps=options.steps or claim.steps,
        seed=seed,
        changes=claim.changes | {claim.setting: arm},
        resume=folder.exists(),
    )
    return pw.Segmenter(checkpoint)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=CLAIMS)
    parser.add_argument("--data", type=Path, required=True, help="model-labelled nyu-train")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    claim = CLAIMS[options.paper]
    seeds = range(options.seeds)
    pairs = [[trained(claim, arm, seed, options) for arm in claim.arms] for seed in seeds]
    print_row("scoring", "measure", *claim.arms, "difference, with its 95% interval")
    for title, way in claim.ways.items():
        summaries = [[scored(model, **way).to_json() for model in pair] for pair in pairs]
        for measure in claim.measures:
            values = np.array([[summary[measure] for summary in pair] for pair in summaries])
            arms = (", ".join(f"{value:.3f}" for value in arm) for arm in values.T)
            low, high = stats.ttest_rel(values[:, 1], values[:, 0]).confidence_interval()
            difference = f"{np.diff(values).mean():+.3f} ({low:+.3f} to {high:+.3f})"
            print_row(title, measure, *arms, difference)


if __name__ == "__main__":
    main()
