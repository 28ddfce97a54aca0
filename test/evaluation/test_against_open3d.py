import numpy as np
import pytest

from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import look_at, make_pose, random_rotations, transform
from hidden_support_ros.geometry.render import NOTHING, render
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.views import take_view

open3d = pytest.importorskip("open3d", exc_type=ImportError)


@pytest.mark.parametrize("seed", range(3))
def test_our_renderer_agrees_with_the_ray_caster(library, seed):
    rng = np.random.default_rng(seed)
    camera = Camera(210.0, 190.0, 83.3, 57.6, 160, 120)
    meshes = [
        (model.mesh, make_pose(rotation, rng.normal([0, 0, 0.8], [0.15, 0.15, 0.08])))
        for model, rotation in zip(library, random_rotations(rng, len(library)), strict=True)
    ]
    caster = open3d.t.geometry.RaycastingScene()
    for (vertices, faces), pose in meshes:
        caster.add_triangles(transform(pose, vertices).astype(np.float32), faces.astype(np.uint32))
    # Open3D puts pixel centres at halves.
    K = camera._replace(cx=camera.cx + 0.5, cy=camera.cy + 0.5).K
    hits = caster.cast_rays(caster.create_rays_pinhole(K, np.eye(4), camera.width, camera.height))

    depth, instances = render(camera, meshes)
    assert (instances != NOTHING).mean() > 0.15
    assert (instances == hits["geometry_ids"].numpy().astype(np.int32)).mean() > 0.9995
    assert np.isclose(depth, hits["t_hit"].numpy(), rtol=0, atol=1e-4).mean() > 0.9995


def test_the_baseline_finds_several_instances_in_one_mask(library):
    from hidden_support_ros.evaluation.open3d_baseline import Open3dBaseline

    bottle = library["006_mustard_bottle"]
    bodies = [Body(bottle, make_pose(translation=[x, 0, 0])) for x in (-0.12, 0.12)]
    table_from_camera = look_at(np.array([0.1, -0.5, 0.5]), np.array([0, 0, 0.1]))
    view = take_view(bodies, library, Camera(400.0, 400.0, 160, 120, 320, 240), table_from_camera)
    scene = Open3dBaseline(library).imagine(view.frame)
    tally = Comparison(view.frame, truth_of(view, []), scene, library, 0.01).poses()
    assert measure([tally])["pose_recall"] == 1
