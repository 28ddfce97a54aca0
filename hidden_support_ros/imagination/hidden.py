"""Hidden objects from the `full` generator's output, which is read as a density of proposals."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from hidden_support_ros.arrays import Floats
from hidden_support_ros.config import HiddenConfig
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import HIDDEN_SHARE, render
from hidden_support_ros.imagination.balance import Balance
from hidden_support_ros.imagination.candidates import candidates
from hidden_support_ros.networks.card import Card
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel, voxels_of
from hidden_support_ros.perception.blobs import blob_around
from hidden_support_ros.perception.conflicts import Surroundings
from hidden_support_ros.perception.observation import Observation

_MAX_PEAKS = 6
_MIN_PEAK = 0.2
DEBUG = []


def density_peak(density: Floats) -> tuple[tuple[int, ...], float]:
    """The voxel around which the density is greatest, and its mean there."""
    smooth = ndimage.uniform_filter(density, 3, mode="nearest")
    voxel = np.unravel_index(smooth.argmax(), smooth.shape)
    return tuple(map(int, voxel)), float(smooth[voxel])


def find_hidden(
    occupancy: Floats,
    card: Card,
    balance: Balance,
    seen: Observation,
    library: Library,
    config: HiddenConfig,
    rng: np.random.Generator,
) -> list[Finding]:
    """Take the highest peak, fit the best object to it, remove what that explains, and repeat."""
    grid, camera_from_table = card.grid, invert(seen.table_from_camera)
    density, found = occupancy.sum(axis=0), []
    for _ in range(_MAX_PEAKS):
        seed, peak = density_peak(density)
        if peak < config.min_probability or density[seed] < peak / 2:
            break
        blob = blob_around(seed, density, peak / 2, grid, camera_from_table, rng)
        own = density * blob.voxels / peak
        shares = _class_shares(occupancy[:, blob.voxels].sum(axis=1), card.classes, library)
        around = Surroundings.of(
            seen, library, [b.moved(camera_from_table) for b in balance.bodies]
        )
        options = []
        for body in candidates(blob, grid.positions(np.array(seed)), shares, around, rng):
            filled = voxels_of([body], grid).occupancy[0]
            overlap = np.minimum(filled, own).sum() / np.maximum(filled, own).sum()
            relief, unsupported = balance.effect_of(body)
            score = 3 * overlap + 0.3 * np.log(shares[body.model]) + 2 * relief - unsupported
            options.append(
                (
                    score,
                    body,
                    filled,
                    (peak, overlap, relief, unsupported, balance.need_near(body), len(found)),
                )
            )
        options.sort(key=lambda option: -option[0])
        best = next((option for option in options if not _is_exposed(option[1], seen)), None)
        if best is None:
            density = density * ~ndimage.binary_dilation(blob.voxels)
            continue
        _, body, filled, features = best
        found.append(Finding("hidden", body, peak))
        DEBUG.append(features)
        balance = Balance.of([*balance.bodies, body])
        density = density * ~ndimage.binary_dilation(filled > 0)
    return found


def _class_shares(
    masses: Floats, classes: Sequence[str], library: Library
) -> dict[ObjectModel, float]:
    """A class that the generator never met is taken to be as likely as the average one."""
    known = dict(zip(classes, (masses / masses.sum()).tolist(), strict=True))
    return {model: known.get(model.name, 1 / len(classes)) + 1e-6 for model in library}


def _is_exposed(body: Body, seen: Observation) -> bool:
    """Whether the camera would have seen it, judged at every pixel."""
    camera_from_object = invert(seen.table_from_camera) @ body.pose
    depth = render(seen.camera, [(body.model.mesh, camera_from_object)]).depth
    exposed = np.count_nonzero(depth < seen.empty_until - np.float32(seen.tolerance))
    return bool(exposed >= HIDDEN_SHARE * depth.size)
