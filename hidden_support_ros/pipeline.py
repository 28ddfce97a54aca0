"""From a frame to a scene."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hidden_support_ros.config import Config
from hidden_support_ros.findings import Finding, compose_scene, empty_scene
from hidden_support_ros.frame import Frame
from hidden_support_ros.imagination.balance import Balance
from hidden_support_ros.imagination.hidden import find_hidden
from hidden_support_ros.objects.library import Library
from hidden_support_ros.perception.observation import Observation, observe
from hidden_support_ros.perception.parse import parse_voxels
from hidden_support_ros.perception.visible import fit_visible
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.still_life import arrange, photograph
from hidden_support_ros.timing import Stopwatch

if TYPE_CHECKING:
    from hidden_support_ros.imagination.imaginer import Imaginer


class Pipeline:
    """Loads the objects and weights once, then answers frames. It keeps nothing between them."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = config or Config()
        self.library = Library.load(self.config.library)
        self.imaginer: Imaginer | None = None
        if self.config.method != "visible":
            from hidden_support_ros.imagination import imaginer  # PyTorch is slow to import

            self.imaginer = imaginer.Imaginer(self.config.method, self.config, self.library)

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""
        self.imagine(photograph(arrange(self.library), self.library).frame)

    def imagine(self, frame: Frame) -> Scene:
        """Raises `InputError` if the frame cannot be answered."""
        watch, rng = Stopwatch(), np.random.default_rng(self.config.seed)
        seen = observe(frame, self.library, rng)
        watch.lap("table")
        if seen is None:
            scene = empty_scene(frame)
        else:
            scene = compose_scene(self._find(seen, rng, watch), frame, seen.table_from_camera)
        return replace(scene, timing_ms=watch.milliseconds())

    def _find(self, seen: Observation, rng: np.random.Generator, watch: Stopwatch) -> list[Finding]:
        imaginer = self.imaginer
        if imaginer and not imaginer.card.takes_fits:  # the paper's way: voxels, then a parse
            occupancy = imaginer.occupancy(seen, None, rng)
            watch.lap("generator")
            parsed = parse_voxels(occupancy, imaginer.card, seen, self.library, rng)
            watch.lap("parse")
            return parsed

        visible = fit_visible(seen, self.library, self.config.fit, rng)
        watch.lap("visible")
        if imaginer is None:
            return visible
        balance = Balance.of([finding.body for finding in visible])
        watch.lap("statics")
        occupancy = imaginer.occupancy(seen, balance, rng)
        watch.lap("generator")
        hidden = find_hidden(
            occupancy, imaginer.card, balance, seen, self.library, self.config.hidden, rng
        )
        watch.lap("parse")
        return visible + hidden
