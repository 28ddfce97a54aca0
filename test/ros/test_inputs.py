"""From publishers to captures, over DDS."""

import io
import time
from array import array
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import rclpy.time
from builtin_interfaces.msg import Time
from PIL import Image as Picture
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo, VisionClass

from hidden_support_ros import Frame, InputError
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.inputs import Inputs
from hidden_support_ros.ros.messages import image_message, label_info_message
from hidden_support_ros.ros.simulated_camera import (
    LATCHED,
    stream_messages,
    tf_message,
)
from hidden_support_ros.ros.transforms import Transforms

K = [[8, 0, 4], [0, 8, 3], [0, 0, 1]]
FRAME = Frame.create(np.full((6, 8), 0.75), np.eye(6, 8, dtype=int), {0: "025_mug"}, K)
DEPTH, LABELS, INFO = "depth/image", "segmentation/image", "depth/camera_info"
INSTANCES, COLOR = "instances/image", "color/image"


def all_messages(header):
    return stream_messages(header, FRAME) | {
        INSTANCES: image_message(header, np.tri(6, 8), "mono16"),
        COLOR: image_message(header, np.full((6, 8, 3), 7), "rgb8"),
    }


class Rig:
    """The inputs, and a camera that sends what a test tells it to."""

    def __init__(self, graph, qos=10, topics=(DEPTH, LABELS, INFO), **settings):
        self.graph, self.node = graph, graph.add_node("imagine")
        self.config = NodeConfig.from_flat({"world_frame": "", "sync.max_delay": 30} | settings)
        transforms = Transforms(self.node) if self.config.world_frame else None
        self.inputs = Inputs(self.node, self.config, transforms, lambda: None)
        messages = all_messages(Header())
        self.publishers = {
            topic: graph.node.create_publisher(type(messages[topic]), topic, qos)
            for topic in topics
        }
        graph.until(self._connected)

    def _connected(self):
        self.inputs.follow()
        return all(publisher.get_subscription_count() for publisher in self.publishers.values())

    def send(self, second, *topics, frame_id="camera", nanosec=0):
        """Publish, and wait until the messages have arrived."""
        messages = all_messages(Header(stamp=Time(sec=second, nanosec=nanosec), frame_id=frame_id))
        meters = {
            topic.name: topic.meter for topic in self.inputs._topics if INFO not in topic.name
        }
        for topic in topics or self.publishers:
            meter = meters.get(f"{self.graph.namespace}/{topic}")
            count = meter and meter.count
            self.publishers[topic].publish(messages[topic])
            self.graph.until(lambda meter=meter, count=count: not meter or meter.count > count)

    def take(self):
        return self.graph.until(self.inputs.take)


@pytest.mark.parametrize("qos", [10, qos_profile_sensor_data, LATCHED])
def test_the_subscription_follows_the_publisher(graph, qos):
    rig = Rig(graph, qos)
    offered = rig.publishers[DEPTH].qos_profile

    def following():
        rig.inputs.follow()
        readers = graph.node.get_subscriptions_info_by_topic(DEPTH)
        asked = [(info.qos_profile.reliability, info.qos_profile.durability) for info in readers]
        return asked == [(offered.reliability, offered.durability)]

    graph.until(following)
    rig.send(1)
    frame = rig.take().frame(rig.config)
    assert frame.camera == FRAME.camera
    assert np.array_equal(frame.depth, FRAME.depth)
    assert np.array_equal(frame.labels, FRAME.labels)


def test_only_the_newest_complete_frame_is_taken(graph):
    rig = Rig(graph)
    for second in range(1, 5):
        rig.send(second, INFO, DEPTH)
    for second in (1, 2):
        rig.send(second, LABELS)
    assert rig.take().header == Header(stamp=Time(sec=2), frame_id="camera")
    assert rig.inputs.take() is None


def test_a_looping_bag_does_not_reuse_the_last_loops_labels(graph):
    rig = Rig(graph)
    rig.send(9, INFO, DEPTH)
    rig.send(1, LABELS)
    rig.send(1, DEPTH)
    assert rig.inputs.take() is None
    rig.send(1, LABELS)
    assert rig.take().header.stamp.sec == 1


def test_a_clock_that_jumps_back_empties_the_buffers(graph):
    rig = Rig(graph)
    rig.node.set_parameters([Parameter("use_sim_time", value=True)])
    clock = graph.node.create_publisher(Clock, "/clock", 10)

    def set_clock(second):
        timer = graph.node.create_timer(0.05, lambda: clock.publish(Clock(clock=Time(sec=second))))
        graph.until(lambda: rig.node.get_clock().now().to_msg().sec == second)
        graph.node.destroy_timer(timer)

    set_clock(100)
    rig.send(100, INFO, DEPTH, LABELS)
    set_clock(10)
    assert rig.inputs.take() is None
    rig.send(101)
    assert rig.take().header.stamp.sec == 101


