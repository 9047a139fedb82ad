"""How often `objects_on` finds what stands on rendered tables, with its height within 5 mm.

The scenes are those of `planewise synth` in which an object stands on a table, each seen by every
sensor model. The truth comes from the renderer:

- A table is the highest part of an item, if that is a level board: a desk, a bench or a worktop.
  It must cover 2% of the image. The plane that is asked is the one that covers most of it, and
  all its objects are missed if there is none.
- An item on it counts if it has 200 pixels, if their median distance is under 1.5 m, and if it is
  over 2 cm high. Its height is that of its highest point in view, before any sensor's faults.
- It is found if a mask covers over half of it, with an IoU of over 0.5, on the pixels with depth.
- The renderer scatters items without regard for each other, so many intersect. Items that meet in
  the view with a step of under 1 cm form a pile. A mask that takes in several items of one pile is
  compared with them together, in IoU and in height. The column `Strictly` makes no such allowance,
  and `Alone` has only the items that are in no pile.
- `False` is the share of the objects given, over 2 cm high and within 1.5 m, that lie mostly on
  something that does not stand on the table.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import planewise as pw
from planewise.synth.frames import render_frame
from planewise.synth.render import render
from planewise.synth.scenes import make_scene
from planewise.synth.sensors import SENSORS
from planewise.synth.solids import BOX, CONE, SOFT

SIZE = (640, 480)
FARTHEST = 1.5  # metres, as are the next six
LOWEST = 0.02
TOLERANCE = 0.005
TOUCHING = 0.01
THICKEST_BOARD = 0.075
RESTING = 0.001
LOWEST_MONITOR = 0.3
LEAST_PIXELS = 200
LEAST_TABLE = 0.02  # of the image
COLUMNS = ("Found", "Within 10 mm", "Within 5 mm", "Alone, 5 mm", "Strictly, 5 mm", "False")


class Given(NamedTuple):
    mask: np.ndarray
    height: float

    def covers(self, other: np.ndarray) -> bool:
        return 2 * np.sum(self.mask & other) > other.sum()


@dataclass(frozen=True)
class Table:
    top: np.ndarray  # (H, W) bool
    items: np.ndarray  # (H, W) the item that stands on it; 0 elsewhere
    piles: np.ndarray  # the same, with one number for items that touch
    heights: np.ndarray  # (H, W) metres above it
    distances: np.ndarray  # (H, W) metres from the camera

    def counted_items(self) -> list[np.ndarray]:
        """(H, W) masks."""
        masks = (self.items == item for item in np.unique(self.items[self.items > 0]))
        return [mask for mask in masks if self.counts(mask, self.heights[mask].max())]

    def counts(self, mask: np.ndarray, height: float) -> bool:
        near = np.median(self.distances[mask]) < FARTHEST
        return bool(near and height > LOWEST and mask.sum() >= LEAST_PIXELS)

    def error(self, true: np.ndarray, given: Given, measured: np.ndarray) -> float:
        """Of the height that is given for a true mask. Infinite if its own mask does not match."""
        shared = np.sum(given.mask & true & measured)
        matches = 2 * shared > np.sum((given.mask | true) & measured)
        return given.height - self.heights[true].max() if matches else np.inf

    def with_pile(self, item: np.ndarray, given: Given, measured: np.ndarray) -> np.ndarray:
        """An item's mask, with those of the others in its pile that the given mask covers."""
        pile = self.piles == self.piles[item][0]
        others = (self.items == other for other in np.unique(self.items[pile]))
        return np.any([item, *(other for other in others if given.covers(other & measured))], 0)


@dataclass
class Scores:
    errors: list[float] = field(default_factory=list)  # metres for each item; inf if missed
    strict_errors: list[float] = field(default_factory=list)
    alone: list[bool] = field(default_factory=list)
    false: list[bool] = field(default_factory=list)  # for each object that was given

    def add(self, table: Table, result: pw.Segmentation) -> None:
        votes = np.bincount(result.labels[table.top], minlength=2)[1:]
        objects = result.objects_on(int(votes.argmax()) + 1) if votes.any() else []
        givens = [Given(each.mask, each.height) for each in objects]
        measured = result.frame.depth > 0
        for item in table.counted_items():
            self.alone.append(np.array_equal(table.piles == table.piles[item][0], item))
            if given := next((each for each in givens if each.covers(item & measured)), None):
                pile = table.with_pile(item, given, measured)
                self.errors.append(table.error(pile, given, measured))
                self.strict_errors.append(table.error(item, given, measured))
            else:
                self.errors.append(np.inf)
                self.strict_errors.append(np.inf)
        for mask, height in givens:
            if table.counts(mask, height):
                self.false.append(np.mean(table.items[mask] > 0) < 0.5)

    def figures(self) -> list[float]:
        """In the order of `COLUMNS`."""
        errors = np.abs(self.errors)
        right = errors < TOLERANCE
        strictly = np.abs(self.strict_errors) < TOLERANCE
        found = np.isfinite(errors)
        columns = (found, errors < 2 * TOLERANCE, right, right[self.alone], strictly, self.false)
        return [np.mean(column) for column in columns]


