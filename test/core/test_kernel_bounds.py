"""The whole pipeline on objects from 5 mm to 1 m.

Kernels read past their arrays in silence, so `scripts/test` runs this file with
NUMBA_BOUNDSCHECK=1, under which any such read raises an IndexError.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from hidden_support_ros import Config, Scene
from hidden_support_ros.evaluation.matching import matched, surface_distances
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, is_rigid, look_at, make_pose
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.model import Body, save_model
from hidden_support_ros.objects.prepare import prepare
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.stacking import lift_to_clear
from hidden_support_ros.simulation.views import take_view

CAMERA = Camera(300.0, 300.0, 159.5, 119.5, 320, 240)
SHAPES = {  # each has a length of one
    "block": trimesh.creation.box([1, 0.4, 0.25]),
    "sheet": trimesh.creation.box([1, 0.5, 0.01]),
    "pin": trimesh.creation.cylinder(0.03, 1, sections=8),
    "wire": trimesh.creation.cylinder(1 / 120, 1, sections=8),
    "nut": trimesh.creation.annulus(0.27, 0.5, 0.4, sections=6),
}
LENGTHS = [0.005, 0.008, 0.02, 0.05, 0.2]  # few, so that examples share prepared parts


@pytest.fixture(scope="module")
def pipeline_with(tmp_path_factory):
    """A pipeline whose library has a `part` of this shape and length."""

    @cache
    def load(shape, length):
        mesh, folder = SHAPES[shape].copy().apply_scale(length), tmp_path_factory.mktemp("library")
        mass = float(np.clip(1000 * mesh.volume, 0.001, 50))
        save_model(prepare(mesh, "part", mass), folder / "part.npz")
        return Pipeline(Config.from_flat({"library": str(folder), "search.rounds": 3}))

    return load


def laid(model, x, y, turn=0.0):
    return Body(model, make_pose(translation=[x, y, 0]) @ about_z(turn) @ model.resting_poses[0])


def random_heap(library, length, rng):
    """Copies of the part, one of them in the air so that the search runs, and a can."""
    heap = [laid(library["007_tuna_fish_can"], 0.05 + length / 2, 0)]
    for gap in (0, 0, length / 5 + 0.01):
        body = laid(library["part"], *rng.normal(0, length / 3, 2), turn=rng.uniform(0, np.pi))
        heap.append(body.moved(make_pose(translation=[0, 0, lift_to_clear(body, heap) + gap])))
    return heap


@settings(max_examples=25, phases=[Phase.explicit, Phase.generate])
@given(
    shape=st.sampled_from(list(SHAPES)),
    length=st.sampled_from(LENGTHS),
    off_centre=st.floats(0, 1.1),
    noisy=st.booleans(),
    seed=st.integers(0, 2**32 - 1),
)
@example(shape="nut", length=0.005, off_centre=0.0, noisy=False, seed=0)
@example(shape="sheet", length=0.005, off_centre=0.9, noisy=False, seed=1)
@example(shape="pin", length=0.005, off_centre=0.0, noisy=True, seed=2)
@example(shape="wire", length=0.06, off_centre=0.0, noisy=False, seed=6)
@example(shape="block", length=0.02, off_centre=1.0, noisy=False, seed=3)
@example(shape="sheet", length=1.0, off_centre=1.0, noisy=True, seed=4)
@example(shape="pin", length=1.0, off_centre=0.0, noisy=False, seed=5)
def test_any_object_gets_a_sound_answer(pipeline_with, shape, length, off_centre, noisy, seed):
    """At an `off_centre` of 1, the border of the image passes through the middle of the heap."""
    pipeline, rng, memory = pipeline_with(shape, length), np.random.default_rng(seed), Memory()
    heap, away = random_heap(pipeline.library, length, rng), 0.12 + 1.6 * length
    aside = np.array([off_centre * away * CAMERA.cx / CAMERA.fx, 0, 0])
    table_from_camera = look_at(aside + away * np.array([0, -0.6, 0.8]), aside)
    whole, fewer = (
        take_view(bodies, pipeline.library, CAMERA, table_from_camera).frame
        for bodies in (heap, heap[:-1])
    )
    # With no label, the parts go through the kernels of unknown boxes.
    names = {label: name for label, name in whole.label_names.items() if name != "part"}
    for frame in (whole, fewer, replace(whole, label_names=names)):
        sensed = SensorNoise().apply(frame, rng) if noisy else frame
        scene = Scene.from_json(pipeline.imagine(sensed, memory).to_json())
        assert all(is_rigid(item.world_from_object) for item in scene.objects)
        assert all(0 <= item.probability <= 1 for item in scene.objects)


def test_small_nuts_side_by_side_keep_their_poses(pipeline_with):
    pipeline = pipeline_with("nut", 0.02)
    nuts = [laid(pipeline.library["part"], 0.026 * x, 0.026 * y) for x, y in np.ndindex(3, 2)]
    table_from_camera = look_at(np.array([0.02, -0.15, 0.25]), np.array([0.02, 0.01, 0]))
    scene = pipeline.imagine(take_view(nuts, pipeline.library, CAMERA, table_from_camera).frame)
    found = [item.body(pipeline.library) for item in scene.visible]
    assert matched(surface_distances(nuts, found, 0.003), 0.003).all()
