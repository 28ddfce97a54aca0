from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import PUDDING, resting, view_of

from hidden_support_ros.cell.placing import with_fixtures_placed
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.geometry.poses import invert, make_pose
from hidden_support_ros.objects.box import Box
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.totes import Tote

TOTE = Tote(np.array([0.3, 0.2, 0.13]), 0.01)


def observed(library, error, is_noisy):
    view = view_of(library, [resting(library[PUDDING], z=0.01)], TOTE.fixtures, (0.1, -0.15, 0.55))
    frame = replace(
        SensorNoise().apply(view.frame, np.random.default_rng(0)) if is_noisy else view.frame,
        world_from_camera=make_pose(translation=error) @ view.table_from_camera,
        fixtures=tuple(map(Box.of, TOTE.fixtures)),
    )
    seen = observe(frame, library, np.random.default_rng(0))
    return seen, view.table_from_camera @ invert(seen.table_from_camera)


@given(st.floats(0, 2 * np.pi), st.floats(0.008, 0.015), st.booleans())
def test_walls_are_laid_on_the_depth_despite_an_error_of_the_pose(library, way, length, is_noisy):
    error = length * np.array([np.cos(way), np.sin(way), 0])
    seen, true_from_table = observed(library, error, is_noisy)
    wall = with_fixtures_placed(seen).fixtures[-1].moved(true_from_table)
    assert wall.pose[:2, 3] == pytest.approx(TOTE.fixtures[-1].centre[:2], abs=0.002)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_walls_that_are_where_they_are_said_to_be_stay(library, is_noisy):
    seen, _ = observed(library, np.zeros(3), is_noisy)
    assert with_fixtures_placed(seen) is seen
