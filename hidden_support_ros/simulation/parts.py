"""Machine parts and packaged goods to fill totes with: seven shapes, each in three sizes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
import trimesh

from hidden_support_ros._util.arrays import Floats, Points
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.objects.prepare import prepare

SIZES = {"small": 0.036, "medium": 0.064, "large": 0.11}  # metres: a bracket's length
POURED = ("bracket", "bushing", "nut", "sheet", "block")
PACKED = ("carton", "can")

_STEEL, _ALUMINIUM, _GOODS = 7800.0, 2700.0, 600.0  # kg/m^3
_SHEET = 0.002  # metres thick, at any size
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 2  # these are 1 across
_HEXAGON = _CIRCLE / np.cos(_ANGLES % (np.pi / 3) - np.pi / 6)[:, None]
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2

_Section = tuple[Annotated[Floats, "n 2"], float]  # an anticlockwise outline, and its height


class _Design(NamedTuple):
    mesh: trimesh.Trimesh
    density: float
    pieces: Sequence[trimesh.Trimesh] = ()  # whose hulls fill it, if its own hull would not do


def part_names(shapes: Sequence[str]) -> list[str]:
    return [f"{shape}_{size}" for shape in shapes for size in SIZES]


@cache
def part(name: str) -> ObjectModel:
    """As `objects add` would prepare it. `name` is a shape and a size, as in `nut_small`."""
    mesh, density, _ = _design(name)
    return prepare(mesh, name, density * mesh.volume)


@cache
def solid_part(name: str) -> ObjectModel:
    """With one or two exact hulls and its holes filled, so that a toteful is quick to simulate."""
    mesh, _, pieces = _design(name)
    hulls = (piece.convex_hull.vertices.astype(np.float32) for piece in pieces or [mesh])
    return replace(part(name), hulls=tuple(map(np.array, hulls)))


def _design(name: str) -> _Design:
    shape, size = name.split("_")
    return _DESIGNS[shape](SIZES[size])


def _bracket(length: float) -> _Design:
    """An L with unequal legs."""
    a, b, t = length * np.array([1, 0.62, 0.11])
    outline = np.array([(0, 0), (a, 0), (a, t), (t, t), (t, b), (0, b)])
    whole, *legs = (
        _prism(outline[corners], 0.55 * length)
        for corners in (slice(None), [0, 1, 2, 3], [0, 3, 4, 5])
    )
    return _Design(whole, _ALUMINIUM, legs)


def _bushing(length: float) -> _Design:
    """A tube with a flange at one end."""
    flange, tube, bore = (length * across * _CIRCLE for across in (0.72, 0.52, 0.34))
    step, top = 0.12 * length, 0.7 * length
    sections = [(flange, 0), (flange, step), (tube, step), (tube, top), (bore, top), (bore, 0)]
    pieces = [_prism(flange, step), _prism(tube, top)]
    return _Design(_loft(sections, is_ring=True), _STEEL, pieces)


def _nut(length: float) -> _Design:
    flats, bore, top = 0.6 * length * _HEXAGON, 0.36 * length * _CIRCLE, 0.3 * length
    return _Design(_loft([(flats, 0), (flats, top), (bore, top), (bore, 0)], is_ring=True), _STEEL)


def _sheet(length: float) -> _Design:
    return _Design(_prism(length * _SQUARE * [1.0, 0.6], _SHEET), _STEEL)


def _block(length: float) -> _Design:
    """Almost symmetric: only a small pocket off its middle tells its poses apart."""
    sides, pocket = length * _SQUARE * [0.85, 0.55], length * (0.18 * _SQUARE + [0.22, 0.08])
    top = 0.34 * length
    sections = [(sides, 0), (sides, top), (pocket, top), (pocket, 0.6 * top)]
    return _Design(_loft(sections), _ALUMINIUM)


def _carton(length: float) -> _Design:
    return _Design(_prism(length * _SQUARE * [1.4, 0.9], 0.55 * length), _GOODS)


def _can(length: float) -> _Design:
    return _Design(_prism(0.8 * length * _CIRCLE, 1.05 * length), _GOODS)


def _prism(outline: Annotated[Floats, "n 2"], height: float) -> trimesh.Trimesh:
    return _loft([(outline, 0), (outline, height)])


def _loft(sections: Sequence[_Section], is_ring: bool = False) -> trimesh.Trimesh:
    """The surface through the sections. A ring joins the last to the first; else both are capped.

    A cap is a fan from its outline's first corner.
    """
    vertices: Points = np.vstack([np.insert(xy, 2, z, axis=1) for xy, z in sections])
    ids = np.arange(len(vertices)).reshape(len(sections), -1)
    low, high = (ids, np.roll(ids, -1, axis=0)) if is_ring else (ids[:-1], ids[1:])
    quads = np.stack([low, np.roll(low, -1, 1), np.roll(high, -1, 1), high], axis=-1).reshape(-1, 4)
    caps = [] if is_ring else [np.roll(ids[0, ::-1], 1), ids[-1]]
    fans = [(cap[0], cap[i], cap[i + 1]) for cap in caps for i in range(1, len(cap) - 1)]
    return trimesh.Trimesh(vertices, [*quads[:, :3], *quads[:, [0, 2, 3]], *fans])


_DESIGNS: dict[str, Callable[[float], _Design]] = {
    "bracket": _bracket,
    "bushing": _bushing,
    "nut": _nut,
    "sheet": _sheet,
    "block": _block,
    "carton": _carton,
    "can": _can,
}
