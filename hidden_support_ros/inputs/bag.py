"""The frames of a ROS 2 bag, MCAP or SQLite, paired and decoded as the node does it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.bag_files import Bag
from hidden_support_ros.inputs.bag_topics import find_topics
from hidden_support_ros.inputs.capture import Capture, names_in
from hidden_support_ros.inputs.config import RecordingConfig, SyncConfig, TopicsConfig
from hidden_support_ros.inputs.pairing import MAX_ITEMS, Pairing, Recent, seconds_of
from hidden_support_ros.inputs.transform_tree import TransformTree

_Moment = dict[str, Message]  # by topic


def bag_frames(path: Path, config: RecordingConfig) -> Iterator[tuple[str, Callable[[], Frame]]]:
    """Each is named by its number. A bag that is cut short is refused after its whole frames."""
    with reading(path, Exception), ExitStack() as stack:
        bag = Bag(path, stack)
        count, cut = 0, ", ".join(file.name for file in bag.cut)
        damage = f"a damaged bag: {cut} is cut short"
        try:
            for count, read in enumerate(_frames(path, bag, config), start=1):
                yield f"{count - 1:06d}", read
        except InputError as error:
            if cut:
                raise InputError(f"{damage}, and in the rest: {error}") from error
            raise
        if cut:
            raise InputError(f"{damage}; its whole frames end with {count - 1:06d}")


def _frames(path: Path, bag: Bag, config: RecordingConfig) -> Iterator[Callable[[], Frame]]:
    """Only the last `sync.max_delay` of images is held in memory."""
    topics = find_topics(bag, config)
    names = config.labels.by_id or next(
        (names_in(message) for _, message in bag.messages(topics.label_info)), {}
    )
    # A segmenter numbers its instances anew in each frame, so only a lone message holds for all.
    namings = [names_in(message) for _, message in islice(bag.messages(topics.instance_info), 2)]
    lasting = namings[0] if len(namings) == 1 else {}
    tree = None
    if config.world_frame:
        tree = TransformTree(_transforms(bag, "tf"), _transforms(bag, "tf_static"))
    awaited = [t for t in (topics.segmentation, topics.instances, topics.robot_mask) if t]
    optional = [t for t in (topics.color, topics.instance_info if len(namings) > 1 else "") if t]
    moment = None
    for moment in _moments(bag, topics, awaited, optional, config.sync):
        depth, naming = moment[topics.depth], moment.get(topics.instance_info)
        capture = Capture(
            depth.header,
            0.0,
            depth,
            moment.get(topics.segmentation),
            moment[topics.camera_info],
            names,
            color=moment.get(topics.color),
            robot=moment.get(topics.robot_mask),
            instances=moment.get(topics.instances),
            instance_names=lasting if naming is None else names_in(naming),
        )
        yield partial(_frame, path, capture, tree, config)
    if moment is None:
        others = " and ".join(awaited)
        raise InputError(f"no stamp on {topics.depth} is within sync.tolerance of {others}")


def _frame(
    path: Path, capture: Capture, tree: TransformTree | None, config: RecordingConfig
) -> Frame:
    stamp, mount = seconds_of(capture.header.stamp), config.camera.frame or capture.header.frame_id
    with reading(Path(f"{path} at {stamp:.3f} s")):
        pose = tree.lookup(config.world_frame, mount, stamp) if tree else None
        return replace(capture, world_from_mount=pose).frame(config)


def _moments(
    bag: Bag, topics: TopicsConfig, awaited: list[str], optional: list[str], sync: SyncConfig
) -> Iterator[_Moment]:
    """Each depth image with all the awaited messages of its stamp, and any optional ones."""
    _, info = next(bag.messages(topics.camera_info))
    pairing: Pairing[Message, Message] = Pairing(sync.tolerance, sync.max_delay, bool(awaited))
    recent: dict[str, Recent[Message]] = {t: Recent(sync.max_delay) for t in awaited[1:] + optional}
    add: dict[str, Callable[[float, Message], None]] = {t: recent[t].add for t in recent}
    add |= {topics.depth: pairing.add_depth, **dict.fromkeys(awaited[:1], pairing.add_labels)}
    waiting: deque[tuple[float, _Moment]] = deque()  # only for optional messages

    def found_at(stamp: float) -> _Moment:
        found = {topic: stream.at(stamp, sync.tolerance) for topic, stream in recent.items()}
        return {topic: message for topic, message in found.items() if message is not None}

    for topic, message in bag.messages(topics.camera_info, *add):
        if topic == topics.camera_info:
            info = message
            continue
        add[topic](now := seconds_of(message.header.stamp), message)
        for stamp, (depth, mask) in reversed(pairing.pairs.newest_first()):
            moment = found_at(stamp) | dict.fromkeys(awaited[:1], mask)
            if moment.keys() >= set(awaited):
                pairing.pairs.drop_through(stamp)
                waiting.append((stamp, moment | {topics.depth: depth, topics.camera_info: info}))
        for stamp, moment in waiting:
            if topic in optional and abs(now - stamp) <= sync.tolerance:
                moment[topic] = found_at(stamp)[topic]
        while waiting:
            stamp, moment = waiting[0]
            is_overdue = abs(now - stamp) > sync.max_delay or len(waiting) > MAX_ITEMS
            if not (is_overdue or moment.keys() >= set(optional)):
                break
            yield waiting.popleft()[1]
    yield from (moment for _, moment in waiting)


def _transforms(bag: Bag, name: str) -> list[Message]:
    topics = [topic for topic in bag.kinds if topic.rpartition("/")[2] == name]
    return [entry for _, message in bag.messages(*topics) for entry in message.transforms]
