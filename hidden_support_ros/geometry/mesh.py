"""Triangle meshes."""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Ints, Points


class Mesh(NamedTuple):
    vertices: Points  # float32, metres
    faces: Annotated[Ints, "n 3"]  # int32, anticlockwise seen from outside

    @classmethod
    def of(cls, vertices: Points, faces: Annotated[Ints, "n 3"]) -> "Mesh":
        """A mesh with the array types that the kernels are compiled for."""
        return cls(np.array(vertices, np.float32, order="C"), np.array(faces, np.int32, order="C"))
