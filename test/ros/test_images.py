from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from hidden_support_ros import InputError
from hidden_support_ros.inputs.capture import UNLABELLED, registered_labels
from hidden_support_ros.inputs.images import LAYOUTS, color_of, depth_of, pixels
from hidden_support_ros.ros.messages import image_message


def message(values, encoding):
    return image_message(Header(), np.array(values), encoding)


def random_pixels(encoding, height, width):
    kind, channels = LAYOUTS[encoding]
    shape = (height, width, channels) if channels > 1 else (height, width)
    return np.random.default_rng(0).uniform(0, 250, shape).astype(kind)


@settings(derandomize=True, deadline=None)
@given(
    encoding=st.sampled_from(list(LAYOUTS)),
    height=st.integers(1, 6),
    width=st.integers(1, 6),
    padding=st.integers(0, 5),
    big_endian=st.booleans(),
)
def test_any_step_and_byte_order_decode_alike(encoding, height, width, padding, big_endian):
    values = random_pixels(encoding, height, width)
    stored = values.astype(values.dtype.newbyteorder(">" if big_endian else "<"))
    rows = [row.tobytes() + b"\xff" * padding for row in stored]
    image = Image(
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=len(rows[0]),
        data=array("B", b"".join(rows)),
    )
    assert np.array_equal(pixels(image, "it", LAYOUTS), values)


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1", "32SC1", "bgr8"])
def test_decoding_agrees_with_cv_bridge(encoding):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    image = message(random_pixels(encoding, 4, 5), encoding)
    assert np.array_equal(pixels(image, "it", LAYOUTS), bridge.imgmsg_to_cv2(image))


def test_whole_depth_is_millimetres_and_float_depth_is_metres():
    assert depth_of(message([[0, 1500, 65535]], "16UC1")).tolist() == [[0, 1.5, 0]]
    assert depth_of(message([[1.5, np.inf]], "32FC1")).tolist() == [[1.5, np.inf]]


@pytest.mark.parametrize(
    ("encoding", "pixel"),
    [("rgb8", [1, 2, 3]), ("bgr8", [3, 2, 1]), ("rgba8", [1, 2, 3, 9]), ("bgra8", [3, 2, 1, 9])],
)
def test_colour_is_rgb(encoding, pixel):
    assert color_of(message([[pixel]], encoding)).tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"encoding": "mono8"}, "8-bit"),
        ({"encoding": "yuv422"}, "send 16UC1"),
        ({"data": array("B", bytes(7))}, "too few"),
        ({"step": 3}, "too few"),
        ({"width": 0}, "limit"),
        ({"width": 2**31}, "limit"),
    ],
)
def test_broken_depth_names_its_cause(fields, cause):
    image = message(np.ones((2, 2)), "16UC1")
    for name, value in fields.items():
        setattr(image, name, value)
    with pytest.raises(InputError, match=cause):
        depth_of(image)


class TestLabelsOfAnotherShape:
    truth = np.arange(24).reshape(4, 6)
    doubled = truth.repeat(2, axis=0).repeat(2, axis=1)

    def test_another_resolution_or_grey_rgb_needs_no_setting(self):
        labels = np.stack([self.doubled] * 3, axis=-1)
        assert np.array_equal(registered_labels(labels, (4, 6), "same"), self.truth)

    def test_another_aspect_ratio_asks_how_it_was_fitted(self):
        with pytest.raises(InputError, match=r"set labels\.fit"):
            registered_labels(self.doubled[:6], (4, 6), "same")

    def test_stretch(self):
        stretched = self.truth.repeat(3, axis=0)
        assert np.array_equal(registered_labels(stretched, (4, 6), "stretch"), self.truth)

    def test_letterbox(self):
        padded = np.pad(self.doubled, [(0, 0), (4, 4)], constant_values=99)
        assert np.array_equal(registered_labels(padded, (4, 6), "letterbox"), self.truth)

    def test_crop_leaves_the_rest_unlabelled(self):
        expected = np.pad(self.truth[:, 1:5], [(0, 0), (1, 1)], constant_values=UNLABELLED)
        assert np.array_equal(registered_labels(self.doubled[:, 2:10], (4, 6), "crop"), expected)
