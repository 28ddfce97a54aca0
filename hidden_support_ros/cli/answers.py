"""The files that a command leaves for one answered frame."""

import io
from pathlib import Path

from PIL import Image

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.errors import reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene


def save_answer(folder: Path, scene: Scene, frame: Frame, library: Library, picture: bool) -> None:
    with reading(folder):
        write_atomically(folder / "scene.json", scene.to_json().encode())
        if picture:
            from hidden_support_ros.picture import draw_picture

            content = io.BytesIO()
            Image.fromarray(draw_picture(frame, scene, library)).save(content, "PNG")
            write_atomically(folder / "picture.png", content.getvalue())
