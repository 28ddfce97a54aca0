"""How likely a chosen pose is to be right: small networks on what speaks for and against it.

`scripts/calibrate_poses.py` fits their weights.
"""

from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from hidden_support_ros._util.arrays import DepthImage, Floats, Indices, Mask, Points, Pose
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import Field, apply_inverse, dot, point_at, probe, rotate
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.library import MODELS
from hidden_support_ros.registration.pool import Pool
from hidden_support_ros.registration.scoring import Scorer

FILE = MODELS / "pose_calibration.json"
_SAMPLE = 128  # pixels
_BESIDE = 3  # pixels from an object, at which its surroundings are read
_ALOFT = 0.03  # metres


class Cues(NamedTuple):
    margin: float  # the root of its lead over the best different reading, per area
    log_shown: float  # the share of its surface that it explains
    log_pixels: float
    quality: float
    roughness: float  # the mean angle between its normals and the depth's, less the usual noise
    refuted: float  # the root of the area that speaks against it, per area
    overlap: float  # the same, of what it costs beside the other chosen objects
    edges: float  # the mean edge strength along its outline
    leak: float  # the share of its outline beyond which the surface goes on, unexplained
    flush: float  # the same, explained by another object
    attached: float  # the share of its surroundings that joins it in depth, and is unexplained
    cut: float  # the same, that is outside the image
    aloft: float  # from 0 on the floor to 1 well above it
    packed: float  # what it earns by lying face to face with copies of itself, per area
    flat: float  # the length of its pixels' mean normal, which is 1 for a single face
    common: float  # 1 for a class that fills the bin, and -1 for one that is unlikely in it
    explained: float  # the share of the whole heap that the chosen objects explain
    has_instance: float
    has_mask: float
    constant: float = 1.0


class Network(BaseModel):
    """logit P = β·c + Σₖ vₖ tanh(Wₖ·c), for the cues c."""

    linear: Cues  # β
    hidden: list[Cues]  # W
    outputs: list[float]  # v

    def probability(self, cues: Cues) -> float:
        linear, hidden, outputs = self._arrays
        return float(expit(linear @ cues + outputs @ np.tanh(hidden @ cues)))

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.linear), np.array(self.hidden), np.array(self.outputs)


class PoseCalibration(BaseModel):
    """The probabilities of three events."""

    format: Literal[1] = 1
    named: Network  # that the pose is right, if a label names the class
    unnamed: Network  # that the class and pose are right, if none does
    exists: Network  # then too, that an object of the class is there at all


@cache
def shipped_calibration() -> PoseCalibration:
    return PoseCalibration.model_validate_json(FILE.read_bytes())


def cues_of(pool: Pool, scorer: Scorer) -> dict[int, Cues]:
    """For each chosen candidate, by its index."""
    surfaces, seen = scorer.seen.surfaces, scorer.seen
    claimed, cues = pool.claimed(surfaces.ids.size), {}
    heap = scorer.evidence.foreground.ravel()
    explained = float(claimed.sum()) / max(float((heap | claimed).sum()), 1)
    unexplained = (heap & ~claimed).reshape(surfaces.ids.shape)
    for index in np.flatnonzero(pool.is_chosen).tolist():
        each = pool.candidates[index]
        image, (model, pose) = each.image, each.body
        pixel = np.sqrt(image.area / len(image.pixels))
        outline = max(image.outline / pixel, 1)
        sample = image.pixels[:: len(image.pixels) // _SAMPLE + 1]
        normals = surfaces.normals.reshape(-1, 3)[sample].astype(float)
        angle = _mean_angle(model.field, pose, surfaces.at(sample), normals)
        margin = pool.margin(index, scorer.resolution(model))
        flush = np.count_nonzero(claimed[image.beyond])
        lowest = transform(seen.table_from_camera @ pose, model.field.surface[:_SAMPLE, :3])[
            :, 2
        ].min()
        cues[index] = Cues(
            np.sqrt(np.clip(margin / image.area, 0, 1)),
            np.log(image.area / model.area),
            np.log(min(len(image.pixels), 500)),
            max(each.quality, 0),
            angle - min(0.2 * seen.noise / pixel, 0.3),
            np.sqrt(min(image.penalty / image.area, 1)),
            np.sqrt(min(pool.couplings[index].clip(0) @ pool.is_chosen / image.area, 1)),
            image.edges,
            (len(image.beyond) - flush) / outline,
            flush / outline,
            *_surroundings(
                surfaces.depth,
                unexplained,
                image.pixels,
                2 * surfaces.step,
            ),
            float(np.clip(lowest / _ALOFT, 0, 1)) * seen.has_gravity,
            min(float(-pool.couplings[index].clip(None, 0) @ pool.is_chosen) / image.area, 1),
            float(np.linalg.norm(normals.mean(axis=0))),
            float(model in scorer.common) - bool(scorer.common and model not in scorer.likely),
            explained,
            float(each.mask > 0),
            float(each.mask != 0),
        )
    return cues


@kernel
def _surroundings(
    depth: DepthImage, unexplained: Mask, pixels: Indices, step: float
) -> tuple[float, float]:
    """The cues `attached` and `cut`."""
    height, width = depth.shape
    own = np.zeros(depth.size, np.bool_)
    own[pixels] = True
    around = attached = cut = 0
    for pixel in pixels:
        row, column = divmod(pixel, width)
        for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            r, c = row + _BESIDE * down, column + _BESIDE * across
            if not (0 <= r < height and 0 <= c < width):
                around, cut = around + 1, cut + 1
            elif not own[r * width + c]:
                around += 1
                attached += unexplained[r, c] and abs(depth[r, c] - depth[row, column]) < step
    return attached / max(around, 1), cut / max(around, 1)


@kernel
def _mean_angle(field: Field, pose: Pose, points: Points, normals: Points) -> float:
    total = 0.0
    for index in range(len(points)):
        x, y, z = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
        _, nx, ny, nz = probe(field, x, y, z)
        cosine = abs(
            dot(rotate(pose, nx, ny, nz), point_at(normals, index, 0))
        )  # or a shell's back
        total += np.arccos(min(cosine, 1.0))
    return total / len(points)
