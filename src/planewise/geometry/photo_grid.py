"""The sizes at which the `photo` network sees a picture, and answers."""

import math

PATCH = 14  # pixels along the side of one of the backbone's tokens
CELLS = 8  # cells of the output maps along that side
EMBEDDING = 8
# The output's channels.
PLANARITY, EDGE, DEPTH, NORMAL, EMBEDDED = 0, 1, 2, slice(3, 6), slice(6, 6 + EMBEDDING)
# Two cells lie on one plane with odds of exp(SAME_PLANE - their embeddings' squared distance).
SAME_PLANE = 5.0
_TOKENS = 24 * 18
_MOST_STRETCH = 4.0


def token_grid(width: int, height: int) -> tuple[int, int]:
    """Columns and rows of tokens: about the same number for any photo, in about its shape."""
    aspect = min(max(width / height, 1 / _MOST_STRETCH), _MOST_STRETCH)
    columns, rows = (2 * round(math.sqrt(_TOKENS * ratio) / 2) for ratio in (aspect, 1 / aspect))
    return columns, rows
