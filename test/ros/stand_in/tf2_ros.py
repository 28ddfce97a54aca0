"""As much of tf2_ros as the node uses, for where ROS 2 comes from wheels that lack it.

It knows only direct parents, and takes the next sample instead of interpolating.
Like Humble's, its buffer does not notice jumps in time.
"""

from collections import defaultdict, deque

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from tf2_msgs.msg import TFMessage


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self.static = {}
        self.moving = defaultdict(lambda: deque(maxlen=200))

    def clear(self):
        self.moving.clear()

    def lookup_transform(self, target_frame, source_frame, time):
        edge = (target_frame, source_frame)
        if edge in self.static:
            return self.static[edge]
        samples = self.moving[edge]
        if not samples:
            raise TransformException("the frames are not connected")
        if not time.nanoseconds:
            return samples[-1]
        stamps = [Time.from_msg(sample.header.stamp) for sample in samples]
        if not stamps[0] <= time <= stamps[-1]:
            raise TransformException("Lookup would require extrapolation")
        return samples[sum(stamp < time for stamp in stamps)]


class TransformListener:
    def __init__(self, buffer, node):
        def receive(message):
            for sample in message.transforms:
                buffer.moving[sample.header.frame_id, sample.child_frame_id].append(sample)

        def receive_static(message):
            for sample in message.transforms:
                buffer.static[sample.header.frame_id, sample.child_frame_id] = sample

        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, "/tf", receive, 100)
        node.create_subscription(TFMessage, "/tf_static", receive_static, latched)
