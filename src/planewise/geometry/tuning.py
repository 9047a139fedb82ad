"""Every threshold of the geometry. One setting serves all sensors.

Distances are in units of the frame's own noise, and sizes in cells of the working grid.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    seed_edges: tuple[float, float, float] = (0.08, 0.25, 0.5)  # edge probability, tried in turn
    seed_planarity: float = 0.4
    seed_cells: int = 6
    least_noise: float = 2e-4  # over depth: what "flat" means for a perfect sensor
    merge_smooth: float = 6.0  # misfit allowed where the network sees no edge between two regions
    merge_edge: float = 3.0  # and where it is sure of one
    merge_apart: float = 3.0  # and where they do not touch
    merge_gap: float = 4.0  # widest gap, over the side of the smaller region
    see_through: float = 0.15  # share of a gap that may lie behind the plane
    planarity: float = 0.7  # mean probability that a plane needs
    small_planarity: float = 0.9  # that the smallest plane needs
    plane_cells: int = 25
    turn: float = 0.5  # radians that a plane's normal may turn from one side to the other
    reach: float = 5.0  # how far from its plane a cell may lie
    grow_planarity: float = 0.25
    grow_edge: float = 1.0  # weight of the network's edges against distance, when planes compete
    hole_cells: int = 150