def test_a_clock_that_jumps_back_empties_tf2_of_all_but_static_transforms(graph):
    node = graph.add_node("imagine", parameter_overrides=[Parameter("use_sim_time", value=True)])
    transforms, world = Transforms(node), Header(stamp=Time(sec=100), frame_id="world")
    node.get_clock().set_ros_time_override(rclpy.time.Time(seconds=100))
    for topic, child in {"/tf": "hand", "/tf_static": "tripod"}.items():
        publisher = graph.node.create_publisher(TFMessage, topic, LATCHED)
        message = tf_message(world, child, np.eye(4))
        graph.node.create_timer(0.05, partial(publisher.publish, message))

    def known(child):
        with suppress(InputError):
            return transforms.lookup(world, child) is not None

    graph.until(lambda: known("hand") and known("tripod"))
    node.get_clock().set_ros_time_override(rclpy.time.Time(seconds=101))
    assert known("hand")
    node.get_clock().set_ros_time_override(rclpy.time.Time(seconds=100.5))
    assert not known("hand")
    assert known("tripod")


@pytest.mark.parametrize(("clock", "age"), [("auto", 6), ("other", 0)])
def test_a_delayed_frame_counts_from_its_stamp_unless_that_is_from_another_clock(graph, clock, age):
    rig = Rig(graph, camera_clock=clock)
    rig.node.set_parameters([Parameter("use_sim_time", value=True)])
    rig.node.get_clock().set_ros_time_override(rclpy.time.Time(seconds=100))
    start = time.monotonic()
    rig.send(94)
    assert start <= rig.take().taken_at + age <= time.monotonic()


def test_frames_wait_for_the_transform_at_their_own_stamp(graph):
    world = graph.namespace.strip("/")
    rig = Rig(graph, **{"world_frame": world, "camera.frame": "optical"})
    for second in (1, 2, 3):
        rig.send(second)
    graph.until(lambda: rig.inputs.take() or "no transform" in rig.inputs.missing())
    assert f"no transform from 'optical' to '{world}'" in rig.inputs.missing()

    tf = graph.node.create_publisher(TFMessage, "/tf", 10)
    graph.until(tf.get_subscription_count)
    first, second = (
        tf_message(Header(stamp=Time(sec=x), frame_id=world), "optical", make_pose(None, [x, 0, 0]))
        for x in (1, 2)
    )
    tf.publish(TFMessage(transforms=first.transforms + second.transforms))
    capture = rig.take()
    assert capture.header == Header(stamp=Time(sec=2), frame_id=world)
    assert capture.world_from_mount[0, 3] == pytest.approx(2)
    assert rig.inputs.missing() == ""


def test_what_is_missing_is_named(graph):
    rig = Rig(graph, topics=(DEPTH, INFO))
    rig.send(1, DEPTH)
    graph.until(lambda: rig.node.count_publishers(INFO))
    assert rig.inputs.missing() == (
        f"nothing publishes {graph.namespace}/{LABELS} (with no segmenter, set masks to none); "
        f"no message on {graph.namespace}/{INFO} yet"
    )


def test_stamps_that_never_agree_are_reported(graph):
    rig = Rig(graph)
    rig.send(1, INFO, DEPTH)
    rig.send(3, LABELS)
    graph.until(lambda: "differ by +2.000 s" in rig.inputs.missing())
    assert rig.inputs.take() is None


def test_names_come_from_the_parameter_or_label_info_and_never_from_the_library(graph):
    plain = Rig(graph)
    plain.send(1)
    assert plain.take().label_names == {}
    assert "no class" in plain.inputs.awaited.source

    publisher = graph.node.create_publisher(LabelInfo, "segmentation/label_info", LATCHED)
    graph.until(lambda: "label_info" in plain.inputs.awaited.source)
    plain.send(2)
    assert plain.inputs.take() is None  # rather than answer with no names
    assert "segmentation/label_info" in plain.inputs.missing()

    publisher.publish(label_info_message(Header(), FRAME.label_names))
    plain.inputs.follow()
    assert plain.take().label_names == {0: "025_mug"}
    named = Rig(graph, **{"labels.names": ["", "", "bowl"]})
    named.send(3)
    assert named.take().label_names == {2: "bowl"}


def test_with_no_masks_depth_alone_is_a_frame_and_no_mask_is_read(graph):
    rig = Rig(graph, topics=(DEPTH, INFO), masks="none")
    rig.send(1)
    frame = rig.take().frame(rig.config)
    assert (frame.has_labels, frame.instances, rig.inputs.missing()) == (False, None, "")
    assert rig.node.count_subscribers(f"{graph.namespace}/{LABELS}") == 0


