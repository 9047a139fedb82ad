"""PlaneSAM's own way of scoring, which shows the ground truth to the model twice."""

from typing import Any

import cv2
import numpy as np

from planewise.datasets import LabelledFrame
from planewise.evaluation.predictions import Prediction
from planewise.extraction.masks import resolve_overlaps
from planewise.geometry.boxes import box_of
from planewise.geometry.grid import make_grid, prepare_depth
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import fit_labels, planar_depth, to_equations
from planewise.runtime.segmenter import LoadedModel


def true_boxes(labels: np.ndarray) -> np.ndarray:
    """(N, 4) for labels 1 to N."""
    boxes = [box_of(labels == label) for label in range(1, labels.max() + 1)]
    return np.array(boxes, np.float32).reshape(-1, 4)


def select_boxes(detected: np.ndarray, true: np.ndarray) -> np.ndarray:
    """For each true box, the first detection that overlaps it more than any other; else -1."""
    top_left = np.maximum(detected[:, None, :2], true[:, :2])
    bottom_right = np.minimum(detected[:, None, 2:], true[:, 2:])
    shared = (bottom_right - top_left).clip(min=0).prod(axis=2)
    areas, true_areas = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (detected, true))
    iou = shared / np.maximum(areas[:, None] + true_areas - shared, 1e-9)
    selected = np.full(true.shape, -1.0)
    if iou.size:
        owners, first = np.unique(iou.argmax(axis=1), return_index=True)
        selected[owners] = detected[first]
    return selected


def predict_as_the_paper(
    model: LoadedModel, labelled: LabelledFrame, boxes: np.ndarray | None, on_scannet: bool
) -> Prediction:
    """True boxes pick the prompts, unless `boxes` are given, and masks may overlap. On ScanNet
    the true planes also give the depth."""
    frame = labelled.frame
    truth = labelled.truth
    camera = frame.camera
    assert truth is not None and camera is not None and frame.depth is not None
    if on_scannet:
        depth = resize_nearest(frame.depth, frame.shape)
        planes = truth.planes
        if planes is None:
            planes = to_equations(fit_labels(truth.labels, depth, camera))
        depth = planar_depth(truth.labels, planes, camera, depth)
        grid = make_grid(depth, camera)
    else:
        depth, grid, _ = prepare_depth(frame)
    sam: Any = model.pipeline
    embedded = sam.embed(frame.color, depth, grid)
    if boxes is None:
        boxes = select_boxes(sam.detect(embedded, camera)[0], true_boxes(truth.labels))
    logits, scores = sam.decode(embedded, camera, boxes)
    size = frame.shape[::-1]
    masks = [cv2.resize(mask, size, interpolation=cv2.INTER_CUBIC) > 0 for mask in logits]
    return Prediction(
        resolve_overlaps(logits, scores, frame.shape),
        masks=np.array(masks, bool).reshape(-1, *frame.shape),
    )
