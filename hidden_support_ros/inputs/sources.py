"""Whatever a path holds, as named frames."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs.bop import CAMERAS, bop_frames
from hidden_support_ros.inputs.config import RecordingConfig
from hidden_support_ros.inputs.frame_folder import read_frame
from hidden_support_ros.inputs.layouts import is_bag


def is_recording(path: Path) -> bool:
    """Then its frames are named by their numbers."""
    return is_bag(path) or (path / CAMERAS).is_file()


def frames_in(
    path: Path, config: RecordingConfig, classes: Sequence[str]
) -> Iterator[tuple[str, Callable[[], Frame]]]:
    """A folder's one frame has no name. Frames are read on call, so a bad one ends nothing."""
    if is_bag(path):
        from hidden_support_ros.inputs.bag import bag_frames  # rosbags is slow to import

        yield from islice(bag_frames(path, config), 0, None, config.every)
    elif is_recording(path):
        yield from islice(bop_frames(path, config, classes), 0, None, config.every)
    else:
        yield "", partial(read_frame, path)
