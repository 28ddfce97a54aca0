"""What `sensor_msgs/CameraInfo` says about an image: a pinhole camera behind a lens."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hidden_support_ros._util.arrays import Bools, Floats, Ints
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import checked_camera
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.inputs import Message

COEFFICIENT_COUNTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4}


class Intrinsics(NamedTuple):
    camera: Camera
    model: str = ""  # empty if there is no distortion
    coefficients: tuple[float, ...] = ()

    def undistort(self, image: NDArray[Any], outside: int) -> NDArray[Any]:
        """The image as `camera` would see it. Pixels are picked, never blended across edges."""
        if not self.model:
            return image
        rows, columns, seen = _source_pixels(self)
        result = image[rows, columns]
        result[~seen] = outside
        return result


def intrinsics_of(info: Message, shape: tuple[int, ...], rectified: bool) -> Intrinsics:
    """The calibration of a depth image of this shape, with the region and binning applied."""
    K = np.array(info.p).reshape(3, 4)[:, :3] if rectified else np.array(info.k).reshape(3, 3)
    if K[0, 0] == 0:
        raise InputError(f"CameraInfo's {'p' if rectified else 'k'} is 0; calibrate the camera")
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    width, height = [info.roi.width or info.width, info.roi.height or info.height] // binning
    if (height, width) != shape:
        raise InputError(
            f"CameraInfo describes {width}x{height} pixels but depth has {shape[1]}x{shape[0]}; "
            "use the CameraInfo that belongs to the depth image"
        )
    K[:2, 2] -= [info.roi.x_offset, info.roi.y_offset]
    K[:2] /= binning[:, None]
    camera = checked_camera(K, shape)

    model = info.distortion_model
    if rectified or not (any(info.d) or model == "equidistant"):
        return Intrinsics(camera)
    if model not in COEFFICIENT_COUNTS:
        raise InputError(
            f"CameraInfo's distortion model is {model!r}; rectify the images, or use one of "
            + ", ".join(COEFFICIENT_COUNTS)
        )
    count, d = COEFFICIENT_COUNTS[model], list(info.d)
    if model == "equidistant" and not any(d[2:4]):
        del d[2:4]  # Orbbec's driver writes k1, k2, p1, p2, k3, k4 whatever the model
    if any(d[count:]) or not np.isfinite(d).all():
        raise InputError(f"CameraInfo's d must be at most {count} finite numbers for {model}")
    return Intrinsics(camera, model, (*d, *[0.0] * count)[:count])


@lru_cache(maxsize=2)
def _source_pixels(intrinsics: Intrinsics) -> tuple[Ints, Ints, Bools]:
    """Where the lens puts each pixel of the pinhole camera, and whether that is in the image."""
    camera = intrinsics.camera
    rows, columns = np.indices((camera.height, camera.width))
    rays = camera.back_project(rows, columns, np.ones(rows.shape))
    lens = _equidistant if intrinsics.model == "equidistant" else _polynomial
    rays[..., 0], rays[..., 1] = lens(rays[..., 0], rays[..., 1], intrinsics.coefficients)
    source = np.rint(camera.project(rays))
    seen = np.logical_and.reduce((source >= 0) & (source < [camera.width, camera.height]), axis=-1)
    source = np.where(seen[..., None], source, 0).astype(np.intp)
    return source[..., 1], source[..., 0], seen


def _polynomial(x: Floats, y: Floats, d: tuple[float, ...]) -> tuple[Floats, Floats]:
    k1, k2, p1, p2, k3, k4, k5, k6 = d
    r2 = x * x + y * y
    radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
    )


def _equidistant(x: Floats, y: Floats, d: tuple[float, ...]) -> tuple[Floats, Floats]:
    radius = np.maximum(np.hypot(x, y), 1e-12)
    angle = np.arctan(radius)
    scale = angle * np.polyval([*d[::-1], 1], angle * angle) / radius
    return x * scale, y * scale
