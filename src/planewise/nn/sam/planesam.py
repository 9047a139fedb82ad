"""PlaneSAM whole: the mask network and its detector."""

from collections.abc import Sequence

from torch import Tensor

from planewise.core.errors import PlanewiseError, check_choice
from planewise.nn.backbones import published_weights
from planewise.nn.devices import brain_floats
from planewise.nn.network import Batch, Network
from planewise.nn.sam import weights
from planewise.nn.sam.detector import PaperDetector, SlimDetector
from planewise.nn.sam.efficient import EfficientSam, mask_losses
from planewise.nn.sam.encoder import PATCH
from planewise.nn.targets import plane_targets

_DEPTH_LAYERS = ("patch_embed_D", "pos_embed_D", "MPGs")
_SLIM_LAYERS = ("neck", "skip_encoder", "mask_decoder")  # which are then not EfficientSAM's
_DETECTOR_SHARE = 0.5  # the weight of its losses beside those of the masks


class PlaneSam(Network):
    """decoder: "slim"; the paper's, which a new run takes from "sam" or starts at "random"; or
        "none", for a detector without a mask network.
    detector: "slim", "paper" or "none".
    detector_width: the pixels to which the paper's detector enlarges an image.
    learns: "masks", "detector" or "both".
    frozen: keep EfficientSAM's weights fixed, and train only what was added to it.
    focal_weight: against a Dice weight of 1.
    """

    replaceable = ("detector",)

    def __init__(
        self,
        size: Sequence[int] = (256, 192),
        fusion: str = "branch",
        depth: str = "features",
        detector: str = "slim",
        learns: str = "both",
        frozen: bool = False,
        focal_weight: float = 1.0,
        decoder: str = "slim",
        detector_width: int = 1024,
    ) -> None:
        super().__init__()
        check_choice("detector", detector, ("slim", "paper", "none"))
        check_choice("part to learn", learns, ("masks", "detector", "both"))
        check_choice("decoder", decoder, ("slim", "sam", "random", "none"))
        self.set_size(size, PATCH)
        self.settings = {
            "size": list(size),
            "fusion": fusion,
            "depth": depth,
            "detector": detector,
            "learns": learns,
            "frozen": frozen,
            "focal_weight": focal_weight,
            "decoder": decoder,
            "detector_width": detector_width,
        }
        self.sam: EfficientSam | None = None
        if decoder != "none":
            self.sam = EfficientSam(self.size, fusion, depth, slim=decoder == "slim")
            added = _DEPTH_LAYERS + (_SLIM_LAYERS if decoder == "slim" else ())
            for name, weight in self.sam.named_parameters():
                fixed = frozen and not any(layer in name for layer in added)
                fixed |= learns == "detector" or "prompt_encoder" in name
                weight.requires_grad_(not fixed)
        self.detector: SlimDetector | PaperDetector | None = None
        if detector == "paper":
            self.detector = PaperDetector(detector_width)
        elif detector == "slim":
            assert self.sam is not None, "the slim detector needs a decoder"
            self.detector = SlimDetector(self.size, self.sam.width)
        if self.detector is not None:
            self.detector.requires_grad_(learns != "masks")
        self.train()  # the training loop keeps the modes that it finds

    def start_parts(self, parts: set[str], pretrained: bool) -> None:
        """A new part that the run would not train is left out, so no checkpoint holds one."""
        learns = self.settings["learns"]
        if "detector" in parts and learns == "masks":
            self.detector = None
            self.settings["detector"] = "none"
        if "sam" in parts and learns == "detector":
            if isinstance(self.detector, SlimDetector):
                raise PlanewiseError("the slim detector needs trained masks; start --from a model")
            self.sam = None
            self.settings["decoder"] = "none"
        if not any(weight.requires_grad for weight in self.parameters()):
            raise PlanewiseError("these settings leave nothing to train; change learns or frozen")
        if pretrained and "sam" in parts and self.sam is not None:
            weights.start_encoder_from_vit(self.sam)
            if self.settings["decoder"] == "sam":
                weights.start_decoder_from_sam(self.sam)
        if pretrained and "detector" in parts and isinstance(self.detector, PaperDetector):
            self.detector.backbone.body.load_state_dict(published_weights("resnet101"), False)

    def train(self, mode: bool = True) -> "PlaneSam":
        """A part that is not learning keeps the statistics of its norms."""
        super().train(mode)
        resting = {"masks": self.detector, "detector": self.sam}.get(self.settings["learns"])
        if resting is not None:
            resting.eval()
        return self

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` has `color`, `depth`, `labels`, and for each image's prompts their `points`,
        `kinds`, target `masks` and whether they are `used`."""
        color = batch["color"] / 255
        learns = self.settings["learns"]
        losses: dict[str, Tensor] = {}
        embedding = None
        if self.sam is not None and (learns != "detector" or self.settings["detector"] == "slim"):
            with brain_floats(color.device.type):
                features = self.sam.embed(color, batch["depth"])
            embedding = features[0].float()
            if learns != "detector":
                losses |= self._mask_losses(self.sam, features, batch)
        if learns != "masks" and self.detector is not None:
            found = self.detector.run(color, embedding, plane_targets(batch["labels"]))
            share = _DETECTOR_SHARE if learns == "both" else 1.0
            losses |= {name.removeprefix("loss_"): share * loss for name, loss in found.items()}
        return losses

    def _mask_losses(
        self, sam: EfficientSam, features: list[Tensor], batch: Batch
    ) -> dict[str, Tensor]:
        used = batch["used"]
        with brain_floats(used.device.type):
            outputs = sam.decode(features, batch["points"], batch["kinds"])
        logits, scores = (part[used].float() for part in outputs)
        return mask_losses(logits, scores, batch["masks"][used], self.settings["focal_weight"])
