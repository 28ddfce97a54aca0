"""The active node's loop with a real pipeline, through the faults that a robot has."""

import json
from dataclasses import replace

import pytest
import rclpy.time
from builtin_interfaces.msg import Time
from rclpy.parameter import Parameter
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from hidden_support_ros import Config, InputError
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.loop import AnswerLoop
from hidden_support_ros.ros.move_group import MoveGroup
from hidden_support_ros.ros.planning_scene import PlanningSceneKeeper
from hidden_support_ros.ros.scene_reader import SceneReader
from hidden_support_ros.ros.simulated_camera import stream_messages, tf_message
from hidden_support_ros.ros.transforms import Transforms
from hidden_support_ros.scene import Notice
from hidden_support_ros.simulation.still_life import photograph

DEPTH, LABELS, INFO = "depth/image", "segmentation/image", "depth/camera_info"


class Cell:
    def __init__(self, graph, library, mug, **settings):
        self.graph, self.node = graph, graph.add_node("imagine")
        self.frames = {
            "mug": photograph([mug], library).frame,
            "bare": photograph([], library).frame,
        }
        names = ["", *library.names]
        usual = {"sync.max_delay": 2.0, "max_rate": 100.0, "labels.names": names}
        config = NodeConfig.from_flat(usual | settings)
        self.pipeline, transforms = Pipeline(Config(method="visible")), Transforms(self.node)
        self.pipeline.warm_up()
        parts = (self.node, config.planning_scene, library, MoveGroup(self.node), transforms)
        reader = SceneReader(*parts, PlanningSceneKeeper(*parts))
        self.offers = []
        self.loop = AnswerLoop(
            self.node, config, self.pipeline, transforms, reader, self.offers.append
        )
        self.scenes = graph.record(String, "imagine/scene")
        self.publishers = {
            topic: graph.node.create_publisher(type(message), topic, 10)
            for topic, message in stream_messages(Header(), self.frames["mug"]).items()
        }
        self.tf = graph.node.create_publisher(TFMessage, "/tf", 10)
        senders = [self.tf, *self.publishers.values()]
        graph.until(lambda: all(sender.get_subscription_count() for sender in senders))
        graph.until(lambda: self.node.count_subscribers(f"{graph.namespace}/imagine/scene"))

    def send(self, second, *topics, shows="mug"):
        header = Header(stamp=Time(sec=second), frame_id="camera")
        for topic in topics:
            self.publishers[topic].publish(stream_messages(header, self.frames[shows])[topic])

    def locate(self, second):
        world = Header(stamp=Time(sec=second), frame_id="world")
        self.tf.publish(tf_message(world, "camera", self.frames["mug"].world_from_camera))

    def ids_at(self, second):
        def answered():
            documents = (json.loads(message.data) for message in self.scenes)
            return [document for document in documents if document["stamp"]["sec"] == second]

        return [item["id"] for item in self.graph.until(answered)[-1]["objects"]]

    def film(self, second, shows="mug"):
        self.scenes.clear()
        self.send(second, INFO, DEPTH, LABELS, shows=shows)
        # A real tf tree repeats itself, and a jump back in time empties the buffer.
        timer = self.graph.node.create_timer(0.05, lambda: self.locate(second))
        ids = self.ids_at(second)
        self.graph.node.destroy_timer(timer)
        return ids

    def ask(self):
        """A task that gives the answer, or the refusal's text."""

        async def outcome():
            try:
                return await self.loop.next_answer()
            except InputError as error:
                return str(error)

        task = self.graph.executor.create_task(outcome)
        self.graph.until(lambda: self.loop._requests or task.done())
        return task

    def reaches(self, state):
        self.graph.until(lambda: self.loop.status().values["state"] == state)
        return self.loop.status()


@pytest.fixture
def cell(graph, library, demo, request):
    cell = Cell(graph, library, demo.bodies[5], **getattr(request, "param", {}))
    yield cell
    cell.loop.close()


