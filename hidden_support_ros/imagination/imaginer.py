"""A loaded generator, applied to observations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hidden_support_ros._util.arrays import ClassVolumes
from hidden_support_ros.cell.masks import NO_MASK
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import LATENT_SIZE, Model
from hidden_support_ros.networks.devices import choose_device
from hidden_support_ros.networks.fit_channels import fit_channels
from hidden_support_ros.networks.generator import Generator, states_of_classes
from hidden_support_ros.networks.partial_grid import FIRST_CLASS, OTHER, partial_grid
from hidden_support_ros.networks.weights import shipped_weights
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, voxels_of


class Imaginer:
    """Turns an observation into the generator's input, and runs the generator on it."""

    def __init__(self, model: Model, config: Config, library: Library) -> None:
        """`library` is the whole one, whatever classes the settings leave."""
        self._config, self._library = config.generator, library.only(config.class_names)
        given = self._config.weights
        path = Path(given).expanduser() if given else shipped_weights(model)
        device = choose_device(config.device)
        self._generator, self.device = Generator.load(path, model, device), str(device)
        self.card = self._generator.card
        library = library or Library.load()  # with none, it still draws the classes that it learnt
        if missing := [name for name in self.card.classes if name not in library]:
            raise InputError(f"{path}: trained with {missing[0]!r}, which the library lacks")
        self.classes = [library[name] for name in self.card.classes]
        self._states = states_of_classes(self.card, self._library)

    def occupancy(
        self,
        seen: Observation,
        visible: Sequence[Body] | None,
        rng: np.random.Generator,
        grid: Grid | None = None,
    ) -> ClassVolumes:
        """As (class, x, y, z): of the hidden objects if given the visible ones, else of all."""
        grid = grid or self.card.grid
        states = partial_grid(seen, grid, self._states)
        fits = None
        if visible is not None:
            fits = fit_channels(voxels_of(visible, grid), visible, self._library.serving(visible))
            if (seen.masks.classes < NO_MASK).any() or not seen.masks.is_complete:
                # What was fitted is a known surface, whether a label names it or not.
                fitted = voxels_of((body for body in visible if not body.model.box), grid)
                states[(states == OTHER) & (fitted.occupancy[0] > 0)] = FIRST_CLASS
        latents = rng.standard_normal((self._config.samples, LATENT_SIZE))
        return self._generator.sample(states, fits, latents, self._config.stability)
