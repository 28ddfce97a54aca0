"""The files that a command leaves for one answered frame, and its warnings."""

import io
from pathlib import Path

from PIL import Image

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.cli.options import report
from hidden_support_ros.errors import reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene

_SCENE, _PICTURE, _MODEL = "scene.json", "picture.png", "scene.xml"


def show_warnings(scene: Scene, name: Path) -> None:
    for code, message in scene.warnings:
        report(f"{name}: warning: {' '.join(message.split())} [{code}]")


def discard_answer(folder: Path) -> None:
    """Remove what an earlier run left, which would pass for this run's."""
    with reading(folder):
        for name in (_SCENE, _PICTURE, _MODEL):
            (folder / name).unlink(missing_ok=True)


def save_answer(
    folder: Path, scene: Scene, frame: Frame, library: Library, picture: bool, export: bool = False
) -> None:
    discard_answer(folder)
    with reading(folder):
        write_atomically(folder / _SCENE, scene.to_json().encode())
        if export:
            from hidden_support_ros.physics.export import to_mjcf

            write_atomically(folder / _MODEL, to_mjcf(frame, scene, library).encode())
        if picture:
            from hidden_support_ros.picture import draw_picture

            content = io.BytesIO()
            Image.fromarray(draw_picture(frame, scene, library)).save(content, "PNG")
            write_atomically(folder / _PICTURE, content.getvalue())
