import numpy as np
import pytest

from hidden_support_ros.simulation.picking import lift_nearest

UP = np.array([0, 0, 2.0])


@pytest.mark.parametrize(
    ("index", "moved"), [(2, 0), (1, 1), (0, 2)], ids=["apple", "plate", "can"]
)
def test_the_gripper_carries_off_what_lies_on_an_object(demo, library, index, moved):
    view, report = lift_nearest(demo, demo.bodies[index].centre, UP, library)
    assert report.startswith(f"took {demo.bodies[index].model.name}; ")
    assert len(view.bodies) == len(demo.bodies) - 1
    assert report.endswith(f"; {moved} others moved")


def test_the_gripper_takes_nothing_from_empty_space(demo, library):
    assert lift_nearest(demo, UP, UP, library) == (demo, "there is nothing to take there")
