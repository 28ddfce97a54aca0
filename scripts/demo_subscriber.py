"""The consumer of scripts/demo: print the first answer that arrives, and draw it."""

import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from moveit_msgs.msg import PlanningScene
from PIL import Image as Picture
from std_msgs.msg import String
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from hidden_support_ros import Scene
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture import draw_picture
from hidden_support_ros.simulation.demo import demo_view

PATIENCE = 600  # seconds; the first start compiles kernels
TOPICS = {
    "/imagine/scene": String,
    "/imagine/objects": Detection3DArray,
    "/imagine/hidden_objects": Detection3DArray,
    "/imagine/markers": MarkerArray,
    "/planning_scene": PlanningScene,
}


def receive() -> dict[str, object]:
    """One message from each topic. Meanwhile, pass on why the node is not answering."""
    received: dict[str, object] = {}
    reports: Counter[str] = Counter()

    def relay(diagnostics: DiagnosticArray) -> None:
        status = diagnostics.status[0]
        if status.level == DiagnosticStatus.ERROR:
            sys.exit(f"{status.name}: {status.message}")
        reports[status.message] += 1
        if status.level == DiagnosticStatus.WARN and reports[status.message] == 5:  # it persists
            print(f"{status.name}: {status.message}", flush=True)

    rclpy.init()
    node = rclpy.create_node("demo_subscriber")
    node.create_subscription(DiagnosticArray, "/diagnostics", relay, 1)
    for topic, kind in TOPICS.items():
        node.create_subscription(kind, topic, partial(received.setdefault, topic), 1)
    deadline = time.monotonic() + PATIENCE
    while missing := TOPICS.keys() - received.keys():
        if time.monotonic() > deadline:
            sys.exit(f"nothing arrived on {', '.join(missing)}")
        rclpy.spin_once(node, timeout_sec=1)
    node.destroy_node()
    rclpy.shutdown()
    return received


def main(picture: Path) -> None:
    received = receive()
    library = Library.load()
    scene = Scene.from_json(received["/imagine/scene"].data)
    counts = {
        "/imagine/objects": f"{len(received['/imagine/objects'].detections)} detections",
        "/imagine/hidden_objects": f"{len(received['/imagine/hidden_objects'].detections)} of them",
        "/imagine/markers": f"{len(received['/imagine/markers'].markers)} markers",
        "/planning_scene": f"{len(received['/planning_scene'].world.collision_objects)} obstacles",
        "/imagine/scene": f"answered in {scene.timing_ms['total']:.0f} ms",
    }
    print(
        "\nReceived over DDS:", *(f"  {topic:26}{text}" for topic, text in counts.items()), sep="\n"
    )

    print(f"\n  {'id':22}{'kind':9}{'class':22}{'probability':13}centre on the table (m)")
    for item in scene.moved(invert(scene.world_from_table)).objects:
        x, y, z = item.body(library).centre
        print(
            f"  {item.id:22}{item.kind:9}{item.class_name:22}{item.probability:<13.2f}"
            f"{x:6.3f} {y:6.3f} {z:6.3f}"
        )

    picture.parent.mkdir(parents=True, exist_ok=True)
    Picture.fromarray(draw_picture(demo_view(library).frame, scene, library)).save(picture)
    print(f"\nPicture: {picture}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
