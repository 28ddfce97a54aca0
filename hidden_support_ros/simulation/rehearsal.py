"""Frames that take the pipeline through every kernel, so that none is compiled on a real one."""

from dataclasses import replace

from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.still_life import arrange, photograph


def rehearsal(library: Library) -> list[Frame]:
    """The still life with one object of no known class, twice: the second is from memory."""
    frame = photograph(arrange(library), library).frame
    names = {key: name.replace("banana", "other") for key, name in frame.label_names.items()}
    return [replace(frame, label_names=names)] * 2
