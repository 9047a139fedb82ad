"""How finely a view is divided into planes."""

from typing import Literal, get_args

# fine: each physical surface, so that a book is not part of its desk.
# coarse: surfaces at the scale of a room, as ScanNet and NYUv2 are labelled.
Detail = Literal["fine", "coarse"]
DETAILS: tuple[Detail, ...] = get_args(Detail)
