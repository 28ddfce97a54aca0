"""A few steps of statics in a row, with momentum and fresh contacts.

One step cannot tell an object that tips onto a new contact from one that rolls off it. A step
can pass through what is beyond the contacts' reach, so a long fall is known only to be long.
"""

import numpy as np

from hidden_support_ros._util.arrays import Flags, Poses, Twists
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import Contacts, renew_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.statics import equilibrium, slack_for

_STEPS = 5  # which last about a third of a second
_STILL = 0.0008  # metres in a step, under which an object is left where it is


def roll_out(
    layout: Layout, library: Library, contacts: Contacts, noise: float, free: Flags
) -> Poses:
    """The poses at the end."""
    slack = slack_for(noise) / 3  # less, since every step closes it again
    motions: Twists = np.zeros((len(free), 6))
    for step in range(_STEPS):
        motions, moves, _ = equilibrium(layout, library, contacts, slack, free, motions, motions)
        moving = moves > _STILL
        motions[~moving] = 0
        layout = layout.moved(motions)
        if not moving.any() or step == _STEPS - 1:
            break
        contacts = renew_contacts(contacts, layout, library, moving)
    return layout.poses
