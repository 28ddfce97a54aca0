"""`sensor_msgs/Image` to and from arrays, without `cv_bridge`, which fails under NumPy 2."""

from array import array
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from hidden_support_ros.arrays import Bytes, Floats, Ints
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import check_image_size

# The element type and channel count of each encoding.
LAYOUTS = {
    "mono8": ("u1", 1),
    "8UC1": ("u1", 1),
    "mono16": ("u2", 1),
    "16UC1": ("u2", 1),
    "16SC1": ("i2", 1),
    "32SC1": ("i4", 1),
    "32FC1": ("f4", 1),
    "64FC1": ("f8", 1),
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "8UC3": ("u1", 3),
    "rgba8": ("u1", 4),
    "bgra8": ("u1", 4),
}
DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1", "64FC1")
LABEL_ENCODINGS = tuple(name for name, (kind, _) in LAYOUTS.items() if not kind.startswith("f"))
COLOR_ENCODINGS = ("rgb8", "bgr8", "rgba8", "bgra8", "mono8")
SATURATED_MILLIMETRES = 65535  # some cameras' "no reading"


def pixels(image: Image, role: str, encodings: Collection[str]) -> NDArray[Any]:
    """A view of the message's data: rows, columns and, if there are several, channels."""
    if image.encoding not in encodings:
        raise InputError(f"{role} is encoded as {image.encoding!r}; send {', '.join(encodings)}")
    check_image_size(image.width, image.height)
    kind, channels = LAYOUTS[image.encoding]
    element = np.dtype((">" if image.is_bigendian else "<") + kind)
    pixel_bytes = channels * element.itemsize
    if image.step < image.width * pixel_bytes or len(image.data) < image.step * image.height:
        raise InputError(
            f"{role} has {len(image.data)} bytes in rows of {image.step}, too few for "
            f"{image.width}x{image.height} pixels of {image.encoding}"
        )
    view: NDArray[Any] = np.ndarray(
        (image.height, image.width, channels),
        element,
        buffer=image.data,
        strides=(image.step, pixel_bytes, element.itemsize),
    )
    return view[..., 0] if channels == 1 else view


def depth_of(image: Image) -> Floats:
    """Metres. No reading is 0, NaN or infinite."""
    if image.encoding in LAYOUTS and LAYOUTS[image.encoding][0] == "u1":
        raise InputError(
            f"depth is 8-bit ({image.encoding}), so it was compressed or drawn as a picture; "
            "send the raw 16UC1 or 32FC1 stream"
        )
    values = pixels(image, "depth", DEPTH_ENCODINGS)
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    return np.where(values == SATURATED_MILLIMETRES, 0, values).astype(np.float32) / 1000


def labels_of(image: Image) -> Ints:
    return pixels(image, "the segmentation", LABEL_ENCODINGS)


def color_of(image: Image) -> Bytes:
    """RGB."""
    values = pixels(image, "the colour image", COLOR_ENCODINGS)
    if values.ndim == 2:
        return np.stack([values] * 3, axis=-1)
    return values[..., 2::-1] if image.encoding.startswith("bgr") else values[..., :3]


def image_message(header: Header, values: NDArray[Any], encoding: str) -> Image:
    packed = values.astype("<" + LAYOUTS[encoding][0], order="C")
    return Image(
        header=header,
        height=packed.shape[0],
        width=packed.shape[1],
        encoding=encoding,
        step=packed[0].nbytes,
        data=array("B", packed.tobytes()),  # rclpy checks any other sequence byte by byte
    )
