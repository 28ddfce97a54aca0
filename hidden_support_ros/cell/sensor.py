"""What a depth sensor does: blended edges, pinholes, speckle, and a bow in the floor."""

from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, Floats, Pose
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import apply
from hidden_support_ros.geometry.poses import transform

Bow = Annotated[Floats, "6"]  # the weights of 1, x, y, x², xy and y²
_MAX_BOW, _BOW_RANGE = 0.015, 0.7  # metres
_BOW_MIDDLE = 0.15  # metres from the heap's middle, at which a reading counts half
_GRAZING = 7.0  # the slope, 82 degrees from facing the camera, beyond which no surface reads
_GAP = 3  # pixels: the widest pinhole
_STEP = 0.006  # of the range, per pixel: more is an outline, which is never filled
_LAG = 3  # pixels: sensors smooth their images, so closer neighbours err alike


@kernel
def mended(depth: DepthImage, focal_length: float) -> DepthImage:
    """Without the readings that blend two surfaces, and without pinholes.

    Registering depth to a finer camera leaves rows and columns of holes, which would cut surfaces.
    """
    filled = depth.copy()
    for row in range(1, depth.shape[0] - 1):
        for column in range(1, depth.shape[1] - 1):
            z = depth[row, column]
            rise = _GRAZING * z / focal_length
            left, right = depth[row, column - 1], depth[row, column + 1]
            above, below = depth[row - 1, column], depth[row + 1, column]
            if _is_between(left, z, right, rise) | _is_between(above, z, below, rise):
                filled[row, column] = 0
    _fill_rows(filled)
    _fill_rows(filled.T)
    return filled


def speckle(depth: DepthImage) -> float:
    """The deviation of a reading from its neighbours, in metres: 1.48 median|Δ²z| / √6."""
    rows = depth[:: len(depth) // 40 + 1]
    left, middle, right = rows[:, : -2 * _LAG], rows[:, _LAG:-_LAG], rows[:, 2 * _LAG :]
    bends = np.abs(left - 2 * middle + right)[left * middle * right > 0]
    return float(0.6 * np.median(bends)) if len(bends) else 0.0


def floor_bow(
    camera: Camera, depth: DepthImage, table_from_camera: Pose, tolerance: float
) -> tuple[Bow, float]:
    """The quadratic in x and y that the floor's readings follow, and their deviation from it."""
    stride = max(round(np.sqrt(depth.size / 2000)), 1)
    rows, columns = (stride * index for index in np.nonzero(depth[::stride, ::stride]))
    x, y, z = transform(
        table_from_camera, camera.back_project(rows, columns, depth[rows, columns])
    ).T
    terms = np.array([np.ones(len(x)), x, y, x * x, x * y, y * y]).T
    # The first slab is thin, or the table around a tote would bend the tote's floor.
    bow, deviation, near = np.zeros(6), tolerance / 3, x * x + y * y < _BOW_RANGE**2
    for _ in range(3):
        on = near & (np.abs(z - terms @ bow) < max(3 * deviation, 0.001))
        if on.sum() < 30:
            break
        own = terms[on]
        weighted = own / (1 + ((own[:, 3] + own[:, 5]) / _BOW_MIDDLE**2) ** 2)[:, None]
        bow = np.linalg.solve(
            np.einsum("ni,nj", weighted, own) + 1e-4 * np.eye(6), z[on] @ weighted
        )
        deviation = 1.48 * float(np.median(np.abs(z[on] - own @ bow)))
    return bow, deviation


@kernel
def rises(
    camera: Camera,
    depth: DepthImage,
    table_from_camera: Pose,
    bow: Bow,
    unit: float,
    distance: float,
) -> DepthImage:
    """Heights above the bowed floor, in a unit that grows with the square of the range."""
    found = np.zeros(depth.shape, np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = depth[row, column]
            if z > 0:
                x, y = (column - camera.cx) / camera.fx * z, (row - camera.cy) / camera.fy * z
                x, y, height = apply(table_from_camera, x, y, z)
                floor = bow[0] + x * (bow[1] + x * bow[3] + y * bow[4]) + y * (bow[2] + y * bow[5])
                height -= min(max(floor, -_MAX_BOW), _MAX_BOW)
                found[row, column] = height / (unit * max(z / distance, 1) ** 2)
    return found


@inline_kernel
def _is_between(first: float, middle: float, last: float, gap: float) -> bool:
    low, high = min(first, last), max(first, last)
    return (low > 0) & (low + gap < middle) & (middle + gap < high)


@inline_kernel
def _fill_rows(depth: DepthImage) -> None:
    for row in range(depth.shape[0]):
        last = -_GAP - 2
        for column in range(depth.shape[1]):
            if depth[row, column] > 0:
                span = column - last
                if 1 < span <= _GAP + 1:
                    start, rise = depth[row, last], (depth[row, column] - depth[row, last]) / span
                    for step in range(1, span if abs(rise) < _STEP * start else 0):
                        depth[row, last + step] = start + step * rise
                last = column
