"""Which PlaneSAM checkpoints have a detector, and giving one the detector of another."""

from typing import Any

from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import AnyPath
from planewise.runtime.models import AUTHORS_ENDINGS, find_checkpoint, open_checkpoint
from planewise.weights.checkpoint import Checkpoint

_DETECTOR_SETTINGS = {"detector", "detector_width"}


def has_trained_detector(checkpoint: Checkpoint) -> bool:
    """Up to format 5, a run that learnt only masks stored a slim detector of random weights."""
    if checkpoint.settings["detector"] != "slim" or checkpoint.settings.get("learns") != "masks":
        return checkpoint.settings["detector"] != "none"
    return any(map(_trained_a_detector, checkpoint.history))


def _trained_a_detector(stage: dict[str, Any]) -> bool:
    usual = "both" if stage.get("recipe") == "planesam" else "masks"
    return stage.get("changes", {}).get("learns", usual) != "masks"


def with_detector(masks: Checkpoint, source: AnyPath) -> Checkpoint:
    """`source` is a run of the paper's detector, or the authors' file of it."""
    if masks.recipe != "planesam":
        raise PlanewiseError(f"{source}: a {masks.recipe} model takes no detector; use planesam")
    path = find_checkpoint(source)
    if path.suffix.lower() in AUTHORS_ENDINGS:
        with needs_extra("torch", f"{path}: reading it"):
            from planewise.nn.sam.weights import read_authors_detector
        donor = read_authors_detector(path)
    else:
        donor = open_checkpoint(path)
    if donor.settings.get("detector") != "paper":
        raise PlanewiseError(
            f"{source}: has no detector that works by itself; give a run of planesam-paper-detector"
        )
    settings = {name: value for name, value in masks.settings.items() if name != "detector_width"}
    settings |= {name: donor.settings[name] for name in _DETECTOR_SETTINGS & donor.settings.keys()}
    weights = {
        name: weight
        for owner, prefix in ((masks, "sam."), (donor, "detector."))
        for name, weight in owner.weights.items()
        if name.startswith(prefix)
    }
    return Checkpoint("planesam", settings, [*masks.history, *donor.history], weights)
