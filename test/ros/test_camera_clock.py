import pytest

from hidden_support_ros.ros.camera_clock import CameraClock

NOW = 1e6  # ROS time; the monotonic clock reads 0 then


def film(kind, *images):
    """Each image is its arrival and its stamp, both from NOW."""
    clock = CameraClock(kind, max_lag=3.0)
    return clock, [clock.note(NOW + stamp, NOW + at, at) for at, stamp in images]


@pytest.mark.parametrize(("lag", "is_live"), [(0, True), (2, True), (6, False), (500, False)])
def test_an_image_is_as_old_as_its_stamp(lag, is_live):
    clock, taken = film("auto", (0, -lag), (1, 1 - lag))
    assert (taken, clock.is_live, not clock.complaint) == ([-lag, 1 - lag], is_live, is_live)


def test_a_stamp_ahead_of_the_clock_counts_from_its_arrival():
    assert film("auto", (0, 5), (1, 6))[1] == [0, 1]


@pytest.mark.parametrize(("kind", "offset"), [("auto", -86400), ("auto", 86400), ("other", -6)])
def test_on_another_clock_an_image_counts_from_its_arrival(kind, offset):
    clock, taken = film(kind, (0, offset), (60, offset + 1))  # a bag that was paused
    assert (taken, clock.is_live, clock.complaint) == ([0, 60], True, "")


def test_a_lag_never_grows_into_another_clock():
    assert film("auto", (0, 0), (5000, 1))[0].is_late
    assert film("shared", (5000, 1))[0].is_late


@pytest.mark.parametrize("stamp", [0, -NOW])
def test_a_repeated_stamp_is_as_old_as_its_first_image(stamp):
    clock, taken = film("auto", (0, stamp), (1, stamp), (4, stamp))
    assert (taken, clock.is_live) == ([0, 0, 0], False)
    assert "frozen" in clock.complaint


def test_one_image_on_another_clock_does_not_show_that_the_camera_lives():
    assert not film("auto", (0, -NOW))[0].is_live
    assert film("auto", (0, 0))[0].is_live
