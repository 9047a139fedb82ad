"""The public `Segmentation`: a result that can be asked, filtered, drawn, saved and exported."""

from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from planewise.core.camera import Camera
from planewise.core.detail import Detail
from planewise.core.errors import OptionError, PlanewiseError, check_choice
from planewise.core.files import AnyPath
from planewise.core.frame import Frame, Source
from planewise.geometry.meshes import joined
from planewise.geometry.points import points_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import planar_depth
from planewise.io.cameras import camera_to_json
from planewise.io.images import read_texture
from planewise.io.seals import NO_FINGERPRINT
from planewise.properties.classes import KINDS, ORIENTATIONS
from planewise.properties.extents import points_on_plane
from planewise.properties.heights import HeightGrid, make_height_grid
from planewise.properties.measurements import Measurements, Scale
from planewise.properties.objects import find_objects
from planewise.properties.relief import in_plane_axes, make_relief
from planewise.results import files
from planewise.results.choices import Choice, chosen_planes, one_plane
from planewise.results.export import ExportedView, export_files, planercnn_parameters
from planewise.results.fingerprint import after_steps, frame_fingerprint
from planewise.results.materials import Look, Material, materials_of, texture_axes
from planewise.results.meshes import moved, triangulate
from planewise.results.objects import StandingObject, describe_objects
from planewise.results.plane import Plane, equations_of, measure_planes, recounted
from planewise.results.scaling import (
    KnownLength,
    ScaleReference,
    height_above_ground,
    length_between,
)
from planewise.results.table import as_html
from planewise.results.trimming import trimmed
from planewise.visual.overlay import draw_overlay
from planewise.visual.retexture import Coat, lay_textures


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation:
    """`labels` (H, W), in which 0 is no plane, and the `planes`, largest first."""

    labels: np.ndarray = field(repr=False)  # (H, W) int32
    planes: list[Plane]
    camera: Camera
    model: str
    detail: Detail = "fine"
    scale: Scale = "measured"
    depth: np.ndarray | None = field(default=None, repr=False)  # (H, W) metres, if predicted
    source: Source = field(default_factory=Source)
    frame: Frame | None = field(default=None, repr=False)  # None after `load`
    # (3,) the gravity that came with the frame, which outlasts the frame through `load`
    frame_gravity: np.ndarray | None = field(default=None, repr=False)
    pose: np.ndarray | None = field(default=None, repr=False)  # (4, 4) the frame's; also stored
    # (D,) what the network says of up, which the estimate of gravity draws on; not stored
    up_probabilities: np.ndarray | None = field(default=None, repr=False)
    # Gives the `photo` model's result for the frame, with which `retexture` trims planes of depth.
    recognise: "Callable[[Frame], Segmentation | None] | None" = field(default=None, repr=False)
    # What `fingerprint` is made of: the one that `load` read, and whatever was done since.
    stored_fingerprint: str | None = field(default=None, repr=False)
    steps: tuple[str, ...] = field(default=(), repr=False)
    # A cache of what follows from the fields above, which `dataclasses.replace` does not carry.
    measurements: Measurements = field(init=False, repr=False)
    # The result before `filter`, which still knows the walls that `objects_on` must leave out.
    _unfiltered: "Segmentation | None" = field(default=None, init=False, repr=False)
    # A promise that saves a pass over the labels: they are int32, and the planes are new objects,
    # largest first, whose `pixels` are right.
    counted: InitVar[bool] = False

    def __post_init__(self, counted: bool) -> None:
        labels = self.labels
        if labels.shape != self.camera.shape or labels.dtype.kind not in "iu":
            raise PlanewiseError(
                f"the labels are {labels.dtype} of shape {labels.shape}; give integers of the "
                f"camera's shape, {self.camera.shape}"
            )
        if not counted:
            object.__setattr__(self, "planes", recounted(self.planes, labels))
            object.__setattr__(self, "labels", labels.astype(np.int32, order="C"))
        if self.frame is not None:
            object.__setattr__(self, "frame_gravity", self.frame.gravity)
            if self.frame.pose is not None:
                object.__setattr__(self, "pose", self.frame.pose)
        measurements = measure_planes(
            self.planes,
            self.labels,
            self.camera,
            self.frame_gravity,
            self.scale,
            self.up_probabilities,
        )
        object.__setattr__(self, "measurements", measurements)

    @property
    def equations(self) -> np.ndarray:
        """(N, 4) normal and offset, indexed by id; zeros where no plane has that id."""
        return equations_of(self.planes)

    @cached_property
    def fingerprint(self) -> str:
        """The same for results of the same frame, weights and options. A filter keeps it."""
        start = self.stored_fingerprint or (self.frame and frame_fingerprint(self.frame))
        return after_steps(start or NO_FINGERPRINT, self.steps)

    @property
    def gravity(self) -> np.ndarray | None:
        """(3,) unit vector down: the frame's, or else estimated. None if the view does not tell."""
        return self.measurements.gravity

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
        equation = self.measurements.by_id[plane.id]
        return points_on_plane(np.array([[x, y]]), equation, self.camera)[0]

    def objects_on(self, plane: Choice, min_height: float = 0.01) -> list[StandingObject]:
        """What stands on a plane and is over `min_height` metres high, largest in the image first.

        `plane` is one of `planes`, its id, or a class such as "table" for the largest of those.
        """
        if not 0 < min_height < np.inf:
            raise PlanewiseError(f"min_height is {min_height:g} m; give a positive height")
        depth = self._measured_depth()
        plane = one_plane(self.planes, plane)
        whole = self._unfiltered or self
        equations = whole.equations
        relief = make_relief(depth, whole.labels, equations, self.camera, plane.id, plane.pose)
        found = find_objects(relief, equations, whole.measurements.kinds, min_height)
        return describe_objects(found, plane.pose, self.labels.shape)

    def height_map(self, plane: Choice) -> np.ndarray:
        """(H, W) float32 metres above the plane: negative below it, and NaN without depth."""
        points = points_of(self._measured_depth(), self.camera)
        return in_plane_axes(points, one_plane(self.planes, plane).pose)[..., 2].copy()

    def height_grid(self, plane: Choice, cell: float = 0.02, max_height: float = 2.0) -> HeightGrid:
        """The heights as seen from straight above the plane, in cells of `cell` metres.

        What is higher than `max_height`, such as a ceiling, is left out.
        """
        points = points_of(self._measured_depth(), self.camera)
        plane = one_plane(self.planes, plane)
        points = in_plane_axes(points, plane.pose)
        return make_height_grid(points, plane.pose, plane.rectangle, cell, max_height)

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
            and (min_area <= 0 or plane.area >= min_area)
            and keep(plane)
        ]
        labels = self.labels * np.isin(self.labels, [plane.id for plane in planes])
        kept = replace(self, labels=labels, planes=planes)
        kept.measurements.adopt(self.measurements.classes)  # a class does not depend on a filter
        object.__setattr__(kept, "_unfiltered", self._unfiltered or self)
        return kept

    def planar_depth(self) -> np.ndarray:
        """(H, W) metres: the planes' where there are any; elsewhere measured or predicted.

        If the scale is unknown, it is 0 everywhere, which stands for missing depth.
        """
        if self.scale == "unknown":
            return np.zeros(self.labels.shape, np.float32)
        rest = self.frame.depth if self.depth is None and self.frame else self.depth
        if rest is not None:
            rest = resize_nearest(rest, self.labels.shape)
        return planar_depth(self.labels, self.equations, self.camera, rest)

    def overlay(self) -> np.ndarray:
        """(H, W, 3) RGB picture of the planes over the frame."""
        return draw_overlay(self.labels, self.frame)

    def retexture(
        self,
        planes: Choice | Iterable[Choice] | Material | Iterable[Material],
        texture: Look | None = None,
        width: float = 1.0,
        rotation: float = 0.0,
    ) -> np.ndarray:
        """The photo with a texture on the planes of these ids or classes. See `Material`.

        For several at once, give a list of materials and nothing else. Where two of them name the
        same plane, the later one is laid.
        """
        if self.frame is None or self.frame.color is None:
            raise PlanewiseError("retexturing needs the colour image; segment a frame that has one")
        materials = materials_of(planes, texture, width, rotation)
        textures = [read_texture(material.texture) for material in materials]
        surfaces = self._trimmed
        coats = []
        for index, (material, pixels) in enumerate(zip(materials, textures, strict=True)):
            for plane in chosen_planes(surfaces.planes, material.planes, self.planes):
                axes = texture_axes(plane, surfaces.planes, self.gravity)
                aspect = pixels.shape[1] / pixels.shape[0]
                coats.append(Coat(plane.id, index, material.to_repeats(axes, plane, aspect)))
        return lay_textures(self.frame.color, surfaces.labels, self.camera, coats, textures)

    def with_scale(
        self, *, camera_height: float | None = None, length: KnownLength | None = None
    ) -> Self:
        """A photo's result, resized to fit one thing that you measured.

        That is the camera's height above the floor in metres, or a `length` such as
        `((x1, y1), (x2, y2), metres)` between two pixels on planes.
        """
        if self.scale == "measured":
            raise PlanewiseError("these planes have measured depth; leave their scale as it is")
        reference = ScaleReference(camera_height, length)
        if length is None:
            factor = reference.metres / height_above_ground(self.planes, self.gravity)
        else:
            factor = reference.metres / length_between(length, self.point_at)
        origin = f"predicted, and scaled to {reference.name} of {reference.metres:g} m"
        planes = [
            replace(plane, offset=plane.offset * factor, rms=plane.rms * factor)
            for plane in self.planes
        ]
        if self.scale == "unknown":  # a scale does not make it a room
            planes = [replace(plane, recognised_as="unknown") for plane in planes]
        scaled = replace(
            self,
            planes=planes,
            scale="estimated",
            depth=None if self.depth is None else self.depth * np.float32(factor),
            source=replace(self.source, depth_unit_origin=origin),
            steps=(*self.steps, repr(reference)),
        )
        scaled.measurements.adopt(self.measurements.classes)
        return scaled

    def save(self, path: AnyPath) -> None:
        """Write PATH.planes.png, PATH.planes.json and, if the frame is at hand, PATH.overlay.jpg.

        Predicted depth goes to PATH.predicted-depth.png, in millimetres.
        It replaces an earlier result and removes that one's exports, but it never touches a file
        that planewise did not write, or that was changed since.
        """
        overlay = None if self.frame is None else self.overlay()
        depth = None if self.scale == "unknown" else self.depth
        contents = (self.labels, depth, overlay, self.to_json())
        files.write_result(path, *contents, self.source.files, self.fingerprint)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        """Read what `save(path)` wrote. The name of its PNG or JSON file works too."""
        stored, classes = files.read_result(path)
        if classes is not None and classes.gravity_given:
            stored["frame_gravity"] = classes.gravity
        result = cls(**stored)
        if classes is not None:
            result.measurements.adopt(classes)
        return result

    def export(
        self, path: AnyPath, formats: str | Iterable[str] = "glb", *, world: bool = False
    ) -> list[Path]:
        """Write PATH.glb and so on, for formats such as "glb,coco". Returns the files.

        With `world`, the 3D models are in the coordinates that the frame's pose refers to.
        """
        chosen = formats.split(",") if isinstance(formats, str) else list(formats)
        view = ExportedView(
            planes=self.planes,
            labels=self.labels,
            camera=self.camera,
            color=None if self.frame is None else self.frame.color,
            gravity=self.gravity,
            to_world=self._world_pose() if world else None,
            model=self.model,
            fingerprint=self.fingerprint,
            inputs=self.source.files,
            planar_depth=self.planar_depth,
        )
        return export_files(view, Path(path), chosen)

    def to_json(self) -> dict[str, Any]:
        source = self.source
        gravity = self.gravity
        is_recognised = any(plane.recognised_as for plane in self.planes)
        posed = {} if self.pose is None else {"pose": self.pose.tolist()}
        return {
            "format_version": files.FORMAT_VERSION,
            "camera": camera_to_json(self.camera),
            "camera_source": source.camera,
            "depth_unit": source.depth_unit,
            "depth_unit_source": source.depth_unit_origin,
            "model": self.model,
            "detail": self.detail,
            "scale": self.scale,
            "class_source": "recognised" if is_recognised else "geometry",
            "gravity": None if gravity is None else gravity.tolist(),
            "gravity_source": self._gravity_source(),
            "camera_height": self.camera_height,
            **posed,
            "planes": [plane.to_json() for plane in self.planes],
        }

    def to_planercnn(self) -> np.ndarray:
        """(N, 3) in the order of `planes`: normal times offset; x right, y forward, z up."""
        return planercnn_parameters(self.planes)

    def to_open3d(self, *, world: bool = False) -> Any:
        """An `open3d.geometry.TriangleMesh` in the camera frame or the world, coloured by plane."""
        import open3d

        to_world = self._world_pose() if world else None
        vertices, colors, faces = joined(moved(triangulate(self.planes), to_world))
        vectors = open3d.utility
        mesh = open3d.geometry.TriangleMesh(
            vectors.Vector3dVector(vertices), vectors.Vector3iVector(faces)
        )
        mesh.vertex_colors = vectors.Vector3dVector(colors / 255)
        return mesh

    def _repr_html_(self) -> str:
        return as_html(self.planes, self.overlay(), f"{self.model}, {self.scale} scale")

    @cached_property
    def _trimmed(self) -> "Segmentation":
        """With the outlines and classes that the colour shows, if the planes come from depth."""
        whole = self._unfiltered or self
        if self.recognise is None or self.frame is None or not whole.planes:
            return self
        seen = self.recognise(self.frame)
        if seen is None or seen.scale == "unknown" or not seen.planes:
            return self
        labels, planes = trimmed(whole.labels, whole.planes, seen.labels, seen.planes)
        ids = {plane.id for plane in self.planes}
        return replace(whole, labels=labels, planes=planes).filter(lambda plane: plane.id in ids)

    def _measured_depth(self) -> np.ndarray:
        if self.scale != "measured":
            raise PlanewiseError(
                "objects and heights need measured depth, and these planes are estimated from a "
                "photo; segment a frame that has depth with the rgbd model"
            )
        if self.frame is None or self.frame.depth is None:
            raise PlanewiseError(
                "objects and heights need the measured depth, which a stored result does not hold; "
                "segment the frame again"
            )
        return self.frame.depth

    def _world_pose(self) -> np.ndarray:
        if self.pose is None:
            name = self.source.files[0] if self.source.files else "the frame"
            raise OptionError(
                f"{name}: has no pose, which world coordinates need; add it, or leave out --world"
            )
        return self.pose

    def _gravity_source(self) -> str:
        if self.gravity is None:
            return "unknown"
        return "frame" if self.measurements.is_gravity_given else "estimated"

    def _pixel(self, x: float, y: float) -> tuple[int, int]:
        height, width = self.labels.shape
        if not (-0.5 <= x < width - 0.5 and -0.5 <= y < height - 0.5):
            raise PlanewiseError(
                f"({x}, {y}) lies outside the {width}x{height} image; give x and y in pixels"
            )
        return int(y + 0.5), int(x + 0.5)


load = Segmentation.load
