"""The objects' ids, and the first picks with their lifts, written into a view."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt, find_objects

from hidden_support_ros._util.arrays import ColorImage, Floats, IdImage
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import invert, unit
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.lift import DISTANCE
from hidden_support_ros.picture.paint import INK, TEAL, as_bytes, caption, font
from hidden_support_ros.picture.subject import render_bodies
from hidden_support_ros.scene import Scene

_FIRST = 3  # picks
_CROWD = 18  # objects, from which ids are written smaller
_NUDGES = (0, -0.4, 0.4, -0.8, 0.8, -1.2, 1.2)  # heights of a letter


def label(image: ColorImage, camera: Camera, scene: Scene, library: Library) -> None:
    """Each id goes where its object shows most widely. A first pick gets a tag and an arrow."""
    local = scene.moved(invert(scene.world_from_camera))
    items = [*local.visible, *local.unknown]
    instances = render_bodies(camera, [item.body(library) for item in items]).instances
    first, size = scene.pick_order[:_FIRST], round(camera.width / 48)
    page = Image.fromarray(image)
    pen, ids, masks, texts = ImageDraw.Draw(page), dict[str, Floats](), [], []
    for index, spot in _spots(instances, len(items)).items():
        item = items[index]
        if item.id not in first:
            ids |= {} if item.fixed else {item.id: spot}
            continue
        masks.append(instances == index)
        # The risk is that of a lift from the heap as it is now.
        risk = f", risk {item.disturbs or 0:.0%}" if item.id == first[0] else ""
        texts.append(f"Pick {first.index(item.id) + 1}: {item.id}{risk}")
        if item.lift is not None:
            ends = item.body(library).centre + np.outer([0, DISTANCE], item.lift)
            tail = np.argwhere(masks[-1]).mean(axis=0)[::-1]
            if ends[:, 2].min() > 0:
                _arrow(pen, tail, tail + np.diff(camera.project(ends), axis=0)[0], size)
    _write(pen, ids, size if len(ids) < _CROWD else 3 * size // 4)
    image[:] = np.asarray(page)
    caption(image, masks, texts, size, TEAL, busy=instances != NOTHING)


def _write(pen: ImageDraw.ImageDraw, spots: Mapping[str, Floats], size: int) -> None:
    """Each text at its spot, or as little above or below it as keeps it off the others."""
    taken = np.empty((0, 4))  # the middle and the extent of each
    for text, spot in spots.items():
        extent = np.array([pen.textlength(text, font(size)), 1.05 * size])
        options = spot + np.outer(_NUDGES, [0, size])
        apart = np.abs(options[:, None] - taken[:, :2]) > (extent + taken[:, 2:]) / 2
        middle = options[apart.any(axis=2).sum(axis=1).argmax()]
        taken = np.vstack([taken, [*middle, *extent]])
        halo = max(size // 8, 1)
        pen.text(
            tuple(middle),
            text,
            as_bytes(INK),
            font(size),
            "mm",
            stroke_width=halo,
            stroke_fill="white",
        )


def _spots(instances: IdImage, count: int) -> dict[int, Floats]:
    """For each instance that shows, the column and row that are deepest inside it."""
    spots = {}
    for index, window in enumerate(find_objects(instances + 1, count) if count else ()):
        if window:
            inside = distance_transform_edt(np.pad(instances[window] == index, 1))[1:-1, 1:-1]
            row, column = np.unravel_index(inside.argmax(), inside.shape)
            spots[index] = np.array([window[1].start + column, window[0].start + row], float)
    return spots


def _arrow(pen: ImageDraw.ImageDraw, tail: Floats, tip: Floats, size: int) -> None:
    """None if it points at the camera, or so nearly that its head has no room."""
    if np.linalg.norm(tip - tail) < size:
        return
    along = size * unit(tip - tail)
    across, neck = along[::-1] * [1, -1], tip - along
    side: Sequence[tuple[Floats, float]] = [(tail, 0.14), (neck, 0.14), (neck, 0.5)]
    left, right = ([at + sign * width * across for at, width in side] for sign in (1, -1))
    corners = [tuple(corner) for corner in [*left, tip, *right[::-1]]]
    pen.polygon(corners, as_bytes(TEAL), "white", max(size // 14, 1))
