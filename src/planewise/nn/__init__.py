"""PyTorch networks and their losses."""

from planewise.nn.planeseg import PlaneSeg, PlaneSegNeck, edge_labels, edge_loss

__all__ = ["PlaneSeg", "PlaneSegNeck", "edge_labels", "edge_loss"]
