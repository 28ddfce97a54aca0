"""Hidden objects from the `full` generator's output, which is read as a density of proposals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit

from hidden_support_ros.arrays import Floats
from hidden_support_ros.config import HiddenConfig
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import HIDDEN_SHARE, render
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.imagination.balance import Balance
from hidden_support_ros.imagination.candidates import candidates
from hidden_support_ros.imagination.strangers import resting_on_strangers
from hidden_support_ros.networks.card import Card
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel, voxels_of
from hidden_support_ros.perception.blobs import blob_around
from hidden_support_ros.perception.conflicts import Surroundings
from hidden_support_ros.perception.observation import Observation

_MAX_PEAKS = 6
_MIN_RELIEF = 0.05  # an object that holds nothing up is not needed, and so not reported
# A logistic regression on validation heaps; docs/design.md has the method.
_LOG_ODDS = {"constant": 2.27, "log_peak": 1.70, "relief": 1.49, "unsupported": -1.57}


class _Option(NamedTuple):
    body: Body
    voxels: Floats
    relief: float  # the imbalance that it takes from other objects
    unsupported: float  # its own
    merit: float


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
    density = occupancy.sum(axis=0)
    excused = resting_on_strangers(balance.bodies, seen)
    balance, found = balance.excusing(excused), []
    for _ in range(_MAX_PEAKS):
        seed, peak = density_peak(density)
        if (
            balance.need < _MIN_RELIEF
            or _probability(peak, balance.need, 0) < config.min_probability
        ):
            break
        level = min(peak / 2, density[seed])
        blob = blob_around(seed, density, level, grid, camera_from_table, rng)
        shares = _class_shares(occupancy[:, blob.voxels].sum(axis=1), card.classes, library)
        placed = [body.moved(camera_from_table) for body in balance.bodies]
        around, centre = Surroundings.of(seen, library, placed), grid.positions(np.array(seed))
        shape = density * blob.voxels / peak
        options = [
            _weigh(body, shares[body.model], shape, grid, balance)
            for body in candidates(blob, centre, shares, around, rng)
        ]
        options.sort(key=lambda option: -option.merit)
        best = next((option for option in options if not _is_exposed(option.body, seen)), None)
        spent = best.voxels > 0 if best else blob.voxels
        spent[seed] = True
        density = density * ~ndimage.maximum_filter(spent, 3)
        if best is None or best.relief < _MIN_RELIEF:
            continue
        probability = _probability(peak, best.relief, best.unsupported)
        if probability >= config.min_probability:
            found.append(Finding("hidden", best.body, probability))
            balance = Balance.of([*balance.bodies, best.body]).excusing(excused)
    return found


def density_peak(density: Floats) -> tuple[tuple[int, ...], float]:
    """The voxel around which the density is greatest, and its mean there."""
    smooth = ndimage.uniform_filter(density, 3, mode="nearest")
    voxel = np.unravel_index(np.where(density > 0, smooth, 0).argmax(), smooth.shape)
    return tuple(map(int, voxel)), float(smooth[voxel]) if density[voxel] > 0 else 0.0


def _probability(peak: float, relief: float, unsupported: float) -> float:
    terms = [1, np.log(np.clip(peak, 1e-6, 1)), min(relief, 1), unsupported]
    return float(expit(np.dot(list(_LOG_ODDS.values()), terms)))


def _weigh(body: Body, share: float, shape: Floats, grid: Grid, balance: Balance) -> _Option:
    voxels = voxels_of([body], grid).occupancy[0]
    overlap = np.minimum(voxels, shape).sum() / np.maximum(voxels, shape).sum()
    relief, unsupported = balance.effect_of(body)
    merit = 3 * overlap + 0.3 * np.log(share) + 2 * relief - unsupported
    return _Option(body, voxels, relief, unsupported, float(merit))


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
