import numpy as np
import pytest

from hidden_support_ros.evaluation.judges import displacements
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
