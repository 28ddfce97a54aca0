"""The colcon-built node in its own process, with the real pipeline, over DDS."""

import json
import signal
from array import array
from collections import Counter
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from harness import FIRST_START, Graph, Imagine, stop
from lifecycle_msgs.srv import GetState
from rcl_interfaces.msg import Log
from rclpy.logging import LoggingSeverity
from rclpy.qos import DurabilityPolicy, QoSProfile
from scene_server import SceneServer, at, collision_object, walled
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray, LabelInfo
from visualization_msgs.msg import Marker, MarkerArray

from hidden_support_ros import Scene
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.inputs.frame_folder import read_frame
from hidden_support_ros.inputs.images import color_of, labels_of
from hidden_support_ros.inputs.pairing import seconds_of
from hidden_support_ros.ros.messages import pose_of, stamp_text
from hidden_support_ros.ros.simulated_camera import LATCHED, stream_messages, tf_message
from hidden_support_ros.simulation.demo import demo_view
from hidden_support_ros.simulation.still_life import arrange, photograph

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


def start_filming(graph, frame):
    """Returns the messages that are sent again and again, by topic."""
    header = Header(frame_id="camera")
    messages = stream_messages(header, frame)
    publishers = {
        topic: graph.node.create_publisher(type(message), topic, 5)
        for topic, message in messages.items()
    }

    def film():
        header.stamp = graph.node.get_clock().now().to_msg()
        for topic, publisher in publishers.items():
            publisher.publish(messages[topic])

    graph.node.create_timer(0.5, film)
    return messages


@pytest.fixture(scope="module")
def view(library):
    return demo_view(library)


@pytest.fixture(scope="module")
def cell(ros, tmp_path_factory):
    """The demo: both nodes, and a planning scene with leftovers of an earlier run."""
    graph = Graph()
    try:
        server = SceneServer(graph, others=["table", "hidden_support/stale"])
        patient = ("request_timeout:=60.0", "planning_scene.timeout:=60.0")
        folder = f"save_folder:={tmp_path_factory.mktemp('frames')}"
        node = Imagine(graph, "max_rate:=1.0", "publish_tf:=true", folder, *patient)
        camera = graph.start("simulated_camera", "-p", "rate:=2.0")
        node.says("hidden objects")
        yield graph, node, server, camera
    finally:
        graph.close()


def test_the_topics_tell_of_one_heap_with_a_hidden_support(cell, view, library):
    graph, *_ = cell
    kinds = {
        "objects": Detection3DArray,
        "hidden_objects": Detection3DArray,
        "pick_order": Detection3DArray,
        "scene": String,
        "markers": MarkerArray,
        "overlay": Image,
    }
    heard = {name: graph.record(kind, f"imagine/{name}") for name, kind in kinds.items()}
    depths = graph.record(Image, "depth/image")
    graph.until(lambda: all(heard.values()) and depths)
    graph.until(lambda: heard["objects"][-1].header.stamp in [d.header.stamp for d in depths])
    objects, hidden, picks, text, markers, overlay = (messages[-1] for messages in heard.values())

    scene = Scene.from_json(text.data)
    assert json.loads(text.data)["frame_id"] == objects.header.frame_id == "world"
    assert np.allclose(scene.world_from_camera, view.frame.world_from_camera, atol=1e-6)
    assert scene.visible
    assert [entry.id for entry in hidden.detections] == [item.id for item in scene.hidden] != []
    for detection, item in zip(objects.detections, scene.objects, strict=True):
        [result] = detection.results
        assert (detection.id, result.hypothesis.class_id) == (item.id, item.class_name)
        assert np.allclose(pose_of(result.pose.pose), item.world_from_object, atol=1e-5)
        middle = transform(item.world_from_object, library[item.class_name].bounds.mean(axis=0))
        assert np.allclose(pose_of(detection.bbox.center)[:3, 3], middle, atol=1e-5)

    assert markers.markers[0].action == Marker.DELETEALL
    assert len({(marker.ns, marker.id) for marker in markers.markers}) == len(markers.markers)
    shapes = [marker for marker in markers.markers if marker.ns in ("visible", "hidden")]
    assert len(shapes) == len(scene.objects)
    drawn = Counter(marker.ns for marker in markers.markers)
    assert drawn["supports"] == len(scene.supports) > 0
    assert drawn["lifts"] + drawn["later_lifts"] == len(scene.pick_order)
    assert drawn["hidden_occupancy"] == drawn["floor"] == 1
    assert tuple(entry.id for entry in picks.detections) == scene.pick_order
    assert color_of(overlay).shape == (*view.frame.depth.shape, 3)


