"""Frames that take the pipeline through every kernel, so that none is compiled on a real one."""

from dataclasses import replace

from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.still_life import arrange, arrange_parcels, photograph

_ASIDE = make_pose(translation=[0.1, -0.15, 0])  # of the still life, which then refutes them


def rehearsal(library: Library) -> list[Frame]:
    """Parcels, one with no mask; then twice the still life, with one object of no known class."""
    view = photograph([body.moved(_ASIDE) for body in arrange_parcels()[:4]], library)
    ids = view.frame.labels * (view.instances < 3)
    parcels = replace(view.frame, labels=0 * ids, label_names={}, instances=ids)
    frame = photograph(arrange(library), library).frame
    names = {key: name.replace("banana", "other") for key, name in frame.label_names.items()}
    return [parcels, *[replace(frame, label_names=names)] * 2]
