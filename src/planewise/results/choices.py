"""Choosing planes by their ids or classes."""

import logging
from collections.abc import Iterable, Sequence

from planewise.core.errors import PlanewiseError
from planewise.results.plane import Plane

log = logging.getLogger("planewise")

Choice = int | str | Plane  # an id, a class, or a plane
_MOST_LISTED = 12


def chosen_planes(
    planes: Sequence[Plane], choices: Choice | Iterable[Choice], untrimmed: Sequence[Plane] = ()
) -> list[Plane]:
    """A choice that fits only the planes as they were `untrimmed` chooses nothing, and warns."""
    if isinstance(choices, str):
        choices = choices.lower().replace(" ", "").split(",")
    chosen: dict[int, Plane] = {}
    for choice in choices if isinstance(choices, Iterable) else [choices]:
        wanted = str(getattr(choice, "id", choice))
        if found := _named(planes, wanted):
            chosen |= found
        elif _named(untrimmed, wanted):
            log.warning(f"{wanted}: the colour shows something else there, so it is not painted")
        else:
            listed = ", ".join(f"{plane.id} ({plane.kind})" for plane in planes[:_MOST_LISTED])
            raise PlanewiseError(
                f"no plane is {wanted}; choose by id or class from: {listed or 'none'}"
            )
    return list(chosen.values())


def one_plane(planes: Sequence[Plane], choice: Choice | None) -> Plane:
    """The largest that fits."""
    if choice is None:  # what `floor` and `plane_at` give when they find nothing
        raise PlanewiseError("the plane is None; check that the view has the one you asked for")
    plane = chosen_planes(planes, [choice])[0]
    if isinstance(choice, Plane) and choice.offset != plane.offset:
        raise PlanewiseError(f"plane {choice.id} is another result's; take one from `planes`")
    return plane


def _named(planes: Sequence[Plane], name: str) -> dict[int, Plane]:
    return {plane.id: plane for plane in planes if name in (str(plane.id), plane.kind)}
