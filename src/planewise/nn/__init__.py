"""PyTorch networks and their losses."""

from planewise.nn.contexts import MultiscaleModule
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.planeseg import (
    AdaptationModule,
    EdgeModule,
    PlaneSeg,
    PlaneSegNeck,
    edge_labels,
    edge_loss,
)

__all__ = [
    "AdaptationModule",
    "DepthBranchStage",
    "EdgeModule",
    "MultiscaleModule",
    "PlaneSeg",
    "PlaneSegNeck",
    "edge_labels",
    "edge_loss",
]
