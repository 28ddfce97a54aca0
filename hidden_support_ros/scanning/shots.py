"""The views of a scan in one frame: the object is found in them, and their poses are mended."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import open3d as o3d
from scipy.ndimage import binary_opening
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import DepthImage, Floats, OrientedPoints, Points, Pose, Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import LEVEL, axes_around, invert, make_pose, transform, unit
from hidden_support_ros.objects.library import Library

MAX_VIEWS = 100

# Metres.
_NEW_PLACE = 0.04  # from every earlier camera, for a frame to add a view
_RANGE = 2.0
_JOINED = 0.012  # points of one thing
_DISAGREEMENT = 0.03  # between views, in the table's height under the object
_REACHES = (0.012, 0.008, 0.005, 0.004)  # of the matches between views, in each round

_MIDDLE = 0.2  # the tangent of the angle from the optical axis, around which the object is sought
_ALIKE = 0.8  # the cosine between the normals of a match
_MATCHED = 400  # points of each view
_TRUST = 2.0  # in a camera's pose, against that in one match
_FEW = 20  # points


class Shot(NamedTuple):
    """One view, in a frame on the table under the object, with z up."""

    camera: Camera
    depth: DepthImage
    pose: Pose  # of the camera
    points: OrientedPoints  # of the object
    noise: float

    def moved(self, new_from_old: Pose) -> "Shot":
        return self._replace(
            pose=new_from_old @ self.pose, points=_moved(new_from_old, self.points)
        )


def gather_shots(frames: Iterable[Frame]) -> tuple[list[Shot], Pose]:
    """Those that show the object, and their frame's pose in the world."""
    shots, tables = [], []
    for frame, pose in _distinct(frames):
        seen = observe(frame, Library(()), np.random.default_rng(0))
        if seen.floor.source in ("seen", "given"):
            shots.append(Shot(seen.camera, seen.depth, pose, _raised(seen), seen.noise))
            tables.append(pose @ invert(seen.table_from_camera))
    if not shots:
        raise InputError("no frame shows the table; stand the object on one, or give floor_height")
    kept = _in_the_middle(shots)
    shots = [shots[i]._replace(points=_moved(shots[i].pose, own)) for i, own in kept.items()]
    middle = np.vstack([shot.points[:, :3] for shot in shots]).mean(axis=0)
    ups = np.array([tables[index][:3, 2] for index in kept])
    origins = np.array([tables[index][:3, 3] for index in kept])
    feet = middle - ups * ((middle - origins) * ups).sum(axis=1, keepdims=True)
    if (spread := np.ptp(feet @ ups[0])) > _DISAGREEMENT:
        raise InputError(
            f"the frames differ by {100 * spread:.0f} cm in the table's height; check their "
            "camera poses, which must be of the optical frame"
        )
    world_from_stand = make_pose(axes_around(ups.mean(axis=0), np.eye(3)[0]), feet.mean(axis=0))
    shots = [
        shot.moved(_levelling(up, foot, world_from_stand))
        for shot, up, foot in zip(shots, ups, feet, strict=True)
    ]
    for reach in _REACHES:
        slides = (make_pose(translation=[x, y, 0]) for x, y in _slides(shots, reach))
        shots = [shot.moved(slide) for shot, slide in zip(shots, slides, strict=True)]
    return shots, world_from_stand


def _distinct(frames: Iterable[Frame]) -> Iterable[tuple[Frame, Pose]]:
    """A recording lingers, and more of one view would only outvote the others."""
    places: list[Vector] = []
    for frame in frames:
        if (pose := frame.world_from_camera) is None:
            raise InputError(
                "a scan needs the camera's pose; give world_from_camera in each frame.json, or "
                "--world-frame for a bag"
            )
        if all(np.linalg.norm(pose[:3, 3] - place) > _NEW_PLACE for place in places):
            if len(places) == MAX_VIEWS:
                raise InputError(f"a scan takes up to {MAX_VIEWS} views; thin a bag with --every")
            places.append(pose[:3, 3])
            yield frame, pose


def _raised(seen: Observation) -> OrientedPoints:
    """What stands on the table, in the camera's frame."""
    points = seen.surfaces.oriented(np.flatnonzero(binary_opening(seen.raised, np.ones((2, 2)))))
    if seen.region:
        points = points[seen.region.contains(transform(seen.table_from_camera, points[:, :3]), 0)]
    return np.asarray(points[points[:, 2] < _RANGE], float)


def _in_the_middle(shots: Sequence[Shot]) -> dict[int, OrientedPoints]:
    """By view, the points of the one thing that most fills the middles of the images."""
    own = np.vstack([shot.points for shot in shots])
    points = np.vstack([transform(shot.pose, shot.points[:, :3]) for shot in shots])
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud = cloud.voxel_down_sample(_JOINED / 3)
    things = np.array(cloud.cluster_dbscan(_JOINED, 6), int) + 1  # 0 is for stray points
    found = {}
    if things.any():
        things = things[KDTree(np.asarray(cloud.points)).query(points)[1]]
        offsets = (own[:, :2] ** 2).sum(axis=1) / (_MIDDLE * own[:, 2]) ** 2
        wanted = things == np.bincount(things, np.exp(-offsets / 2) * (things > 0)).argmax()
        views = np.repeat(np.arange(len(shots)), [len(shot.points) for shot in shots])
        found = {index: own[wanted & (views == index)] for index in range(len(shots))}
    if not (found := {index: each for index, each in found.items() if len(each) >= _FEW}):
        raise InputError(f"nothing stands on the table within {_RANGE:g} m, or in the region")
    return found


def _levelling(up: Vector, foot: Vector, world_from_stand: Pose) -> Pose:
    """From the world as one view has it, so that its own table is the plane z = 0."""
    stand_from_world = invert(world_from_stand)
    turn = Rotation.from_rotvec(np.cross(unit(stand_from_world[:3, :3] @ up), LEVEL)).as_matrix()
    return make_pose(turn @ stand_from_world[:3, :3]) @ make_pose(translation=-foot)


def _slides(shots: Sequence[Shot], reach: float) -> Floats:
    """Along the table, for all views at once: min Σ (n · (p + sᵢ - q - sⱼ))² + trust Σ |s|²."""
    count, trees = len(shots), [KDTree(shot.points[:, :3]) for shot in shots]
    system, pull = np.zeros((count, 2, count, 2)), np.zeros((count, 2))
    for i, j in combinations(range(count), 2):
        first = shots[i].points[:: len(shots[i].points) // _MATCHED + 1]
        gaps, nearest = trees[j].query(first[:, :3], distance_upper_bound=reach)
        first, second = first[gaps < reach], shots[j].points[nearest[gaps < reach]]
        alike = (first[:, 3:] * second[:, 3:]).sum(axis=1) > _ALIKE
        normals = unit(first[alike, 3:] + second[alike, 3:])
        errors = ((first - second)[alike, :3] * normals).sum(axis=1)
        for a, b, sign in ((i, j, 1), (j, i, -1)):
            system[a, :, a] += normals[:, :2].T @ normals[:, :2]
            system[a, :, b] -= normals[:, :2].T @ normals[:, :2]
            pull[a] -= sign * errors @ normals[:, :2]
    matrix = system.reshape(2 * count, -1) + _TRUST * count * np.eye(2 * count)
    return np.linalg.solve(matrix, pull.ravel()).reshape(count, 2)


def _moved(new_from_old: Pose, points: OrientedPoints) -> Points:
    normals = points[:, 3:] @ new_from_old[:3, :3].T
    return np.hstack([transform(new_from_old, points[:, :3]), normals])
