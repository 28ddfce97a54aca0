"""Which objects lack support, from their contacts alone: no simulation."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from hidden_support_ros.arrays import Floats, kernel
from hidden_support_ros.geometry.field import (
    Field,
    apply,
    apply_inverse,
    is_near,
    probe,
    rotate,
    tangents,
)
from hidden_support_ros.objects.model import Body

FRICTION = 0.7
MAX_GAP = 0.01  # metres: surfaces farther apart are never in contact
_MAX_CONTACTS = 60
_EFFORT_COST = 0.02  # of a contact force, so that friction cannot hold a weight by crushing it

# A contact is a row of its position, its normal into the object, and the gap across it.
Contacts = Floats


def find_contacts(bodies: Sequence[Body]) -> list[Contacts]:
    """For each object in the table's frame, where it nearly touches the table or another."""
    found = [[table_contacts(body)] for body in bodies]
    spheres = np.reshape([body.sphere for body in bodies], (-1, 4))
    gaps = (
        np.linalg.norm(spheres[:, None, :3] - spheres[:, :3], axis=2)
        - spheres[:, 3:]
        - spheres[:, 3]
    )
    for a, b in itertools.combinations(range(len(bodies)), 2):
        if gaps[a, b] < MAX_GAP:
            contacts = contacts_between(bodies[a], bodies[b])
            found[a].append(contacts)
            found[b].append(reversed_contacts(contacts))
    return [np.concatenate(parts) for parts in found]


def table_contacts(body: Body) -> Contacts:
    points = body.model.outline @ body.pose[:3, :3].T + body.pose[:3, 3]
    low = points[points[:, 2] < MAX_GAP]
    return np.column_stack([low, np.zeros((len(low), 2)), np.ones(len(low)), low[:, 2]])


def contacts_between(body: Body, other: Body) -> Contacts:
    """With normals into `body`."""
    own = _touching(body.model.outline, body.pose, other.model.field, other.pose)
    theirs = _touching(other.model.outline, other.pose, body.model.field, body.pose)
    return np.concatenate([own, reversed_contacts(theirs)])


def reversed_contacts(contacts: Contacts) -> Contacts:
    """The same contacts, as the object on their other side has them."""
    return contacts * np.array([1, 1, 1, -1, -1, -1, 1])


def imbalance(body: Body, contacts: Contacts, gap: float) -> float:
    """The share of its weight that the best contact forces leave unbalanced, from 0 to 1.

    Contacts up to `gap` wide count, and whatever is on their other side is taken as fixed.
    """
    contacts = contacts[contacts[:, 6] < gap]
    if len(contacts) == 0:
        return 1.0
    contacts = contacts[:: len(contacts) // _MAX_CONTACTS + 1]
    wrenches = _edge_wrenches(np.ascontiguousarray(contacts), body.centre, body.model.radius / 2)
    weight = np.array([0, 0, 1.0, 0, 0, 0, 0])
    forces = nnls(wrenches, weight, maxiter=50 * wrenches.shape[1])[0]
    return min(float(np.linalg.norm((wrenches @ forces - weight)[:6])), 1.0)


@kernel
def _touching(points: Floats, pose: Floats, other: Field, other_pose: Floats) -> Contacts:
    contacts, count = np.empty((len(points), 7)), 0
    for index in range(len(points)):
        position = apply(pose, points[index, 0], points[index, 1], points[index, 2])
        x, y, z = apply_inverse(other_pose, position[0], position[1], position[2])
        if is_near(other, x, y, z):
            gap, nx, ny, nz = probe(other, x, y, z)
            if gap < MAX_GAP:
                contacts[count] = position + rotate(other_pose, nx, ny, nz) + (gap,)
                count += 1
    return contacts[:count]


@kernel
def _edge_wrenches(contacts: Contacts, centre: Floats, lever: float) -> Floats:
    """A column of force, torque and effort for each edge of each contact's friction pyramid."""
    wrenches = np.full((7, 4 * len(contacts)), _EFFORT_COST)
    for index in range(len(contacts)):
        x, y, z, nx, ny, nz, _ = contacts[index]
        x, y, z = (x - centre[0]) / lever, (y - centre[1]) / lever, (z - centre[2]) / lever
        for side, tangent in enumerate(tangents(nx, ny, nz)):
            for way in range(2):
                slant = FRICTION * (1 - 2 * way)
                fx, fy, fz = (
                    nx + slant * tangent[0],
                    ny + slant * tangent[1],
                    nz + slant * tangent[2],
                )
                wrench = (fx, fy, fz, y * fz - z * fy, z * fx - x * fz, x * fy - y * fx)
                wrenches[:6, 4 * index + 2 * side + way] = wrench
    return wrenches
