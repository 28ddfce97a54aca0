"""Saving what the node saw, so that the command line can answer it again."""

import tempfile
from pathlib import Path

import yaml

from hidden_support_ros.config import Config
from hidden_support_ros.errors import reading
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.ros.answer import Question
from hidden_support_ros.ros.config import NodeConfig


def save_frame(question: Question, config: NodeConfig) -> Path:
    """A new frame folder, with the cell and the pipeline's settings. Raises `InputError`."""
    (frame, _), stamp = question.frame(config), question.capture.header.stamp
    parent = Path(config.save_folder).expanduser()
    with reading(parent):
        parent.mkdir(parents=True, exist_ok=True)
        # Stamps repeat when a bag loops, and no earlier frame may be overwritten.
        folder = Path(tempfile.mkdtemp(prefix=f"{stamp.sec}_{stamp.nanosec:09d}_", dir=parent))
        settings = config.without_cell().model_dump(include=set(Config.model_fields))
        (folder / "settings.yaml").write_text(yaml.safe_dump(settings), "utf-8")
        write_frame(frame, folder)
    return folder.absolute()
