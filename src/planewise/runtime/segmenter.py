"""Frame in, planes out."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from threading import Lock
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from planewise.core.camera import Camera
from planewise.core.detail import DETAILS, Detail
from planewise.core.devices import check_device_name
from planewise.core.errors import OptionError, PlanewiseError, check_choice, needs_extra
from planewise.core.files import AnyPath
from planewise.core.frame import ASSUMED_CAMERA, Frame
from planewise.core.parallel import default_workers, in_order
from planewise.core.plausibility import doubt_about
from planewise.core.version import __version__
from planewise.properties.measurements import Scale
from planewise.results.plane import Plane
from planewise.results.segmentation import Segmentation
from planewise.runtime.models import SHIPPED, details_of, find_checkpoint, open_checkpoint
from planewise.runtime.pipeline import Output, Pipeline
from planewise.runtime.prompts import checked_prompts

log = logging.getLogger("planewise")
_REMEDIES = {
    "depth": "has no depth, which the {} model needs; pass --depth, or use the photo model",
    "color": "has no colour, which the {} model needs; add the image, or use the rgbd model",
}


class LoadedModel(NamedTuple):
    title: str  # as results name it
    kind: str  # the shipped model whose design it has
    pipeline: Pipeline
    detail: Detail  # that its results have
    digest: str  # of its checkpoint


class Segmenter:
    """Finds the planes in frames. Build it once and call it often, from any number of threads.

    `model` is a shipped model's name, a checkpoint or a training run's folder. Without one, frames
    with depth get `rgbd` and the rest `photo`. `device` is "cpu" or "cuda". `threads` limits the
    threads that work on one frame.

    `detail` is "fine", the default, or "coarse". `rgbd` and `photo` have both. The other models
    give coarse results, and warn if they are asked for fine ones.
    """

    def __init__(
        self,
        model: AnyPath | None = None,
        device: str = "cpu",
        threads: int | None = None,
        detail: Detail | None = None,
    ) -> None:
        check_device_name(device)
        if detail is not None:
            check_choice("detail", detail, DETAILS)
        self._named = model
        self._arguments = (model, device, threads, detail)
        self._recognise = partial(_recognise, device=device, threads=threads)
        self._has_doubted = False
        self._loading = Lock()
        self._load = cache(partial(_load, device=device, threads=threads, detail=detail))
        # A wrong name or a missing GPU is reported now. The default waits for the first frame,
        # which may be a photo.
        self.model = "rgbd" if model is None and device == "cpu" else self.loaded().title

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model for itself."""
        return type(self), self._arguments

    def __call__(
        self, frame: Frame, *, boxes: ArrayLike | None = None, points: ArrayLike | None = None
    ) -> Segmentation:
        """All the planes or, with PlaneSAM, the one in each box (x1, y1, x2, y2) and under each
        point (x, y)."""
        if not isinstance(frame, Frame):
            raise TypeError(f"expected a planewise.Frame, not {type(frame).__name__}")
        model, prompts = self._model_and_prompts(frame, boxes, points)
        if prompts and model.kind != "planesam":
            raise PlanewiseError(f"{model.title}: takes no boxes or points; use the planesam model")
        for part in SHIPPED[model.kind].needs:
            if getattr(frame, part) is None:
                name = frame.source.files[0] if frame.source.files else "frame"
                raise OptionError(f"{name}: {_REMEDIES[part].format(model.title)}")
        camera = frame.camera
        source = frame.source
        if camera is None:
            camera = Camera.from_field_of_view(*frame.shape[::-1])
            source = replace(source, camera=ASSUMED_CAMERA)
        if source.camera == "argument" and not self._has_doubted:
            self._warn_if_implausible(camera, has_depth=frame.depth is not None)
        choice = {"detail": model.detail} if len(SHIPPED[model.kind].details) > 1 else {}
        output = model.pipeline(frame, camera, **prompts, **choice)
        scale: Scale = "measured"
        if output.depth is not None:
            source = replace(source, depth_unit=0.001, depth_unit_origin="predicted")
            scale = "estimated" if output.has_scale else "unknown"
        return Segmentation(
            labels=output.labels,
            planes=_planes_of(output),
            camera=camera,
            model=model.title,
            detail=model.detail,
            scale=scale,
            depth=output.depth,
            up_probabilities=output.up,
            recognise=self._recognise if scale == "measured" and not prompts else None,
            source=source,
            frame=frame,
            steps=(_step(model, prompts),),
            counted=True,
        )

    def step(
        self, frame: Frame, *, boxes: ArrayLike | None = None, points: ArrayLike | None = None
    ) -> str:
        """What the same call would add to its result's fingerprint."""
        return _step(*self._model_and_prompts(frame, boxes, points))

    def map(self, frames: Iterable[Frame], workers: int | None = None) -> Iterator[Segmentation]:
        """The results in order, from several frames at a time. A GPU takes them in batches."""
        return in_order(self, frames, workers or default_workers())

    def loaded(self, default: str = "rgbd") -> LoadedModel:
        """The model that was named or, failing that, `default`."""
        with self._loading:
            return self._load(default if self._named is None else self._named)  # type: ignore[arg-type]

    def _model_and_prompts(
        self, frame: Frame, boxes: ArrayLike | None, points: ArrayLike | None
    ) -> tuple[LoadedModel, dict[str, Any]]:
        if boxes is None and points is None:
            return self.loaded(default_model(frame.depth is not None)), {}
        prompts = {
            "boxes": checked_prompts(boxes, "box", frame.shape),
            "points": checked_prompts(points, "point", frame.shape),
        }
        return self.loaded("planesam"), prompts

    def _warn_if_implausible(self, camera: Camera, has_depth: bool) -> None:
        """A camera file would be refused, but a program may have cropped or stretched the image."""
        if doubt := doubt_about(camera, has_depth):
            self._has_doubted = True
            log.warning(f"Check the camera, unless the image is cropped or stretched: {doubt}.")


