"""The options that fix a photo's scale."""

from typing import Annotated

import typer

from planewise.core.errors import PlanewiseError
from planewise.results.scaling import ScaleReference

CameraHeight = Annotated[
    float | None,
    typer.Option(metavar="METRES", help="For a photo: the camera's height above the floor."),
]
Length = Annotated[
    str | None,
    typer.Option(
        metavar="X1,Y1,X2,Y2,METRES", help="For a photo: the distance between two pixels on planes."
    ),
]


def scale_reference(camera_height: float | None, length: str | None) -> ScaleReference | None:
    if length is None:
        return None if camera_height is None else ScaleReference(camera_height, None)
    try:
        x1, y1, x2, y2, metres = map(float, length.split(","))
    except ValueError as error:
        raise PlanewiseError(
            f"--length {length}: not five numbers; give X1,Y1,X2,Y2,METRES, such as 8,40,8,440,2.1"
        ) from error
    return ScaleReference(camera_height, ((x1, y1), (x2, y2), metres))
