import numpy as np
import pytest

from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.imagination.balance import Balance
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.world import GRAVITY, World, displacements
from hidden_support_ros.simulation.counterfactuals import counterfactual
from hidden_support_ros.simulation.heaps import grow_heap, random_models
from hidden_support_ros.simulation.noise import SensorNoise


def resting(model, x=0.0, z=0.0):
    return Body(model, make_pose(translation=[x, 0, z]) @ model.resting_poses[0])


def test_a_seed_gives_the_same_heap(library, heaps):
    rng = np.random.default_rng(0)
    with World() as world:
        again = list(grow_heap(world, random_models(library, 9, rng), rng))[-1]
    assert np.array_equal([body.pose for body in again], [body.pose for body in heaps[0]])


def test_heaps_stand_and_the_table_bears_their_weight(heaps):
    with World() as world:
        for heap in heaps:
            assert np.linalg.norm(displacements(world, heap), axis=1).max() < 0.005
            borne = sum(contact.force[2] for contact in world.contacts() if contact.second == -1)
            assert borne == pytest.approx(GRAVITY * sum(body.model.mass for body in heap), rel=0.1)


def test_counterfactuals_have_both_outcomes_and_mostly_match_a_full_simulation(heaps):
    rng, agreed, outcomes = np.random.default_rng(0), [], set()
    with World() as world:
        for heap in heaps * 8:
            changed, stable = counterfactual(world, heap, rng)
            moves = np.linalg.norm(displacements(world, changed, 0.3), axis=1)
            agreed.append(stable == (moves.max() < 0.01))
            outcomes.add(stable)
    assert outcomes == {True, False}
    assert np.mean(agreed) > 0.85


def test_statics_balances_what_stands(heaps):
    for heap in heaps:
        assert Balance.of(heap).imbalances[:, -1].max() < 0.05


def test_statics_finds_the_floating_and_the_overhanging(library):
    base, top = resting(library["003_cracker_box"]), library["009_gelatin_box"]
    height = 2 * base.centre[2]
    assert Balance.of([base, resting(top, z=height)]).imbalances.max() < 0.02
    assert Balance.of([base, resting(top, z=height + 0.03)]).imbalances[1].min() == 1
    reach = (base.model.outline @ base.pose[0, :3] + base.pose[0, 3]).max()
    assert Balance.of([base, resting(top, reach + 0.02, height)]).imbalances[1].min() > 0.1


def test_a_support_relieves_what_rests_on_it(demo):
    can, *others = demo.bodies
    relief, own = Balance.of(others).effect_of(can)
    assert relief > 0.8
    assert own < 0.1


def test_sensor_noise_has_its_stated_size(demo):
    noisy = SensorNoise(speckle=0.002, warp=0).apply(demo.frame, np.random.default_rng(0))
    read = noisy.depth > 0
    errors = (noisy.depth - demo.frame.depth)[read] / demo.frame.depth[read] ** 2
    assert errors.std() == pytest.approx(0.002, rel=0.05)
    assert 0.01 < (~read).mean() < 0.04
    assert 0 < (noisy.labels != demo.frame.labels).mean() < 0.02
