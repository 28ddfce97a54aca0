"""Triangle meshes."""

from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Floats, Ints


class Mesh(NamedTuple):
    vertices: Floats  # (n, 3) float32, metres
    faces: Ints  # (m, 3) int32, anticlockwise seen from outside

    @classmethod
    def of(cls, vertices: Floats, faces: Ints) -> "Mesh":
        """A mesh with the array types that the kernels are compiled for."""
        return cls(np.array(vertices, np.float32, order="C"), np.array(faces, np.int32, order="C"))
