"""Colour images from rendered depth, lit from beside the camera."""

import numpy as np

from hidden_support_ros._util.arrays import ColorImage, DepthImage, Floats
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import unit

_TOWARDS_LIGHT = unit(np.array([-0.3, -0.6, -0.75]))
_AMBIENT = 0.45


def shade(camera: Camera, depth: DepthImage, albedo: Floats) -> ColorImage:
    """`albedo` is RGB from 0 to 1, per pixel or for all. Pixels with no depth stay unshaded."""
    valid = np.isfinite(depth) & (depth > 0)
    rows, columns = np.arange(camera.height)[:, None], np.arange(camera.width)
    points = camera.back_project(rows, columns, np.where(valid, depth, 100.0))
    normals = unit(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)) + 1e-20)
    light = _AMBIENT + (1 - _AMBIENT) * (normals @ _TOWARDS_LIGHT).clip(min=0)
    return (255 * albedo * np.where(valid, light, 1)[..., None]).astype(np.uint8)
