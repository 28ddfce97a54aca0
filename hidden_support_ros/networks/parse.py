"""The paper's parse: from semantic voxels to posed objects by ICP, removing them one by one."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from hidden_support_ros._util.arrays import ClassVolumes, Volume
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import HIDDEN_SHARE, pixel_counts, render
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.blobs import blob_around
from hidden_support_ros.networks.card import Card
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel, voxels_of
from hidden_support_ros.registration.conflicts import Surroundings
from hidden_support_ros.registration.funnel import Stage, funnel, paired_starts

_OCCUPIED = 0.5
_MIN_VOXELS = 10
_MIN_COVERAGE = 0.25  # of an object, by voxels of its class
_STARTS = 400
_STAGES = (
    Stage(_STARTS, 0, 24, 0, 0.02, 0.02),
    Stage(60, 6, 48, 0, 0.03, 0.012),
    Stage(8, 8, 300, 0, 0.015, 0.008),
)


def parse_voxels(
    occupancy: ClassVolumes,
    card: Card,
    seen: Observation,
    library: Library,
    rng: np.random.Generator,
) -> list[Estimate]:
    """`occupancy` is (class, x, y, z). A probability is the share of the object that is filled."""
    # A voxel that is surely full, but of no sure class, goes to its likeliest.
    total, likeliest = occupancy.sum(axis=0).clip(max=1), occupancy.argmax(axis=0)
    is_shared = occupancy.max(axis=0) < total / 1.5
    filled = np.where(
        is_shared & (likeliest == np.arange(len(occupancy))[:, None, None, None]), total, occupancy
    )
    around = Surroundings.of(seen, library)  # only its frames: the depth plays no part in a parse
    parsed = [
        instance
        for index, name in enumerate(card.classes)
        if name in library
        for instance in _instances(library, library[name], filled[index], card.grid, around, rng)
    ]
    camera_from_table = invert(seen.table_from_camera)
    meshes = [(body.model.mesh, camera_from_table @ body.pose) for body, _ in parsed]
    shown = pixel_counts(render(seen.camera, meshes).instances, len(parsed)) / seen.depth.size
    return [
        Estimate(body, "imagined" if share < HIDDEN_SHARE else "seen", coverage)
        for (body, coverage), share in zip(parsed, shown, strict=True)
    ]


def _instances(
    library: Library,
    model: ObjectModel,
    left: Volume,
    grid: Grid,
    around: Surroundings,
    rng: np.random.Generator,
) -> Iterator[tuple[Body, float]]:
    table_from_camera = around.sight.table_from_camera
    while (left >= _OCCUPIED).sum() >= _MIN_VOXELS:
        parts = ndimage.label(left >= _OCCUPIED)[0]
        sizes = np.bincount(parts.ravel())[1:]
        if sizes.max() < _MIN_VOXELS:
            return
        seed = np.unravel_index((parts == sizes.argmax() + 1).argmax(), grid.shape)
        blob = blob_around(seed, left, _OCCUPIED, grid, invert(table_from_camera), rng)
        starts = paired_starts(model, blob.anchors, _STARTS, rng)
        poses = funnel(library, model, starts, blob.target, around, _STAGES).poses
        bodies = [Body(model, table_from_camera @ pose) for pose in poses]
        drawn = [voxels_of([body], grid).occupancy[0] for body in bodies]
        shared = [float(np.minimum(filled, left).sum()) for filled in drawn]
        best = int(np.argmax(shared))
        coverage = shared[best] / max(float(drawn[best].sum()), 1.0)
        if coverage >= _MIN_COVERAGE:
            yield bodies[best], coverage
            left = left * (drawn[best] == 0)
        else:
            left = left * ~blob.voxels
