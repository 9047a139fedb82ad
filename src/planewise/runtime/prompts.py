"""Checking the boxes and points with which a user picks planes."""

import numpy as np
from numpy.typing import ArrayLike

from planewise.core.errors import PlanewiseError

MOST_PROMPTS = 100


def checked_prompts(given: ArrayLike | None, kind: str, shape: tuple[int, int]) -> np.ndarray:
    """(N, 4) for the `kind` "box", or (N, 2) for "point". One may be given by itself."""
    fields = ("x1", "y1", "x2", "y2") if kind == "box" else ("x", "y")
    try:
        prompts = np.atleast_2d(np.array([] if given is None else given, np.float32))
        prompts = prompts.reshape(0, len(fields)) if prompts.size == 0 else prompts
    except (TypeError, ValueError):
        prompts = np.empty(0, np.float32)
    if prompts.shape[1:] != (len(fields),) or len(prompts) > MOST_PROMPTS:
        raise PlanewiseError(
            f"a {kind} is {len(fields)} numbers, {','.join(fields)} in pixels; "
            f"give one, or a list of up to {MOST_PROMPTS}"
        )
    limits = np.tile(shape[::-1], len(fields) // 2)
    for prompt in prompts:
        text = f"{kind} {','.join(f'{value:g}' for value in prompt)}"
        if not np.all((prompt >= 0) & (prompt <= limits)):
            raise PlanewiseError(
                f"{text}: lies outside the {shape[1]}x{shape[0]} image; give {','.join(fields)} "
                "in its pixels"
            )
        if kind == "box" and np.any(prompt[2:] <= prompt[:2]):
            raise PlanewiseError(f"{text}: is empty; give x1,y1,x2,y2 with x1 < x2 and y1 < y2")
    return prompts
