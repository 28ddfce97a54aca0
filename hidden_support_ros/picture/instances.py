"""Which object of an answer each pixel of its frame shows."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, IdImage
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene

# Metres.
_REACH = 0.012  # a reading farther from every surface shows none of them
_BENEFIT = 0.002  # of the doubt, for what the answer draws at a pixel
_LOOSE = 0.003  # a box only bounds a shape, so a fitted surface this near wins over it


def instance_image(frame: Frame, scene: Scene, library: Library) -> IdImage:
    """uint16, at the depth's resolution: k where `scene.objects[k - 1]` shows, and 0 for none.

    A pixel shows the surface that is nearest to its reading, and the floor and the fixtures compete
    for it. With no reading, it shows what the answer draws there. The robot's pixels are 0.
    """
    camera, local = frame.camera, scene.moved(invert(scene.world_from_camera))
    shown = {k: o.body(library) for k, o in enumerate(local.objects, 1) if o.kind != "hidden"}
    fixtures = [box.moved(invert(scene.world_from_camera)).body for box in frame.fixtures]
    ids, bodies = (
        np.array([*shown, *[0] * len(fixtures), 0], np.uint16),
        [*shown.values(), *fixtures],
    )
    drawn = render(camera, [(model.mesh, pose) for model, pose in bodies]).instances
    nearest = _nearest(camera, frame.depth, bodies, drawn, _floor_gaps(frame, local))
    image = ids[np.where(frame.depth > 0, nearest, drawn)]
    if robot := find_robot(frame, np.ones(image.shape, bool)):
        image[robot.pixels] = 0
    return image


def _floor_gaps(frame: Frame, local: Scene) -> DepthImage:
    camera, depth = frame.camera, frame.depth
    if local.world_from_table is None:
        return np.full(depth.shape, _REACH, np.float32)
    a, b, c, height = invert(local.world_from_table)[2].tolist()
    x = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    y = (np.arange(camera.height, dtype=np.float32) - camera.cy) / camera.fy
    return np.asarray((depth * (a * x + (b * y + c)[:, None]) + height).clip(0, _REACH))


def _nearest(
    camera: Camera, depth: DepthImage, bodies: Sequence[Body], drawn: IdImage, gaps: DepthImage
) -> IdImage:
    """The index of the body nearest to each reading, or -1 if none is nearer than `gaps`."""
    nearest = np.full(depth.shape, -1, np.int16)
    for index, (model, pose) in enumerate(bodies):
        low, high = model.bounds
        around = Box(np.eye(4), high - low + 2 * _REACH).corners + (low + high) / 2
        window, *crop = camera.around(transform(pose, around))
        part = tuple(crop)
        rows, columns = np.arange(window.height)[:, None], np.arange(window.width)
        points = window.back_project(rows, columns, depth[part]).reshape(-1, 3)
        signed = signed_distances(model.field, pose, points).reshape(depth[part].shape)
        own = np.maximum(signed, _LOOSE) if model.box else np.abs(signed)
        own -= _BENEFIT * (drawn[part] == index)
        wins = own < gaps[part]
        gaps[part][wins], nearest[part][wins] = own[wins], index
    return nearest
