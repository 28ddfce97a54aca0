"""The frames of a ROS 2 bag, MCAP or SQLite, paired and decoded as the node does it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.bag_files import Bag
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


def bag_frames(
    path: Path, config: RecordingConfig, classes: Sequence[str]
) -> Iterator[tuple[str, Callable[[], Frame]]]:
    """Each is named by its number. A bag that is cut short is refused after its whole frames."""
    with reading(path, Exception), ExitStack() as stack:
        bag = Bag(path, stack)
        count, cut = 0, ", ".join(file.name for file in bag.cut)
        damage = f"a damaged bag: {cut} is cut short"
        try:
            for count, read in enumerate(_frames(path, bag, config, classes), start=1):
                yield f"{count - 1:06d}", read
        except InputError as error:
            if cut:
                raise InputError(f"{damage}, and in the rest: {error}") from error
            raise
        if cut:
            raise InputError(f"{damage}; its whole frames end with {count - 1:06d}")


def _frames(
    path: Path, bag: Bag, config: RecordingConfig, classes: Sequence[str]
) -> Iterator[Callable[[], Frame]]:
    """Only the last `sync.max_delay` of images is held in memory."""
    topics = _find_topics(bag, config.topics)
    names = config.labels.by_id or next(
        (names_in(message) for _, message in bag.messages(topics.label_info)),
        dict(enumerate(classes, start=1)),
    )
    tree = None
    if config.world_frame:
        tree = TransformTree(_transforms(bag, "tf"), _transforms(bag, "tf_static"))
    moment = None
    for moment in _moments(bag, topics, config):
        yield partial(_frame, path, *moment, names, tree, config)
    if moment is None:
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
    bag: Bag, topics: TopicsConfig, config: RecordingConfig
) -> Iterator[tuple[Message, Message, Message, Message | None]]:
    """Depth, labels, CameraInfo and the robot's mask."""
    sync, (_, info) = config.sync, next(bag.messages(topics.camera_info))
    pairing: Pairing[Message, Message] = Pairing(sync.tolerance, sync.max_delay)
    robots: Recent[Message] = Recent(sync.max_delay)
    add = {
        topics.depth: pairing.add_depth,
        topics.segmentation: pairing.add_labels,
        topics.robot_mask: robots.add,
    }
    for topic, message in bag.messages(topics.camera_info, *add):
        if topic == topics.camera_info:
            info = message
            continue
        add[topic](seconds_of(message.header.stamp), message)
        for stamp, (depth, labels) in reversed(pairing.pairs.newest_first()):
            if (robot := robots.at(stamp, sync.tolerance)) is not None or not topics.robot_mask:
                pairing.pairs.drop_through(stamp)
                yield depth, labels, info, robot


def _transforms(bag: Bag, name: str) -> list[Message]:
    topics = [topic for topic in bag.kinds if topic.rpartition("/")[2] == name]
    return [entry for _, message in bag.messages(*topics) for entry in message.transforms]


def _find_topics(bag: Bag, given: TopicsConfig) -> TopicsConfig:
    kinds = {topic: kind.rpartition("/")[2] for topic, kind in bag.kinds.items()}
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