def test_a_grasp_planner_gets_all_it_needs_under_the_stamp_of_its_call(cell, view, library):
    graph, node, *_ = cell
    kinds = {
        "objects": Detection3DArray,
        "lifts": Detection3DArray,
        "symmetries": Detection3DArray,
        "picks_to_free": Detection3DArray,
        "next_view": PoseStamped,
        "instances/image": Image,
        "instances/label_info": LabelInfo,
        "instances/camera_info": CameraInfo,
        "points": PointCloud2,
    }
    heard = {name: graph.record(kind, f"imagine/{name}") for name, kind in kinds.items()}
    texts, frames = graph.record(String, "imagine/scene"), graph.record(TFMessage, "/tf")
    target = graph.node.create_publisher(String, "imagine/target", LATCHED)
    target.publish(String(data="hidden_support/hidden_1"))
    graph.until(lambda: all(heard.values()) and texts)
    stamp = node.ask("imagine").message.split()[-1]

    def of_the_call(messages):
        return graph.until(lambda: [m for m in messages if stamp_text(m.header) == stamp])[0]

    objects, lifts, turns, picks, next_view, image, names, info, cloud = map(
        of_the_call, heard.values()
    )
    scene = Scene.from_json(texts[-1].data)  # the heap stands still
    assert tuple(entry.id for entry in picks.detections) == scene["hidden_1"].picks_to_free
    assert np.allclose(pose_of(next_view.pose), scene.next_view.world_from_camera, atol=1e-5)
    centres = {entry.id: pose_of(entry.bbox.center)[:3, 3] for entry in objects.detections}
    assert tuple(entry.id for entry in lifts.detections) == scene.pick_order
    for entry in lifts.detections:
        way, item = pose_of(entry.bbox.center)[:3, 3] - centres[entry.id], scene[entry.id]
        assert np.allclose(way, 0.15 * item.lift, atol=1e-5)
        assert entry.results[0].hypothesis.score == pytest.approx(1 - item.disturbs, abs=1e-3)
    for entry, item in zip(turns.detections, scene.objects, strict=True):
        poses = [pose_of(result.pose.pose) for result in entry.results]
        own = scene.symmetries[item.class_name]
        assert np.allclose(poses, item.world_from_object @ own, atol=1e-3)
    sent = {t.child_frame_id: pose_of(t.transform) for t in frames[-1].transforms}
    assert np.allclose(sent["hidden_support/mug_1"], scene["mug_1"].world_from_object, atol=1e-5)

    ids = labels_of(image)
    [mug] = (entry.class_id for entry in names.class_map if entry.class_name == "mug_1")
    truth = view.frame.labels == library.index(library["025_mug"]) + 1
    assert ((ids == mug) & truth).sum() > 0.9 * ((ids == mug) | truth).sum()
    assert np.allclose(info.k, view.frame.camera.K.ravel())
    points = np.frombuffer(
        cloud.data, [(f.name, "<u4" if f.datatype == f.UINT32 else "<f4") for f in cloud.fields]
    )
    points = points.reshape(cloud.height, cloud.width)
    assert np.array_equal(points["label"], ids * (view.frame.depth > 0))
    assert np.allclose(np.nan_to_num(points["z"]), view.frame.depth, atol=1e-3)


