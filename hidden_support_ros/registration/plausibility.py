"""Refusing a frame whose labelled objects fit their meshes only at another scale.

A wrong depth unit scales all of the scene, and a wrong focal length only its width. Either would
otherwise give dozens of confident objects.
"""

from dataclasses import replace

import numpy as np

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.registration.proposals import Proposer
from hidden_support_ros.registration.scoring import Scorer
from hidden_support_ros.registration.seeds import Seeds

_USUAL = (0.8, 1.2)  # the span of a patch over that of its mesh, if most of the object shows
_UNITS = (2.5, 4.0, 8.0, 10.0)  # factors between the depth units that drivers use
_AGREEING = 1.6  # between the size ratios of the classes
_TWINS = 1.8  # at a factor of 2, a block of packed boxes is just like one box
_BLOCK = 3.5  # boxes along its side
_NEAREST = 0.25  # metres from a camera to its heap
_PROBES = 4  # regions
_CONVINCING = 0.5  # the share of them that whole objects must explain
_WHOLE = 0.8  # the mean edge strength around such an object


def check_sensor(frame: Frame, seen: Observation, library: Library, config: FitConfig) -> None:
    """Raises `InputError`. It costs next to nothing unless the sizes look wrong."""
    ratios = _size_ratios(seen, library)
    if not ratios or any(_USUAL[0] < ratio < _USUAL[1] for ratio in ratios[:3]):
        return
    if (as_given := _explained(seen, library, config)) > _CONVINCING:
        return
    ratio = float(np.median(ratios[:3]))
    units = [unit if ratio > 1 else 1 / unit for unit in _UNITS]
    units = [unit for unit in units if (unit / ratio if ratio > 1 else ratio / unit) < 1.3]
    trials = [(unit, 1.0) for unit in units]
    if len(ratios) == 1:  # a small block of packed boxes passes for one box
        trials = [trial for trial in trials if not 1 < trial[0] < _BLOCK]
    if max(ratios) < _AGREEING * min(ratios) and len(ratios) > 1:
        factors = [k for k in ratio * np.array([0.92, 1, 1.1, 1.2]) if 1 / _TWINS < k < _TWINS]
        trials += [trial for k in factors for trial in ((k, 1.0), (1.0, k))]
    # Shrunk far enough, a pile of noisy parts passes for one part.
    distance = float(np.median(frame.depth[(seen.masks.classes >= 0) & (frame.depth > 0)]))
    trials = [trial for trial in trials if distance / trial[0] > _NEAREST]
    shares = []
    for depth, focal in trials:
        camera = frame.camera._replace(fx=frame.camera.fx * focal, fy=frame.camera.fy * focal)
        mended = Frame(frame.depth / np.float32(depth), frame.labels, frame.label_names, camera)
        mended = replace(mended, instances=frame.instances, instance_names=frame.instance_names)
        shares.append(
            _explained(observe(mended, library, np.random.default_rng(0)), library, config)
        )
    if max(shares, default=0) < max(_CONVINCING, as_given + _CONVINCING / 2):
        return
    depth, focal = trials[int(np.argmax(shares))]
    if focal == 1:
        raise InputError(
            f"the labelled objects fit their meshes only if the depth is divided by {depth:.2g}; "
            "check the depth's unit (depth_scale), and that of the meshes"
        )
    raise InputError(
        f"the labelled objects fit their meshes only if the focal length is about {focal:.1f} "
        f"times {frame.camera.fx:.0f}; check that the calibration K is that of the registered image"
    )


def _size_ratios(seen: Observation, library: Library) -> list[float]:
    """For the largest patch of each class, the largest first: its span over its mesh's."""
    surfaces, models, ratios = seen.surfaces, list(library), dict[int, float]()
    classes = seen.coarse(seen.masks.classes)
    for region in surfaces.regions((classes >= 0) & (surfaces.depth > 0), 50):
        if (label := int(classes.flat[region[0]])) not in ratios and len(ratios) < 3:
            points = surfaces.at(region[:: len(region) // 200 + 1])
            far = points[np.linalg.norm(points - points[0], axis=1).argmax()]
            span = np.linalg.norm(points - far, axis=1).max()
            ratios[label] = float(span / (2 * models[label].radius))
    return list(ratios.values())


def _explained(seen: Observation, library: Library, config: FitConfig) -> float:
    """The share of the largest labelled regions that whole objects explain."""
    rng, scorer = np.random.default_rng(0), Scorer(seen, library)
    proposer, shares, areas = Proposer(scorer, [], config.starts), [], []
    for seed in Seeds(scorer, rng).labelled(_PROBES):
        found = proposer.around(seed._replace(effort=0.5), rng)
        scores = [each.score for each in found if each.image.edges > _WHOLE]
        areas.append(seen.surfaces.area(seed.pixels))
        shares.append(min(max([0.0, *scores]) / areas[-1], 1))
    # Neither one large region nor a few scraps can convince alone.
    return float(min(np.mean(shares), np.average(shares, weights=areas))) if shares else 0.0
