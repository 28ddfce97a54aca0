import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hidden_support_ros.evaluation.judges import displacements
from hidden_support_ros.geometry.poses import make_pose, quaternion_of, turn_between
from hidden_support_ros.physics.solver import Constraints, solve
from hidden_support_ros.physics.world import GRAVITY, World
from hidden_support_ros.simulation.counterfactuals import counterfactual
from hidden_support_ros.simulation.heaps import grow_heap, random_models
from hidden_support_ros.simulation.noise import SensorNoise


def test_a_seed_gives_the_same_heap(library, heaps):
    rng = np.random.default_rng(0)
    with World() as world:
        again = list(grow_heap(world, random_models(library, 9, rng), rng))[-1]
    assert np.array_equal([body.pose for body in again], [body.pose for body in heaps[0]])


def test_heaps_stand_and_the_table_bears_their_weight(heaps):
    with World() as world:
        for heap in heaps:
            assert np.linalg.norm(displacements(heap, world.let_go(heap)), axis=1).max() < 0.005
            borne = sum(contact.force[2] for contact in world.contacts() if contact.second == -1)
            assert borne == pytest.approx(GRAVITY * sum(body.model.mass for body in heap), rel=0.1)


def test_counterfactuals_have_both_outcomes_and_mostly_match_a_full_simulation(heaps, library):
    rng, agreed, outcomes = np.random.default_rng(0), [], set()
    with World() as world:
        for heap in heaps * 8:
            changed, stable = counterfactual(world, heap, library, rng)
            moves = np.linalg.norm(displacements(changed, world.let_go(changed, 0.3)), axis=1)
            agreed.append(stable == (moves.max() < 0.01))
            outcomes.add(stable)
    assert outcomes == {True, False}
    assert np.mean(agreed) > 0.85


def test_a_world_that_has_been_renewed_gives_the_same_result(heaps, monkeypatch):
    monkeypatch.setattr("hidden_support_ros.physics.world._MAX_ADDED", 5)
    with World() as world:
        first, second = ([body.pose for body in world.let_go(heaps[0], 0.1)] for _ in range(2))
    assert np.array_equal(first, second)


def test_sensor_noise_has_its_stated_size(demo):
    noisy = SensorNoise(speckle=0.002, warp=0).apply(demo.frame, np.random.default_rng(0))
    read = noisy.depth > 0
    errors = (noisy.depth - demo.frame.depth)[read] / demo.frame.depth[read] ** 2
    assert errors.std() == pytest.approx(0.002, rel=0.05)
    assert 0.01 < (~read).mean() < 0.04
    assert 0 < (noisy.labels != demo.frame.labels).mean() < 0.02


@given(seed=st.integers(0, 2**32))
def test_quaternions_and_turns_agree_with_scipy(seed):
    first, second = Rotation.random(2, random_state=seed % 2**32)
    start, end = (make_pose(turn.as_matrix()) for turn in (first, second))
    assert np.allclose(Rotation.from_quat(quaternion_of(start)).as_matrix(), start[:3, :3])
    assert np.allclose(turn_between(start, end), (first.inv() * second).as_rotvec())
    assert not turn_between(np.eye(4), np.eye(4)).any()


@given(seed=st.integers(0, 2**32), count=st.integers(1, 7))
def test_the_block_solver_agrees_with_least_squares(seed, count):
    """Limits that are far past their offset stay active, which makes the problem linear."""
    rng = np.random.default_rng(seed)
    objects = np.array([rng.choice(count + 1, 2, replace=False) - 1 for _ in range(count)])
    rows, dense = 0.1 * rng.normal(size=(count, 2, 6)), np.zeros((count, count + 1, 6))
    dense[np.arange(count)[:, None], objects] = rows
    dense = dense[:, :-1].reshape(count, -1)
    objectives = np.tile(np.eye(6, 7), (count, 1, 1))
    constraints = Constraints(objects, rows, np.full(count, -1.0), np.ones(count))
    motions, _ = solve(objectives, constraints, np.ones(count, bool), np.zeros((count, 6)))
    expected = np.linalg.solve(np.eye(6 * count) + dense.T @ dense, dense.sum(axis=0))
    assert np.allclose(motions.ravel(), expected)