def test_empty_stale_and_failed_are_told_apart_and_each_passes(cell):
    assert cell.reaches("waiting").level == "WARN"
    assert cell.film(10, "bare") == []
    assert cell.reaches("empty").level == "OK"
    assert cell.film(11) == ["mug_1"]
    assert "old" in cell.reaches("stale").message
    assert cell.film(20) == ["mug_1"]
    assert cell.reaches("answering").level == "OK"

    cell.frames["bare"].depth[:] = 0
    cell.locate(21)
    cell.send(21, DEPTH, LABELS, shows="bare")
    assert cell.reaches("failed").level == "ERROR"
    assert cell.film(22) == ["mug_1"]


def test_a_late_segmentation_and_a_late_transform_are_waited_for(cell):
    cell.send(10, INFO, DEPTH)
    cell.send(11, DEPTH)
    cell.send(10, LABELS)
    cell.graph.until(lambda: "no transform" in cell.loop.status().message)
    cell.locate(10)
    assert cell.ids_at(10) == ["mug_1"]


def test_a_bag_that_loops_starts_with_a_clear_memory(cell):
    shown = [(10, "mug"), (11, "bare"), (12, "mug"), (3, "mug")]
    assert [cell.film(*frame) for frame in shown] == [["mug_1"], [], ["mug_2"], ["mug_3"]]


@pytest.mark.parametrize("cell", [{"request_timeout": 1.0}], indirect=True)
def test_a_lagging_camera_is_drawn_but_never_relied_on(cell):
    cell.node.set_parameters([Parameter("use_sim_time", value=True)])
    cell.node.get_clock().set_ros_time_override(rclpy.time.Time(seconds=100))
    assert cell.film(93) == ["mug_1"]
    request = cell.ask()
    cell.film(94)
    assert "arrives 6.0 s after its stamp" in cell.graph.finish(request)
    status = cell.reaches("stale")
    assert int(status.values["latency (ms)"]) >= 6000
    assert "camera_clock" in status.message
    assert cell.offers == []
    cell.film(100)
    assert cell.reaches("answering").level == "OK"
    assert len(cell.offers) == 1


@pytest.mark.parametrize("cell", [{"request_timeout": 3.0}], indirect=True)
def test_a_frozen_camera_fails_a_request_even_if_its_clock_is_unknown(cell):
    request = cell.ask()
    cell.graph.node.create_timer(0.2, lambda: cell.send(10, INFO, DEPTH, LABELS))
    cell.graph.node.create_timer(0.05, lambda: cell.locate(10))
    assert "frozen" in cell.graph.finish(request)
    assert cell.ids_at(10) == ["mug_1"]
    assert "frozen" in cell.reaches("stale").message


def test_warnings_are_told_and_an_empty_answer_with_one_is_not_relied_on(cell, monkeypatch):
    cell.film(10)
    imagine, doubts = cell.pipeline.imagine, (Notice("no_labels", "the mask is blank"),)
    lacking = {"warnings": doubts, "world_from_table": None, "pick_order": ()}
    monkeypatch.setattr(cell.pipeline, "imagine", lambda *a: replace(imagine(*a), **lacking))

    request = cell.ask()
    assert cell.film(11) == ["mug_1"]
    assert "warning no_labels: the mask is blank" in cell.graph.finish(request).summary
    status = cell.reaches("incomplete")
    assert (status.level, status.values["warnings"]) == ("WARN", "no_labels")
    assert "the mask is blank" in status.message

    request, offered = cell.ask(), len(cell.offers)
    assert cell.film(12, "bare") == []
    assert "the mask is blank; the planning scene is left alone" in cell.graph.finish(request)
    assert cell.reaches("inconclusive").level == "WARN"
    assert len(cell.offers) == offered

    [mug] = cell.offers[-1].scene.objects
    lacking["objects"] = (replace(mug, kind="hidden", origin="remembered"),)
    request = cell.ask()
    assert cell.film(13) == ["mug_1"]
    assert "left alone" in cell.graph.finish(request)
    assert len(cell.offers) == offered
