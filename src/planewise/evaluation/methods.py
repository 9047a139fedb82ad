"""The ways in which a model is run for its score: as users run it, or as a paper does."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.datasets import LabelledFrame
from planewise.evaluation.paper_protocol import predict_as_the_paper, true_boxes
from planewise.evaluation.predictions import Prediction
from planewise.geometry.boxes import jittered
from planewise.runtime.models import SHIPPED
from planewise.runtime.pipeline import Output
from planewise.runtime.segmenter import LoadedModel


@dataclass(frozen=True, eq=False)
class PaperMethod:
    """One of the papers' models, without our finishing steps or with prompts from the truth."""

    model: LoadedModel
    protocol: str
    raw_masks: bool
    box_noise: float | None  # of the true boxes, which then take the detector's place
    on_scannet: bool
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __post_init__(self) -> None:
        if self.protocol == "planesam" and self.model.kind != "planesam":
            raise PlanewiseError("the planesam protocol prompts that model; pass --model planesam")
        if self.box_noise is not None and self.model.kind != "planesam":
            raise PlanewiseError("--box-noise is for PlaneSAM's prompts; pass --model planesam")
        if self.box_noise is not None and not 0 <= self.box_noise < 0.5:
            raise PlanewiseError(f"--box-noise is {self.box_noise}; give a share under 0.5")
        if not hasattr(self.model.pipeline, "raw"):
            raise PlanewiseError(f"{self.model.title}: draws no masks; leave out --raw-masks")

    def __call__(self, labelled: LabelledFrame) -> Prediction:
        frame = labelled.frame
        truth = labelled.truth
        for part in SHIPPED[self.model.kind].needs:
            if getattr(frame, part) is None:
                raise PlanewiseError(f"{frame.source.files[0]}: has no {part}; add it")
        if truth is None and self.model.kind == "planesam":  # nothing of it could be scored
            return Prediction(np.zeros(frame.shape, np.int32))
        prompts = {}
        if truth is not None and self.box_noise is not None:
            boxes = true_boxes(truth.labels)
            prompts["boxes"] = jittered(boxes, self.box_noise, frame.shape, self._rng)
        if self.protocol == "planesam":
            return predict_as_the_paper(self.model, labelled, prompts.get("boxes"), self.on_scannet)
        pipeline: Any = self.model.pipeline
        camera = frame.camera or Camera.from_field_of_view(*frame.shape[::-1])
        found = (pipeline.raw if self.raw_masks else pipeline)(frame, camera, **prompts)
        if not isinstance(found, Output):  # PlaneSAM's raw masks have no planes
            return Prediction(found)
        scores = np.r_[0, found.planes.scores]
        return Prediction(found.labels, found.planes.equations, scores, found.depth)
