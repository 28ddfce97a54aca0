"""Training examples, rendered and voxelised on demand from stored poses. NumPy and Numba only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import Floats, Indices, Ints, Pose
from hidden_support_ros.cell.masks import NO_MASK, Masks
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.geometry.voxels import Grid, Voxels
from hidden_support_ros.networks.fit_channels import fit_channels
from hidden_support_ros.networks.partial_grid import partial_grid
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, voxels_of
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import View, random_view
from hidden_support_ros.training.shards import StoredScene

_IMAGE_SIZE = (320, 240)  # about three pixels to a voxel
_NOISY_SHARE = 0.35
_UNLABELLED_SHARE = 0.15  # of scenes, in which some objects lose their labels
_BARELY_SEEN = 60  # pixels, below which a fit is a guess


class Semantic(NamedTuple):
    """The classes of the two objects nearest each voxel, and how far each fills it."""

    classes: Annotated[Ints, "2 x y z"]
    occupancy: Annotated[Floats, "2 x y z"]


@dataclass(frozen=True)
class Examples:
    scenes: Sequence[StoredScene]
    library: Library
    states_of_classes: Indices
    with_fits: bool
    plain_share: float = 1.0  # of the views with nothing hidden, how many are kept

    def draw(self, grid: Grid, rng: np.random.Generator) -> dict[str, Floats | Ints]:
        """The partial grid and the whole scene; `with_fits`, its fitted and hidden parts too."""
        view = self._view(rng)
        grid_from_table = _grid_frame(view, rng)
        bodies = [body.moved(grid_from_table) for body in view.bodies]
        noisy = rng.random() < _NOISY_SHARE
        sensor = SensorNoise(speckle=rng.uniform(0.0005, 0.003), holes=rng.uniform(0, 0.05))
        frame = sensor.apply(view.frame, rng) if noisy else view.frame
        classes = (frame.labels - 1).astype(np.int16)
        unlabelled = np.zeros(len(bodies), bool)
        if self.with_fits and rng.random() < _UNLABELLED_SHARE:
            unlabelled = rng.random(len(bodies)) < 0.25
            classes[np.append(unlabelled, False)[view.instances]] = NO_MASK
        noise = sensor.speckle + sensor.warp if noisy else 0.0003
        grid_from_camera = grid_from_table @ view.table_from_camera
        seen = Observation(
            frame.camera, frame.depth, Masks(classes, frame.labels), grid_from_camera, noise
        )
        example: dict[str, Floats | Ints] = {
            "states": partial_grid(seen, grid, self.states_of_classes),
            **_named("scene", semantic(bodies, grid, self.library)),
        }
        if self.with_fits:
            hidden = [body for body, unseen in zip(bodies, view.hidden, strict=True) if unseen]
            fitted = [
                _misfitted(body, pixels, noise, rng)
                for body, pixels, left_out in zip(
                    bodies, view.visible_pixels, unlabelled | view.hidden, strict=True
                )
                if not left_out
            ]
            voxels = voxels_of(fitted, grid)
            example["fits"] = fit_channels(voxels, fitted, self.library)
            example |= _named("fitted", _semantic(voxels, fitted, self.library))
            example |= _named("hidden", semantic(hidden, grid, self.library))
        return example

    def _view(self, rng: np.random.Generator) -> View:
        while True:
            bodies = self.scenes[int(rng.integers(len(self.scenes)))].bodies
            view = random_view(bodies, self.library, rng, _IMAGE_SIZE)
            if any(view.hidden) or rng.random() < self.plain_share:
                return view


def semantic(bodies: Sequence[Body], grid: Grid, library: Library) -> Semantic:
    return _semantic(voxels_of(bodies, grid), bodies, library)


def _semantic(voxels: Voxels, bodies: Sequence[Body], library: Library) -> Semantic:
    classes = np.array([library.index(body.model) for body in bodies], np.uint8)
    return Semantic(voxels.paint(classes), voxels.occupancy)


def _named(name: str, grids: Semantic) -> dict[str, Floats | Ints]:
    return {f"{name}_classes": grids.classes, f"{name}_occupancy": grids.occupancy}


def _grid_frame(view: View, rng: np.random.Generator) -> Pose:
    """Like the frame that perception finds: roughly under the heap, x to the camera's right."""
    right = view.table_from_camera[:2, 0]
    turn = about_z(rng.normal(0, 0.3) - np.arctan2(right[1], right[0]))
    return turn @ centring(middle_of(view.bodies) + rng.normal(0, 0.03, 2))


def middle_of(bodies: Sequence[Body]) -> Floats:
    return np.asarray(np.median([body.centre[:2] for body in bodies], axis=0))


def centring(middle: Floats) -> Pose:
    """The slide along the table that takes `middle` to the origin."""
    return make_pose(translation=np.append(-middle, 0))


def _misfitted(body: Body, pixels: int, noise: float, rng: np.random.Generator) -> Body:
    """With about the error that a fit to so many pixels has."""
    error = (0.0003 + 0.3 * noise) * rng.lognormal(0, 0.6) + 0.008 * max(
        1 - pixels / _BARELY_SEEN, 0
    )
    turn = Rotation.from_rotvec(rng.normal(0, error / body.model.radius, 3)).as_matrix()
    return body.moved(make_pose(turn, body.centre - turn @ body.centre + rng.normal(0, error, 3)))
