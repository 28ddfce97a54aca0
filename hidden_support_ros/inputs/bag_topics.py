"""Which of a bag's topics holds what."""

import re

from hidden_support_ros.errors import InputError
from hidden_support_ros.inputs.bag_files import Bag
from hidden_support_ros.inputs.capture import registered_color
from hidden_support_ros.inputs.config import RecordingConfig, TopicsConfig
from hidden_support_ros.inputs.images import depth_of

_IMAGES = ("Image", "CompressedImage")
# For each of `TopicsConfig`: its types, a pattern for its name, and whether it must be there.
_ROLES = {
    "depth": (_IMAGES, r"^(?!.*(seg|label|mask|instance)).*depth", True),
    "segmentation": (_IMAGES, r"^(?!.*(robot_mask|instance)).*(seg|label|mask)", True),
    "instances": (_IMAGES, r"instance", True),
    "robot_mask": (_IMAGES, r"robot_mask", False),
    "color": (_IMAGES, r"^(?!.*(seg|label|mask|instance|depth_to)).*(color|rgb)(?!.*depth)", False),
    "camera_info": (("CameraInfo",), r"", True),
    "label_info": (("LabelInfo",), r"^(?!.*instance)", False),
    "instance_info": (("LabelInfo",), r"instance", False),
}
_MASKS = {"classes": ("segmentation", "label_info"), "instances": ("instances", "instance_info")}


def find_topics(bag: Bag, config: RecordingConfig) -> TopicsConfig:
    """Those that are not used are left empty. Raises `InputError` that names the flag to pass."""
    kinds = {topic: kind.rpartition("/")[2] for topic, kind in bag.kinds.items()}
    found, unused = dict[str, str](), _unused_roles(config)
    for role, (types, pattern, is_needed) in _ROLES.items():
        if role in unused:
            continue
        typed = [topic for topic, kind in kinds.items() if kind in types]
        if wanted := getattr(config.topics, role):
            matches = [topic for topic in typed if topic.lstrip("/") == wanted.lstrip("/")]
        else:
            matches = [topic for topic in typed if re.search(pattern, topic)]
        if role == "camera_info":
            beside = [t for t in matches if found["depth"].startswith(t.rpartition("/")[0] + "/")]
            matches = sorted(beside, key=len)[-1:] or matches
        if role == "color":
            matches = _registered_color(bag, matches, found["depth"], config)
        if len(matches) > 1 or not (matches or not (is_needed or wanted)):
            flag, choices = role.replace("_", "-"), ", ".join(matches or typed)
            cause = f"pass --topics.{flag} with one of {choices}" if choices else "record one"
            if role in ("segmentation", "instances") and not matches:
                others = (kind for kind in (*_MASKS, "none") if kind != config.masks)
                cause += f", or --masks {' or '.join(others)}"
            raise InputError(f"it has {len(matches) or 'no'} {wanted or role} topics; {cause}")
        found[role] = matches[0] if matches else ""
    return TopicsConfig(**found)


def _unused_roles(config: RecordingConfig) -> list[str]:
    """The kind of mask that `masks` does not name is used too if its topic is given."""
    unused: list[str] = []
    for kind, (image, names) in _MASKS.items():
        is_given = bool(getattr(config.topics, image))
        if is_given and config.masks == "none":
            raise InputError(f"--topics.{image} needs --masks {kind}")
        if kind != config.masks and not is_given:
            unused += [image, names]
    return unused


def _registered_color(
    bag: Bag, topics: list[str], depth_topic: str, config: RecordingConfig
) -> list[str]:
    """The best one, if any: rectified as the depth is, and then raw, which has the shorter name."""
    for topic in sorted(topics, key=lambda t: (("rect" in t) != config.camera.rectified, len(t))):
        (_, depth), (_, color) = next(bag.messages(depth_topic)), next(bag.messages(topic))
        try:
            registered_color(color, depth, depth_of(depth).shape, config.camera)
        except InputError as error:
            if config.topics.color:
                raise InputError(f"{topic}: {error}") from error
        else:
            return [topic]
    return []
