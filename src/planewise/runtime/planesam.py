"""PlaneSAM, from frame to planes, on PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from planewise.core.camera import Camera
from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.frame import Frame
from planewise.extraction.masks import planes_from_masks, resolve_overlaps
from planewise.extraction.steps.claims import Masks
from planewise.extraction.thresholds import MASKS, PROMPTED_MASKS
from planewise.geometry.features import depth_input
from planewise.geometry.grid import Grid, PreparedDepth, prepare_depth
from planewise.geometry.resample import resize_color
from planewise.nn.devices import for_inference, half_precision
from planewise.nn.sam.detector import PaperDetector
from planewise.nn.sam.efficient import box_prompts, point_prompts
from planewise.nn.sam.planesam import PlaneSam
from planewise.nn.zoo import load_network
from planewise.runtime.cuda import Replayed
from planewise.runtime.detectors import has_trained_detector
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint

_DECODED_CELLS = 8192  # of the embedding, over all the prompts of one pass: it fits a CPU's cache
_GPU_PROMPTS = 32  # decoded in one pass


@dataclass(frozen=True, eq=False)
class Embedded:
    inputs: tuple[np.ndarray, np.ndarray]  # colour and depth, as the network was shown them
    color: Tensor  # (1, 3, height, width) from 0 to 1
    features: list[Tensor]  # the embedding first


class PlaneSamPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        network = for_inference(load_network(checkpoint), device, threads)
        assert isinstance(network, PlaneSam)
        if network.sam is None:
            raise PlanewiseError(
                "this PlaneSAM is a detector without a mask network; train planesam-paper --from "
                "it, or give it to one with planewise export --detector"
            )
        if not has_trained_detector(checkpoint):
            network.detector = None
        if device == "cuda":
            network.sam.image_encoder = Replayed(network.sam.image_encoder)  # type: ignore[assignment]
            if isinstance(network.detector, PaperDetector):
                network.detector.backbone = Replayed(network.detector.backbone)
        self.network = network
        self._sam = network.sam
        self._device = device
        self._latest: Embedded | None = None

    def __call__(
        self,
        frame: Frame,
        camera: Camera,
        boxes: np.ndarray | None = None,
        points: np.ndarray | None = None,
    ) -> Output:
        """(N, 4) `boxes` and (M, 2) `points` take the detector's place."""
        prepared = prepare_depth(frame)
        logits, scores = self._masks(frame, prepared, camera, boxes, points)
        thresholds = MASKS if boxes is None else PROMPTED_MASKS
        depth, grid, _ = prepared
        clicks = {}
        if boxes is not None and points is not None:
            cell_size = grid.step * np.divide(camera.shape, depth.shape)  # in the camera's pixels
            clicks = dict(enumerate(_cells_of(points, cell_size, grid.shape), start=len(boxes)))
        masks = Masks(logits, scores, clicks)
        return Output(*planes_from_masks(masks, depth, camera, grid, thresholds))

    def raw(self, frame: Frame, camera: Camera, boxes: np.ndarray | None = None) -> np.ndarray:
        """(H, W) labels of the network's own masks, without the plane fit."""
        logits, scores = self._masks(frame, prepare_depth(frame), camera, boxes, None)
        return resolve_overlaps(logits, scores, camera.shape)

    def _masks(
        self,
        frame: Frame,
        prepared: PreparedDepth,
        camera: Camera,
        boxes: np.ndarray | None,
        points: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        assert frame.color is not None
        embedded = self.embed(frame.color, prepared.depth, prepared.grid)
        box_scores = np.ones(1)
        if boxes is None:
            boxes, box_scores = self.detect(embedded, camera)
        logits, quality = self.decode(embedded, camera, boxes, points)
        return logits, (box_scores * quality).clip(0, 1)

    @torch.inference_mode()
    def embed(self, color: np.ndarray, depth: np.ndarray, grid: Grid) -> Embedded:
        """The latest embedding serves again while the pixels stay the same."""
        size = self.network.size
        kind = self.network.settings["depth"]
        latest = self._latest  # read once, since another thread may replace it
        inputs = (
            resize_color(color, size).transpose(2, 0, 1),
            depth_input(depth, grid, size, kind),
        )
        if latest is None or not all(map(np.array_equal, inputs, latest.inputs)):
            pixels, relief = (torch.tensor(image, device=self._device)[None] for image in inputs)
            with half_precision(self._device):
                features = self._sam.embed(pixels / 255, relief)
            latest = Embedded(inputs, pixels / 255, [maps.float() for maps in features])
            self._latest = latest
        return latest

    @torch.inference_mode()
    def detect(self, embedded: Embedded, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """Boxes (N, 4) in the camera's pixels and their scores, best first."""
        if self.network.detector is None:
            raise OptionError(
                "this PlaneSAM has no trained detector; give boxes or points, train one --from it, "
                "or add one with planewise export --detector"
            )
        with half_precision(self._device):
            (found,) = self.network.detector.run(embedded.color, embedded.features[0])
        boxes, scores = (found[key].float().cpu().numpy() for key in ("boxes", "scores"))
        boxes = boxes - [0, 0, 1, 1]  # a prompt names its last pixel
        return boxes.clip(min=0) / np.tile(self._scale(camera), 2), scores

    @torch.inference_mode()
    def decode(
        self,
        embedded: Embedded,
        camera: Camera,
        boxes: np.ndarray,
        points: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each prompt's logits (N, h, w) with the highest predicted IoU, and that IoU."""
        scale = self._scale(camera)
        embedding = embedded.features[0]
        clicks = np.empty((0, 2)) if points is None else points
        prompts = (
            box_prompts(embedding.new_tensor(boxes * np.tile(scale, 2))),
            point_prompts(embedding.new_tensor(clicks * scale)[:, None]),
        )
        places, kinds = (torch.cat(parts) for parts in zip(*prompts, strict=True))
        rows, columns = embedding.shape[-2:]
        masks = embedding.new_empty(len(kinds), 4 * rows, 4 * columns)
        quality = embedding.new_empty(len(kinds))
        step = _GPU_PROMPTS
        if self._device == "cpu":
            step = max(1, _DECODED_CELLS // (rows * columns))
        for start in range(0, len(kinds), step):
            part = slice(start, start + step)
            with half_precision(self._device):
                logits, scores = self._sam.decode(
                    embedded.features, places[None, part], kinds[None, part]
                )
            quality[part], best = scores[0].max(dim=1)
            masks[part] = logits[0, torch.arange(len(best)), best]
        return masks.cpu().numpy(), quality.cpu().numpy()

    def _scale(self, camera: Camera) -> np.ndarray:
        return np.divide(self.network.size, (camera.width, camera.height))


def _cells_of(
    points: np.ndarray, cell_size: np.ndarray, shape: tuple[int, ...]
) -> list[tuple[int, int]]:
    """(N, 2) pixels x and y, as rows and columns of cells that are so many pixels high and wide."""
    cells = np.minimum((points[:, ::-1] + 0.5) // cell_size, np.subtract(shape, 1))
    return [(row, column) for row, column in cells.astype(int).tolist()]