def _step(model: LoadedModel, prompts: dict[str, Any]) -> str:
    listed = {name: values.tolist() for name, values in prompts.items()}
    return f"planewise {__version__} with {model.digest}, {model.detail} {listed}"


def _recognise(frame: Frame, device: str, threads: int | None) -> Segmentation | None:
    """What the colour alone shows, for retexturing planes that were found in depth.

    It is no method, so that a result holds no `Segmenter` and can be copied or sent to a process.
    """
    try:
        return _colour_segmenter(device, threads)(replace(frame, depth=None))
    except PlanewiseError as error:  # depth needs no download, and must work without one
        log.warning(f"Doors and pictures may be painted with their wall. {error}")
        return None


@cache
def _colour_segmenter(device: str, threads: int | None) -> Segmenter:
    return Segmenter("photo", device, threads)


def _planes_of(output: Output) -> list[Plane]:
    normals, *numbers, _ = output.planes
    kinds: Sequence[str | None] = output.kinds or [None] * len(normals)
    rows = zip(normals, *(column.tolist() for column in numbers), kinds, strict=True)
    return [Plane(label, *row) for label, row in enumerate(rows, start=1)]


def default_model(has_depth: bool) -> str:
    return "rgbd" if has_depth else "photo"


def _load(model: AnyPath, device: str, threads: int | None, detail: Detail | None) -> LoadedModel:
    path = find_checkpoint(model)
    checkpoint = open_checkpoint(model)
    title = str(model) if model in SHIPPED else f"{path.resolve().parent.name}/{path.name}"
    design = SHIPPED[checkpoint.recipe]
    details = details_of(checkpoint)
    given = detail if detail in details else details[0]
    if detail not in (None, given):
        log.warning(f"{title}: has no {detail} detail, so its results are {given}")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    module, name = design.pipeline.split(".")
    with needs_extra("torch", f"the {checkpoint.recipe} model on {device}"):
        pipeline = getattr(import_module(f"planewise.runtime.{module}"), name)
        loaded = pipeline(checkpoint, device, threads)
    return LoadedModel(title, checkpoint.recipe, loaded, given, digest)


def segment(
    frame: Frame, model: AnyPath | None = None, device: str = "cpu", detail: Detail | None = None
) -> Segmentation:
    """Find the planes in one frame. For many, a `Segmenter` saves loading the model each time."""
    return Segmenter(model, device, detail=detail)(frame)
