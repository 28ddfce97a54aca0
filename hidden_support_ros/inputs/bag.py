"""The frames of a ROS 2 bag, MCAP or SQLite, paired and decoded as the node does it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.capture import Capture, names_in
from hidden_support_ros.inputs.config import RecordingConfig, TopicsConfig
from hidden_support_ros.inputs.pairing import Pairing, Recent, seconds_of
from hidden_support_ros.inputs.transform_tree import TransformTree

_IMAGES = ("Image", "CompressedImage")
# For each of `TopicsConfig`: its types, a pattern for its name, and whether it must be there.
_ROLES = {
    "depth": (_IMAGES, r"^(?!.*(seg|label|mask)).*depth", True),
    "segmentation": (_IMAGES, r"^(?!.*robot_mask).*(seg|label|mask)", True),
    "robot_mask": (_IMAGES, r"robot_mask", False),
    "camera_info": (("CameraInfo",), r"", True),
    "label_info": (("LabelInfo",), r"", False),
}
# Bags from before Iron hold no definitions, and rosbags does not know these.
_VISION_MESSAGES = {
    "VisionClass": "uint16 class_id\nstring class_name",
    "LabelInfo": "std_msgs/Header header\nVisionClass[] class_map\nfloat32 threshold",
}


def bag_frames(
    path: Path, config: RecordingConfig, classes: Sequence[str]
) -> Iterator[tuple[str, Callable[[], Frame]]]:
    """Each is named by its number. Only the last `sync.max_delay` of images is held in memory."""
    # Its storage plugins fail on a broken file with whatever error they meet first.
    with reading(path, Exception), AnyReader([path], default_typestore=_types()) as reader:
        topics = _find_topics(reader, config.topics)
        names = config.labels.by_id or next(
            (names_in(message) for _, message in _messages(reader, topics.label_info)),
            dict(enumerate(classes, start=1)),
        )
        tree = None
        if config.world_frame:
            tree = TransformTree(_transforms(reader, "tf"), _transforms(reader, "tf_static"))
        number = -1
        for number, moment in enumerate(_moments(reader, topics, config)):
            yield f"{number:06d}", partial(_frame, path, *moment, names, tree, config)
        if number < 0:
            others = " and ".join(filter(None, [topics.segmentation, topics.robot_mask]))
            raise InputError(f"no stamp on {topics.depth} is within sync.tolerance of {others}")


def _frame(
    path: Path,
    depth: Message,
    labels: Message,
    info: Message,
    robot: Message | None,
    names: dict[int, str],
    tree: TransformTree | None,
    config: RecordingConfig,
) -> Frame:
    stamp, mount = seconds_of(depth.header.stamp), config.camera.frame or depth.header.frame_id
    with reading(Path(f"{path} at {stamp:.3f} s")):
        pose = tree.lookup(config.world_frame, mount, stamp) if tree else None
        return Capture(depth.header, 0.0, depth, labels, info, names, pose, robot=robot).frame(
            config
        )


def _moments(
    reader: AnyReader, topics: TopicsConfig, config: RecordingConfig
) -> Iterator[tuple[Message, Message, Message, Message | None]]:
    """Depth, labels, CameraInfo and the robot's mask."""
    sync, (_, info) = config.sync, next(_messages(reader, topics.camera_info))
    pairing: Pairing[Message, Message] = Pairing(sync.tolerance, sync.max_delay)
    robots: Recent[Message] = Recent(sync.max_delay)
    add = {
        topics.depth: pairing.add_depth,
        topics.segmentation: pairing.add_labels,
        topics.robot_mask: robots.add,
    }
    for topic, message in _messages(reader, topics.camera_info, *add):
        if topic == topics.camera_info:
            info = message
            continue
        add[topic](seconds_of(message.header.stamp), message)
        for stamp, (depth, labels) in reversed(pairing.pairs.newest_first()):
            if (robot := robots.at(stamp, sync.tolerance)) is not None or not topics.robot_mask:
                pairing.pairs.drop_through(stamp)
                yield depth, labels, info, robot


def _messages(reader: AnyReader, *topics: str) -> Iterator[tuple[str, Message]]:
    if connections := [entry for entry in reader.connections if entry.topic in topics]:
        for connection, _, data in reader.messages(connections):
            yield connection.topic, reader.deserialize(data, connection.msgtype)


def _transforms(reader: AnyReader, name: str) -> list[Message]:
    topics = [topic for topic in reader.topics if topic.rpartition("/")[2] == name]
    return [entry for _, message in _messages(reader, *topics) for entry in message.transforms]


def _find_topics(reader: AnyReader, given: TopicsConfig) -> TopicsConfig:
    kinds = {c.topic: c.msgtype.rpartition("/")[2] for c in reader.connections if c.msgcount}
    found: dict[str, str] = {}
    for role, (types, pattern, is_needed) in _ROLES.items():
        typed = [topic for topic, kind in kinds.items() if kind in types]
        if wanted := getattr(given, role):
            matches = [topic for topic in typed if topic.lstrip("/") == wanted.lstrip("/")]
        else:
            matches = [topic for topic in typed if re.search(pattern, topic)]
        if role == "camera_info":
            beside = [t for t in matches if found["depth"].startswith(t.rpartition("/")[0] + "/")]
            matches = sorted(beside, key=len)[-1:] or matches
        if len(matches) > 1 or not (matches or not (is_needed or wanted)):
            flag, choices = role.replace("_", "-"), ", ".join(matches or typed)
            cause = f"pass --topics.{flag} with one of {choices}" if choices else "record one"
            raise InputError(f"it has {len(matches) or 'no'} {wanted or role} topics; {cause}")
        found[role] = matches[0] if matches else ""
    return TopicsConfig(**found)


def _types() -> Typestore:
    types = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in _VISION_MESSAGES.items():
        types.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    return types
