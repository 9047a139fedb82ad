"""`planewise label`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import progress, report, say
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.io.frames import Frame


class Method(StrEnum):
    planes = "planes"
    sam = "sam"


def label(
    source: Annotated[Path, typer.Argument(help="Unlabelled RGB-D frames, in any known layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to write.")],
    method: Annotated[
        Method, typer.Option(help="Plane labels, or SAM's masks for pretraining PlaneSAM.")
    ] = Method.planes,
    model: Annotated[
        str | None, typer.Option(help="The labeller: rgbd, or facebook/sam-vit-huge, by default.")
    ] = None,
    sharpest_of: Annotated[
        int, typer.Option(min=1, metavar="N", help="Keep the sharpest frame of every N.")
    ] = 1,
    points: Annotated[int, typer.Option(min=1, max=128, help="SAM's prompts along a side.")] = 32,
    split: options.Split = "train",
    camera: options.CameraFile = None,
    depth_unit: options.DepthUnit = None,
    depth_kind: options.DepthKind = None,
    color_topic: options.ColorTopic = None,
    depth_topic: options.DepthTopic = None,
    device: options.Device = "cpu",
) -> None:
    """Turn unlabelled RGB-D frames into a model-labelled training set."""
    from planewise.datasets import open_dataset
    from planewise.io.masks import write_masks
    from planewise.io.writing import write_frame, write_labelled
    from planewise.labelling.planes import label_planes
    from planewise.labelling.sharpness import sharpness
    from planewise.runtime.segmenter import Segmenter

    dataset = open_dataset(
        source,
        split,
        camera=camera,
        depth_unit=depth_unit,
        depth_kind=depth_kind,
        color_topic=color_topic,
        depth_topic=depth_topic,
    )
    if output.is_file() or output.resolve() == source.resolve():
        raise PlanewiseError(f"{output}: is a file or the input; choose another folder")
    if method == Method.sam:
        with needs_extra("torch", "--method sam"):
            from planewise.labelling.sam import AutomaticMasks
            from planewise.nn.devices import check_device

        model = model or "facebook/sam-vit-huge"
        find_masks = AutomaticMasks(model, points, check_device(device))
    else:
        segmenter = Segmenter(model or "rgbd", device)

    def write(name: str, frame: Frame) -> None:
        if method == Method.planes:
            write_labelled(output, name, *label_planes(segmenter, frame))
            return
        if frame.color is None or frame.depth is None:
            raise PlanewiseError(f"{frame.source.files[0]}: pretraining needs colour and depth")
        masks = find_masks(frame.color)
        write_frame(output, name, frame)
        write_masks(output / f"{name}.masks.json", masks, Path(str(model)).name)

    starts, written = range(0, len(dataset), sharpest_of), 0
    for start in progress(starts, "Labelling"):
        try:
            group = dataset.names[start : start + sharpest_of]
            frames = ((name, dataset[name].frame) for name in group)
            write(*max(frames, key=lambda named: sharpness(named[1])))
            written += 1
        except (PlanewiseError, OSError) as error:
            report(error)
    say(f"Wrote {written} of {len(starts)} model-labelled frames to {output}")
    if written < len(starts):
        raise typer.Exit(1)
