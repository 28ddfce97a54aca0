import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import GAP, GROUND, SECOND, find_contacts, renew_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.rollout import roll_out
from hidden_support_ros.physics.solver import Constraints, solve
from hidden_support_ros.physics.statics import FALL, equilibrium, imbalances


def resting(model, x=0.0, z=0.0):
    return Body(model, make_pose(translation=[x, 0, z]) @ model.resting_poses[0])


def statics_of(bodies, library):
    layout = Layout.of(bodies, library)
    contacts = find_contacts(layout, library)
    return contacts, equilibrium(layout, library, contacts, 0.002, np.ones(len(bodies), bool))


@given(st.integers(0, 2**32))
def test_the_solver_finds_the_minimum_that_a_general_optimiser_does(seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(3, 6, 6))
    objectives = np.concatenate(
        [roots @ roots.transpose(0, 2, 1) + np.eye(6), roots[..., :1]], axis=2
    )
    objects = np.array([rng.choice(4, 2, replace=False) - 1 for _ in range(30)])
    constraints = Constraints(
        objects, rng.normal(size=(30, 2, 6)), rng.normal(size=30), rng.uniform(1, 9, 30)
    )
    free = np.array([True, False, True])

    def energy(flat):
        motions = flat.reshape(3, 6) * free[:, None]
        room = constraints.offsets + (
            constraints.jacobians * np.vstack([motions, [0] * 6])[objects]
        ).sum((1, 2))
        own = np.einsum("ni,nij,nj", motions, objectives[..., :6], motions) / 2
        return (
            own
            - (objectives[..., 6] * motions).sum()
            + constraints.stiffness @ room.clip(max=0) ** 2 / 2
        )

    motions, forces = solve(objectives, constraints, free, rng.normal(size=(3, 6)))
    assert energy(motions) <= minimize(energy, np.zeros(18)).fun + 1e-6
    assert not motions[1].any()
    assert forces.min() >= 0


def test_what_stands_hardly_moves_and_the_table_bears_its_weight(heaps, library):
    for heap in heaps:
        contacts, statics = statics_of(heap, library)
        assert np.median(statics.moves) < 0.001
        borne = statics.loads[contacts[:, SECOND] == GROUND].sum()
        assert borne == pytest.approx(sum(body.model.mass for body in heap), rel=0.03)


@given(st.floats(0, 6), st.floats(-1, 1))
def test_a_floating_object_falls_wherever_it_is(library, yaw, x):
    base, top = resting(library["003_cracker_box"]), library["009_gelatin_box"]
    elsewhere = make_pose(translation=[x, 0, 0]) @ about_z(yaw)
    for lift, move in ((0, 0), (0.03, FALL)):
        bodies = [base, resting(top, z=2 * base.centre[2] + lift)]
        moves = statics_of([body.moved(elsewhere) for body in bodies], library)[1].moves
        assert moves == pytest.approx([0, move], abs=0.003)


def test_a_load_can_tip_what_would_stand_alone(library):
    can = resting(library["007_tuna_fish_can"])
    box = resting(library["003_cracker_box"], z=2 * can.centre[2])
    reach = (box.model.outline[:, :3] @ box.pose[0, :3] + box.pose[0, 3]).max()
    top = 2 * box.centre[2] - 2 * can.centre[2]
    load = resting(library["002_master_chef_can"], reach - 0.015, top)
    assert statics_of([can, box], library)[1].moves.max() < 0.003
    heavy = [can, box, resting(library["004_sugar_box"], reach - 0.01, top)]
    heavy.append(load.moved(make_pose(translation=[0, 0, 2 * (heavy[2].centre[2] - top)])))
    contacts, statics = statics_of(heavy, library)
    assert imbalances(Layout.of(heavy, library), library, contacts, 0.003)[1] < 0.02
    assert statics.moves[1] > 0.003


def test_a_rollout_drops_a_plate_that_lacks_its_can(demo, library):
    for bodies, (least, most) in ((demo.bodies, (0, 0.003)), (demo.bodies[1:], (0.025, 0.06))):
        layout = Layout.of(bodies, library)
        free = np.ones(len(bodies), bool)
        poses = roll_out(layout, library, find_contacts(layout, library), 0.0, free)
        drops = layout.centres(library) - layout._replace(poses=poses).centres(library)
        assert least <= drops[:, 2].max() < most


def test_renewed_contacts_are_the_ones_found_afresh(heaps, library):
    layout = Layout.of(heaps[0], library)
    changed = np.arange(len(heaps[0])) % 3 == 0
    moved = layout.moved(changed[:, None] * np.full(6, 0.002))
    renewed = renew_contacts(find_contacts(layout, library), moved, library, changed)
    assert np.sort(renewed[:, GAP]) == pytest.approx(np.sort(find_contacts(moved, library)[:, GAP]))
