"""Objects that a mask shows and the depth does not: black, clear or very thin ones.

Here the mask outweighs the depth, and the object is bounded by its outline and what it stands on.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hidden_support_ros._util.arrays import Mask, Points
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import axes_around, invert, make_pose, transform, yaws
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.instances import FLOOR_AREA, instances_by_evidence
from hidden_support_ros.unknown.leftovers import MAX_BOXES

_log = logging.getLogger(__name__)

_TURNS = yaws(np.radians(np.arange(0, 360, 22.5)))
_FRINGE = 0.006  # metres by which a mask may spill past its object, on each side
_MIN_AREA = 4e-4  # m^2
_ALIKE = 0.6  # the overlap with an outline of its class from which a mask is believed
_CLOSE = 0.03  # a pose whose overlap is this near the best is as likely
_PLAY = 0.01  # metres around those poses


def bound_outlines(room: Room, found: Sequence[Estimate]) -> Iterator[Estimate]:
    """A box for each mask, or part of one, that nothing `found` accounts for."""
    seen, models = room.seen, list(room.library)
    for own in _unaccounted(room, found):
        label = int(np.median(seen.coarse(seen.masks.classes)[own]))
        read = own & (seen.surfaces.depth > 0)
        is_read = 2 * read.sum() > own.sum()
        box = _as_its_class(seen, own, models[label]) if label >= 0 and seen.has_gravity else None
        is_wide = own.sum() * seen.pixel**2 > FLOOR_AREA
        if box is None and is_read and (label >= 0 or is_wide or seen.raised[read].mean() > 0.5):
            _log.debug("dropped a mask of %d pixels: it lies on something else", own.sum())
            continue
        if box is None:
            points = transform(seen.table_from_camera, seen.surfaces.at(np.flatnonzero(read)))
            box = (
                room.around(points, np.random.default_rng(0))[0] if is_read else _upright(seen, own)
            )
        if not seen.region or seen.region.contains(box.pose[None, :3, 3], 0).any():
            estimate = Estimate(box.body, "seen", fixed=not room.bears(box), doubt="outline")
            _log.debug("accepted %s: its mask shows it, though the depth does not", estimate)
            yield estimate


def _unaccounted(room: Room, found: Sequence[Estimate]) -> Iterator[Mask]:
    """Masked pixels with no reading, or with one of the floor or of another mask's object."""
    seen, surfaces = room.seen, room.seen.surfaces
    left = (surfaces.ids != 0) & ~seen.raised
    pixels = np.flatnonzero((surfaces.ids != 0) & seen.raised)
    points, masks = (
        transform(seen.table_from_camera, surfaces.at(pixels)),
        surfaces.ids.ravel()[pixels],
    )
    left.flat[pixels[room.foreign(points, masks, found)]] = True
    by_depth, by_outline = instances_by_evidence(seen)
    left = (left & ~np.isin(surfaces.ids, by_depth)) | np.isin(surfaces.ids, by_outline)
    side, least = 2 * round(_FRINGE / seen.pixel / 2) + 1, _MIN_AREA / seen.pixel**2
    if np.count_nonzero(left) < least:
        return
    core = ndimage.minimum_filter(left, max(side, 3))
    if np.count_nonzero(core) < least / 3:
        return
    camera_from_table = invert(seen.table_from_camera)
    for each in found:
        shows = render(
            surfaces.camera, [(each.body.model.mesh, camera_from_table @ each.body.pose)]
        )
        covered = shows.instances == 0
        core &= ~(covered & ((surfaces.ids == each.fit.mask) if each.fit else surfaces.depth == 0))
    parts: list[Mask] = []
    for mask in np.unique(surfaces.ids[core]):
        labels, _ = ndimage.label(
            ndimage.maximum_filter(core & (surfaces.ids == mask), max(side, 3))
        )
        sizes = np.bincount(labels.ravel())[1:]
        if mask in by_outline:
            labels, sizes = (surfaces.ids == mask) * 1, sizes.sum(keepdims=True)
        parts += [labels == 1 + index for index in np.flatnonzero(sizes >= least)]
    yield from sorted(parts, key=lambda own: -own.sum())[:MAX_BOXES]


