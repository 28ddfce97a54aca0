import numpy as np
import pytest
from sensor_msgs.msg import RegionOfInterest
from std_msgs.msg import Header

from hidden_support_ros import InputError
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.inputs.camera_info import intrinsics_of
from hidden_support_ros.ros.messages import camera_info_message

CAMERA = Camera(500.0, 400.0, 320.0, 240.0, 640, 480)
SHAPE = (480, 640)


def info(**fields):
    message = camera_info_message(Header(), CAMERA)
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def test_raw_images_use_k_and_d_and_rectified_ones_p():
    both = info(d=[0.1], p=np.array([450.0, 0, 300, 0, 0, 450, 200, 0, 0, 0, 1, 0]))
    raw, rectified = (intrinsics_of(both, SHAPE, choice) for choice in (False, True))
    assert (raw.camera, raw.model) == (CAMERA, "plumb_bob")
    assert (rectified.camera, rectified.model) == (Camera(450, 450, 300, 200, 640, 480), "")


def test_the_region_is_cut_before_binning():
    region = RegionOfInterest(x_offset=100, y_offset=40, width=400, height=320)
    binned = info(roi=region, binning_x=2, binning_y=4)
    assert intrinsics_of(binned, (80, 200), False).camera == Camera(250, 100, 110, 50, 200, 80)
    assert np.array_equal(binned.k, CAMERA.K.ravel())


# The pinhole pixel (570, 440) is the ray x = y = 0.5, so r² = 0.5 and the angle is 0.6155.
@pytest.mark.parametrize(
    ("model", "d", "source"),
    [
        ("plumb_bob", [-0.2, 0, 0, 0, 0], (545, 420)),
        ("plumb_bob", [0, 0.16, 0, 0, 0.32], (590, 456)),
        ("plumb_bob", [0, 0, 0.02, 0, 0], (575, 448)),
        ("plumb_bob", [0, 0, 0, 0.02], (580, 444)),
        ("rational_polynomial", [0, 0, 0, 0, 0, 0.2, 0.4, 0.4], (520, 400)),
        ("equidistant", [0, 0, 0, 0], (538, 414)),
        ("equidistant", [0.2, 0.1, 0, 0], (557, 430)),
        ("equidistant", [0.2, 0.1, 1, 2], (578, 446)),
        ("equidistant", [0.2, 0.1, 1, 2, 0, 0, 0, 0], (578, 446)),
        ("equidistant", [0.2, 0.1, 0, 0, 1, 2, 0, 0], (578, 446)),  # as Orbbec's driver has it
    ],
)
def test_undistortion_fetches_the_pixel_that_the_lens_lit(model, d, source):
    lens = intrinsics_of(info(distortion_model=model, d=list(map(float, d))), SHAPE, False)
    rows, columns = np.indices(SHAPE)
    sources = lens.undistort(np.stack([columns, rows], axis=-1), outside=-1)
    assert tuple(sources[440, 570]) == source
    assert tuple(sources[240, 320]) == (320, 240)


def test_what_the_lens_puts_outside_the_image_is_marked():
    lens = intrinsics_of(info(d=[0.5]), SHAPE, False)
    straight = lens.undistort(np.ones(SHAPE), outside=7)
    assert (straight[0, 0], straight[240, 320]) == (7, 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": np.zeros(9)}, "calibrate"),
        ({"width": 1280}, "describes 1280x480"),
        ({"distortion_model": "fov", "d": [0.9]}, "'fov'"),
        ({"d": [0.1] * 12}, "at most 8"),
        ({"distortion_model": "equidistant", "d": [0.1] * 6}, "at most 4"),
        ({"distortion_model": "equidistant", "d": [0.1, 0.1, 0.0, 0.0, *[0.1] * 4]}, "at most 4"),
        ({"d": [float("nan")]}, "finite"),
    ],
)
def test_broken_calibration_names_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        intrinsics_of(info(**fields), SHAPE, False)
