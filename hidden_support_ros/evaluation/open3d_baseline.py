"""What a user would run without us: Open3D's FPFH + RANSAC + ICP on each mask."""

from typing import Any, NamedTuple

import numpy as np
import open3d

from hidden_support_ros._util.arrays import Floats, Points, Poses
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.scene import Scene, SceneObject

VERSION = open3d.__version__
VOXEL = 0.007
ITERATIONS = 100_000
CONFIDENCE = 0.999
_MATCH = 1.5 * VOXEL  # this and the radii below are those of Open3D's own tutorial
_FEWEST_POINTS = 15  # voxels: a smaller patch fits anywhere
_LEAST_FITNESS = 0.2  # the share of a mask that an instance must explain

_registration: Any = open3d.pipelines.registration
_neighbours = open3d.geometry.KDTreeSearchParamHybrid


class _Target(NamedTuple):
    dense: Any
    sparse: Any
    features: Any


class Open3dBaseline:
    """Masks are of classes, so each is fitted again on what its last instance left over."""

    def __init__(self, library: Library, seed: int = 0) -> None:
        self._library = library
        self._targets = {model: _target(model) for model in library}
        open3d.utility.random.seed(seed)
        open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)

    def imagine(self, frame: Frame) -> Scene:
        """The visible objects, in the camera's frame."""
        objects: list[SceneObject] = []
        for label, name in frame.label_names.items():
            if (model := self._library.find(name)) is None:
                continue
            rows, columns = np.nonzero((frame.labels == label) & (frame.depth > 0))
            points = frame.camera.back_project(rows, columns, frame.depth[rows, columns])
            for pose in _instances(points, self._targets[model]):
                objects.append(SceneObject(str(len(objects)), "visible", model.name, pose, 1.0))
        return Scene(np.eye(4), tuple(objects))


def _instances(points: Points, target: _Target) -> list[Floats]:
    poses: list[Poses] = []
    mask = _cloud(points).voxel_down_sample(VOXEL)
    while len(mask.points) >= _FEWEST_POINTS:
        mask.estimate_normals(_neighbours(2 * VOXEL, 30))
        mask.orient_normals_towards_camera_location()
        fit = _register(mask, target)
        if fit.fitness < _LEAST_FITNESS:
            break
        poses.append(invert(fit.transformation))
        placed = _cloud(transform(fit.transformation, np.asarray(mask.points)))
        gaps = np.asarray(placed.compute_point_cloud_distance(target.sparse))
        mask = mask.select_by_index(np.flatnonzero(gaps > _MATCH).tolist())
    return poses


def _register(mask: Any, target: _Target) -> Any:
    """From the partial view to the whole model, so that every point can have a partner."""
    rough = _registration.registration_ransac_based_on_feature_matching(
        mask,
        target.sparse,
        _features(mask),
        target.features,
        mutual_filter=False,
        max_correspondence_distance=_MATCH,
        estimation_method=_registration.TransformationEstimationPointToPoint(),
        ransac_n=3,
        checkers=[
            _registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            _registration.CorrespondenceCheckerBasedOnDistance(_MATCH),
        ],
        criteria=_registration.RANSACConvergenceCriteria(ITERATIONS, CONFIDENCE),
    )
    return _registration.registration_icp(
        mask,
        target.dense,
        VOXEL,
        rough.transformation,
        _registration.TransformationEstimationPointToPlane(),
    )


def _target(model: ObjectModel) -> _Target:
    dense = _cloud(model.field.surface[:, :3])
    dense.normals = open3d.utility.Vector3dVector(model.field.surface[:, 3:].astype(float))
    # Thinning by choice: averaging would cancel the normals on the two sides of a shell.
    cells = np.floor(model.field.surface[:, :3] / VOXEL)
    sparse = dense.select_by_index(np.unique(cells, axis=0, return_index=True)[1].tolist())
    return _Target(dense, sparse, _features(sparse))


def _features(cloud: Any) -> Any:
    return _registration.compute_fpfh_feature(cloud, _neighbours(5 * VOXEL, 100))


def _cloud(points: Points) -> Any:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