def _as_its_class(seen: Observation, own: Mask, model: ObjectModel) -> Box | None:
    """Around the resting poses whose outline is most like the mask, if any is."""
    camera, camera_from_table = seen.surfaces.camera, invert(seen.table_from_camera)
    rows, columns = np.nonzero(own)
    [ray], eye = _rays(seen, rows.mean(keepdims=True), columns.mean(keepdims=True))
    around = _surroundings(seen, own)[:, 2]
    bases = {0.0, *np.quantile(around, [0.3, 0.6, 0.9]).round(2).clip(0).tolist()}
    tried = []
    for base, resting, turn in product(bases, model.resting_poses[:8], _TURNS):
        pose = make_pose(translation=[0, 0, base]) @ turn @ resting
        middle = transform(pose, model.bounds.mean(axis=0))
        if (distance := (middle[2] - eye[2]) / ray[2]) > model.radius:
            pose[:3, 3] += eye + distance * ray - middle
            mesh, placed = model.coarse_mesh, camera_from_table @ pose
            window, down, across = camera.around(transform(placed, mesh.vertices))
            depth = render(window, [(mesh, placed)]).depth
            reading, wanted = seen.surfaces.depth[down, across], own[down, across]
            shows = (depth < np.inf) & (wanted | (reading == 0) | (reading > depth - _PLAY))
            shared = np.count_nonzero(shows & wanted)
            tried.append((shared / (len(rows) + shows.sum() - shared), Body(model, pose)))
    best, body = max(tried, key=lambda entry: entry[0], default=(0, None))
    if body is None or best < _ALIKE:
        return None
    likely = [
        transform(pose, model.coarse_mesh.vertices)
        for overlap, (_, pose) in tried
        if overlap > best - _CLOSE
    ]
    points = np.vstack(likely)
    turn = min(_TURNS[:4, :3, :3], key=lambda turn: np.ptp(points @ turn, axis=0).prod())
    box = Box.around(points, turn)
    return box._replace(size=box.size + 2 * _PLAY * np.array([1, 1, 0]))


def _upright(seen: Observation, own: Mask) -> Box:
    """An object of no known shape is taken to be as deep as it is wide, and to stand up."""
    rays, eye = _rays(seen, *np.nonzero(own))
    around = _surroundings(seen, own)
    ranges = np.linalg.norm(around - eye, axis=1)
    middle = rays.mean(axis=0)
    near = np.quantile(ranges, 0.05) / np.linalg.norm(middle)
    axes = axes_around(np.array([0, 0, 1.0]), middle) if seen.has_gravity else np.eye(3)
    width = near * np.ptp(rays @ axes[:, 1])
    base = np.quantile(around[:, 2], 0.1)
    # From where its foot is nearest, upwards along the front; and one width farther back.
    foot = (np.quantile((around - eye) @ axes[:, 0], 0.05) / (rays @ axes[:, 0])).clip(
        near / 2, 2 * near
    )
    floor = np.where(rays[:, 2] < 0, (base - eye[2]) / np.minimum(rays[:, 2], -1e-9), np.inf)
    front = np.minimum(np.where(foot > near - 2 * width, foot, near - 2 * width), floor)
    back = np.minimum(front + width, floor)
    return Box.around(eye + np.vstack([front[:, None] * rays, back[:, None] * rays]), axes)


def _rays(seen: Observation, rows: NDArray[Any], columns: NDArray[Any]) -> tuple[Points, Points]:
    """In the table's frame, each of depth 1, and the camera's place."""
    rays = seen.surfaces.camera.back_project(rows, columns, np.ones(len(rows)))
    return rays @ seen.table_from_camera[:3, :3].T, seen.table_from_camera[:3, 3]


def _surroundings(seen: Observation, own: Mask) -> Points:
    """The nearest readings around a mask, in the table's frame."""
    gaps = np.where(own | (seen.surfaces.depth == 0), np.inf, ndimage.distance_transform_edt(~own))
    rows, columns = np.nonzero(gaps <= gaps.min() + 3)
    points = seen.surfaces.camera.back_project(rows, columns, seen.surfaces.depth[rows, columns])
    return transform(seen.table_from_camera, points)
