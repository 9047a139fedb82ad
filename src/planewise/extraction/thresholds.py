"""The thresholds for each kind of input. One setting serves all sensors.

An `rgbd` checkpoint holds its own `DepthThresholds` for each detail. The defaults here serve the
steps that the other models share with it.

Unless marked, distances are in units of the frame's own noise, and sizes in cells of the grid.
Constants that were not fitted stand at the top of the step that uses them.
"""

from typing import NamedTuple


class DepthThresholds(NamedTuple):
    # Seeds
    seed_planarity: float = 0.55  # least probability of a seed's cells
    seed_edge: float = 0.227  # highest edge probability within a seed
    narrow_edge: float = 0.382  # the same, for faces that have no seed yet
    seed_cells: int = 6  # the smallest seed
    seed_rms: float = 2.5  # a rougher seed spans several planes

    # Noise
    least_noise: float = 0.17  # cell widths: what "flat" means for a perfect sensor
    near_noise: float = 0.2  # least noise in metres, over that at the median depth
    most_noise: float = 0.006  # of the depth

    # The logits that the classifiers must give
    merge_near: float = -2.95
    merge_apart: float = 0.5
    merge_touching: float = -0.5
    see_through: float = 0.3  # share of a gap that may lie behind the plane
    curved: float = -0.5  # below which a region does not grow
    small_plane: float = 2.5  # to accept a plane that has grown to 50 cells
    size_discount: float = 0.7  # less for each e-fold of its size
    plane_cells: int = 12  # of the smallest plane's seeds

    # Growth
    tolerance: float = 7.1  # how far from its plane a cell may lie
    least_tolerance: float = 1.05  # cell widths
    most_tolerance: float = 0.035  # of the depth
    curved_tolerance: float = 0.253  # share of the tolerance that is left on a curved region
    grow_planarity: float = 0.0771  # least probability of a cell that joins a plane
    smooth_edge: float = 0.15  # highest edge probability of one that joins although it is less
    grow_edge: float = 5.0  # weight of edges against distance, when planes compete
    hole_cells: int = 150  # the largest hole that is filled
    measured_weight: float = 4.0  # how many cells of a hole one measured cell counts as

    # Boundaries
    crease: float = 1.7  # cells from two planes' intersection within which a boundary snaps to it
    crease_far: float = 8.0  # the same, where the planes lie within `crease_noise` of each other
    crease_noise: float = 2.5
    pixel_tolerance: float = 3.0  # a pixel's tolerance, over a cell's
    unlabelled_cost: float = 0.7  # of leaving a surely planar pixel beside a plane unlabelled


class MaskThresholds(NamedTuple):
    least_score: float = 0.1  # of a mask that may become a plane
    tile: int = 5  # cells along a side
    tile_rms: float = 2.5  # how far from its plane a tile may lie
    click_rms: float = 6.0  # and the cells under a click
    noise: float = 1.3  # over the estimate
    share: float = 0.2  # of a mask, that must be free and lie on its plane
    tiles: float = 12.0  # of the smallest plane
    slack: float = 1.7  # over the inlier tolerance of the `rgbd` model
    margin: int = 41  # the window within which a plane may grow beyond its tiles
    merge_near: float = 0.0  # logits
    merge_apart: float = 0.0


