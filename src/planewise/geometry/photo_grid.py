"""The sizes at which the `photo` network sees a picture, and answers."""

import math

PATCH = 14  # pixels along the side of one of the backbone's tokens
CELLS = 8  # cells of the output maps along that side
EMBEDDING = 8
# The output's channels.
PLANARITY = 0
EDGE = 1
DEPTH = 2
NORMAL = slice(3, 6)
EMBEDDED = slice(6, 6 + EMBEDDING)
CLASSES = (
    *("other", "floor", "wall", "ceiling", "table"),
    *("door", "window", "picture", "cabinet", "rug", "sky"),
)
# A network without classes has neither of these.
CLASSED = slice(EMBEDDED.stop, EMBEDDED.stop + len(CLASSES))  # probabilities
STRANGENESS = CLASSED.stop  # share of the backbone's features that no room would explain
# Two cells lie on one plane with odds of exp(SAME_PLANE - their embeddings' squared distance).
SAME_PLANE = 5.0
SUREST = 6.0  # the largest logit of a guess that the `matte` network is given
MATTE_MULTIPLE = 16  # of the sides of its images
_TOKENS = 24 * 18
_MOST_STRETCH = 4.0


def token_grid(width: int, height: int) -> tuple[int, int]:
    """Columns and rows of tokens: about the same number for any photo, in about its shape."""
    return shaped(width / height, _TOKENS, 2, _MOST_STRETCH)


def shaped(aspect: float, area: int, multiple: int, most_stretch: float) -> tuple[int, int]:
    """A width and height of about that area and ratio, each a `multiple`."""
    aspect = min(max(aspect, 1 / most_stretch), most_stretch)
    width, height = (round(math.sqrt(area * ratio) / multiple) for ratio in (aspect, 1 / aspect))
    return max(width, 2) * multiple, max(height, 2) * multiple
