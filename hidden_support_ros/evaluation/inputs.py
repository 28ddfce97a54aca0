"""Which evidence a system gets of a frame: some is withheld, and some is made from the truth."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from trimesh.bounds import oriented_bounds_2D

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.truth import Truth, truth_of
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert, make_pose, transform
from hidden_support_ros.geometry.render import NOTHING, render
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.views import View, floor_under

Masks = Literal["classes", "instances", "both", "none"]

_MARGIN = 0.01  # metres by which the region is wider than the objects, on each side
_OCCLUDING = 0.02  # metres: a reading so far in front of an object is of something else


@dataclass(frozen=True)
class Inputs:
    masks: Masks | None = None  # None is whatever the frame has
    color: bool = True
    cell: bool = False  # `floor_height` and `region`

    def of(self, frame: Frame, truth: Truth | None, shapes: Library) -> Frame:
        """Raises `InputError` if the truth cannot give what the frame lacks."""
        lacks_labels = self.masks in ("classes", "both") and not frame.has_labels
        lacks_instances = self.masks in ("instances", "both") and frame.instances is None
        if lacks_labels or lacks_instances:
            if truth is None:
                raise InputError(f"--masks {self.masks} needs those masks, or a truth.json")
            true = with_true_masks(frame, truth, shapes)
            if lacks_labels:
                frame = replace(frame, labels=true.labels, label_names=true.label_names)
            if lacks_instances:
                frame = replace(frame, instances=true.instances)
        return self.withheld(_in_true_cell(frame, truth, shapes) if self.cell else frame)

    def of_view(self, view: View, library: Library) -> Frame:
        """A simulated view, with class masks unless others are asked for."""
        frame = view.in_color().with_instances().frame
        own = Inputs(self.masks or "classes", self.color, self.cell and bool(view.bodies))
        return own.of(frame, truth_of(view, ()) if own.cell else None, library)

    def withheld(self, frame: Frame) -> Frame:
        """Without what it is not to have. The robot's pixels stay, whichever mask named them."""
        if self.masks and (robot := find_robot(frame, np.ones(frame.depth.shape, bool))):
            frame = replace(frame, robot=robot.pixels)
        if self.masks in ("instances", "none"):
            frame = replace(frame, labels=np.zeros_like(frame.labels), label_names={})
            frame = replace(frame, instance_names={})
        if self.masks in ("classes", "none"):
            frame = replace(frame, instances=None, instance_names={})
        return frame if self.color else replace(frame, color=None)


def with_true_masks(frame: Frame, truth: Truth, shapes: Library) -> Frame:
    """Both kinds, of the objects whose shape is known."""
    bodies = truth.bodies(shapes)
    meshes = [(model.mesh, pose) for model, pose in bodies + truth.fixture_bodies()]
    depth, drawn = render(frame.camera, meshes)
    drawn[drawn >= len(bodies)] = NOTHING
    if len(bodies) < len(truth.objects):  # only the depth shows where the rest are
        drawn[(frame.depth > 0) & (frame.depth < depth - _OCCLUDING)] = NOTHING
    labels = [0 if model.box else shapes.index(model) + 1 for model, _ in bodies]
    return replace(
        frame,
        labels=np.array([*labels, 0], np.int32)[drawn],
        label_names={label: shapes.names[label - 1] for label in labels if label},
        instances=drawn.astype(np.int32) + 1,
        instance_names={},
    )


def _in_true_cell(frame: Frame, truth: Truth | None, shapes: Library) -> Frame:
    """A frame with no camera pose gets one too, since the cell is given in the world."""
    if truth is None or truth.table_from_camera is None or not truth.bodies(shapes):
        raise InputError("--cell needs a truth with table_from_camera and an object of known shape")
    table: Pose = truth.table_from_camera
    bodies = [body.moved(table) for body in truth.bodies(shapes)]
    floor = floor_under(bodies, [body.moved(table) for body in truth.fixture_bodies()])
    points = np.vstack([transform(pose, model.mesh.vertices) for model, pose in bodies])
    onto_box, sides = oriented_bounds_2D(points[:, :2])
    top = points[:, 2].max()
    box_from_table = make_pose(translation=[*onto_box[:2, 2], -(floor + top) / 2])
    box_from_table[:2, :2] = onto_box[:2, :2]
    region = Box(invert(box_from_table), np.append(sides, top - floor) + 2 * _MARGIN)
    pose = table if frame.world_from_camera is None else frame.world_from_camera
    world_from_table = pose @ invert(table)
    return replace(
        frame,
        world_from_camera=pose,
        floor_height=float(transform(world_from_table, np.array([0, 0, floor]))[2]),
        region=region.moved(world_from_table),
    )
