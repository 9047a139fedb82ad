"""Every threshold of the geometry. One setting serves all sensors.

Unless marked, distances are in units of the frame's own noise, and sizes in cells of the grid.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Seeds
    seed_planarity: float = 0.33  # least probability of a seed's cells
    seed_edge: float = 0.247  # highest edge probability within a seed
    narrow_edge: float = 0.57  # the same, for faces that have no seed yet
    seed_cells: int = 4
    leak: float = 2.7  # a rougher seed spans several planes

    # Noise
    least_noise: float = 0.18  # cell widths: what "flat" means for a perfect sensor
    near_noise: float = 0.85  # least noise in metres, over that at the median depth
    most_noise: float = 0.012  # of the depth

    # Merging
    merge_smooth: float = 10.0  # strain allowed where the network sees no edge
    merge_edge: float = 3.5  # where it is sure of one
    merge_apart: float = 3.0  # where the regions do not touch
    merge_cap: float = 0.0084  # of the depth: the largest unit of strain
    sag: float = 7.0  # leeway for each square radian of a surface's spread
    own: float = 0.2  # leeway for a region's own scatter
    turned: float = 5.0  # extra cost of a tilt, for each squared sine of its angle
    turn_cap: float = 0.3  # the squared sine at which that stops growing
    doubt: float = 0.9  # power of 1/planarity by which strain grows
    size_power: float = 0.13  # power of a region's size by which strain grows
    merge_gap: float = 1.5  # widest gap, over the side of the smaller region
    gap_power: float = 0.15  # power of the two regions' size ratio by which that widens
    see_through: float = 0.15  # share of a gap that may lie behind the plane
    behind: float = 7.5  # how far behind counts
    unseen: float = 0.21  # how much a hole counts as lying behind

    # Rejection
    turn: float = 0.3  # radians that a plane's normal may turn from side to side
    explained: float = 0.84  # share of the misfit that a paraboloid must explain for that to count
    planarity: float = 0.454  # mean probability that any plane needs
    rough_doubt: float = 0.36  # power of roughness by which the network's doubt grows
    bent_doubt: float = 1.1  # its growth for each radian of turn
    plane_cells: int = 20  # the smallest plane
    small_planarity: float = 0.95  # mean probability that the smallest plane needs
    smallness: float = 0.29  # power of size by which more doubt is allowed

    # Growth
    reach: float = 5.0  # how far from its plane a cell may lie
    reach_cells: float = 0.9  # the least reach, in cell widths
    reach_cap: float = 0.03  # the most, over the depth
    curved_reach: float = 0.29  # share of the reach that is left on a curved region
    grow_planarity: float = 0.089  # least probability of a cell that joins a plane
    grow_edge: float = 0.75  # weight of edges against distance, when planes compete
    hole_cells: int = 150  # the largest hole that is filled
    speck_weight: float = 4.0  # how many cells of a hole one measured cell counts as

    # Boundaries
    crease: float = 1.7  # cells from two planes' intersection within which a boundary snaps to it
    crease_far: float = 8.0  # the same, where the planes lie within `crease_noise` of each other
    crease_noise: float = 4.0
    pixel_reach: float = 7.0  # a pixel's reach, over a cell's
    rim: float = 0.93  # cost of leaving a surely planar pixel at a plane's rim unlabelled


TUNING = Tuning()
