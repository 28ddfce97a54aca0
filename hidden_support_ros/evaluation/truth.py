"""What is really in a frame, and its `truth.json` form."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from hidden_support_ros._util.arrays import Floats, Vector
from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.errors import reading
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import invert, is_rigid, transform
from hidden_support_ros.geometry.render import NOTHING, render
from hidden_support_ros.objects.box import Box, box_model
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.views import View

FILE_NAME = "truth.json"
SEEN_FRACTION, CLEAR_FRACTION = 0.1, 0.5


def rigid_pose(values: Any) -> Floats:
    pose = np.array(values)
    if pose.shape != (4, 4) or pose.dtype.kind not in "if" or not is_rigid(pose):
        raise ValueError("expected a rigid, row-major 4x4 pose")
    return pose.astype(float)


Pose = Annotated[Any, BeforeValidator(rigid_pose), PlainSerializer(lambda p: p.round(7).tolist())]
_Length = Annotated[float, Field(gt=0, lt=9)]
Size = tuple[_Length, _Length, _Length]


class TrueFixture(BaseModel):
    """A box that does not move, such as a wall of a tote."""

    model_config = ConfigDict(frozen=True)

    size: Size
    camera_from_object: Pose


class TrueObject(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True, allow_inf_nan=False)

    class_name: str = Field(default="unknown", alias="class")
    camera_from_object: Pose
    visible_fraction: float = Field(ge=0)
    hidden: bool
    supports_visible: bool
    size: Size | None = None  # of a cuboid that needs no library, such as a parcel

    @property
    def seen(self) -> bool:
        return self.visible_fraction >= SEEN_FRACTION and not self.hidden

    @property
    def clear(self) -> bool:
        return self.visible_fraction >= CLEAR_FRACTION and not self.hidden

    def body(self, library: Library) -> Body | None:
        """In the camera's frame. None if its shape is not to be had."""
        if self.class_name in library:
            return Body(library[self.class_name], self.camera_from_object)
        return Body(box_model(self.size, True), self.camera_from_object) if self.size else None

    def centre(self, library: Library) -> Vector:
        """With no mesh for its class, the origin of its pose is all that is known of its place."""
        own = library[self.class_name].centre if self.class_name in library else np.zeros(3)
        return transform(self.camera_from_object, own)


class Truth(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    table_from_camera: Pose | None = None
    objects: tuple[TrueObject, ...]
    fixtures: tuple[TrueFixture, ...] = ()
    tolerance_mm: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    faults: tuple[str, ...] = ()  # those that the simulator gave the frame

    def bodies(self, library: Library) -> list[Body]:
        """Those whose shape is known, in the camera's frame."""
        return [body for item in self.objects if (body := item.body(library))]

    def fixture_bodies(self) -> list[Body]:
        """In the camera's frame."""
        return [Body(box_model(item.size), item.camera_from_object) for item in self.fixtures]


def read_truth(folder: Path) -> Truth:
    with reading(folder / FILE_NAME):
        return Truth.model_validate(json.loads((folder / FILE_NAME).read_bytes()))


def write_truth(truth: Truth, folder: Path) -> None:
    text = truth.model_dump_json(by_alias=True, exclude_none=True)
    write_atomically(folder / FILE_NAME, text.encode())


def truth_of(view: View, supporters: Collection[int]) -> Truth:
    """`supporters` are the indices of the hidden bodies that hold up a visible one."""
    objects, camera_from_table = [], invert(view.table_from_camera)
    for index, body in enumerate(view.bodies):
        in_view = body.moved(camera_from_table)
        fraction = view.visible_pixels[index] / max(_whole_pixels(view.frame.camera, in_view), 1)
        entry = {
            "class": "parcel" if body.model.box else body.model.name,
            "size": body.model.box,
            "camera_from_object": in_view.pose,
            "visible_fraction": round(min(float(fraction), 1.0), 3),
            "hidden": view.hidden[index],
            "supports_visible": index in supporters,
        }
        objects.append(TrueObject.model_validate(entry))
    boxes = (Box.of(body).moved(camera_from_table) for body in view.fixtures)
    fixtures = tuple(
        TrueFixture(size=box.size.tolist(), camera_from_object=box.pose) for box in boxes
    )
    return Truth(
        table_from_camera=view.table_from_camera, objects=tuple(objects), fixtures=fixtures
    )


def _whole_pixels(camera: Camera, body: Body) -> int:
    """The pixels that an object would cover alone, even beyond the image's border."""
    size = np.array([camera.width, camera.height])
    pixels = camera.project(transform(body.pose, body.model.mesh.vertices)).clip(-size, 2 * size)
    left, top = np.floor(pixels.min(axis=0)).tolist()
    width, height = (np.ptp(pixels, axis=0).astype(int) + 2).tolist()
    window = camera._replace(cx=camera.cx - left, cy=camera.cy - top, width=width, height=height)
    return int((render(window, [(body.model.mesh, body.pose)]).instances != NOTHING).sum())
