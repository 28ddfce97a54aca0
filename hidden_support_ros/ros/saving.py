"""Saving what the node saw, so that the command line can answer it again."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.inputs.capture import Capture
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.ros.config import NodeConfig


def save_capture(capture: Capture, config: NodeConfig) -> Path:
    """A new frame folder, with the pipeline's settings in it. Raises `InputError`."""
    frame, stamp = capture.frame(config), capture.header.stamp
    with suppress(InputError):  # the colour is only for pictures
        frame = replace(frame, color=capture.picture(config, frame))
    parent = Path(config.save_folder).expanduser()
    with reading(parent):
        parent.mkdir(parents=True, exist_ok=True)
        # Stamps repeat when a bag loops, and no earlier frame may be overwritten.
        folder = Path(tempfile.mkdtemp(prefix=f"{stamp.sec}_{stamp.nanosec:09d}_", dir=parent))
        settings = config.model_dump(include=set(Config.model_fields))
        (folder / "settings.yaml").write_text(yaml.safe_dump(settings), "utf-8")
        write_frame(frame, folder)
    return folder.absolute()
