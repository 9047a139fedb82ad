"""The plane detectors that prompt the mask network: torchvision's Faster R-CNN in two sizes."""

from typing import Any

from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign

from planewise.nn.targets import Targets

_SLIM_WIDTH = 128
_POOLED = 5


class PaperDetector(FasterRCNN):
    """ResNet-101 with a feature pyramid, on colour alone.

    It sees every image at `width` and in ScanNet's shape, however the mask network stretches it.
    """

    def __init__(self, width: int = 1024) -> None:
        backbone = resnet_fpn_backbone(
            backbone_name="resnet101", weights=None, norm_layer=nn.BatchNorm2d, trainable_layers=5
        )
        super().__init__(backbone, num_classes=2, fixed_size=(width, width * 3 // 4))

    def run(self, color: Tensor, embedding: Tensor | None, targets: Targets | None = None) -> Any:
        """Losses in training, and otherwise each image's `boxes` and `scores`."""
        return self(list(color), targets)


class SlimDetector(FasterRCNN):
    """Small heads on the mask network's own embedding, so it needs no backbone and sees depth."""

    def __init__(self, size: tuple[int, int], embedding_width: int) -> None:
        neck = nn.Sequential(nn.Conv2d(embedding_width, _SLIM_WIDTH, 1), nn.GELU())
        neck.out_channels = _SLIM_WIDTH  # type: ignore[assignment]
        sides = tuple(round(share * max(size)) for share in (0.08, 0.15, 0.27, 0.45, 0.7))
        super().__init__(
            neck,
            rpn_anchor_generator=AnchorGenerator((sides,), ((0.2, 0.45, 1.0, 2.2, 5.0),)),
            rpn_pre_nms_top_n_train=300,
            rpn_post_nms_top_n_train=100,
            rpn_pre_nms_top_n_test=600,
            rpn_post_nms_top_n_test=200,
            rpn_batch_size_per_image=128,
            box_roi_pool=MultiScaleRoIAlign(["0"], _POOLED, sampling_ratio=2),
            box_head=TwoMLPHead(_SLIM_WIDTH * _POOLED**2, 256),
            box_predictor=FastRCNNPredictor(256, 2),
            box_batch_size_per_image=48,
            box_positive_fraction=0.4,
            box_detections_per_img=40,
            box_nms_thresh=0.55,
        )

    def run(self, color: Tensor, embedding: Tensor | None, targets: Targets | None = None) -> Any:
        sizes = [color.shape[-2:]] * len(color)
        features = {"0": self.backbone(embedding).contiguous()}
        proposals, losses = self.rpn(ImageList(color, sizes), features, targets)
        found, more = self.roi_heads(features, proposals, sizes, targets)
        return losses | more if self.training else found