def extents_of(solids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each solid's lowest and highest z, going by its box, and whether it is a level board."""
    reach = np.sum(abs(solids["axes"][:, 2]) * solids["half"], axis=1)
    level = solids["axes"][:, 2, 2] > 0.9999
    is_board = level & (2 * reach < THICKEST_BOARD) & np.isin(solids["shape"], (BOX, CONE, SOFT))
    return solids["centre"][:, 2] - reach, solids["centre"][:, 2] + reach, is_board


def with_keyboards_apart(solids: np.ndarray) -> np.ndarray:
    """The renderer makes one item of a monitor and the keyboard that lies before it."""
    bottoms, tops, is_board = extents_of(solids)
    apart = solids.copy()
    for index in np.flatnonzero(is_board):
        own = solids["item"] == solids["item"][index]
        lies_lowest = bottoms[index] < bottoms[own].min() + RESTING
        if lies_lowest and tops[own].max() > tops[index] + LOWEST_MONITOR:
            apart["item"][index] = apart["item"].max() + 1
    return apart


def table_tops(solids: np.ndarray) -> Iterator[tuple[int, float, list[int]]]:
    """Each table's item, its height in the world, and the items that stand on it."""
    bottoms, tops, is_board = extents_of(solids)
    parts = [np.flatnonzero(solids["item"] == item) for item in np.unique(solids["item"])]
    lowest = np.array([own[bottoms[own].argmin()] for own in parts])
    for own in parts:
        height = tops[own].max()
        boards = solids[own[is_board[own] & (tops[own] > height - RESTING)]]
        feet = solids[lowest[bottoms[lowest] < height + TOUCHING]]
        feet = feet[feet["centre"][:, 2] > height]
        standing = {int(foot["item"]) for foot in feet for board in boards if is_over(foot, board)}
        if standing:
            yield int(solids["item"][own[0]]), height, sorted(standing)


def is_over(solid: np.void, board: np.void) -> bool:
    offset = ((solid["centre"] - board["centre"]) @ board["axes"])[:2]
    margin = 0.015  # metres: half of the gap between a table's slats
    order = 2 if board["shape"] == CONE else np.inf
    return bool(np.linalg.norm(offset / (board["half"][:2] + margin), order) < 1)


def piles_of(items: np.ndarray, points: np.ndarray) -> np.ndarray:
    pairs = []
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        near = np.linalg.norm(points[first] - points[second], axis=2) < TOUCHING
        touching = near & (items[first] > 0) & (items[second] > 0)
        pairs.append([items[first][touching], items[second][touching]])
    rows, columns = np.hstack(pairs)
    graph = coo_array((np.ones(len(rows)), (rows, columns)), shape=(items.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][items]


def tables_in(seed: int, index: int) -> list[Table]:
    """Those of a frame of `render_frame` on which an object counts."""
    scene = make_scene(f"synth/{seed}/{index}", *SIZE)
    solids = with_keyboards_apart(scene.solids)
    is_near = np.linalg.norm(solids["centre"] - scene.pose[:3, 3], axis=1) < FARTHEST + 0.5
    near_items = set(solids["item"][is_near].tolist())
    tops = list(table_tops(solids))
    carried = {item for _, _, standing in tops for item in standing}  # a book is no table
    tops = [top for top in tops if top[0] not in carried and near_items.intersection(top[2])]
    if not tops:  # which saves rendering most scenes
        return []
    view = render(scene)
    points = pw.Frame(depth=view.depth, camera=view.camera).points
    seen_items = np.where(view.solids >= 0, solids["item"][view.solids], 0)
    tables = []
    for item, height, standing in tops:
        heights = points @ scene.pose[2, :3] + scene.pose[2, 3] - height
        top = (seen_items == item) & (abs(heights) < RESTING)
        items = seen_items * np.isin(seen_items, standing)
        table = Table(top, items, piles_of(items, points), heights, np.linalg.norm(points, axis=2))
        if top.mean() > LEAST_TABLE and table.counted_items():
            tables.append(table)
    return tables


def scenes_with_tables(seed: int, count: int) -> Iterator[tuple[int, list[Table]]]:
    scenes = ((index, tables_in(seed, index)) for index in itertools.count())
    return itertools.islice((scene for scene in scenes if scene[1]), count)


def print_scores(scores: dict[str, Scores]) -> None:
    figures = {sensor: each.figures() for sensor, each in scores.items()}
    shares = [SENSORS[sensor].share for sensor in scores]
    figures["all, as `synth` mixes them"] = np.average(list(figures.values()), 0, shares)
    print(f"| Sensor | {' | '.join(COLUMNS)} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for sensor, row in figures.items():
        print(f"| {sensor} | " + " | ".join(f"{share:.0%}" for share in row) + " |")
    first = next(iter(scores.values()))
    print(f"\n{len(first.errors)} items, of which {sum(first.alone)} are alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=2027, help="the method was tuned on 1")
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--sensors", nargs="+", choices=SENSORS, default=list(SENSORS))
    options = parser.parse_args()
    segmenter = pw.Segmenter()
    scores = {sensor: Scores() for sensor in options.sensors}
    for index, tables in scenes_with_tables(options.seed, options.scenes):
        for sensor in options.sensors:
            frame, _ = render_frame(options.seed, index, SIZE, sensor)
            result = segmenter(pw.Frame(color=frame.color, depth=frame.depth, camera=frame.camera))
            for table in tables:
                scores[sensor].add(table, result)
    print_scores(scores)


if __name__ == "__main__":
    main()
