"""From the user's collision objects to a frame's fixtures, and their markers."""

import numpy as np
import pytest
import trimesh
from scene_server import SceneServer, at, collision_object, walled
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker

from hidden_support_ros import Scene
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.objects.documents import checked_box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.config import PlanningSceneConfig
from hidden_support_ros.ros.fixtures import Placed, with_fixtures
from hidden_support_ros.ros.markers import Markers
from hidden_support_ros.ros.messages import point_messages, pose_message, pose_of
from hidden_support_ros.ros.move_group import MoveGroup
from hidden_support_ros.ros.planning_scene import PlanningSceneKeeper
from hidden_support_ros.ros.scene_reader import SceneReader
from hidden_support_ros.ros.simulated_camera import LATCHED, tf_message
from hidden_support_ros.ros.transforms import Transforms
from hidden_support_ros.ros.user_shapes import UserObject
from hidden_support_ros.simulation.still_life import arrange, photograph

WORLD = Header(frame_id="world")
WALL = at(0, 0.35, 0.1, size=(0.6, 0.01, 0.2))


@pytest.fixture(scope="module")
def frame(library):
    return walled(photograph(arrange(library), library).frame, [WALL])


def judged(frame, library, body):
    found, verdicts = with_fixtures(frame, [Placed(UserObject(body, library), np.eye(4))])
    return found.fixtures, verdicts[body.id]


def primitive(kind, *dimensions, z=0.0):
    body = collision_object("round", [at(0, 0, z, size=(1, 1, 1))])
    body.primitives = [SolidPrimitive(type=kind, dimensions=dimensions)]
    return body


@pytest.mark.parametrize(
    "box",
    [
        WALL,
        WALL.moved(make_pose(translation=[0.008, -0.008, 0.008])),
        at(0, 0, -0.02, size=(2, 2, 0.04)),
        at(0, 0.6, 0.02, size=(0.3, 0.1, 0.04)),
    ],
    ids=["wall", "ill-calibrated wall", "table", "behind the wall"],
)
def test_what_the_depth_does_not_refute_is_a_fixture(frame, library, box):
    [fixture], verdict = judged(frame, library, collision_object("it", [box]))
    assert np.allclose(fixture.corners, box.corners)
    assert verdict.is_used


@pytest.mark.parametrize(
    "body",
    [
        collision_object("around the heap", [at(0, 0, 0.15, size=(0.7, 0.6, 0.3))]),
        collision_object("around the camera", [at(0, 0, 1, size=(3, 3, 3))]),
        collision_object("virtual ceiling", [at(0, 0, 0.4, size=(2, 2, 0.001))]),
        collision_object("padded table", [at(0, 0, 0, size=(2, 2, 0.06))]),
        primitive(SolidPrimitive.CYLINDER, 0.3, 0.4, z=0.15),
        primitive(SolidPrimitive.SPHERE, 0.4),
    ],
    ids=lambda body: body.id,
)
def test_a_keep_out_zone_is_no_fixture(frame, library, body):
    assert judged(frame, library, body) == ((), ("left out: the camera sees into it", False, False))


def test_one_object_may_hold_a_fixture_and_a_zone(frame, library):
    body = collision_object("cell", [at(0, 0, 0.15, size=(0.7, 0.6, 0.3)), WALL])
    [fixture], _ = judged(frame, library, body)
    assert np.allclose(fixture.corners, WALL.corners)


def test_a_part_is_known_by_its_type_or_its_size(frame, library):
    size = np.ptp(library["003_cracker_box"].bounds, axis=0)[::-1]
    bodies = [collision_object("workpiece", [at(0, 0, -1, size=1.03 * size)])]
    for key in ("025_mug", "unknown"):
        bodies.append(collision_object("other_node/thing", [WALL]))
        bodies[-1].type.key = key
    for body in bodies:
        fixtures, verdict = judged(frame, library, body)
        assert (fixtures, "to pick" in verdict.text) == ((), True)


def test_a_vast_ground_is_cut_to_what_a_frame_folder_holds(frame, library):
    ground = collision_object("ground", [at(0, 0, -0.5, size=(100, 100, 1))])
    [fixture], _ = judged(frame, library, ground)
    assert checked_box(fixture.to_document(), "it").corners[:, 2].max() == pytest.approx(0)


@pytest.mark.parametrize("dimensions", [(), (1.0, 1.0), (1.0, -1.0, 1.0), (1.0, np.nan, 1.0)])
def test_a_malformed_shape_is_named_and_left_out(frame, library, dimensions):
    fixtures, verdict = judged(frame, library, primitive(SolidPrimitive.BOX, *dimensions))
    assert (fixtures, verdict.is_fault) == ((), True)


