"""`planewise retexture` and `planewise app`."""

from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.cli.materials import OrderedCommand as OrderedCommand
from planewise.cli.materials import chosen_materials
from planewise.cli.scale import CameraHeight, Length, scale_reference
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.io.options import ReadOptions
from planewise.io.outputs import as_picture, write_outputs
from planewise.runtime.segmenter import Segmenter, default_model


@options.reads_frames
def retexture(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or a .jpg or .png.")],
    source: options.Source = None,
    planes: Annotated[
        list[str] | None,
        typer.Option(help="Ids or classes, such as wall or 2,5. The default is floor."),
    ] = None,
    texture: Annotated[list[Path] | None, typer.Option(help="An image that repeats.")] = None,
    color: Annotated[
        list[str] | None, typer.Option(help="A colour instead: a name or #rrggbb.")
    ] = None,
    width: Annotated[
        list[float] | None, typer.Option(help="Metres that the texture is across: 1 by default.")
    ] = None,
    rotation: Annotated[
        list[float] | None, typer.Option(help="Degrees by which it is turned anticlockwise.")
    ] = None,
    camera_height: CameraHeight = None,
    length: Length = None,
    depth: options.DepthFile = None,
    model: options.Model = None,
    device: options.Device = "cpu",
    *,
    reading: ReadOptions,
) -> None:
    """Lay textures or colours on a photo's planes. Repeat --planes for each further material."""
    materials = chosen_materials(
        context.meta, planes=planes, texture=texture, color=color, width=width, rotation=rotation
    )
    reference = scale_reference(camera_height, length)
    model, _ = options.chosen_model(model, reading.ignore_depth)
    recording = options.chosen_frames(source, depth, reading)
    if len(recording) > 1:
        raise PlanewiseError(f"{source}: holds {len(recording)} frames; give one image")
    frame = recording[0]
    kind = "PNG" if output.suffix.lower() == ".png" else "JPEG"
    if output.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        output /= f"{recording.names[0]}.retextured.jpg"
    result = Segmenter(model or default_model(frame.depth is not None), device)(frame)
    if reference is not None:
        result = result.with_scale(**vars(reference))
    picture = as_picture(result.retexture(materials), kind, quality=95)
    inputs = (*frame.source.files, *(texture or ()))
    write_outputs({output: picture}, inputs)
    say(f"Wrote {output}")


def app(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On this machine alone.")] = 7860,
) -> None:
    """Open planewise in a browser: upload, look, measure, retexture and download."""
    with needs_extra("app", "the app"):
        from planewise.app.page import serve
    serve(port)
