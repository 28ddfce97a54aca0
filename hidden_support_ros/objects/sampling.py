"""From a mesh, watertight or not, to its distance field."""

from typing import Annotated

import numpy as np
import trimesh
from scipy.spatial import KDTree

from hidden_support_ros._util.arrays import Floats, OrientedPoints, Points, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import MARGIN_CELLS, Field
from hidden_support_ros.geometry.mesh import Mesh

CELL = 0.003
_MIN_CELLS_ACROSS, _MAX_CELLS_ACROSS = 16, 100
_MAX_SAMPLES = 2**16  # cells hold 16-bit indices
_SPREAD_SAMPLES = 2048


def build_field(source: trimesh.Trimesh, light: Mesh, rng: np.random.Generator) -> Field:
    """Surface samples come from the source; the light mesh decides what is inside."""
    longest = float(source.extents.max())
    cell = float(np.clip(CELL, longest / _MAX_CELLS_ACROSS, longest / _MIN_CELLS_ACROSS))
    surface = _sample_surface(source, 0.8 * cell, rng)
    origin = source.bounds[0] - MARGIN_CELLS * cell
    shape = np.ceil(source.extents / cell).astype(int) + 2 * MARGIN_CELLS + 1
    centres = cell_centres(origin, cell, shape)
    nearest = KDTree(surface[:, :3]).query(centres, eps=0.02)[1]
    inside = np.zeros(len(centres), dtype=bool)
    boxed = ((centres >= source.bounds[0]) & (centres <= source.bounds[1])).all(axis=1)
    inside[boxed] = _winding_numbers(light.vertices[light.faces], centres[boxed]) > 0.5
    x, y, z = origin.tolist()
    return Field(
        surface, nearest.astype(np.uint16).reshape(shape), inside.reshape(shape), (x, y, z), cell
    )


def cell_centres(origin: Vector, cell: float, shape: tuple[int, ...]) -> Points:
    return np.ascontiguousarray(origin + cell * np.indices(shape).reshape(3, -1).T)


def _sample_surface(
    source: trimesh.Trimesh, spacing: float, rng: np.random.Generator
) -> OrientedPoints:
    """About one point and normal per `spacing` squared."""
    count = int(np.clip(6 * source.area / spacing**2, _SPREAD_SAMPLES, 10 * _MAX_SAMPLES))
    points, faces = trimesh.sample.sample_surface(source, count, seed=int(rng.integers(2**31)))
    normals = source.face_normals[faces]
    # Facing is part of the key, so that both sides of a thin shell keep their samples.
    keys = np.column_stack([np.floor(points / spacing), normals @ [0.48, 0.6, 0.64] > 0])
    kept = np.sort(np.unique(keys, axis=0, return_index=True)[1])[:_MAX_SAMPLES]
    # Rounding far below the scan's accuracy lets the file compress.
    samples = np.hstack([np.round(points * 2**16) / 2**16, np.round(normals * 2**9) / 2**9])[kept]
    return _spread_first(samples).astype(np.float32)


def _spread_first(samples: OrientedPoints) -> OrientedPoints:
    """Reorder so that each of the first samples is the farthest from those before it."""
    gaps = np.full(len(samples), np.inf)
    chosen = [0]
    for _ in range(min(_SPREAD_SAMPLES, len(samples)) - 1):
        offsets = samples[:, :3] - samples[chosen[-1], :3]
        gaps = np.minimum(gaps, np.einsum("ij,ij->i", offsets, offsets))
        chosen.append(int(gaps.argmax()))
    return np.vstack([samples[chosen], np.delete(samples, chosen, axis=0)])


@kernel
def _winding_numbers(triangles: Annotated[Floats, "n 3 3"], points: Points) -> Values:
    """How far the surface wraps around each point: near 1 inside, even if it has holes."""
    numbers = np.zeros(len(points))
    for index in range(len(points)):
        x, y, z = points[index]
        for t in range(len(triangles)):
            ax, ay, az = triangles[t, 0, 0] - x, triangles[t, 0, 1] - y, triangles[t, 0, 2] - z
            bx, by, bz = triangles[t, 1, 0] - x, triangles[t, 1, 1] - y, triangles[t, 1, 2] - z
            cx, cy, cz = triangles[t, 2, 0] - x, triangles[t, 2, 1] - y, triangles[t, 2, 2] - z
            a = np.sqrt(ax * ax + ay * ay + az * az)
            b = np.sqrt(bx * bx + by * by + bz * bz)
            c = np.sqrt(cx * cx + cy * cy + cz * cz)
            triple = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
            denominator = (
                a * b * c
                + c * (ax * bx + ay * by + az * bz)
                + a * (bx * cx + by * cy + bz * cz)
                + b * (cx * ax + cy * ay + cz * az)
            )
            numbers[index] += np.arctan2(triple, denominator) / (2 * np.pi)
    return numbers
