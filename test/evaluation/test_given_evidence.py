"""The evidence that `--masks` and `--cell` give."""

from dataclasses import replace

import numpy as np
import pytest

from hidden_support_ros import InputError
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import about_z, make_pose, transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.totes import Tote
from hidden_support_ros.simulation.views import take_view


@pytest.mark.parametrize("stored", ["classes", "instances", "both", "none"])
@pytest.mark.parametrize("wanted", ["classes", "instances", "both", "none", None])
def test_any_masks_can_be_had_from_any_frame(view, truth, library, stored, wanted):
    whole = view.with_instances().frame
    frame = Inputs(wanted).of(Inputs(stored).withheld(whole), truth, library)
    masks = wanted or stored
    assert np.array_equal(frame.labels, whole.labels * (masks in ("classes", "both")))
    assert bool(frame.label_names) == (masks in ("classes", "both"))
    instances = whole.instances if masks in ("instances", "both") else None
    assert np.array_equal(frame.instances, instances)


def test_instances_lose_their_classes_but_the_robot_stays_masked(view, truth, library):
    frame = replace(view.with_instances().frame, instance_names={2: "029_plate"})
    frame = replace(frame, label_names={library.index(view.bodies[2].model) + 1: "robot"})
    given = Inputs("instances").of(frame, truth, library)
    assert not given.instance_names
    assert np.array_equal(given.robot, view.instances == 2)


def test_an_object_of_no_known_shape_still_hides_what_is_under_it(view, truth, library):
    without_plate = Library(model for model in library if model.name != "029_plate")
    nearer = replace(view.frame, depth=view.frame.depth - 0.03 * (view.instances == 1))
    assert set(Inputs("instances").of(nearer, truth, without_plate).instances.flat) == {0, 2}


def test_the_cell_is_the_totes_floor_and_a_box_around_its_contents(view, heap, library):
    tote = Tote(np.array([0.9, 0.6, 0.1]), floor=0.02)
    body = heap[2].moved(make_pose(translation=[0, 0, tote.floor]) @ about_z(0.4))
    table, world_from_table = view.table_from_camera, make_pose(translation=[1, 2, 3]) @ about_z(1)
    inside = take_view([body], library, view.frame.camera, table, tote.fixtures)
    posed = replace(inside.frame, world_from_camera=world_from_table @ table)
    frame = Inputs(cell=True).of(posed, truth_of(inside, []), library)
    assert frame.floor_height == pytest.approx(3.02)
    points = transform(world_from_table @ body.pose, body.model.mesh.vertices)
    own = (points - frame.region.pose[:3, 3]) @ frame.region.pose[:3, :3]
    assert frame.region.size / 2 - own.max(axis=0) == pytest.approx([0.01] * 3, abs=1e-5)
    assert frame.region.size / 2 + own.min(axis=0) == pytest.approx([0.01] * 3, abs=1e-5)


def test_what_the_truth_cannot_give_is_refused(view, truth, library):
    with pytest.raises(InputError, match="table_from_camera"):
        Inputs(cell=True).of(
            view.frame, truth.model_copy(update={"table_from_camera": None}), library
        )
    with pytest.raises(InputError, match="--masks instances"):
        Inputs("instances").of(view.frame, None, library)
