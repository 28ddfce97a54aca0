"""What an answer lacks, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from hidden_support_ros.cell.masks import ANY_CLASS
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.scene import Notice

_DOUBTS = {
    "unposed": "no pose of its class fits a masked object, so {} box(es) stand for it",
    "outline": "the depth does not show {} masked object(s), which are bounded by their outlines",
    "overruled": "the depth contradicts the label of {} object(s), which are given another class",
}
_LATTICE = np.array(list(product(np.linspace(-0.4, 0.4, 5), repeat=3)))  # in a unit box
_MISPLACED = 0.02  # metres by which a hand-eye error may shift a fixture
_READ = 0.5  # the share of readings that a view needs, to be called empty


def warnings_of(
    seen: Observation, estimates: Sequence[Estimate], max_boxes: int, has_library: bool
) -> Iterator[Notice]:
    if not seen.has_gravity:
        yield Notice(
            "no_gravity",
            "no floor can be told from the walls, so there are no hidden objects and no picks; "
            "give the camera's pose",
        )
    if seen.floor.source == "bounded" and estimates:
        yield Notice(
            "floor_unseen",
            "the floor does not show, and is taken to be under the lowest objects; give "
            "floor_height if more may lie beneath them",
        )
    if abs(seen.scale - 1) > 0.02:
        yield Notice(
            "scale",
            f"the objects measure {1 / seen.scale:.0%} of their meshes, and are reported where "
            "they were measured; check the depth's scale and the meshes",
        )
    classes = seen.coarse(seen.masks.classes)
    is_unlabelled = seen.masks.is_complete and not ((classes >= 0) | (classes == ANY_CLASS)).any()
    if is_unlabelled and has_library and _shows_something(seen):
        yield Notice("no_labels", "the mask marks no class of the library, so nothing is posed")
    for doubt, count in Counter(each.doubt for each in estimates if each.doubt).items():
        yield Notice(doubt, _DOUBTS[doubt].format(count))
    if sum(each.kind == "unknown" for each in estimates) >= max_boxes:
        yield Notice("too_many_boxes", f"only the {max_boxes} largest unknown things are reported")
    is_blind = all(each.origin != "seen" for each in estimates)
    if is_blind and not _is_read(seen):
        place = "region" if seen.region else "view"
        yield Notice("no_readings", f"most of the {place} has no depth, so it may not be empty")


def _shows_something(seen: Observation) -> bool:
    """In the region, and apart from the fixtures."""
    rows, columns = np.nonzero(seen.raised)
    depth = seen.coarse(seen.depth)[rows, columns]
    points = seen.camera.every(seen.stride).back_project(rows, columns, depth)
    points = transform(seen.table_from_camera, points)
    for box in seen.fixtures:
        points = points[~box.contains(points, _MISPLACED)]
    return bool(seen.region.contains(points, 0).any() if seen.region else len(points))


def _is_read(seen: Observation) -> bool:
    if not seen.region:
        return bool(np.count_nonzero(seen.depth) >= _READ * seen.depth.size)
    inside = transform(seen.region.pose, seen.region.size * _LATTICE)
    inside = inside[inside[:, 2] > 2 * seen.tolerance]
    return bool(seen.was_seen_past(inside).sum() >= _READ * len(inside))
