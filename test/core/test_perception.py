from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hidden_support_ros import Config, InputError
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.evaluation.matching import matched, surface_distances
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import invert, make_pose, transform
from hidden_support_ros.geometry.render import plane_depth
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import Card
from hidden_support_ros.networks.parse import parse_voxels
from hidden_support_ros.networks.partial_grid import FIRST_CLASS, FREE, UNKNOWN, partial_grid
from hidden_support_ros.objects.model import voxels_of
from hidden_support_ros.registration.visible import fit_visible
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import random_view

rngs = st.integers(0, 10_000).map(np.random.default_rng)
GRID = Grid()


def in_found_frame(view, seen):
    return [
        body.moved(seen.table_from_camera @ invert(view.table_from_camera)) for body in view.bodies
    ]


def grid_of(seen, library):
    return partial_grid(seen, GRID, np.arange(len(library), dtype=np.uint8) + FIRST_CLASS)


@given(rngs, st.booleans())
def test_the_table_is_found_with_or_without_a_pose(library, heaps, rng, posed):
    view = random_view(heaps[0], library, rng)
    frame = SensorNoise().apply(view.frame, rng)
    seen = observe(frame if posed else replace(frame, world_from_camera=None), library, rng)
    under_heap = transform(invert(view.table_from_camera), np.array([[0, 0, 0], [0.2, 0.2, 0]]))
    assert np.abs(transform(seen.table_from_camera, under_heap)[:, 2]).max() < 0.003
    assert 0.0005 < seen.noise < 0.005


def test_a_small_table_wins_over_a_large_floor(library, demo):
    frame, table = demo.frame, demo.table_from_camera
    points = transform(
        table, frame.camera.back_project(*np.indices(frame.depth.shape), frame.depth)
    )
    beyond = (np.linalg.norm(points[..., :2], axis=-1) > 0.2) & (frame.labels == 0)
    floor = plane_depth(frame.camera, make_pose(translation=[0, 0, 0.7]) @ table)
    assert beyond.mean() > 0.6
    frame = replace(frame, depth=np.where(beyond, floor, frame.depth), world_from_camera=None)
    seen = observe(frame, library, np.random.default_rng(0))
    assert seen.table_from_camera[2] == pytest.approx(table[2], abs=0.002)


def test_a_world_whose_z_is_not_up_is_refused(library, demo):
    y_up = make_pose([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) @ demo.frame.world_from_camera
    with pytest.raises(InputError, match="z up"):
        observe(replace(demo.frame, world_from_camera=y_up), library, np.random.default_rng(0))


@pytest.mark.parametrize(("noisy", "tolerance"), [(False, 0.005), (True, 0.01)])
def test_visible_objects_are_found_once_each(library, heaps, noisy, tolerance):
    rng, found, real = np.random.default_rng(1), [], []
    for heap in heaps * 2:
        view = random_view(heap, library, rng)
        seen = observe(SensorNoise().apply(view.frame, rng) if noisy else view.frame, library, rng)
        fitted = [finding.body for finding in fit_visible(seen, library, Config().fit, rng)]
        distances = surface_distances(in_found_frame(view, seen), fitted, 0.03)
        plain = [item.seen for item in truth_of(view, []).objects]
        found += matched(distances[plain], tolerance).tolist()
        real += matched(distances.T, 0.03).tolist()
    assert np.mean(found) >= 0.95
    assert np.mean(real) >= 0.97


def test_a_wrong_label_on_the_table_is_no_object(library, demo):
    labels = demo.frame.labels.copy()
    labels[420:460, 300:360] = library.names.index("004_sugar_box") + 1
    rng = np.random.default_rng(0)
    seen = observe(replace(demo.frame, labels=labels), library, rng)
    names = [finding.body.model.name for finding in fit_visible(seen, library, Config().fit, rng)]
    assert sorted(names) == sorted(body.model.name for body in demo.bodies[1:])


@settings(max_examples=8)
@given(rngs)
def test_no_voxel_inside_an_object_is_free(library, heaps, rng):
    view = random_view(heaps[1], library, rng)
    seen = observe(view.frame, library, rng)
    states = grid_of(seen, library)
    free = GRID.positions(np.argwhere(states == FREE))
    for body, pixels in zip(in_found_frame(view, seen), view.visible_pixels, strict=True):
        assert signed_distances(body.model.field, body.pose, free).min() > -0.004
        if pixels > 1000 and np.abs(body.centre[:2]).max() < 0.25:
            assert (states == FIRST_CLASS + library.index(body.model)).any()


def test_space_with_no_reading_is_unknown(library, demo):
    seen = observe(demo.frame, library, np.random.default_rng(0))
    assert (grid_of(replace(seen, depth=np.zeros_like(seen.depth)), library) == UNKNOWN).all()


def test_the_parse_gives_back_a_voxelised_heap(library, demo):
    rng = np.random.default_rng(0)
    seen = observe(demo.frame, library, rng)
    bodies = in_found_frame(demo, seen)
    occupancy = np.stack(
        [voxels_of([b for b in bodies if b.model is model], GRID).occupancy[0] for model in library]
    )
    card = Card(
        model="paper", classes=library.names, grid_shape=GRID.shape, voxel=GRID.voxel, width=2
    )
    parsed = parse_voxels(occupancy, card, seen, library, rng)
    assert len(parsed) == len(bodies)
    assert matched(surface_distances(bodies, [p.body for p in parsed], 0.03), 0.005).all()
    assert [p.body.model.name for p in parsed if p.kind == "hidden"] == ["007_tuna_fish_can"]