def test_the_planning_scene_is_filled_cleared_and_filled_on_request(cell):
    graph, node, server, _ = cell
    assert node.says("up to date", about="planning scene").level == OK
    filled = set(server.world)
    assert filled >= {"table", "hidden_support/hidden_1"}
    assert "hidden_support/stale" not in filled
    assert len(server.diffs) == 1

    assert node.ask("clear").success
    assert set(server.world) == {"table"}

    answers = graph.record(Detection3DArray, "imagine/objects")
    graph.until(lambda: answers)
    client = graph.node.create_client(Trigger, "imagine/imagine", qos_profile=QoSProfile(depth=20))
    graph.until(client.service_is_ready)
    asked_at = graph.node.get_clock().now().nanoseconds * 1e-9
    requests = [client.call_async(Trigger.Request()) for _ in range(20)]
    replies = [graph.finish(request) for request in requests]
    assert all(reply.success for reply in replies)
    stamps = {reply.message.split()[-1] for reply in replies}
    assert min(map(float, stamps)) > asked_at - 1e-3
    graph.until(lambda: stamps <= {stamp_text(answer.header) for answer in answers})
    assert set(server.world) == filled
    assert seconds_of(server.world["hidden_support/hidden_1"].header.stamp) > asked_at - 1e-3
    assert node.ask("imagine").success
    assert len(server.diffs) == 3  # the heap is as it was, so MoveIt hears nothing more


def test_a_saved_frame_is_replayed_by_the_command_line(cell, tmp_path):
    graph, node, *_ = cell
    texts = graph.record(String, "imagine/scene")
    first, second = (Path(node.ask("save_frame").message) for _ in range(2))
    assert first != second
    settings = ["--config", str(first / "settings.yaml")]
    assert main(["imagine", str(first), *settings, "--out", str(tmp_path)]) == 0
    replayed = Scene.from_json((tmp_path / first.name / "scene.json").read_text())
    live = Scene.from_json(graph.until(lambda: texts)[0].data)
    assert [item.id for item in replayed.objects] == [item.id for item in live.objects]
    for again, item in zip(replayed.objects, live.objects, strict=True):
        assert np.allclose(again.world_from_object, item.world_from_object, atol=1e-3)


def test_a_reset_forgets_every_id_and_moveit_gets_the_next_answer_by_itself(cell):
    graph, node, server, _ = cell
    before = set(server.world)
    assert node.ask("reset").success
    graph.until(lambda: len(server.world) == len(before))
    assert set(server.world) & before == {"table"}


def test_ctrl_c_ends_both_nodes_cleanly_and_leaves_the_obstacles(cell):
    """Last of the tests that share the cell, since it stops the nodes."""
    graph, node, server, camera = cell
    assert node.ask("imagine").success
    before = set(server.world)
    node.process.send_signal(signal.SIGINT)  # ros2 launch sends a second one
    assert stop(node.process)
    assert stop(camera)
    client = graph.node.create_client(Trigger, "imagine/clear")
    graph.until(lambda: not client.service_is_ready())
    assert set(server.world) == before


def test_a_managed_node_explains_itself_and_survives_bad_input(graph, view, library):
    node = Imagine(
        graph, "autostart:=false", "world_frame:=''", "library:=/no/such/folder", "max_rat:=1.0"
    )
    assert node.says("did you mean 'max_rate'", about="parameters").level == WARN
    assert node.ask("imagine").message == "not configured"
    assert not node.change("configure")
    assert node.says("/no/such/folder").level == ERROR

    assert node.set("library", "")
    assert node.set("labels.names", ["", *library.names])
    assert node.set("request_timeout", 0.5)
    assert node.change("configure")
    assert not node.set("seed", 1)
    assert node.change("activate")
    assert node.says(f"nothing publishes {graph.namespace}/depth/image").level == WARN
    refusal = node.ask("imagine")
    assert not refusal.success
    assert "nothing publishes" in refusal.message

    depth = start_filming(graph, view.frame)["depth/image"]
    whole, depth.data = depth.data, array("B", b"torn")
    assert node.says("bad frame: depth has 4 bytes").level == ERROR

    depth.data = whole
    scenes = graph.record(String, "imagine/scene")
    status = node.says("visible")
    assert status.level == OK
    assert int({entry.key: entry.value for entry in status.values}["frames failed"]) > 0
    document = json.loads(graph.until(lambda: scenes)[-1].data)
    assert document["frame_id"] == "camera"
    assert np.allclose(document["world_from_camera"], np.eye(4))
    assert document["objects"]

    assert node.change("deactivate")
    assert node.ask("imagine").message == "configured, but not active"
    assert node.change("activate")
    assert node.says("visible").level == OK
    assert all(node.change(step) for step in ("deactivate", "cleanup"))
    assert node.set("method", "visible")
    assert all(node.change(step) for step in ("configure", "activate"))
    status = node.says("and 0 hidden")
    assert status.level == OK
    assert {entry.key: entry.value for entry in status.values}["device"] == "cpu"
    assert node.change("shutdown")
    assert graph.call(GetState, "imagine/get_state").current_state.label == "finalized"


