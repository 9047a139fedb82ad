"""Going through a dataset one frame at a time."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.files import AnyPath
from planewise.datasets import Dataset, LabelledFrame
from planewise.datasets.layouts import SCANNET_LAYOUTS
from planewise.evaluation.methods import PaperMethod
from planewise.evaluation.predictions import Prediction, check_complete, read_prediction
from planewise.evaluation.scoring import PROTOCOLS, score_frame
from planewise.evaluation.summary import Evaluation
from planewise.runtime.segmenter import Segmenter, default_model

Observer = Callable[[str, LabelledFrame, Prediction, float], None]  # the last is the frame's VOI


def evaluate(
    dataset: Dataset,
    method: Segmenter | AnyPath,
    protocol: str = "planar",
    *,
    raw_masks: bool = False,
    box_noise: float | None = None,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    observe: Observer | None = None,
) -> Evaluation:
    """Score a `Segmenter`, or a folder that holds a prediction for every frame.

    `raw_masks` scores the masks of a paper's model as its network draws them. With `box_noise`,
    PlaneSAM is prompted with the true boxes, each side moved by up to that share of their size.
    """
    check_choice("protocol", protocol, PROTOCOLS)
    frames = iter(dataset)
    detail = None
    as_in_a_paper = protocol == "planesam" or raw_masks or box_noise is not None
    if isinstance(method, Segmenter):
        first = next(frames)  # it decides the default model
        frames = chain([first], frames)
        model = method.loaded(default_model(first.frame.depth is not None))
        title = model.title
        detail = model.detail
        if as_in_a_paper:
            on_scannet = dataset.layout in SCANNET_LAYOUTS
            predict = PaperMethod(model, protocol, raw_masks, box_noise, on_scannet)
    elif as_in_a_paper:
        raise PlanewiseError(
            "the planesam protocol, --raw-masks and --box-noise run a paper's model; pass --model"
        )
    else:
        title = Path(method).resolve().name
        check_complete(Path(method), dataset.names)
    evaluation = Evaluation(
        dataset.path.resolve().name,
        dataset.layout,
        title,
        protocol,
        detail=detail,
        raw_masks=raw_masks,
        box_noise=box_noise,
    )
    for name, labelled in zip(progress(dataset.names), frames, strict=True):
        if as_in_a_paper:
            prediction = predict(labelled)
        elif isinstance(method, Segmenter):
            result = method(labelled.frame)
            if result.model != title:
                raise PlanewiseError(
                    f"{dataset.path}: only some frames have depth, so two models would share one "
                    "score; pass --model photo, or add the depth"
                )
            prediction = Prediction.of(result)
        else:
            prediction = read_prediction(Path(method), name, labelled.frame)
        scores = score_frame(labelled, prediction, protocol)
        evaluation.add(name, scores)
        if labelled.truth is not None:
            evaluation.model_labelled |= labelled.truth.model_labelled
            if observe is not None:
                observe(name, labelled, prediction, scores.parts["voi"][0, 0])
    if not evaluation.measures:
        raise PlanewiseError(
            f"{dataset.path}: has no plane labels, and no depth was predicted, so nothing can be "
            "scored; add NAME.planes.png for each frame"
        )
    return evaluation
