"""Figures 6 and 7 of the paper: voxel scenes side by side."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from hidden_support_ros._util.arrays import Bools, Bytes, Floats
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.evaluation.paper.contenders import METHODS, Contenders
from hidden_support_ros.evaluation.paper.study import Case
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert, look_at
from hidden_support_ros.geometry.render import render
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.imagination.imaginer import Imaginer
from hidden_support_ros.networks.partial_grid import FIRST_CLASS, UNKNOWN, partial_grid
from hidden_support_ros.objects.hulls import convex_hull
from hidden_support_ros.objects.model import Body, voxels_of

_GOLD, _ORANGE, _WHITE = (0.95, 0.78, 0.25), (1.0, 0.45, 0.1), (1.0, 1.0, 1.0)
_CAMERA = Camera(430.0, 430.0, 159.5, 109.5, 320, 220)
# From behind the heap, where the camera that took the frame could not see.
_VIEW = invert(look_at(np.array([0.45, 0.7, 0.35]), np.array([0.0, 0.0, 0.06])))
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_STABILITIES = (-3.0, -1.5, 0.0, 1.5, 3.0)
_COLUMNS = 5

Layer = tuple[Bools, tuple[float, float, float]]  # voxels and their colour


def sweeps(case: Case, contenders: Contenders) -> Figure:
    seen, config = contenders.observe(case[0]), contenders.config
    latents, stabilities = [], []
    for seed, stability in enumerate(_STABILITIES):
        latents.append(_imagined(contenders.imaginers["paper"], seen, contenders, seed))
        generator = config.generator.model_copy(update={"stability": stability})
        asked = Imaginer(
            "paper", config.model_copy(update={"generator": generator}), contenders.library
        )
        stabilities.append(_imagined(asked, seen, contenders, config.seed))
    span = f"stability {_STABILITIES[0]:g} to {_STABILITIES[-1]:g}"
    return _sheet({"five latent vectors": latents, span: stabilities})


def gallery(cases: Sequence[Case], contenders: Contenders) -> Figure:
    rows: dict[str, list[Bytes]] = {}
    grid, library = contenders.card.grid, contenders.library
    for frame, truth in cases[:_COLUMNS]:
        seen = contenders.observe(frame)
        class_states = np.arange(len(library), dtype=np.uint8) + FIRST_CLASS
        states = partial_grid(seen, grid, class_states)
        # What is outside the image is unknown too, but would wall the heap in.
        far_sighted = replace(seen, depth=np.full_like(seen.depth, 100))
        occluded = (states == UNKNOWN) & (partial_grid(far_sighted, grid, class_states) != UNKNOWN)
        surfaces = [(states == FIRST_CLASS + i, model.color) for i, model in enumerate(library)]
        pictures: dict[str, Bytes] = {
            "truth": _draw(_by_class(contenders.true_occupancy(seen, truth), contenders), grid),
            "input; gold is occluded": _draw([*surfaces, (occluded, _GOLD)], grid),
            **{
                method: _imagined(
                    contenders.imaginers[method], seen, contenders, contenders.config.seed
                )
                for method in METHODS[:-1]
            },
        }
        scene = contenders.answerers["full"](frame, truth)
        scene = scene.moved(seen.table_from_camera @ invert(scene.world_from_camera))
        layers = []
        for item in scene.objects:
            body = Body(library[item.class_name], item.world_from_object)
            color = _ORANGE if item.kind == "hidden" else body.model.color
            layers.append((voxels_of([body], grid).occupancy[0] >= 0.5, color))
        for name, picture in (pictures | {"full; hidden in orange": _draw(layers, grid)}).items():
            rows.setdefault(name, []).append(picture)
    return _sheet(rows)


def _imagined(imaginer: Imaginer, seen: Observation, contenders: Contenders, seed: int) -> Bytes:
    occupancy = imaginer.occupancy(seen, None, np.random.default_rng(seed))
    return _draw(_by_class(occupancy, contenders), imaginer.card.grid)


def _by_class(occupancy: Floats, contenders: Contenders) -> list[Layer]:
    full, likeliest = occupancy.sum(axis=0) >= 0.5, occupancy.argmax(axis=0)
    return [
        (full & (likeliest == index), contenders.library[name].color)
        for index, name in enumerate(contenders.card.classes)
    ]


def _draw(layers: Sequence[Layer], grid: Grid) -> Bytes:
    cube = convex_hull(_CORNERS).simplices
    meshes = []
    for voxels, _ in layers:
        outer = np.argwhere(voxels & ~ndimage.binary_erosion(voxels))
        vertices = grid.positions(outer[:, None] + _CORNERS).reshape(-1, 3)
        faces = (cube + len(_CORNERS) * np.arange(len(outer))[:, None, None]).reshape(-1, 3)
        meshes.append((Mesh.of(vertices, faces), _VIEW))
    depth, instances = render(_CAMERA, meshes)
    return shade(_CAMERA, depth, np.array([*(color for _, color in layers), _WHITE])[instances])


def _sheet(rows: Mapping[str, Sequence[Bytes]]) -> Figure:
    figure = Figure(figsize=(11, 1.6 * len(rows)), layout="constrained")
    for (axes,), (name, pictures) in zip(
        figure.subplots(len(rows), squeeze=False), rows.items(), strict=True
    ):
        axes.imshow(np.hstack(pictures))
        axes.set(ylabel=name.replace("; ", ";\n"), xticks=[], yticks=[], frame_on=False)
    return figure
