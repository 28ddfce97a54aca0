"""The pinhole camera. Its frame is optical: x right, y down, z forward."""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    Flags,
    Floats,
    IdImage,
    Indices,
    Matrix3,
    Points,
    Values,
)
from hidden_support_ros._util.kernels import inline_kernel


class Camera(NamedTuple):
    """Intrinsics in pixels; pixel centres are whole numbers. A tuple, so that kernels take it."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @classmethod
    def from_matrix(cls, K: Matrix3, width: int, height: int) -> "Camera":
        return cls(float(K[0, 0]), float(K[1, 1]), float(K[0, 2]), float(K[1, 2]), width, height)

    @property
    def K(self) -> Matrix3:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def every(self, stride: int) -> "Camera":
        """The camera that took `image[::stride, ::stride]`."""
        fx, fy, cx, cy = (value / stride for value in self[:4])
        return Camera(fx, fy, cx, cy, -(-self.width // stride), -(-self.height // stride))

    def around(self, points: Points) -> tuple["Camera", slice, slice]:
        """The camera that took only the rows and columns where these points are."""
        size = (self.width, self.height)
        pixels = self.project(points) if points[:, 2].min() > 0 else np.array([(0, 0), size])
        left, top = np.floor(pixels.min(axis=0)).clip(0, size).astype(int).tolist()
        right, bottom = np.ceil(pixels.max(axis=0) + 1).clip(0, size).astype(int).tolist()
        window = Camera(self.fx, self.fy, self.cx - left, self.cy - top, right - left, bottom - top)
        return window, slice(top, bottom), slice(left, right)

    def back_project(self, rows: Indices, columns: Indices, depth: Values) -> Points:
        """The points, in the camera frame, seen at these pixels."""
        x, y = (columns - self.cx) / self.fx, (rows - self.cy) / self.fy
        return np.stack([x * depth, y * depth, depth], axis=-1)

    def project(self, points: Points) -> Annotated[Floats, "n 2"]:
        """Column and row of points in the camera frame."""
        return points[..., :2] / points[..., 2:] * [self.fx, self.fy] + [self.cx, self.cy]

    def sees(self, points: Points) -> Flags:
        """Which points of the camera frame are in the image."""
        pixels = self.project(np.where(points[..., 2:] > 0, points, np.nan))
        return np.asarray(((pixels >= 0) & (pixels < (self.width, self.height))).all(axis=-1))


@inline_kernel
def reading_at(camera: Camera, depth: DepthImage | IdImage, x: float, y: float) -> float:
    """The depth along the ray through (x, y, 1). Outside the image there is no reading, so 0."""
    column, row = camera.fx * x + camera.cx + 0.5, camera.fy * y + camera.cy + 0.5
    if 0 <= column < camera.width and 0 <= row < camera.height:
        return float(depth[int(row), int(column)])
    return 0.0
