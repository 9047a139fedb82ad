"""The public `Segmentation`: a result that can be asked, filtered, drawn, saved and exported."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np

from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.segmentation import PlaneData, SegmentationData
from planewise.geometry.classes import KINDS, ORIENTATIONS
from planewise.geometry.extents import plane_axes, points_on_plane
from planewise.geometry.labelmaps import sampled
from planewise.geometry.scene import Scene
from planewise.geometry.surfaces import planar_depth
from planewise.io import result_files
from planewise.io.cameras import camera_to_json
from planewise.io.exports import export, models3d
from planewise.io.exports.meshes import triangulate
from planewise.io.files import AnyPath
from planewise.io.images import encode_image, read_texture
from planewise.io.planes import Plane
from planewise.visual.overlay import draw_overlay
from planewise.visual.retexture import lay_texture

Choice = int | str | PlaneData  # an id, a class, or a plane
HEADERS = ("id", "class", "size (m)", "area (m²)", "normal", "offset (m)", "rms (mm)", "score")


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(SegmentationData):
    """`labels` (H, W), in which 0 is no plane, and the `planes`, largest first."""

    planes: list[Plane]  # type: ignore[assignment]
    # Of the whole view. Filtering keeps it, so that a plane's class does not depend on a filter.
    scene: Scene = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.scene is None:
            given = None if self.frame is None else self.frame.gravity
            scene = Scene(self.labels, self.planes, self.camera, given, self.scale == "estimated")
            object.__setattr__(self, "scene", scene)
        values = (
            [getattr(plane, each.name) for each in fields(PlaneData)] for plane in self.planes
        )
        object.__setattr__(self, "planes", [Plane(*own, scene=self.scene) for own in values])  # type: ignore[misc]

    @property
    def gravity(self) -> np.ndarray | None:
        """(3,) unit vector down: the frame's, or else estimated. None if the view does not tell."""
        return self.scene.gravity

    @property
    def floor(self) -> Plane | None:
        return next((plane for plane in self.planes if plane.kind == "floor"), None)

    @property
    def camera_height(self) -> float | None:
        """Metres above the floor."""
        return None if self.floor is None else self.floor.offset

    def plane_at(self, x: float, y: float) -> Plane | None:
        label = self.labels[self._pixel(x, y)]
        return next((plane for plane in self.planes if plane.id == label), None)

    def point_at(self, x: float, y: float) -> np.ndarray | None:
        """(3,) where the pixel's ray meets its plane. None where there is no plane."""
        if (plane := self.plane_at(x, y)) is None:
            return None
        return points_on_plane(np.array([[x, y]]), self.scene.by_id[plane.id], self.camera)[0]

    def filter(
        self,
        keep: Callable[[Plane], bool] = lambda plane: True,
        *,
        kind: str | None = None,
        orientation: str | None = None,
        min_area: float = 0.0,
    ) -> Self:
        """The result with only the planes that pass every test. They keep their ids."""
        check_choice("class", kind or "other", KINDS)
        check_choice("orientation", orientation or "unknown", ORIENTATIONS)
        planes = [
            plane
            for plane in self.planes
            if (kind is None or plane.kind == kind)
            and (orientation is None or plane.orientation == orientation)
            and plane.area >= min_area
            and keep(plane)
        ]
        labels = self.labels * np.isin(self.labels, [plane.id for plane in planes])
        return replace(self, labels=labels, planes=planes)

    def planar_depth(self) -> np.ndarray:
        """(H, W) metres: the planes' where there are any; elsewhere measured or predicted."""
        rest = self.frame.depth if self.depth is None and self.frame else self.depth
        if rest is not None:
            rest = sampled(rest, self.labels.shape)
        return planar_depth(self.labels, self.equations, self.camera, rest)

    def overlay(self) -> np.ndarray:
        """(H, W, 3) RGB picture of the planes over the frame."""
        return draw_overlay(self.labels, self.frame)

    def retexture(
        self,
        planes: Choice | Iterable[Choice],
        texture: AnyPath | np.ndarray | Sequence[int],
        width: float = 1.0,
    ) -> np.ndarray:
        """The photo with a texture, `width` metres across, on the planes of these ids or classes.

        `texture` is an image, its file, RGB from 0 to 255, or a colour such as "#c0d8e0".
        """
        if self.frame is None or self.frame.color is None:
            raise PlanewiseError("retexturing needs the colour image; segment a frame that has one")
        if not 0.001 <= width <= 1000:
            raise PlanewiseError(f"a texture's width is {width:g} m; give 0.001 to 1000")
        picture, pixels = self.frame.color, read_texture(texture)
        for plane in self._chosen(planes):
            right = plane.pose[:3, 0]
            if plane.orientation != "horizontal":  # wallpaper hangs straight
                down = np.array([1e-6, 1, 1e-6]) if self.gravity is None else self.gravity
                right = np.cross(plane.normal, down)
            frame = np.column_stack([plane_axes(plane.normal, right), plane.centroid])
            picture = lay_texture(
                picture, self.labels == plane.id, frame, self.camera, pixels, width
            )
        return picture

    def save(self, path: AnyPath) -> None:
        """Write PATH.planes.png, PATH.planes.json and, if the frame is at hand, PATH.overlay.jpg.

        Predicted depth goes to PATH.predicted-depth.png, in millimetres.
        It replaces an earlier result, but never ground truth, edited labels or an input.
        """
        result_files.write(
            self, self.to_json(), None if self.frame is None else self.overlay(), path
        )

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        """Read what `save(path)` wrote. The name of its PNG or JSON file works too."""
        stored, known = result_files.read(path)
        result = cls(**stored)
        vars(result.scene).update(known)
        return result

    def export(self, path: AnyPath, formats: str | Iterable[str] = "glb") -> list[Path]:
        """Write PATH.glb and so on, for formats such as "glb,coco". Returns the files."""
        return export(
            self, Path(path), formats.split(",") if isinstance(formats, str) else list(formats)
        )

    def to_json(self) -> dict[str, Any]:
        source, gravity = self.source, self.gravity
        origin = (
            "unknown"
            if gravity is None
            else "estimated"
            if self.scene.given_gravity is None
            else "frame"
        )
        return {
            "format_version": result_files.FORMAT_VERSION,
            "camera": camera_to_json(self.camera),
            "camera_source": source.camera,
            "depth_unit": source.depth_unit,
            "depth_unit_source": source.depth_unit_origin,
            "model": self.model,
            "scale": self.scale,
            "gravity": None if gravity is None else gravity.tolist(),
            "gravity_source": origin,
            "camera_height": self.camera_height,
            "planes": [plane.to_json() for plane in self.planes],
        }

    def to_planercnn(self) -> np.ndarray:
        """(N, 3) in the order of `planes`: normal times offset; x right, y forward, z up."""
        x, y, z = np.reshape([-plane.normal * plane.offset for plane in self.planes], (-1, 3)).T
        return np.column_stack([x, z, -y]).astype(np.float32)

    def to_open3d(self) -> Any:
        """An `open3d.geometry.TriangleMesh` in the camera frame, coloured by plane."""
        import open3d

        vertices, colors, faces = models3d.joined(triangulate(self.planes))
        vectors = open3d.utility
        mesh = open3d.geometry.TriangleMesh(
            vectors.Vector3dVector(vertices), vectors.Vector3iVector(faces)
        )
        mesh.vertex_colors = vectors.Vector3dVector(colors / 255)
        return mesh

    def rows(self) -> list[tuple[str, ...]]:
        """The planes as text, under `HEADERS`."""
        return [
            (
                str(plane.id),
                plane.kind,
                "{:.2f} × {:.2f}".format(*plane.size),
                f"{plane.area:.2f}",
                " ".join(f"{value:+.2f}" for value in plane.normal),
                f"{plane.offset:.3f}",
                f"{plane.rms * 1000:.1f}",
                f"{plane.score:.2f}",
            )
            for plane in self.planes
        ]

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<td>{escape(cell)}</td>" for cell in row) for row in (HEADERS, *self.rows())
        )
        picture = b64encode(encode_image(self.overlay(), "JPEG")).decode()
        return (
            f'<img style="max-width: 640px" alt="planes" src="data:image/jpeg;base64,{picture}">'
            f"<table><caption>{escape(self.model)}, {escape(self.scale)} scale</caption>"
            f"<tr>{'</tr><tr>'.join(rows)}</tr></table>"
        )

    def _pixel(self, x: float, y: float) -> tuple[int, int]:
        height, width = self.labels.shape
        if not (-0.5 <= x < width - 0.5 and -0.5 <= y < height - 0.5):
            raise PlanewiseError(
                f"({x}, {y}) lies outside the {width}x{height} image; give x and y in pixels"
            )
        return int(y + 0.5), int(x + 0.5)

    def _chosen(self, choices: Choice | Iterable[Choice]) -> list[Plane]:
        if isinstance(choices, str):
            choices = choices.lower().replace(" ", "").split(",")
        chosen: dict[int, Plane] = {}
        for choice in choices if isinstance(choices, Iterable) else [choices]:
            wanted = str(getattr(choice, "id", choice))
            found = {
                plane.id: plane for plane in self.planes if wanted in (str(plane.id), plane.kind)
            }
            if not found:
                there = (
                    ", ".join(f"{plane.id} ({plane.kind})" for plane in self.planes[:12]) or "none"
                )
                raise PlanewiseError(f"no plane is {wanted}; choose by id or class from: {there}")
            chosen |= found
        return list(chosen.values())


load = Segmentation.load
