"""Array types that tell their shape. Write any other as `Annotated[Floats, "n 12"]`."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Values = Annotated[Floats, "n"]  # one number for each object, point or contact
Indices = Annotated[Ints, "n"]
Flags = Annotated[Bools, "n"]

Vector = Annotated[Floats, "3"]
Points = Annotated[Floats, "n 3"]
OrientedPoints = Annotated[Floats, "n 6"]  # a point and its unit normal
Plane = Annotated[Floats, "4"]  # a unit normal n and an offset d: the height of p is n·p + d
Planes = Annotated[Floats, "n 4"]
Sphere = Annotated[Floats, "4"]  # a centre and a radius
Spheres = Annotated[Floats, "n 4"]

Matrix3 = Annotated[Floats, "3 3"]
Rotations = Annotated[Floats, "n 3 3"]
Pose = Annotated[Floats, "4 4"]
Poses = Annotated[Floats, "n 4 4"]
Twist = Annotated[Floats, "6"]  # a small rotation and translation, in the object's own frame
Twists = Annotated[Floats, "n 6"]
Quadratic = Annotated[Floats, "6 7"]  # [H | g] of the cost ½ ξᵀHξ - gᵀξ of a twist ξ
Quadratics = Annotated[Floats, "n 6 7"]

DepthImage = Annotated[Floats, "height width"]  # float32 metres along z
IdImage = Annotated[Ints, "height width"]
Mask = Annotated[Bools, "height width"]
ColorImage = Annotated[Bytes, "height width 3"]

Volume = Annotated[Floats, "x y z"]
IdVolume = Annotated[Ints, "x y z"]
ClassVolumes = Annotated[Floats, "class x y z"]