@pytest.mark.parametrize(
    ("kind", "inside", "outside"),
    [
        (SolidPrimitive.CYLINDER, [(0.1, 0, 0), (0, 0, 0.2)], [(0.09, 0.09, 0), (0, 0, 0.22)]),
        (SolidPrimitive.CONE, [(0.09, 0, -0.2), (0, 0, 0.19)], [(0.09, 0, 0.1), (0, 0, 0.23)]),
    ],
)
def test_a_round_primitive_is_centred_and_followed(library, kind, inside, outside):
    [boxes] = UserObject(primitive(kind, 0.4, 0.1), library).shapes
    covered = np.any([box.contains(np.array(inside + outside), 0.008) for box in boxes], axis=0)
    assert covered.tolist() == [True, True, False, False]


def test_a_mesh_is_placed_by_its_own_pose_its_objects_and_tf2(graph, frame, library):
    board = trimesh.creation.box([0.5, 0.3, 0.02])
    body = collision_object("shelf", [], frame="trolley")
    faces = [MeshTriangle(vertex_indices=face) for face in board.faces.astype(np.uint32)]
    body.meshes = [Mesh(vertices=point_messages(board.vertices), triangles=faces)]
    body.mesh_poses = [pose_message(make_pose(translation=[1, 0, 0]))]
    body.pose = pose_message(about_z(np.pi / 2))
    server, reader = reading(graph, library)
    server.world = {"shelf": body}
    graph.run(reader.read)
    status = reader.status(with_fixtures(frame, reader.placed(WORLD))[1])
    assert (status.level, "no transform from 'trolley'" in status.message) == ("WARN", True)

    trolley = tf_message(WORLD, "trolley", make_pose(translation=[0, 0, -1]))
    graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(trolley)
    [fixture] = graph.until(lambda: with_fixtures(frame, reader.placed(WORLD))[0].fixtures)
    bounds = [fixture.corners.min(axis=0), fixture.corners.max(axis=0)]
    assert np.allclose(bounds, [[-0.15, 0.75, -1.01], [0.15, 1.25, -0.99]], atol=0.004)


def reading(graph, library, others=(), **settings):
    node, server = graph.add_node("imagine"), SceneServer(graph, others=others)
    config = PlanningSceneConfig(**settings)
    parts = (node, config, library, MoveGroup(node), Transforms(node))
    reader = SceneReader(*parts, PlanningSceneKeeper(*parts))
    graph.until(lambda: reader.is_awaited)
    return server, reader


def test_only_the_users_world_is_read_and_it_outlasts_moveit(graph, library):
    names = ["table", "hidden_support/mug_1", "zone_1", "tool"]
    server, reader = reading(graph, library, names, not_fixtures="cable, zone_*")
    server.attach("tool", "hand", pose_message(np.eye(4)))
    graph.until(lambda: reader.poll() or not reader.is_awaited)
    [(table, _)] = reader.placed(WORLD)
    assert table.body.id == "table"
    graph.run(reader.read)
    assert reader.placed(WORLD)[0].item is table  # so its boxes are not made again

    server.world["table"].pose.position.z = 0.5
    graph.run(reader.read)
    graph.remove_node(server.node)
    graph.run(reader.read)
    assert reader.placed(WORLD)[0].item.body.pose.position.z == 0.5
    assert server.diffs == []


def test_markers_show_the_floor_the_region_and_the_fixtures_that_there_are(library):
    floor, region = make_pose(translation=[1, 2, 0.7]), at(1, 2, 0.8, size=(0.4, 0.3, 0.2))
    scene = Scene(np.eye(4), (), floor, region=region)
    drawn = {m.ns: m for m in Markers(library).message(WORLD, scene, [WALL, WALL]).markers[1:]}
    assert {(m.type, m.scale.x > 0) for m in drawn.values()} == {(Marker.LINE_LIST, True)}
    assert np.allclose(pose_of(drawn["floor"].pose), floor)
    assert {point.z for point in drawn["floor"].points} == {0}
    ends = np.reshape([(p.x, p.y, p.z) for p in drawn["region"].points], (12, 2, 3))
    assert np.allclose(ends.mean(axis=(0, 1)), [1, 2, 0.8])
    lengths = np.sort(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1))
    assert np.allclose(lengths, np.repeat([0.2, 0.3, 0.4], 4))
    assert len(drawn["fixtures"].points) == 48
    assert len(Markers(library).message(WORLD, Scene(np.eye(4), ())).markers) == 1


def test_with_no_library_a_users_box_is_no_part():
    table = collision_object("table", [at(0, 0, 0, size=(1, 1, 0.1))])
    assert not UserObject(table, Library.load("none")).is_part
