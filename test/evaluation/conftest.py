"""One small heap whose every measure is known: a plate on a hidden can, and a box beside them."""

import numpy as np
import pytest

from hidden_support_ros import Scene, SceneObject
from hidden_support_ros._util.archives import write_archive
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import look_at, make_pose, transform
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.views import take_view
from hidden_support_ros.training import shards


def upright(model, x, z):
    """As it was scanned, with its centre above (x, 0) and its lowest point at z."""
    offset = [x - model.centre[0], -model.centre[1], z - model.bounds[0, 2]]
    return Body(model, make_pose(translation=offset))


@pytest.fixture
def store_heaps(tmp_path):
    """Write a data set of heaps by number, which decides the split, and return its folder."""

    def store(heaps):
        scenes = [shards.StoredScene.of(number, bodies) for number, bodies in heaps.items()]
        path = shards.shard_path(tmp_path / "data", "heaps", 0)
        write_archive(path, shards.FORMAT, **shards.pack(scenes))
        return path.parent

    return store


@pytest.fixture(scope="session")
def heap(library):
    can = upright(library["007_tuna_fish_can"], 0, 0)
    top = transform(can.pose, can.model.mesh.vertices)[:, 2].max()
    return [can, upright(library["029_plate"], 0, top), upright(library["008_pudding_box"], 0.3, 0)]


@pytest.fixture(scope="session")
def view(heap, library):
    table_from_camera = look_at(np.array([0.1, -0.2, 0.9]), np.array([0.1, 0, 0]))
    return take_view(heap, library, Camera(300.0, 300.0, 160.0, 120.0, 320, 240), table_from_camera)


@pytest.fixture(scope="session")
def truth(view):
    return truth_of(view, supporters=[0])


@pytest.fixture(scope="session")
def perfect(view):
    objects = tuple(
        SceneObject(model.name, "hidden" if hidden else "visible", model.name, pose, 0.75)
        for (model, pose), hidden in zip(view.bodies, view.hidden, strict=True)
    )
    return Scene(view.table_from_camera, objects, np.eye(4))
