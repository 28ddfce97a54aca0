"""Small scenes for the tests of cells and of registration."""

import numpy as np

from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, look_at, make_pose
from hidden_support_ros.objects.box import box_model
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.views import take_view

CAMERA = Camera(615.0, 615.0, 319.5, 239.5, 640, 480)
PUDDING, CRACKERS, SOUP = "008_pudding_box", "003_cracker_box", "005_tomato_soup_can"


def block(size, x=0.0, y=0.0, z=0.0, turn=0.0):
    return Body(box_model(size), make_pose(translation=[x, y, z + size[2] / 2]) @ about_z(turn))


def resting(model, x=0.0, y=0.0, z=0.0, turn=0.0, up=None):
    """On its lowest side, or with its own axis `up` upwards."""
    pose = model.resting_poses[0 if up is None else model.resting_poses[:, 2, up].argmax()]
    return Body(model, make_pose(translation=[x, y, z]) @ about_z(turn) @ pose)


def view_of(library, bodies, fixtures=(), eye=(0.0, -0.3, 0.7), target=(0.0, 0.0, 0.04)):
    return take_view(
        list(bodies), library, CAMERA, look_at(np.array(eye), np.array(target)), fixtures
    )


def codes(scene):
    return {warning.code for warning in scene.warnings}


def gaps(bodies, objects, library):
    """From each body's centre to that of the nearest object of its class."""
    return np.array(
        [
            min(
                (
                    np.linalg.norm(item.body(library).centre - body.centre)
                    for item in objects
                    if item.class_name == body.model.name
                ),
                default=np.inf,
            )
            for body in bodies
        ]
    )
