"""Objects that move: which new one is which old one, how it is turned, and what goes with it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Flags, Indices, Pose
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.icp import align
from hidden_support_ros.geometry.poses import about_z, invert, make_pose, transform
from hidden_support_ros.objects.box import distances_to
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body
from hidden_support_ros.objects.orientations import look_alikes

# Metres.
STRAY = 0.15  # the farthest that an object may have moved and keep its id
_STILL = 0.002  # plus the noise: a change of pose that is none
_TOUCHING = 0.012
_APART = 0.02  # between the spheres around two objects that cannot touch
_LIFTED = 0.012  # an object that rose or fell so far has left what was under it
_AS_GOOD = 0.0003  # of mean residual, between two fits

_ROUND = 8  # an object with more symmetries than this does not show how it is turned
_OUTVOTED = 4  # objects that move, for each that seems to stay, in a heap that moves as one
_POINTS = 200


def pairs(
    new: Sequence[Estimate], lost: Sequence[Estimate], may_be: Callable[[Estimate, Estimate], bool]
) -> Iterator[tuple[int, Estimate]]:
    """Indices of new objects with the lost ones that they are, for the least squared movement."""
    costs = np.full((len(new), len(lost)), STRAY**2)
    for row, column in np.ndindex(costs.shape):
        found, old = new[row], lost[column]
        is_alike = found.body.model is old.body.model or (
            found.body.model.box and old.body.model.box
        )
        if is_alike and (way := gap(found.body, old.body)) < STRAY and may_be(found, old):
            costs[row, column] = way**2
    for row, column in zip(*linear_sum_assignment(costs), strict=True):
        if costs[row, column] < STRAY**2:
            yield row, lost[column]


def gap(body: Body, other: Body) -> float:
    return float(np.linalg.norm(body.centre - other.centre))


def fills_the_same(body: Body, other: Body, tolerance: float) -> bool:
    """Whether two poses of one class have nearly all of their surface within `tolerance`."""
    points = transform(body.pose, body.model.field.surface[:_POINTS, :3])
    return bool((np.abs(distances_to(other, points)) < tolerance).mean() > 0.9)


def has_stayed(estimate: Estimate, before: Body, seen: Observation) -> bool:
    """Judged across the surface that shows: along it, a fit slides with the noise."""
    assert estimate.fit is not None
    body, still = estimate.body, _STILL + seen.noise
    points = transform(seen.table_from_camera, estimate.fit.target.points[:100])
    now, then = (signed_distances(model.field, pose, points) for model, pose in (body, before))
    slid = estimate.fit.is_certain and gap(body, before) > 2 * still
    return bool(np.abs(now - then).mean() < still and not slid)


def turned_like(
    estimate: Estimate, before: Body, seen: Observation, is_exposed: Callable[[Body], bool]
) -> Body:
    """Of the poses that fit its pixels as well as its own, the nearest in turn to the last one."""
    assert estimate.fit is not None
    (model, pose), camera_from_table = estimate.body, invert(seen.table_from_camera)
    target = estimate.fit.target._replace(points=estimate.fit.target.points[:_POINTS])

    def misfit(in_view: Pose) -> float:
        gaps = np.abs(signed_distances(model.field, in_view, target.points))
        return float(np.minimum(gaps, 2 * seen.tolerance).mean())

    def likeness(other: Pose) -> float:
        return float((other[:3, :3] * before.pose[:3, :3]).sum())

    unturned = make_pose(translation=estimate.body.centre - before.centre) @ before.pose
    bound = misfit(camera_from_table @ pose) + _AS_GOOD
    for start in (unturned, max(pose @ look_alikes(model), key=likeness)):
        in_view = camera_from_table @ start
        align(model.field, in_view, target, 2 * seen.tolerance, seen.tolerance, 8)
        body = Body(model, seen.table_from_camera @ in_view)
        is_alike = fills_the_same(body, estimate.body, 2 * seen.tolerance)
        if is_alike and misfit(in_view) < bound and not is_exposed(body):
            return body
    return Body(model, max(pose @ model.symmetries, key=likeness))


def moving_with(
    moved: Sequence[Estimate], stayed: Sequence[Estimate], everything: Sequence[Estimate]
) -> list[str]:
    """The ids of those that `moved`, and all of each heap that moves as one, as on a conveyor."""
    loose = [each for each in everything if not each.fixed]
    ids, heaps = np.array([each.id for each in loose]), heaps_of(loose)
    pro, contra = (
        np.bincount(heaps[np.isin(ids, [each.id for each in votes])], minlength=len(loose))
        for votes in (moved, stayed)
    )
    is_whole = (pro > 1) & (pro > _OUTVOTED * contra)
    return [each.id for each in moved] + ids[is_whole[heaps]].tolist()


def heaps_of(estimates: Sequence[Estimate], joins: Flags | bool = True) -> Indices:
    """A number for each, shared by those that may touch. One that `joins` nothing is alone."""
    spheres = np.reshape([each.body.sphere for each in estimates], (-1, 4))
    gaps = cdist(spheres[:, :3], spheres[:, :3]) - spheres[:, 3] - spheres[:, 3:]
    return np.asarray(connected_components((gaps < _APART) & np.outer(joins, joins))[1])


def carried(unseen: Body, moves: Sequence[tuple[Body, Body]]) -> Body | None:
    """Moved as the seen objects that it touched have slid, if most of them have.

    `moves` holds each seen object as it was and as it is.
    """
    points = transform(unseen.pose, unseen.model.outline[:, :3])
    touching = [
        (old, new)
        for old, new in moves
        if gap(old, unseen) < old.model.radius + unseen.model.radius + _TOUCHING
        and distances_to(old, points).min() < _TOUCHING
    ]
    slid = [
        (old, new)
        for old, new in touching
        if gap(old, new) > _STILL and abs(new.centre[2] - old.centre[2]) < _LIFTED
    ]
    if 2 * len(slid) <= len(touching):
        return None
    old, new = max(slid, key=lambda move: move[0].model.radius)
    turn = new.pose[:3, :3] @ old.pose[:3, :3].T
    shows_turn = not old.model.box and len(old.model.symmetries) <= _ROUND
    angle = np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]) * shows_turn
    motion = about_z(angle)
    motion[:2, 3] = (new.centre - transform(motion, old.centre))[:2]
    return unseen.moved(motion)
