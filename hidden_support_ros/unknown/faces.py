"""Flat faces among pixels that no mask tells apart, and the cuboids that they form."""

from collections.abc import Iterator

import numpy as np

from hidden_support_ros._util.arrays import IdImage, Indices, Mask
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.surfaces import SMOOTH, Surfaces
from hidden_support_ros.geometry.field import dot, point_at
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.unknown.cuboids import Cuboid, fit_cuboid

_ALIKE = np.cos(np.radians(15))  # normals of one face
_CURVED = 0.35  # the share of its border along which a curved surface goes on smoothly
_BLUR = 3  # pixels at the edge of a face whose normals tell nothing
_FEW = 12  # pixels
_LEAST_AREA = 6e-4  # m^2, of the first face of a cuboid
_NEAR = 0.1  # metres from a cuboid, within which another face may be its own
_SQUARE = np.cos(np.radians(10))


def cuboids_among(seen: Observation, among: Mask) -> Iterator[tuple[Cuboid, Indices]]:
    """Each with its pixels. The largest face left takes in all that leave it a cuboid."""
    surfaces, rotation = seen.surfaces, seen.table_from_camera[:3, :3]
    labels = _faces(surfaces, among, seen.tolerance).ravel()
    pixels = np.flatnonzero(labels > 0)
    pixels = pixels[np.argsort(labels[pixels], kind="stable")]
    faces = np.split(pixels, np.flatnonzero(np.diff(labels[pixels])) + 1) if len(pixels) else []
    faces.sort(key=len, reverse=True)
    centres = np.array([transform(seen.table_from_camera, surfaces.at(f).mean(0)) for f in faces])
    normals = np.array([rotation @ np.median(surfaces.oriented(f)[:, 3:], axis=0) for f in faces])
    left = np.ones(len(faces), bool)
    for first, own in enumerate(faces):
        if not left[first] or surfaces.area(own) < _LEAST_AREA:
            continue
        if not (cuboid := fit_cuboid(seen, own)):
            continue
        left[first] = False
        for other in np.flatnonzero(left & cuboid.box.contains(centres, _NEAR)).tolist():
            turned, place = normals[other] @ cuboid.axes, centres[other] @ cuboid.axes
            axis = int(np.abs(turned).argmax())
            gap = abs(place[axis] - cuboid.bounds[int(turned[axis] > 0), axis])
            if abs(turned[axis]) > _SQUARE and gap < 2 * seen.tolerance:
                both = np.append(own, faces[other])
                if larger := fit_cuboid(seen, both):
                    cuboid, own, left[other] = larger, both, False
        yield cuboid, own


@kernel
def _faces(surfaces: Surfaces, among: Mask, tolerance: float) -> IdImage:
    """A positive number for each flat face. It grows from a seed while its plane holds."""
    (height, width), bends = among.shape, surfaces.bends.ravel()
    points, normals = surfaces.points.reshape(-1, 3), surfaces.normals.reshape(-1, 3)
    wanted, ids = among.copy(), surfaces.ids.ravel()
    wanted[0], wanted[-1], wanted[:, 0], wanted[:, -1] = False, False, False, False
    is_open = wanted.ravel()
    labels, queue = np.zeros(among.size, np.int32), np.empty(among.size, np.int64)
    planes = [(0.0, 0.0, 0.0, 0.0)]
    for seed in np.flatnonzero(is_open & (bends == SMOOTH)):
        if labels[seed]:
            continue
        labels[seed], queue[0], head, count, border, smooth = len(planes), seed, 0, 1, 0, 0
        x = y = z = a = b = c = 0.0
        while head < count:
            pixel, head = queue[head], head + 1
            x, y, z = x + points[pixel, 0], y + points[pixel, 1], z + points[pixel, 2]
            a, b, c = a + normals[pixel, 0], b + normals[pixel, 1], c + normals[pixel, 2]
            length = np.sqrt(a * a + b * b + c * c)
            normal = (a / length, b / length, c / length)
            offset = dot(normal, (x, y, z)) / head
            for other in (pixel - 1, pixel + 1, pixel - width, pixel + width):
                if labels[other] == len(planes):
                    continue
                goes_on = is_open[other] and bends[other] == SMOOTH and ids[other] == ids[pixel]
                goes_on &= abs(dot(normal, point_at(points, other, 0)) - offset) < tolerance
                is_alike = dot(normal, point_at(normals, other, 0)) > _ALIKE
                if goes_on and is_alike and -2 < labels[other] <= 0:
                    labels[other], queue[count], count = len(planes), other, count + 1
                else:
                    border, smooth = border + 1, smooth + goes_on
        if count < _FEW or smooth > _CURVED * border:
            labels[queue[:count]] = -1 if count < _FEW else -2  # only the first may yet join a face
        else:
            planes.append((normal[0], normal[1], normal[2], offset))
    for _ in range(_BLUR):
        before = labels.copy()
        for pixel in np.flatnonzero(is_open & (before <= 0)):
            least = tolerance
            for other in (pixel - 1, pixel + 1, pixel - width, pixel + width):
                a, b, c, offset = planes[max(before[other], 0)]
                gap = abs(dot((a, b, c), point_at(points, pixel, 0)) - offset)
                if before[other] > 0 and gap < least:
                    labels[pixel], least = before[other], gap
    return labels.reshape(height, width)
