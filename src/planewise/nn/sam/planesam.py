"""PlaneSAM whole: the mask network and its detector."""

from collections.abc import Sequence

from torch import Tensor

from planewise.core.errors import PlanewiseError, check_choice
from planewise.nn.backbones import published_weights
from planewise.nn.network import Batch, Network
from planewise.nn.sam import weights
from planewise.nn.sam.detector import PaperDetector, SlimDetector
from planewise.nn.sam.efficient import EfficientSam, mask_losses
from planewise.nn.sam.encoder import PATCH
from planewise.nn.targets import plane_targets

_DEPTH_LAYERS = ("patch_embed_D", "pos_embed_D", "MPGs")


class PlaneSam(Network):
    """detector: "slim", "paper" or "none".
    learns: "masks", "detector" or "both".
    frozen: keep EfficientSAM's weights fixed, and train only what reads depth.
    focal_weight: against a Dice weight of 1.
    decoder: where a new run's prompt encoder and decoder come from, "sam" or "random".
    """

    def __init__(
        self,
        size: Sequence[int] = (256, 192),
        fusion: str = "branch",
        depth: str = "features",
        detector: str = "slim",
        learns: str = "both",
        frozen: bool = False,
        focal_weight: float = 1.0,
        decoder: str = "sam",
    ) -> None:
        super().__init__()
        check_choice("detector", detector, ("slim", "paper", "none"))
        check_choice("part to learn", learns, ("masks", "detector", "both"))
        check_choice("decoder", decoder, ("sam", "random"))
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
        }
        self.sam = EfficientSam(self.size, fusion, depth)
        self.detector: SlimDetector | PaperDetector | None = None
        if detector != "none":
            self.detector = SlimDetector(self.size) if detector == "slim" else PaperDetector()
            self.detector.requires_grad_(learns != "masks")
        for name, weight in self.sam.named_parameters():
            fixed = frozen and not any(layer in name for layer in _DEPTH_LAYERS)
            weight.requires_grad_(not (fixed or learns == "detector" or "prompt_encoder" in name))
        if not any(weight.requires_grad for weight in self.parameters()):
            raise PlanewiseError("these settings leave nothing to train; change learns or frozen")

    def load_pretrained(self) -> None:
        weights.start_encoder_from_vit(self.sam)
        if self.settings["decoder"] == "sam":
            weights.start_decoder_from_sam(self.sam)
        self.prepare_new_layers({"detector"})

    def prepare_new_layers(self, layers: set[str]) -> None:
        learning = self.settings["learns"] != "masks"
        if "detector" in layers and learning and isinstance(self.detector, PaperDetector):
            self.detector.backbone.body.load_state_dict(published_weights("resnet101"), False)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` has `color`, `depth`, `labels`, and for each image's prompts their `points`,
        `kinds`, target `masks` and whether they are `used`."""
        color = batch["color"] / 255
        learns = self.settings["learns"]
        losses: dict[str, Tensor] = {}
        embedding = None
        if learns != "detector" or isinstance(self.detector, SlimDetector):
            embedding = self.sam.embed(color, batch["depth"])
        if learns != "detector" and embedding is not None:
            logits, scores = self.sam.decode(embedding, batch["points"], batch["kinds"])
            used = batch["used"]
            weight = self.settings["focal_weight"]
            losses |= mask_losses(logits[used], scores[used], batch["masks"][used], weight)
        if learns != "masks" and self.detector is not None:
            found = self.detector.run(color, embedding, plane_targets(batch["labels"]))
            share = 0.5 if learns == "both" else 1.0
            losses |= {name.removeprefix("loss_"): share * loss for name, loss in found.items()}
        return losses
