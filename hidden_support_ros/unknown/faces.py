"""Flat faces among pixels that no mask tells apart, and the cuboids that they form."""

from collections.abc import Iterator, Sequence

import numpy as np

from hidden_support_ros._util.arrays import Flags, IdImage, Indices, Mask, Points
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.surfaces import SMOOTH, Surfaces
from hidden_support_ros.geometry.field import dot, point_at
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.unknown.cuboids import Cuboid, Fitted, fit_leniently

_ALIKE = np.cos(np.radians(15))  # normals of one face
_CURVED = 0.35  # the share of its border along which a curved surface goes on smoothly
_BLUR = 3  # pixels at the edge of a face whose normals tell nothing
_FEW = 12  # pixels
_LEAST_AREA = 6e-4  # m^2, of the first face of a cuboid
_NEAR = 0.1  # metres from a cuboid, within which another face may be its own
_FLAT = 0.9  # the share of a region that is on the cuboids that it is made of


def cuboids_among(seen: Observation, regions: Sequence[Indices]) -> list[Fitted]:
    """A region is one cuboid, several that touch, or none. An occluder may cut one into several."""
    pieces = []
    for region in regions:
        if fit_leniently(seen, region):
            pieces.append(region)
        else:
            parts = list(_assembled(seen, _faces_of(seen, region)))
            points = transform(seen.table_from_camera, seen.surfaces.at(region))
            held = [_on_its_faces(part, points, seen.tolerance + seen.pixel) for part, _ in parts]
            if parts and np.any(held, axis=0).mean() > _FLAT:
                pieces += [pixels for _, pixels in parts]
    return list(_assembled(seen, pieces))


def _on_its_faces(cuboid: Cuboid, points: Points, tolerance: float) -> Flags:
    """However far it goes on behind its largest face."""
    beyond = cuboid.beyond(points)
    beyond[:, 0, 0] = -np.inf
    return np.asarray(np.abs(beyond.max(axis=(1, 2))) < tolerance)


def _faces_of(seen: Observation, region: Indices) -> list[Indices]:
    among = np.zeros(seen.raised.shape, bool)
    among.flat[region] = True
    labels = _faces(seen.surfaces, among, seen.tolerance).ravel()[region]
    return [region[labels == label] for label in np.unique(labels[labels > 0])]


def _assembled(seen: Observation, pieces: Sequence[Indices]) -> Iterator[Fitted]:
    """The largest piece takes in all that lie in the plane of a face, if it stays a cuboid."""
    pieces = sorted(pieces, key=len, reverse=True)
    points = [
        transform(seen.table_from_camera, seen.surfaces.at(piece[:: len(piece) // _FEW + 1]))
        for piece in pieces
    ]
    left = np.ones(len(pieces), bool)
    for first, own in enumerate(pieces):
        if not left[first] or seen.surfaces.area(own) < _LEAST_AREA:
            continue
        if not ((cuboid := fit_leniently(seen, own)) and cuboid.is_telling):
            continue
        left[first] = False
        for other in np.flatnonzero(left).tolist():
            if _goes_on(cuboid, points[other], seen.tolerance + seen.pixel):
                both = np.append(own, pieces[other])
                if larger := fit_leniently(seen, both):
                    cuboid, own, left[other] = larger, both, False
        yield cuboid, own


def _goes_on(cuboid: Cuboid, points: Points, tolerance: float) -> bool:
    """Whether points are near, behind every face that shows, and in the plane of some face."""
    beyond = cuboid.beyond(points)
    if beyond.max(axis=(1, 2)).min() > _NEAR or (beyond[:, cuboid.shown] > tolerance).any():
        return False
    possible = np.ones((2, 3), bool)
    possible[:, 0] = cuboid.shown[:, 0]  # the back of a lone face is no face
    return bool((np.abs(beyond[:, possible]).min(axis=1) < tolerance).mean() > _FLAT)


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
                gap = abs(dot((a, b, c), point_at(points, int(pixel), 0)) - offset)
                if before[other] > 0 and gap < least:
                    labels[pixel], least = before[other], gap
    return labels.reshape(height, width)
