"""Pictures of an answer, drawn with our own renderer and Pillow."""

from hidden_support_ros.picture.instances import instance_image
from hidden_support_ros.picture.overlay import draw_overlay
from hidden_support_ros.picture.page import draw_picture

__all__ = ["draw_overlay", "draw_picture", "instance_image"]
