"""A subscription that follows its publishers' quality of service, and their compression."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# The module that defines SubscriptionEventCallbacks has another name in Humble than in Jazzy.
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from hidden_support_ros.ros.health import Meter

QUEUE_DEPTH = 5


class Topic:
    """A best-effort reader loses most large images; a reliable one misses a best-effort camera."""

    def __init__(self, node: Node, kind: type, name: str, callback: Callable[[Any], None]) -> None:
        self._node, self._kind, self._name, self._callback = node, kind, name, callback
        self._kinds = (Image, CompressedImage) if kind is Image else (kind,)
        self._subscription: Subscription | None = None
        self._qos = QoSProfile(depth=QUEUE_DEPTH)
        self.name = node.resolve_topic_name(name)
        self.meter = Meter()

    def publishers(self) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self._name))

    @property
    def is_latched(self) -> bool:
        return bool(self._qos.durability == DurabilityPolicy.TRANSIENT_LOCAL)

    def follow(self) -> None:
        """Subscribe, or subscribe anew, with the strongest service that all publishers offer."""
        if publishers := self.publishers():
            offers = [publisher.qos_profile for publisher in publishers]
            sent = {publisher.topic_type.rpartition("/")[2] for publisher in publishers}
            kind = next((kind for kind in self._kinds if kind.__name__ in sent), self._kind)
            qos = QoSProfile(depth=QUEUE_DEPTH)
            if any(offer.reliability != ReliabilityPolicy.RELIABLE for offer in offers):
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            if (qos, kind) != (self._qos, self._kind):
                self._qos, self._kind = qos, kind
                self.close()
        if self._subscription is None:
            # A mismatch lasts only until the next call, so rclpy need not warn of it.
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            self._subscription = self._node.create_subscription(
                self._kind, self._name, self._receive, self._qos, event_callbacks=quiet
            )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def silence(self, patience: float) -> str:
        """Why nothing has arrived for `patience` seconds, or nothing if something has."""
        if self.meter.idle() <= patience:
            return ""
        kinds = {publisher.topic_type for publisher in self.publishers()}
        if not kinds:
            return f"nothing publishes {self.name}"
        if not any(kind.endswith(f"/{self._kind.__name__}") for kind in kinds):
            return f"{self.name} is a {kinds.pop()}, not a {self._kind.__name__}"
        since = f"for {self.meter.idle():.0f} s" if self.meter.count else "yet"
        return f"no message on {self.name} {since}"

    def _receive(self, message: Any) -> None:
        self.meter.tick()
        self._callback(message)