class PhotoThresholds(NamedTuple):
    seed_planarity: float = 0.45  # least probability of a seed's cells
    seed_edge: float = 0.25  # highest edge probability within a seed
    patch: int = 10  # cells along the side of a seed
    normal_weight: float = 1.5  # of the normals beside the embeddings
    merge: float = 5.5  # squared distance of two regions' features within which they are one
    merge_apart: float = 1.5  # the same, for regions that do not touch
    plane_cells: int = 70  # of the seeds of the smallest plane
    grow_planarity: float = 0.25  # least probability of a cell that joins a plane
    tolerance: float = 0.4  # how far from its plane a cell may lie, over its depth
    grow_edge: float = 3.0  # weight of edges against that distance
    crease_noise: float = 0.0032  # of the depth
    agreement: float = 4.5  # logit that a cell's class gains if all within its hearing share it
    earshot: float = 40.0  # cells over which a message fades to 1/e
    quorum: float = 30.0  # cells that must be heard for half of that gain
    faintest_step: float = 0.015  # in the logarithm of colour, under which it is noise or shading
    pattern: float = 1.6  # the same, over the usual step nearby
    clear_step: float = 0.03  # beyond that, which weakens a message to 1/e
    edge_cost: float = 3.0  # of one of the network's edges, as so many such steps
    class_cells: int = 6  # of the smallest piece of a class
    fixture_cells: int = 25  # of the smallest door, window, picture or rug
    other_planarity: float = 0.85  # least score of a fine plane that is of no known class
    fixture_odds: float = 3.0  # on a door's or picture's: paint there is worse than a bare patch
    least_wall: float = 0.6  # mean probability of a small plane that is a wall
    least_cut_wall: float = 0.76  # the same at the image's edge, which hides what a thing is
    lowest_ceiling: float = 0.4  # metres from the camera; a nearer one is a shelf's underside
    # A view's mean strangeness from which it is no room, at two median depths in metres. The
    # network learnt few close-ups, so it must know one well to be trusted with its scale.
    strangeness: tuple[float, float] = (0.36, 0.52)
    close_up: tuple[float, float] = (1.55, 2.2)
    outdoors: float = 0.58  # strangeness from which pure white at the top is taken for sky
    wild: float = 0.72  # mean strangeness of a plane in such a view, from which it is none
    sky: float = 0.3  # probability from which a cell of such a view is sky


class ManhattanThresholds(NamedTuple):
    spread: float = 0.2  # radians within which a normal counts for an axis
    line_weight: float = 20.0  # of lines as long as the image is wide, against all the planes
    first_line_spread: float = 0.12  # radians within which a line counts for an axis, at first
    last_line_spread: float = 0.03  # and in the end
    snap: float = 0.25  # radians within which a plane is laid on an axis


DEPTH = DepthThresholds()
# Where `planewise refit` starts its search. A checkpoint holds what the search ended with.
SEARCH_STARTS = {
    "fine": DEPTH._replace(
        seed_planarity=0.12,
        seed_edge=0.27,
        narrow_edge=0.35,
        least_noise=0.1,
        most_noise=0.016,
        merge_near=-0.3,
        merge_apart=-0.2,
        merge_touching=-0.7,
        curved=0.3,
        small_plane=4.6,
        size_discount=1.3,
        plane_cells=8,
        tolerance=7.5,
        grow_planarity=0.55,
        smooth_edge=0.07,
        grow_edge=3.0,
        crease=1.4,
        unlabelled_cost=1.6,
    ),
    "coarse": DEPTH._replace(
        seed_planarity=0.15,
        seed_edge=0.35,
        narrow_edge=0.6,
        least_noise=0.4,
        most_noise=0.02,
        merge_near=-1.5,
        merge_apart=2.0,
        merge_touching=-2.0,
        curved=-2.5,
        small_plane=1.0,
        tolerance=12.0,
        most_tolerance=0.06,
        grow_planarity=0.15,
        smooth_edge=0.4,
        hole_cells=1000,
        unlabelled_cost=1.5,
    ),
}
LOGITS = frozenset(
    {"merge_near", "merge_apart", "merge_touching", "curved", "small_plane"}
)  # the rest are positive
MASKS = MaskThresholds()
# A prompted plane has no neighbour to push back against its growth.
PROMPTED_MASKS = MaskThresholds(least_score=0, share=0.05, tiles=2.0, slack=1.0, margin=15)
PHOTO = PhotoThresholds()
MANHATTAN = ManhattanThresholds()
