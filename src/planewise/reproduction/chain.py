"""Running a paper's stages and scoring their models. What is finished is not done again."""

import logging
import math
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from planewise.core.errors import PlanewiseError
from planewise.core.files import read_json, remove_partial_files, write_json
from planewise.datasets import Dataset, open_dataset
from planewise.datasets.layouts import SCANNET_LAYOUTS
from planewise.datasets.selection import evenly_spread
from planewise.evaluation import evaluate
from planewise.nn.devices import check_device
from planewise.nn.zoo import build_network
from planewise.reproduction.folder import Settings, claim_folder
from planewise.reproduction.frames import QUICK_FRAMES, chosen_frames, label_masks, open_splits
from planewise.reproduction.plan import MAIN_DATASET, Paper, Scores, Stage, Summary, Table, Way
from planewise.runtime.detectors import with_detector
from planewise.runtime.models import find_checkpoint, open_checkpoint
from planewise.runtime.segmenter import Segmenter
from planewise.training.loop import train
from planewise.training.recipes import find_recipe
from planewise.training.run import changed_sampling, network_changes
from planewise.training.state import STATE_FILE

log = logging.getLogger(__name__)

_QUICK_STEPS = 1
_QUICK_CHANGES = {"batch_size": 2, "pass_size": 1, "pretrained": False}


class Reproduction:
    """One paper's experiments in one folder. `test_sets` are the datasets that it only scores on.

    Everything that can be checked is checked first, and not after days of training.
    """

    def __init__(
        self,
        paper: Paper,
        settings: Settings,
        folder: Path,
        test_sets: dict[str, Path],
        device: str = "cpu",
        workers: int = 0,
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._device = check_device(device)
        self._workers = workers
        self._segmenter = lru_cache(maxsize=1)(Segmenter)
        self._changes = (_QUICK_CHANGES | paper.quick_changes) if settings.quick else {}
        self._changes |= settings.changes or {}
        self._splits = open_splits(settings)
        most = QUICK_FRAMES if settings.quick else None
        self._test_sets = {
            name: evenly_spread(open_dataset(path, "test"), most)
            for name, path in test_sets.items()
        }
        if settings.start is not None:
            find_checkpoint(settings.start)
        if settings.masks is not None and self._masks[0].masks is None:
            raise PlanewiseError(
                f"{settings.masks}: has no masks; use planewise label --method sam"
            )
        _check_changes(paper, self._changes)
        claim_folder(folder, settings)

    def scores(self, table: Table) -> Scores:
        """Of each row that has a model, in each way. Empty if the table's dataset was not given."""
        is_main = table.dataset == MAIN_DATASET
        frames = self._test_frames if is_main else self._test_sets.get(table.dataset)
        if frames is None:
            return {}
        return {
            (row, way): self._scored(row.stage, way, row.box_noise, table.dataset, frames)
            for row in table.rows
            if row.stage is not None
            for way in table.ways
        }

    @cached_property
    def _training_frames(self) -> Dataset:
        return chosen_frames(self._splits["train"], self._folder, self._settings.quick)

    @cached_property
    def _test_frames(self) -> Dataset:
        return chosen_frames(self._splits["test"], self._folder, self._settings.quick)

    @cached_property
    def _masks(self) -> Dataset:
        settings = self._settings
        if settings.masks is not None:
            return open_dataset(settings.masks, "train")
        folder = self._folder / "masks"
        label_masks(self._training_frames, folder, settings.teacher, settings.quick, self._device)
        return open_dataset(folder, "train")

    def _scored(
        self, stage: Stage, way: Way, box_noise: float | None, dataset: str, frames: Dataset
    ) -> Summary:
        name = f"{dataset}-{way.protocol}" + "-raw" * way.raw_masks
        name += "" if box_noise is None else f"-noise-{box_noise}"
        path = self._folder / f"scores/{stage.name}/{name}.json"
        origin = {"folder": str(frames.path.resolve()), "names": frames.names}
        summary = read_json(path, "file of scores") if path.is_file() else {}
        if summary.get("origin") != origin:
            segmenter = self._segmenter(self._model(stage), self._device)
            log.info(f"Scoring {stage.name}: {name}")
            evaluation = evaluate(
                frames, segmenter, way.protocol, raw_masks=way.raw_masks, box_noise=box_noise
            )
            summary = evaluation.to_json() | {"origin": origin}
            write_json(path, summary)
        return summary

    def _model(self, stage: Stage) -> Path:
        """The stage's checkpoint, with its detector if it has one."""
        path = self._folder / f"models/{stage.name}.safetensors"
        if not path.is_file():
            detector = stage.detector and self._trained(stage.detector)
            checkpoint = open_checkpoint(self._trained(stage))
            (with_detector(checkpoint, detector) if detector else checkpoint).save(path)
        return path

    def _trained(self, stage: Stage) -> Path:
        """The folder of its finished run."""
        settings = self._settings
        run = self._folder / f"runs/{stage.name}"
        frames = self._masks if stage.on_masks else self._training_frames
        recipe = find_recipe(stage.recipe)
        changes = stage.changes | self._changes
        if stage.detector is not None:  # a PlaneSAM that learns planes
            changes = {"planar_depth": frames.layout in SCANNET_LAYOUTS} | changes
        batch_size = changed_sampling(recipe.sampling, changes).batch_size
        steps = math.ceil(stage.epochs * len(frames) / batch_size)
        steps = min(steps, settings.steps or (_QUICK_STEPS if settings.quick else steps))
        if (run / STATE_FILE).is_file() and open_checkpoint(run).history[-1]["steps"] >= steps:
            return run

        learns_masks = stage.on_masks or stage.detector is not None
        start = settings.start if learns_masks else None
        earlier = stage.start and self._trained(stage.start)
        remove_partial_files(run)
        self._segmenter.cache_clear()  # training needs the GPU's memory
        log.info(f"Training {stage.name}: {steps} steps on {len(frames)} frames")
        train(
            stage.recipe,
            run,
            data=frames.path,
            frame_list=None if stage.on_masks else self._splits["train"].list_in(self._folder),
            start=earlier or start,
            steps=steps,
            seed=settings.seed,
            changes=changes or None,
            resume=(run / "run.json").is_file(),
            device=self._device,
            workers=self._workers,
        )
        return run


def _check_changes(paper: Paper, changes: dict[str, Any]) -> None:
    names = {row.stage.recipe for table in paper.tables for row in table.rows if row.stage}
    for recipe in map(find_recipe, sorted(names) if changes else ()):
        changed_sampling(recipe.sampling, changes)
        build_network(recipe.model, recipe.network | network_changes(changes))
