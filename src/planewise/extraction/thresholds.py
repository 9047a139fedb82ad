"""Every threshold of the geometry. One setting serves all sensors.

Unless marked, distances are in units of the frame's own noise, and sizes in cells of the grid.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Seeds
    seed_planarity: float = 0.55  # least probability of a seed's cells
    seed_edge: float = 0.227  # highest edge probability within a seed
    narrow_edge: float = 0.382  # the same, for faces that have no seed yet
    seed_cells: int = 6
    leak: float = 2.5  # a rougher seed spans several planes

    # Noise
    least_noise: float = 0.17  # cell widths: what "flat" means for a perfect sensor
    near_noise: float = 0.2  # least noise in metres, over that at the median depth
    most_noise: float = 0.006  # of the depth

    # The log odds that a judge must give
    merge_near: float = -2.95
    merge_apart: float = 0.5
    see_through: float = 0.3  # share of a gap that may lie behind the plane
    curved: float = 1.04  # below which a region is no plane
    small_plane: float = 8.33  # for the smallest plane
    smallness: float = 1.74  # less for each e-fold of its size
    plane_cells: int = 12  # the smallest plane

    # Growth
    reach: float = 7.1  # how far from its plane a cell may lie
    reach_cells: float = 1.05  # the least reach, in cell widths
    reach_cap: float = 0.035  # the most, over the depth
    curved_reach: float = 0.253  # share of the reach that is left on a curved region
    grow_planarity: float = 0.0771  # least probability of a cell that joins a plane
    grow_edge: float = 5.0  # weight of edges against distance, when planes compete
    hole_cells: int = 150  # the largest hole that is filled
    speck_weight: float = 4.0  # how many cells of a hole one measured cell counts as

    # Boundaries
    crease: float = 1.7  # cells from two planes' intersection within which a boundary snaps to it
    crease_far: float = 8.0  # the same, where the planes lie within `crease_noise` of each other
    crease_noise: float = 2.5
    pixel_reach: float = 3.0  # a pixel's reach, over a cell's
    rim: float = 0.7  # cost of leaving a surely planar pixel at a plane's rim unlabelled


TUNING = Tuning()

# The judges learn from rendered scenes. Real rooms are rougher, so each judge leans: its log odds
# gain this much for each e-fold by which a feature exceeds its typical value.
LEANINGS: dict[str, dict[str, tuple[float, float]]] = {
    "near": {
        "cells": (-0.74, 150),
        "shift": (-0.46, 4.5),
        "tilt": (-0.4, 2.7),
        "turn": (0.095, 0.082),
        "precision": (-1.8, 330),
    },
    "apart": {"gap": (-1.9, 20)},
    "flat": {
        "cells": (0.67, 300),
        "doubt": (-1.9, 0.082),
        "turn": (-0.33, 0.37),
        "precision": (3.0, 330),
    },
}
