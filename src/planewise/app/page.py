"""The app's page, on Gradio."""

import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # before Gradio reads it

import gradio as gr

from planewise.app import actions
from planewise.core.errors import PlanewiseError
from planewise.io.cameras import PRESETS
from planewise.io.depth import READERS
from planewise.io.images import PHOTOS
from planewise.io.units import NAMED_UNITS
from planewise.results.table import HEADERS, as_rows
from planewise.runtime.segmenter import Segmenter


def serve(port: int) -> None:
    """On loopback alone. Gradio serves only files under its own folder, which is a new one."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are deleted
    with tempfile.TemporaryDirectory(prefix="planewise-") as root:
        os.environ["GRADIO_TEMP_DIR"] = root
        theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
        try:
            _page(Path(root)).launch(
                server_name="127.0.0.1",
                server_port=port,
                share=False,
                max_file_size=actions.MAX_UPLOAD_BYTES,
                allowed_paths=[root],
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                footer_links=[],
                theme=theme,
            )
        except OSError as error:
            raise PlanewiseError(f"port {port}: cannot be opened; pass another --port") from error


def _page(root: Path) -> gr.Blocks:
    segmenter = Segmenter()
    with gr.Blocks(title="planewise", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        work = gr.State()
        gr.Markdown("# planewise\nDrop in a photo, or colour and depth. Then click a plane.")
        with gr.Row():
            with gr.Column(scale=2):
                color = gr.File(label="Photo", file_types=list(PHOTOS), height=140, elem_id="color")
                with gr.Accordion("Depth and camera", open=False):
                    depth = gr.File(
                        label="Depth", file_types=list(READERS), height=140, elem_id="depth"
                    )
                    camera = gr.File(label="Camera file", height=140, elem_id="camera")
                    preset = gr.Dropdown(["", *PRESETS], label="Or a camera preset")
                    unit = gr.Dropdown(
                        ["", *NAMED_UNITS], label="Depth unit", allow_custom_value=True
                    )
                with gr.Row():
                    find = gr.Button("Find planes", variant="primary")
                    demo = gr.Button("Demo")
                # Messages hold file names, so they go where nothing is read as markup.
                message = gr.Textbox(label="Result", lines=2, interactive=False, elem_id="message")
                download = gr.DownloadButton("Download the results", interactive=False)
                model = gr.Model3D(label="3D model", height=360, interactive=False)
            with gr.Column(scale=3):
                picture = gr.Image(
                    label="Planes",
                    interactive=False,
                    format="jpeg",
                    buttons=["download"],
                    elem_id="picture",
                )
                with gr.Row(equal_height=True):
                    paint = gr.ColorPicker("#c8553d", label="Colour", min_width=80)
                    texture = gr.File(label="Or a texture", file_types=list(PHOTOS), height=140)
                    width = gr.Number(1.0, label="Its width in metres", min_width=80)
                    apply = gr.Button("Retexture", min_width=80)
                table = gr.Dataframe(headers=list(HEADERS), datatype="str", interactive=False)

        @contextmanager
        def reporting(updates: dict[Any, Any]) -> Iterator[None]:
            try:
                yield
            except PlanewiseError as error:
                updates[message] = re.sub(rf"{re.escape(str(root))}/\w+/", "", str(error))

        def on_find(*files: str | None) -> dict[Any, Any]:
            updates: dict[Any, Any] = {
                work: None,
                picture: None,
                model: None,
                table: [],
                download: gr.update(interactive=False),
            }
            with reporting(updates):
                name = "demo"
                frame = None
                if files:
                    photo, depth_file, camera_file, preset_name, unit_name = files
                    name, frame = actions.read_upload(
                        photo, depth_file, camera_file or preset_name, unit_name
                    )
                done = actions.find_planes(segmenter, name, frame, root)
                updates |= {
                    work: done,
                    picture: done.result.overlay(),
                    model: str(done.model3d),
                    table: [list(row) for row in as_rows(done.result.planes)],
                    download: gr.update(value=str(done.archive), interactive=True),
                    message: actions.summary(name, done.result),
                }
            return updates

        def on_click(done: actions.Work | None, click: gr.SelectData) -> dict[Any, Any]:
            updates: dict[Any, Any] = {message: "Find the planes first."}
            if done:
                with reporting(updates):
                    updates[picture], updates[message] = actions.select(done, *click.index)
            return updates

        def on_apply(
            done: actions.Work | None, hue: str, file: str | None, metres: float | None
        ) -> dict[Any, Any]:
            updates: dict[Any, Any] = {message: "Click a plane first."}
            if done and done.selected:
                with reporting(updates):
                    look = Path(file) if file else actions.picked_color(hue)
                    updates[picture] = done.result.retexture(done.selected, look, metres or 0)
                    updates[message] = f"Plane {done.selected} is retextured."
            return updates

        shown = [work, picture, model, table, download, message]
        find.click(on_find, [color, depth, camera, preset, unit], shown)
        demo.click(on_find, None, shown)
        picture.select(on_click, work, [picture, message])
        apply.click(on_apply, [work, paint, texture, width], [picture, message])
    return page
