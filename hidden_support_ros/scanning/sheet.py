"""A picture of a scan from six sides, coloured by what the cameras saw."""

import numpy as np
from PIL import Image, ImageDraw

from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import render
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.picture.paint import INK, PAPER, WARM, as_bytes, font
from hidden_support_ros.scanning.scan import SIDES, Scan

_PANEL = 640  # pixels, of which two make one in the end
_LEGEND = 90
_KEY = {"seen": (0.45, 0.68, 0.9), "missed": WARM, "underside, closed": (0.66, 0.66, 0.7)}
_SHOWN = {name: SIDES[name] for name in ("+x", "+y", "above", "-x", "-y")}


def draw_scan(scan: Scan) -> Image.Image:
    kinds = scan.seen, scan.missed, ~(scan.seen | scan.missed)
    meshes = [Mesh.of(scan.mesh.vertices, scan.mesh.faces[faces]) for faces in kinds]
    page = Image.new("RGB", (3 * _PANEL, 2 * _PANEL + _LEGEND), as_bytes(PAPER))
    pen, palette = ImageDraw.Draw(page), np.array([*_KEY.values(), PAPER])
    for place, (name, direction) in enumerate((_SHOWN | {"below": -SIDES["above"]}).items()):
        camera, pose = scan.viewpoint(direction, _PANEL)
        depth, drawn = render(camera, [(mesh, invert(pose)) for mesh in meshes])
        left, top = place % 3 * _PANEL, place // 3 * _PANEL
        page.paste(Image.fromarray(shade(camera, depth, palette[drawn])), (left, top))
        pen.text((left + 24, top + 20), f"From {name}", as_bytes(INK), font(34))
    start, middle = 24.0, 2 * _PANEL + _LEGEND // 2
    for (text, color), faces in zip(_KEY.items(), kinds, strict=True):
        text = f"{text}: {scan.share(faces):.0%}"
        pen.rectangle((start, middle - 16, start + 32, middle + 16), as_bytes(color))
        pen.text((start + 46, middle), text, as_bytes(INK), font(34), "lm")
        start += pen.textlength(text, font(34)) + 100
    return page.reduce(2)