def test_moveits_tote_is_a_fixture_that_is_saved_and_never_sent_back(graph, library, tmp_path):
    server = SceneServer(graph, others=[])
    walls = [at(x, 0, 0.05, size=(0.01, 0.3, 0.1)) for x in (0.1, 0.34)]
    server.world["tote"] = collision_object("tote", walls)
    server.world["keep_out"] = collision_object("keep_out", [at(0, 0, 0.2, size=(1, 0.6, 0.4))])
    users = deepcopy(server.world)
    frame = walled(photograph([arrange(library)[5]], library).frame, walls)
    world = Header(frame_id="world")
    mount = tf_message(world, "camera", frame.world_from_camera)
    graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
    start_filming(graph, frame)
    region = at(0.2, 0, 0.1, size=(0.6, 0.5, 0.3)).to_document()
    node = Imagine(
        graph,
        f"labels.names:={['', *library.names]}",
        f"save_folder:={tmp_path}",
        "floor_height:=0.0",
        f'region:="{region}"',
        "request_timeout:=60.0",
        "planning_scene.timeout:=60.0",
    )
    status = node.says("from the planning scene: tote", about="fixtures")
    assert {entry.key: entry.value for entry in status.values} == {
        "tote": "used: 2 of 2 boxes",
        "keep_out": "left out: the camera sees into it",
    }
    assert node.ask("imagine").success
    sent = {body.id for diff in server.diffs for body in diff.world.collision_objects}
    assert sent == {"hidden_support/mug_1"}
    assert {name: server.world[name] for name in users} == users

    folder = Path(node.ask("save_frame").message)
    saved = read_frame(folder)
    assert (saved.floor_height, saved.region.to_document()) == (0, region)
    assert np.allclose([box.corners for box in saved.fixtures], [box.corners for box in walls])
    settings = ["--config", str(folder / "settings.yaml"), "--out", str(tmp_path / "out")]
    assert main(["imagine", str(folder), *settings]) == 0
    [mug] = Scene.from_json((tmp_path / "out" / folder.name / "scene.json").read_text()).objects
    sent_pose = pose_of(server.world["hidden_support/mug_1"].pose)
    assert np.allclose(mug.world_from_object, sent_pose, atol=2e-3)


def test_the_debug_log_names_the_device_and_says_why_objects_are_accepted(graph):
    logger, lines = f"{graph.namespace[1:]}.imagine", []
    graph.node.create_subscription(
        Log,
        "/rosout",
        lines.append,
        QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    )
    graph.start("imagine", "-p", "method:=visible", "--log-level", f"{logger}:=debug")

    def levels_of(start):
        return {line.level for line in lines if line.name == logger and line.msg.startswith(start)}

    assert graph.until(lambda: levels_of("device: cpu"), FIRST_START) == {LoggingSeverity.INFO}
    accepted = graph.until(lambda: levels_of("registration.visible: accepted"), FIRST_START)
    assert accepted == {LoggingSeverity.DEBUG}


def test_a_bad_setting_exits_2_with_one_line(graph, capfd):
    process = graph.start("imagine", "-p", "max_rate:=-1.0")
    assert process.wait(FIRST_START) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert "max_rate" in line
