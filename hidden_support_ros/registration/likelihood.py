"""How well one posed object explains a frame: render it, and add up what each pixel says.

Log-likelihood ratios are counted in square metres of image, against "something unknown is there".
With r the reading less the rendered depth, along the normal, and τ the tolerance, a pixel of area a

    agrees, in the object's own mask     + a (1 - r²/τ²), once, to the object that it suits best
    agrees, in another mask              - a (1 - r²/τ²) / 2
    was seen past the object             - a, ramping up over a further τ
    is in front of it, or has no depth   0

An object must also end at edges of the depth, the masks or the colour. `scoring` weighs that.
"""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices, Pose, Sphere, Values
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import apply
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.render import draw
from hidden_support_ros.registration.evidence import Evidence

_COVERED = 1  # the state of a pixel whose reading is in front of the object
_FOREIGN = 0.5
_GRAZING = 0.35  # the least cosine by which a residual along the ray is shortened


class Rendered(NamedTuple):
    """Areas are in square metres and lengths in metres, at the object's range."""

    pixels: Indices  # that it explains, in ascending order
    gains: Values  # of each
    area: float  # of those pixels
    penalty: float  # of the pixels that speak against it
    edges: float  # the mean edge strength where it ends, or goes behind something
    outline: float  # the length of that
    beyond: Indices  # pixels just outside it where the surface goes on with no edge


@kernel
def rendered(
    evidence: Evidence, mesh: Mesh, sphere: Sphere, pose: Pose, own: int, tolerance: float
) -> Rendered:
    """`own` is the id of the object's mask."""
    camera = evidence.camera
    window, top, left = window_around(camera, sphere, pose)
    depth = np.full((window.height, window.width), np.inf, np.float32)
    states = np.zeros(depth.shape, np.int16)
    draw(window, mesh, pose, 0, depth, states)
    pixels, gains = np.empty(depth.size, np.int32), np.empty(depth.size, np.float32)
    count = leaks = 0
    area = penalty = edges = outline = 0.0
    for v in range(window.height):
        for u in range(window.width):
            z = depth[v, u]
            if z == np.inf:
                continue
            row, column, side = top + v, left + u, z / camera.fx
            size = side * z / camera.fy
            past = (evidence.empty_until[row, column] - z) / tolerance - 1
            if past > 0:
                penalty += size * min(past + 0.3, 1.0)
                continue
            reading, mask = evidence.depth[row, column], evidence.ids[row, column]
            residual = (reading - z) / tolerance
            if evidence.foreground[row, column]:
                residual *= max(abs(evidence.normals[row, column, 2]), _GRAZING)
            if abs(residual) >= 1:
                states[v, u] = _COVERED * (reading > 0 and residual < 0)
                continue
            gain = size * (1 - residual * residual)
            if mask != own or not evidence.foreground[row, column]:
                penalty += _FOREIGN * gain * (residual > -0.4)
                continue
            pixels[count], gains[count] = row * camera.width + column, gain
            count, area = count + 1, area + size
    beyond = np.empty(4 * count, np.int32)
    for pixel in pixels[:count]:
        row, column = divmod(pixel, camera.width)
        side = depth[row - top, column - left] / camera.fx
        for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            v, u = row - top + down, column - left + across
            if not (0 <= v < window.height and 0 <= u < window.width):
                continue
            if states[v, u] == _COVERED or depth[v, u] == np.inf:
                edge = evidence.edges[abs(down), row, column]
                edges, outline = edges + side * edge, outline + side
                r, c = row + 2 * down, column + 2 * across
                if edge < 1 and 0 <= r < camera.height and 0 <= c < camera.width:
                    beyond[leaks], leaks = r * camera.width + c, leaks + 1
    edges = edges / outline if outline else 0.5
    pixels, gains = pixels[:count].copy(), gains[:count].copy()
    return Rendered(pixels, gains, area, penalty, edges, outline, beyond[:leaks].copy())


@kernel
def window_around(camera: Camera, sphere: Sphere, pose: Pose) -> tuple[Camera, int, int]:
    """The part of the image that a sphere can cover, and its first row and column."""
    x, y, z = apply(pose, sphere[0], sphere[1], sphere[2])
    radius = sphere[3]
    near, far = max(z - radius, 0.01), max(z + radius, 0.02)
    left = camera.cx + camera.fx * min((x - radius) / near, (x - radius) / far)
    right = camera.cx + camera.fx * max((x + radius) / near, (x + radius) / far)
    top = camera.cy + camera.fy * min((y - radius) / near, (y - radius) / far)
    bottom = camera.cy + camera.fy * max((y + radius) / near, (y + radius) / far)
    u, v = int(min(max(left - 1, 0), camera.width)), int(min(max(top - 1, 0), camera.height))
    width = max(int(min(right + 3, camera.width)) - u, 0)
    height = max(int(min(bottom + 3, camera.height)) - v, 0)
    return Camera(camera.fx, camera.fy, camera.cx - u, camera.cy - v, width, height), v, u
