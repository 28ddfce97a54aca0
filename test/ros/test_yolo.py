"""The adapter's conversion, on plain objects with the fields of yolo_msgs/Detection."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from hidden_support_ros import InputError
from hidden_support_ros.ros.yolo import YoloAdapter, instances_of


def detection(name, *outline, size=(40, 30)):
    points = [SimpleNamespace(x=float(x), y=float(y)) for x, y in outline]
    mask = SimpleNamespace(width=size[0], height=size[1], data=points)
    return SimpleNamespace(class_name=name, mask=mask)


def square(name, left, top, side):
    right, bottom = left + side - 1, top + side - 1
    return detection(name, (left, top), (right, top), (right, bottom), (left, bottom))


def test_twins_that_touch_stay_apart_and_a_small_object_shows_on_a_large_one():
    cans = [square("can", 5, 2, 4), square("can", 9, 2, 4)]
    ids, names = instances_of([*cans, detection("speck"), square("plate", 1, 0, 20)], None)
    expected = np.zeros((30, 40))
    expected[:20, 1:21], expected[2:6, 5:9], expected[2:6, 9:13] = 4, 1, 2
    assert np.array_equal(ids, expected)
    assert names == {1: "can", 2: "can", 4: "plate"}


def test_more_instances_than_a_byte_holds_keep_their_ids():
    ids, _ = instances_of([square("nut", n % 20 * 2, n // 20 * 2, 2) for n in range(300)], None)
    assert np.bincount(ids.ravel()).tolist() == [0] + [4] * 300


def test_no_detections_are_a_blank_mask_of_the_cameras_size():
    ids, names = instances_of([], (8, 6))
    assert (ids.shape, ids.any(), names) == ((6, 8), False, {})


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        ([detection("can", size=(0, 0))], "segmentation model"),
        ([detection("can", (0, 0), (1, 1), (np.nan, 2))], "not finite"),
        ([], "CameraInfo"),
    ],
)
def test_what_makes_no_mask_is_refused(detections, cause):
    with pytest.raises(InputError, match=cause):
        instances_of(detections, None)


def test_without_yolo_msgs_the_adapter_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "yolo_msgs.msg", None)
    with pytest.raises(InputError, match="yolo_msgs is missing"):
        YoloAdapter()
