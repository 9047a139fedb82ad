"""`planewise retexture` and `planewise app`."""

from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.io.images import read_texture
from planewise.io.options import ReadOptions
from planewise.io.outputs import Output, has_exif_mark, with_exif_mark, write_outputs
from planewise.runtime.segmenter import Segmenter, default_model


@options.reads_frames
def retexture(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or a .jpg file.")],
    source: options.Source = None,
    planes: Annotated[str, typer.Option(help="Ids or classes, such as floor or 2,5.")] = "floor",
    texture: Annotated[Path | None, typer.Option(help="An image that repeats.")] = None,
    color: Annotated[str | None, typer.Option(help="A colour instead: a name or #rrggbb.")] = None,
    width: Annotated[float, typer.Option(help="Metres that the texture is across.")] = 1.0,
    depth: options.DepthFile = None,
    model: options.Model = None,
    device: options.Device = "cpu",
    *,
    reading: ReadOptions,
) -> None:
    """Lay a texture or a colour on some of a photo's planes."""
    if (texture is None) == (color is None):
        raise PlanewiseError("give either --texture FILE or --color COLOUR")
    pixels = read_texture(texture or str(color))
    model, _ = options.chosen_model(model, reading.ignore_depth)
    recording = options.chosen_frames(source, depth, reading)
    if len(recording) > 1:
        raise PlanewiseError(f"{source}: holds {len(recording)} frames; give one image")
    frame = recording[0]
    kind = "PNG" if output.suffix.lower() == ".png" else "JPEG"
    if output.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        output /= f"{recording.names[0]}.retextured.jpg"
    result = Segmenter(model or default_model(frame.depth is not None), device)(frame)
    picture = with_exif_mark(result.retexture(planes, pixels, width), kind)
    inputs = frame.source.files + ((texture,) if texture else ())
    write_outputs([Output(output, picture, has_exif_mark)], inputs)
    say(f"Wrote {output}")


def app(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On this machine alone.")] = 7860,
) -> None:
    """Open planewise in a browser: upload, look, measure, retexture and download."""
    with needs_extra("app", "the app"):
        from planewise.app.page import serve
    serve(port)
