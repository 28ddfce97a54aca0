"""How well each object of a scene is supported, and what one more object would change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.objects.model import Body
from hidden_support_ros.perception.fit_channels import GAPS, imbalances
from hidden_support_ros.physics.statics import (
    MAX_GAP,
    Contacts,
    contacts_between,
    find_contacts,
    reversed_contacts,
    table_contacts,
)

_BALANCED = 0.02  # of its weight: an object that lacks less needs no help


@dataclass(frozen=True, eq=False)
class Balance:
    bodies: Sequence[Body]  # in the table's frame
    contacts: Sequence[Contacts]
    imbalances: Floats  # a row per object, a column per gap

    @classmethod
    def of(cls, bodies: Sequence[Body]) -> "Balance":
        contacts = find_contacts(bodies)
        return cls(bodies, contacts, imbalances(bodies, contacts))

    def excusing(self, indices: Collection[int]) -> "Balance":
        """The same scene, with these objects taken as supported."""
        shares = self.imbalances.copy()
        shares[list(indices)] = 0
        return replace(self, imbalances=shares)

    @property
    def need(self) -> float:
        """The most that any added object could relieve."""
        return float(np.sqrt(self.imbalances).sum() / len(GAPS))

    def effect_of(self, body: Body) -> tuple[float, float]:
        """The imbalance that an added object takes from the others, and its own."""
        own, relief = [table_contacts(body)], 0.0
        for other, contacts, before in zip(
            self.bodies, self.contacts, self.imbalances, strict=True
        ):
            if (
                np.linalg.norm(other.centre - body.centre)
                > other.model.radius + body.model.radius + MAX_GAP
            ):
                continue
            shared = contacts_between(body, other)
            own.append(shared)
            if len(shared) and before.max() > _BALANCED:
                after = imbalances([other], [np.concatenate([contacts, reversed_contacts(shared)])])
                relief += float((np.sqrt(before) - np.sqrt(after)).mean())
        return relief, float(np.sqrt(imbalances([body], [np.concatenate(own)])).mean())
