"""Every threshold of the geometry. One setting serves all sensors.

Distances are in units of the frame's own noise, and sizes in cells of the working grid.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    seed_planarity: float = 0.33
    seed_cells: int = 4
    leak: float = 2.7
    sag: float = 5.0
    own: float = 0.2
    size_power: float = 0.0
    behind: float = 7.5
    reach_cells: float = 0.9
    explained: float = 0.84
    seed_edge: float = 0.19
    narrow_edge: float = 0.57
    pixel_reach: float = 7.0
    near_noise: float = 0.85
    rough_doubt: float = 0.5
    bent_doubt: float = 1.1
    rim: float = 0.9
    rim_curve: float = 2.0
    speck_weight: float = 4.0
    smallness: float = 0.4
    least_noise: float = 0.18  # what "flat" means for a perfect sensor
    merge_smooth: float = 10.0  # misfit allowed where the network sees no edge between two regions
    merge_edge: float = 2.5  # and where it is sure of one
    merge_apart: float = 3.0  # and where they do not touch
    merge_gap: float = 1.5  # widest gap, over the side of the smaller region
    see_through: float = 0.15  # share of a gap that may lie behind the plane
    planarity: float = 0.62  # mean probability that a plane needs
    small_planarity: float = 0.95  # that the smallest plane needs
    plane_cells: int = 20
    turn: float = 0.3  # radians that a plane's normal may turn from one side to the other
    reach: float = 5.0  # how far from its plane a cell may lie
    grow_planarity: float = 0.12
    grow_edge: float = 0.75  # weight of the network's edges against distance, when planes compete
    hole_cells: int = 150
    turn_cap: float = 0.3
    turned: float = 5.0
    doubt: float = 0.9
    edge_curve: float = 1.0
    grow_curve: float = 1.0
    most_noise: float = 0.012
    reach_cap: float = 0.03
    grain: float = 1.0
    crease_noise: float = 4.0
    crease_far: float = 8.0
    merge_cap: float = 0.006
    gap_power: float = 0.15
    unseen: float = 0.15
    curved_reach: float = 0.4
    crease: float = 1.7


TUNING = Tuning()
