"""Poses for objects that are packed flush, where depth alone cannot tell where one ends.

Each flat face of a class is slid over each plane of the region, along the plane's own grain.
Each place where it fits and its outline meets edges is a start. The joint choice lays the tiles.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from hidden_support_ros._util.arrays import Floats, Indices, Mask, Plane, Points, Pose
from hidden_support_ros.cell.surfaces import Surfaces
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import surface_gap
from hidden_support_ros.geometry.planes import heights, refined, through
from hidden_support_ros.geometry.poses import about_z, axes_around, make_pose, transform, yaws
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.evidence import Evidence

_FLAT = 0.04  # the least share of an object's surface that makes a face
_MAX_PLANES = 4
_PER_TILE = 4  # starts for each face and turn, for each time that the face fits in the plane
_QUARTERS = yaws(np.arange(4) * np.pi / 2)
_FAR = 1000.0  # metres: from here a camera is orthographic


class _Face(NamedTuple):
    face_from_object: Pose  # the face is z = 0, centred and with its sides along the axes
    area: float


def tiles(
    surfaces: Surfaces,
    evidence: Evidence,
    pixels: Indices,
    models: Sequence[ObjectModel],
    tolerance: float,
) -> Iterator[Body]:
    """`pixels` are of one mask, in random order."""
    faces = [(model, face) for model in models for face in _faces(model)]
    for plane, own in _planes(surfaces, pixels, tolerance):
        points = surfaces.at(own)
        cell = float(np.median(points[:, 2])) / surfaces.camera.fx
        area = surfaces.area(own) / max(abs(plane[2]), 0.3)
        if fitting := [(model, face) for model, face in faces if 1.3 * face.area < area]:
            margin = max(model.radius for model, _ in fitting)
            chart = _Chart(
                evidence, plane, points, int(surfaces.ids.flat[own[0]]), cell, margin, tolerance
            )
            for model, face in fitting:
                yield from chart.places(
                    model, face, round(_PER_TILE * area / face.area / len(models) ** 0.5)
                )


def _planes(
    surfaces: Surfaces, pixels: Indices, tolerance: float
) -> Iterator[tuple[Plane, Indices]]:
    points, normals = surfaces.at(pixels), surfaces.normals.reshape(-1, 3)[pixels].astype(float)
    for _ in range(_MAX_PLANES):
        if len(pixels) < 100:
            return
        planes = through(points[:48], normals[:48])
        on = (np.abs(heights(points[:300], planes)) < tolerance) & (
            normals[:300] @ planes[:, :3].T > 0.95
        )
        plane = planes[on.sum(axis=0).argmax()]
        sample = points[:1500][normals[:1500] @ plane[:3] > 0.9]
        plane = refined(plane, sample, np.ones(len(sample)), tolerance)[0]
        near = np.abs(heights(points, plane)) < tolerance
        if (own := near & (normals @ plane[:3] > 0.9)).sum() < 100:
            return
        yield plane, pixels[own]
        pixels, points, normals = pixels[~near], points[~near], normals[~near]


@lru_cache(maxsize=512)
def _faces(model: ObjectModel) -> list[_Face]:
    """What is flat and on top in each of its resting poses."""
    faces = []
    for pose in model.resting_poses:
        points = transform(pose, model.field.surface[:, :3])
        upwards = model.field.surface[:, 3:] @ pose[2, :3] > 0.97
        upwards &= points[:, 2] > points[:, 2].max() - 0.15 * model.radius
        if upwards.mean() < _FLAT:
            continue
        top = points[upwards]
        turns = yaws(np.radians(np.arange(0, 90, 1.0)))
        sides = np.ptp(top[:400] @ turns[:, :2, :3].transpose(0, 2, 1), axis=1)
        turn = turns[sides.prod(axis=1).argmin()]
        top = transform(turn, top)
        middle = np.append((top.min(axis=0) + top.max(axis=0))[:2] / 2, np.median(top[:, 2]))
        faces.append(
            _Face(make_pose(translation=-middle) @ turn @ pose, upwards.mean() * model.area)
        )
    return faces


class _Chart:
    """A plane's evidence on a square grid whose axes follow the plane's edges."""

    def __init__(
        self,
        evidence: Evidence,
        plane: Plane,
        points: Points,
        mask: int,
        cell: float,
        margin: float,
        tolerance: float,
    ) -> None:
        self._evidence, self._cell, self._mask, self._tolerance = evidence, cell, mask, tolerance
        middle = points.mean(axis=0)
        pose = make_pose(
            axes_around(plane[:3], np.eye(3)[0]), middle - heights(middle, plane) * plane[:3]
        )
        inside, _, edges = self._sampled(pose, points, 3 * cell)[1:]
        down, across = np.gradient(
            ndimage.gaussian_filter(edges.max(axis=0) * (inside > 0) + 2 * inside, 1.5)
        )
        slopes = across + 1j * down
        grain = np.angle((slopes**4 / (np.abs(slopes) ** 2 + 1e-9)).sum()) / 4
        self._corner, inside, against, edges = self._sampled(pose @ about_z(grain), points, margin)
        self._shape = tuple(fft.next_fast_len(side, real=True) for side in inside.shape)
        near = ndimage.maximum_filter(inside, 3)
        self._spectra = fft.rfft2(
            np.array([inside, against, *(near * edges), near], np.float32), self._shape
        )

    def places(self, model: ObjectModel, face: _Face, count: int) -> Iterator[Body]:
        for face_from_object in _turns(model, face):
            footprint = _footprint(model, face_from_object, self._cell)
            if (np.array(footprint.shape) > self._shape).any():
                continue
            padded = np.pad(footprint, 1)
            sides = (
                footprint & ~(padded[1:-1, :-2] & padded[1:-1, 2:]),
                footprint & ~(padded[:-2, 1:-1] & padded[2:, 1:-1]),
            )
            area, across, down = fft.rfft2(
                np.array([footprint, *sides], np.float32), self._shape
            ).conj()
            inside, against, edges_across, edges_down, near = self._spectra
            sums = [
                inside * area,
                against * area,
                edges_across * across + edges_down * down,
                near * (across + down),
            ]
            covered, refuted, edges, outline = fft.irfft2(np.array(sums), self._shape)
            scores = (
                covered * (0.3 + edges / np.maximum(outline, 1)) - 2 * refuted
            ) / footprint.sum()
            peaks = np.argwhere((scores == ndimage.maximum_filter(scores, 5)) & (scores > 0.35))
            peaks = peaks[np.argsort(-scores[tuple(peaks.T)], kind="stable")[:count]]
            for row, column in (peaks + np.array(footprint.shape) // 2) * self._cell:
                yield Body(
                    model, self._corner @ make_pose(translation=[column, row, 0]) @ face_from_object
                )

    def _sampled(
        self, pose: Pose, points: Points, margin: float
    ) -> tuple[Pose, Floats, Floats, Floats]:
        """The grid's corner; where the plane shows, where it cannot be, and the edges."""
        evidence, camera = self._evidence, self._evidence.camera
        own = (points - pose[:3, 3]) @ pose[:3, :2]
        low, high = own.min(axis=0) - margin, own.max(axis=0) + margin
        corner = pose @ make_pose(translation=[*low, 0])
        x, y = (np.arange(0, side, self._cell) for side in high - low)
        grid = corner[:3, 3] + x[:, None] * corner[:3, 0] + y[:, None, None] * corner[:3, 1]
        pixels = np.rint(camera.project(grid)).astype(int)
        clipped = pixels.clip(0, [camera.width - 1, camera.height - 1])
        in_view, at = (pixels == clipped).all(axis=2), (clipped[..., 1], clipped[..., 0])
        on = in_view & (np.abs(evidence.depth[at] - grid[..., 2]) < self._tolerance)
        inside = on & (evidence.ids[at] == self._mask) & evidence.foreground[at]
        past = in_view & (evidence.empty_until[at] - grid[..., 2] > self._tolerance)
        shares = np.abs(corner[:2, :2].T) ** 2 + 1e-9
        shares /= shares.sum(axis=1, keepdims=True)  # of each image axis in each of the grid's
        edges = np.einsum("ij,jrc->irc", shares, evidence.edges[:, at[0], at[1]])
        return corner, inside.astype(float), past + 0.5 * (on & ~inside), edges


def _turns(model: ObjectModel, face: _Face) -> list[Pose]:
    """The quarter turns of a face that are different."""
    found: list[Pose] = []
    for pose in _QUARTERS @ face.face_from_object:
        if all(surface_gap(model.field, pose, other, 0.002) >= 0.002 for other in found):
            found.append(pose)
    return found


def _footprint(model: ObjectModel, face_from_object: Pose, cell: float) -> Mask:
    """Seen along the face's normal, with the face's middle at the middle cell."""
    columns, rows = (
        2
        * np.ceil(
            np.abs(transform(face_from_object, model.mesh.vertices)[:, :2]).max(axis=0) / cell
        ).astype(int)
        + 1
    )
    camera = Camera(
        _FAR / cell, _FAR / cell, columns // 2 + 0.0, rows // 2 + 0.0, int(columns), int(rows)
    )
    pose = make_pose(translation=[0, 0, _FAR]) @ face_from_object
    return np.asarray(render(camera, [(model.coarse_mesh, pose)]).instances == 0)
