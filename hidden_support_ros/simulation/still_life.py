"""Fixed arrangements for the demo and for warming up. In each, something hides its support."""

import numpy as np

from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, look_at, make_pose
from hidden_support_ros.objects.box import box_model
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.stacking import lift_to_clear
from hidden_support_ros.simulation.views import View, take_view

CAMERA = Camera(615.0, 615.0, 319.5, 239.5, 640, 480)
_EYE, _TARGET = np.array([0.0, -0.42, 0.66]), np.array([0.0, 0.07, 0.04])

# Each object is set down in turn: its class, which of its axes points up, and where.
_LAYOUT = (
    ("007_tuna_fish_can", 2, (0.0, 0.0)),
    ("029_plate", 2, (0.0, 0.0)),
    ("013_apple", 2, (0.012, 0.005)),
    ("003_cracker_box", 2, (-0.17, 0.21)),
    ("006_mustard_bottle", 2, (0.15, 0.17)),
    ("025_mug", 2, (0.22, -0.04)),
    ("011_banana", 2, (-0.23, -0.05)),
)
# The same for parcels: the size, the place, and the turn in degrees.
_PARCELS = (
    ((0.09, 0.07, 0.065), (0.0, 0.02), 10),
    ((0.24, 0.19, 0.03), (0.0, -0.01), -12),
    ((0.085, 0.06, 0.045), (0.01, 0.02), 35),
    ((0.15, 0.1, 0.07), (-0.11, 0.19), 10),
    ((0.1, 0.07, 0.04), (-0.11, 0.19), 45),
    ((0.09, 0.08, 0.12), (0.11, 0.18), -25),
    ((0.13, 0.065, 0.035), (0.2, -0.02), 70),
)


def arrange(library: Library, seed: int = 0) -> list[Body]:
    """Each object just above its support. The seed turns them about the vertical."""
    rng, heap = np.random.default_rng(seed), list[Body]()
    for name, up, xy in _LAYOUT:
        model = library[name]
        resting = model.resting_poses[model.resting_poses[:, 2, up].argmax()]
        placing = make_pose(translation=[*xy, 0]) @ about_z(rng.uniform(0, 2 * np.pi))
        heap.append(_set_down(Body(model, placing @ resting), heap))
    return heap


def arrange_parcels(seed: int = 0) -> list[Body]:
    rng, heap = np.random.default_rng(seed), list[Body]()
    for size, xy, degrees in _PARCELS:
        turn = about_z(np.radians(degrees + rng.normal(0, 4)))
        heap.append(_set_down(Body(box_model(size, True), make_pose(None, [*xy, 0]) @ turn), heap))
    return heap


def photograph(heap: list[Body], library: Library) -> View:
    return take_view(heap, library, CAMERA, look_at(_EYE, _TARGET))


def _set_down(body: Body, heap: list[Body]) -> Body:
    return body.moved(make_pose(translation=[0, 0, lift_to_clear(body, heap)]))
