"""Poses of every object in a heap, including the hidden ones that hold it up."""

from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs.frame_folder import read_frame
from hidden_support_ros.scene import Alternative, Notice, Occupancy, Scene, SceneObject, Support

__version__ = "0.3.0"
__all__ = [
    "Alternative",
    "Config",
    "Frame",
    "InputError",
    "Notice",
    "Occupancy",
    "Scene",
    "SceneObject",
    "Support",
    "read_frame",
]
