"""The shots fused into a truncated signed distance field, which is then closed and meshed.

Space that no view saw into is solid, down to the table and out to the hull of what was seen.
That closes the underside, and any side that the scan missed.
"""

from collections.abc import Sequence

import numpy as np
import open3d as o3d
import trimesh
from scipy import ndimage

from hidden_support_ros._util.arrays import Floats, Points, Values
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import LEVEL, invert, unit, yaws
from hidden_support_ros.objects.units import SIZE_RANGE
from hidden_support_ros.scanning.shots import Shot

_FINEST = 0.0015  # metres: a voxel
_VOXELS = 100  # along the object, at most
_MARGIN = 4  # voxels around it
_BAND = (2.0, 1.5)  # the truncation, in voxels and in deviations of the noise
_SMOOTHING, _PINHOLE = 0.6, 3  # voxels
_AROUND = yaws(np.radians(np.arange(0, 360, 5)))[:, :3, 0]
_DIRECTIONS = np.vstack([_AROUND, *(unit(_AROUND[::4] + rise * LEVEL) for rise in (0.5, 1, 3, 99))])
_OPEN3D = o3d.pipelines.integration


def fused(shots: Sequence[Shot]) -> trimesh.Trimesh:
    """A closed surface, in the shots' frame."""
    points = np.vstack([shot.points[:, :3] for shot in shots])
    points = np.vstack([points, points * [1, 1, 0]])
    longest, noise = np.ptp(points, axis=0).max(), float(np.median([s.noise for s in shots]))
    if longest > SIZE_RANGE[1]:
        raise InputError(
            f"what the cameras look at is {longest:.1f} m long, over {SIZE_RANGE[1]:g} m; stand "
            "the object clear of other things, or give a region around it"
        )
    voxel = max(_FINEST, float(longest) / _VOXELS)
    count, band = int(longest / voxel) + 2 * _MARGIN + 1, _BAND[0] * voxel + _BAND[1] * noise
    origin = points.min(axis=0) - _MARGIN * voxel
    volume = _OPEN3D.UniformTSDFVolume(
        count * voxel, count, band, _OPEN3D.TSDFVolumeColorType.NoColor, origin
    )
    for shot in shots:
        fx, fy, cx, cy, width, height = shot.camera
        lens = o3d.camera.PinholeCameraIntrinsic(width, height, fx, fy, cx, cy)
        image = o3d.geometry.RGBDImage()
        image.depth = o3d.geometry.Image(ndimage.median_filter(shot.depth, 3))
        volume.integrate(image, lens, invert(shot.pose))
    values, weights = np.asarray(volume.extract_volume_tsdf()).T
    centres = origin + voxel * (np.indices((count,) * 3).reshape(3, -1).T + 0.5)
    field = np.where(weights > 0, values, -1)
    solid = field < 0
    field[solid] = np.clip((_beyond(points, centres[solid]) - voxel) / band, field[solid], 1)
    field = _standing(field.reshape(count, count, count), _MARGIN + int(1 + 2 * noise / voxel))
    rows = np.column_stack([field.ravel(), np.ones(field.size)])
    volume.inject_volume_tsdf(o3d.utility.Vector2dVector(rows))
    mesh = volume.extract_triangle_mesh()
    return trimesh.Trimesh(np.asarray(mesh.vertices), np.asarray(mesh.triangles))


def _beyond(points: Points, places: Points) -> Values:
    """How far each place is outside the points' hull, as measured along some directions."""
    gaps = np.full(len(places), -np.inf)
    for direction in _DIRECTIONS:
        gaps = np.maximum(gaps, places @ direction - (points @ direction).max())
    return gaps


def _standing(field: Floats, clear: int) -> Floats:
    """One solid with no cavities. The layer that is `clear` of the table goes on down to it."""
    walls, base = field[:, :, clear] < 0, field[:, :, _MARGIN]
    inside = ndimage.binary_fill_holes(walls) & ~walls
    has_bottom = inside.any() and np.median(base[inside]) < 0  # as a mug has, and a ring has not
    field[:, :, :clear] = np.where(inside & has_bottom, -0.5, field[:, :, clear])[..., None]
    field[:, :, :_MARGIN] = np.abs(field[:, :, _MARGIN, None])
    field = ndimage.gaussian_filter(ndimage.grey_opening(field, _PINHOLE), _SMOOTHING)
    parts, count = ndimage.label(field < 0)
    if not count:
        raise InputError("the object is too flat to scan; add it with --box, or stand it up")
    solid = ndimage.binary_fill_holes(parts == np.bincount(parts[parts > 0]).argmax())
    return np.where(solid, -1, 1) * np.abs(field).clip(1e-3)
