"""`planewise retexture` and `planewise app`."""

from pathlib import Path
from typing import Annotated

import typer
from PIL import ExifTags, Image

from planewise.cli import options
from planewise.cli.console import say
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import check_not_input, write_atomically
from planewise.io.images import encode_image, open_image, read_texture
from planewise.io.recordings import read_frames
from planewise.runtime.segmenter import Segmenter, default_model

_MARK = "Retextured by planewise"
_SOFTWARE = ExifTags.Base.Software


def retexture(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or a .jpg file.")],
    source: options.Source = None,
    planes: Annotated[str, typer.Option(help="Ids or classes, such as floor or 2,5.")] = "floor",
    texture: Annotated[Path | None, typer.Option(help="An image that repeats.")] = None,
    color: Annotated[str | None, typer.Option(help="A colour instead: a name or #rrggbb.")] = None,
    width: Annotated[float, typer.Option(help="Metres that the texture is across.")] = 1.0,
    depth: options.DepthFile = None,
    camera: options.CameraFile = None,
    depth_unit: options.DepthUnit = None,
    depth_kind: options.DepthKind = None,
    model: options.Model = None,
    device: options.Device = "cpu",
) -> None:
    """Lay a texture or a colour on some of a photo's planes."""
    if (texture is None) == (color is None):
        raise PlanewiseError("give either --texture FILE or --color COLOUR")
    pixels = read_texture(texture or str(color))
    recording = read_frames(
        source, depth=depth, camera=camera, depth_unit=depth_unit, depth_kind=depth_kind
    )
    if len(recording) > 1:
        raise PlanewiseError(f"{source}: holds {len(recording)} frames; give one image")
    frame = recording[0]
    kind = "PNG" if output.suffix.lower() == ".png" else "JPEG"
    if output.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        output /= f"{recording.names[0]}.retextured.jpg"
    check_not_input(output, [*frame.source.files, *filter(None, [texture])])
    if output.exists():
        with open_image(output, "picture") as earlier:
            if earlier.getexif().get(_SOFTWARE) != _MARK:
                raise PlanewiseError(f"{output}: is not planewise's; choose another name")
    result = Segmenter(model or default_model(frame.depth is not None), device)(frame)
    exif = Image.Exif()
    exif[_SOFTWARE] = _MARK
    write_atomically(output, encode_image(result.retexture(planes, pixels, width), kind, exif=exif))
    say(f"Wrote {output}")


def app(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On this machine alone.")] = 7860,
) -> None:
    """Open planewise in a browser: upload, look, measure, retexture and download."""
    with needs_extra("app", "the app"):
        from planewise.app.page import serve
    serve(port)
