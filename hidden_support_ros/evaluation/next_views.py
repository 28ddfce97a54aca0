"""Judging an answer's `next_view`, by looking at the true heap from there."""

import math
from dataclasses import replace

import numpy as np

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.tally import Comparison, Tally
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.library import Library
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import View, take_view

_LEAST_RANGE = 0.4  # metres from a supporter
_LEAST_DESCENT = np.sin(np.radians(25))


def revealed(comparison: Comparison) -> Tally:
    """The true hidden supporters that show from `next_view`, if it is far and steep enough."""
    objects = comparison.truth.objects
    supporters = [n for n, item in enumerate(objects) if item.hidden and item.supports_visible]
    if not (supporters and _can_be_drawn(comparison)):
        return {}
    shown = 0
    if view := _view_asked_by(comparison.scene, comparison):
        descent, eye = -view.table_from_camera[2, 2], view.table_from_camera[:3, 3]
        far = [n for n in supporters if math.dist(view.bodies[n].centre, eye) >= _LEAST_RANGE]
        shown = sum(not view.hidden[n] for n in far) if descent >= _LEAST_DESCENT else 0
    return {"supporters_sought": len(supporters), "supporters_revealed": shown}


def second_look(comparison: Comparison, pipeline: Pipeline, inputs: Inputs) -> Tally:
    """The supporters that are found once the camera has gone where it was asked to.

    Both frames give their pose, as a camera on a wrist does.
    """
    if not _can_be_drawn(comparison):
        return {}
    truth, library, memory = comparison.truth, comparison.library, Memory()
    table: Pose = np.asarray(truth.table_from_camera)
    first = inputs.of(comparison.frame, truth, _shapes(comparison))
    pose = table if first.world_from_camera is None else first.world_from_camera
    scene = pipeline.imagine(replace(first, world_from_camera=pose), memory)
    if view := _view_asked_by(scene, comparison):
        new = view.in_color().with_instances().frame
        if comparison.frame.world_from_camera is None:
            new = SensorNoise().apply(new, np.random.default_rng(0))
        names = {label: name for label, name in new.label_names.items() if name in library}
        second = replace(
            first.with_images_of(replace(new, label_names=names)),
            world_from_camera=pose @ invert(table) @ view.table_from_camera,
        )
        scene = replace(pipeline.imagine(second, memory), world_from_camera=pose)
    counts = replace(comparison, scene=scene).hidden_objects()
    return {
        "supporters_after_two": counts["supporters"],
        "supporters_found_after_two": counts["supporters_found"],
    }


def _view_asked_by(scene: Scene, comparison: Comparison) -> View | None:
    if scene.next_view is None:
        return None
    truth, shapes = comparison.truth, _shapes(comparison)
    table: Pose = np.asarray(truth.table_from_camera)
    bodies = [body.moved(table) for body in truth.bodies(shapes)]
    fixtures = [body.moved(table) for body in truth.fixture_bodies()]
    pose = table @ invert(scene.world_from_camera) @ scene.next_view.world_from_camera
    return take_view(bodies, shapes, comparison.frame.camera, pose, fixtures)


def _can_be_drawn(comparison: Comparison) -> bool:
    truth = comparison.truth
    is_whole = len(truth.bodies(_shapes(comparison))) == len(truth.objects)
    return is_whole and truth.table_from_camera is not None


def _shapes(comparison: Comparison) -> Library:
    return Library([*(comparison.others or ()), *comparison.library])
