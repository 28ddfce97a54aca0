"""The topics of one kind of mask: its images, and the names of their ids."""

from collections.abc import Callable, Mapping

from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import LabelInfo

from hidden_support_ros.inputs.capture import names_in
from hidden_support_ros.inputs.pairing import Recent, seconds_of
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.topics import Topic


class MaskTopics:
    """With no publisher of names, ids are masks of no class."""

    folder: str

    def __init__(
        self,
        node: Node,
        config: NodeConfig,
        on_image: Callable[["MaskTopics", Image], None],
        on_names: Callable[[], None],
    ) -> None:
        self._config, self._on_names = config, on_names
        self.image_topic = Topic(node, Image, f"{self.folder}/image", lambda m: on_image(self, m))
        self.names_topic = Topic(node, LabelInfo, f"{self.folder}/label_info", self._receive)
        self._last: LabelInfo | None = None
        self.forget()

    def forget(self) -> None:
        self.images: Recent[Image] = Recent(self._config.sync.max_delay)
        self._namings: Recent[LabelInfo] = Recent(self._config.sync.max_delay)

    def names(self, image: Image) -> Mapping[int, str] | None:
        """By id, or None while they are on their way."""
        if self._last is None:
            return None if self.names_topic.publishers() else {}
        return names_in(self._last)

    @property
    def source(self) -> str:
        is_named = self._last is not None or self.names_topic.publishers()
        return self.names_topic.name if is_named else "nowhere, so the masks have no class"

    def _receive(self, naming: LabelInfo) -> None:
        self._last = naming
        self._namings.add(seconds_of(naming.header.stamp), naming)
        self._on_names()


class ClassTopics(MaskTopics):
    """The latest names hold for every image."""

    folder = "segmentation"

    def names(self, image: Image) -> Mapping[int, str] | None:
        return self._config.labels.by_id or super().names(image)

    @property
    def source(self) -> str:
        return "labels.names" if self._config.labels.by_id else super().source


class InstanceTopics(MaskTopics):
    """A segmenter numbers instances anew in each image, so only a lone latched naming lasts."""

    folder = "instances"

    def names(self, image: Image) -> Mapping[int, str] | None:
        if self._last is None or (
            self.names_topic.is_latched and self.names_topic.meter.count == 1
        ):
            return super().names(image)
        naming = self._namings.at(seconds_of(image.header.stamp), self._config.sync.tolerance)
        return None if naming is None else names_in(naming)
