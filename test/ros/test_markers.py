"""What RViz is told to draw, and what a hidden box becomes in each message."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from hidden_support_ros import Scene, SceneObject
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.ros.detections import detections_message, symmetries_message
from hidden_support_ros.ros.labels import Label, Rank, lay_out
from hidden_support_ros.ros.markers import Markers
from hidden_support_ros.ros.messages import pose_of
from hidden_support_ros.scene import NextView

HEADER = Header(frame_id="world")


def box(name, kind, place, size):
    return SceneObject(name, kind, "unknown", make_pose(translation=place), 0.8, size=size)


@pytest.fixture
def scene():
    """A cover on a hidden post, and a flat parcel beside them."""
    post = replace(box("hidden_1", "hidden", (0, 0, 0.1), (0.05, 0.05, 0.2)), origin="imagined")
    cover = box("unknown_1", "unknown", (0, 0, 0.21), (0.3, 0.3, 0.02))
    cover = replace(cover, lift=np.array([0.6, 0, 0.8]), disturbs=0.1)
    flat = box("unknown_2", "unknown", (0.4, 0, 0.01), (0.1, 0.1, 0.02))
    view = NextView(make_pose(translation=[0, -0.6, 0.3]), 1.0)
    return Scene(np.eye(4), (post, cover, flat), np.eye(4), pick_order=(cover.id,), next_view=view)


def test_a_hidden_box_shows_through_its_cover_under_a_label_of_its_own(scene, library):
    drawn = {}
    for marker in Markers(library).message(HEADER, scene).markers:
        drawn.setdefault(marker.ns, []).append(marker)
    [post], (cover, flat) = drawn["hidden"], drawn["unknown"]
    assert (post.type, post.scale.z, post.color.a) == (Marker.CUBE, 0.2, 1)
    assert cover.color.a < 0.3 < flat.color.a

    texts = {m.text: m for own in drawn.values() for m in own if m.type == Marker.TEXT_VIEW_FACING}
    assert set(texts) == {"hidden_1  80%", "a box of 5 x 5 x 20 cm", "1  unknown_1", "unknown_2"}
    assert all(0 < text.scale.x < text.scale.z for text in texts.values())
    [lift], [camera] = drawn["lifts"], drawn["next_view"]
    assert [(p.x, p.z) for p in lift.points] == [(0, 0.21), pytest.approx((0.09, 0.33))]
    assert np.allclose(pose_of(camera.pose), scene.next_view.world_from_camera)


def test_a_hidden_box_is_a_detection_with_a_size_and_half_turns(scene, library):
    [post] = detections_message(HEADER, scene.hidden, library).detections
    assert (post.id, post.results[0].hypothesis.class_id) == ("hidden_1", "unknown")
    assert (post.bbox.size.z, post.bbox.center.position.z) == pytest.approx((0.2, 0.1))
    assert len(symmetries_message(HEADER, scene, library).detections[0].results) == 4


@given(st.lists(st.sampled_from(Rank), min_size=1, max_size=40), st.integers(0, 1000))
def test_labels_stand_over_the_heap_and_apart_from_each_other(ranks, seed):
    heap = np.random.default_rng(seed).uniform(0, 0.4, (len(ranks), 3))
    labels = [Label(point, ["mug_1"], rank) for point, rank in zip(heap, ranks, strict=True)]
    places = lay_out(labels, heap, np.eye(3))
    assert np.allclose([place.leader[-1] for place in places], heap)
    centres, height = np.vstack([place.lines for place in places]), min(p.height for p in places)
    assert centres[:, 2].min() >= heap[:, 2].max()
    gaps = np.abs(centres[:, None] - centres)[~np.eye(len(centres), dtype=bool)]
    assert ((gaps[:, 2] > height) | (gaps[:, 0] > 2.5 * height)).all()