def test_a_segmenter_that_dies_stops_the_frames_and_another_does_not_stand_in(graph):
    rig = Rig(graph, topics=(DEPTH, INFO, LABELS, INSTANCES), masks="instances")
    rig.send(1, INFO, DEPTH, LABELS, INSTANCES)
    frame = rig.take().frame(rig.config)
    assert np.array_equal(frame.instances, np.tri(6, 8))
    assert np.array_equal(frame.labels, FRAME.labels)
    assert frame.instance_names == {}
    graph.node.destroy_publisher(rig.publishers.pop(INSTANCES))
    graph.until(lambda: not rig.inputs.awaited.image_topic.publishers())
    rig.send(2)
    assert rig.inputs.take() is None


def test_the_other_kind_of_mask_is_pointed_out(graph):
    rig = Rig(graph, topics=(DEPTH, INFO, INSTANCES))
    rig.send(1)
    assert rig.inputs.missing().endswith(f"{INSTANCES} is published, but masks is classes")
    assert "none" not in rig.inputs.missing()


@pytest.mark.parametrize("is_latched", [False, True])
def test_instances_are_named_by_the_message_of_their_stamp_or_a_lone_latched_one(graph, is_latched):
    names = graph.node.create_publisher(
        LabelInfo, "instances/label_info", LATCHED if is_latched else 10
    )
    rig = Rig(graph, topics=(DEPTH, INFO, INSTANCES), masks="instances")
    graph.until(names.get_subscription_count)

    def name(second, text):
        named = [VisionClass(class_id=1, class_name=text)]
        names.publish(LabelInfo(header=Header(stamp=Time(sec=second)), class_map=named))

    name(1, "mug")
    rig.send(1)
    assert rig.take().instance_names == {1: "mug"}
    rig.send(2)
    if not is_latched:
        assert rig.inputs.take() is None
        name(2, "bowl")
    assert rig.take().instance_names == {1: "mug" if is_latched else "bowl"}


def test_colour_is_evidence_if_it_has_come_with_the_depths_stamp(graph):
    rig = Rig(graph, topics=(DEPTH, INFO, COLOR), masks="none")
    rig.send(1, INFO, COLOR, DEPTH)
    assert np.array_equal(rig.take().frame(rig.config).color, np.full((6, 8, 3), 7))
    rig.send(2, DEPTH)
    assert rig.take().frame(rig.config).color is None


def test_a_frame_with_its_colour_wins_over_one_just_after_it(graph):
    rig = Rig(graph, topics=(DEPTH, INFO, COLOR), masks="none")
    rig.send(1, INFO, DEPTH, COLOR)
    rig.send(1, DEPTH, nanosec=33_000_000)
    assert rig.take().header.stamp == Time(sec=1)
    rig.send(2, DEPTH, COLOR)
    rig.send(3, DEPTH)
    assert rig.take().header.stamp == Time(sec=3)


def test_a_compressed_depth_topic_is_followed(graph, request):
    rig = Rig(graph, topics=(LABELS, INFO))
    context = rclpy.Context()  # within one, a topic has only one type
    context.init()
    request.addfinalizer(context.shutdown)
    camera = rclpy.create_node("camera", namespace=graph.namespace, context=context)
    request.addfinalizer(camera.destroy_node)
    publisher = camera.create_publisher(CompressedImage, DEPTH, 10)
    graph.until(lambda: rig._connected() and publisher.get_subscription_count())
    content = io.BytesIO()
    Picture.fromarray(np.full((6, 8), 750, np.uint16)).save(content, "PNG")
    header = Header(stamp=Time(sec=1), frame_id="camera")
    data = array("B", bytes(12) + content.getvalue())
    publisher.publish(CompressedImage(header=header, format="16UC1; compressedDepth", data=data))
    rig.send(1)
    assert np.array_equal(rig.take().frame(rig.config).depth, FRAME.depth)


def test_a_frame_waits_for_the_robot_mask_once_it_has_a_publisher(graph):
    rig = Rig(graph)
    publisher = graph.node.create_publisher(Image, "robot_mask/image", 10)
    graph.until(lambda: rig._connected() and publisher.get_subscription_count())
    rig.send(1)
    graph.until(lambda: not rig.inputs.take() and "robot_mask" in rig.inputs.missing())
    publisher.publish(image_message(Header(stamp=Time(sec=1)), 255 * np.tri(6, 8), "mono8"))
    assert np.array_equal(rig.take().frame(rig.config).robot, np.tri(6, 8))


@pytest.mark.parametrize(("name", "forward"), [("camera_link", 0), ("camera_optical_frame", 2)])
def test_a_frame_that_is_not_optical_looks_along_its_x(graph, name, forward):
    rig = Rig(graph, **{"camera.axes": "by_name"})
    rig.send(1, frame_id=name)
    assert rig.take().mount_from_camera(rig.config.camera)[forward, 2] == 1
