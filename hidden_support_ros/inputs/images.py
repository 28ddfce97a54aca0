"""`Image` and `CompressedImage` as arrays, without `cv_bridge`, which fails under NumPy 2."""

import io
import struct
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hidden_support_ros._util.arrays import ColorImage, DepthImage, IdImage, Ints
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import check_image_size
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.frame_folder import IMAGE_ERRORS, decode_depth, read_image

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
_DEPTH_HEADER = struct.Struct("<iff")


def pixels(image: Message, role: str, encodings: Collection[str]) -> NDArray[Any]:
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


def depth_of(image: Message) -> DepthImage:
    """Metres. No reading is 0, NaN or infinite."""
    if _is_compressed(image):
        return _compressed_depth(image)
    if image.encoding in LAYOUTS and LAYOUTS[image.encoding][0] == "u1":
        raise InputError(
            f"depth is 8-bit ({image.encoding}), so it was compressed or drawn as a picture; "
            "send the raw 16UC1 or 32FC1 stream"
        )
    values = pixels(image, "depth", DEPTH_ENCODINGS)
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    return decode_depth(values, 0.001)


def labels_of(image: Message) -> IdImage:
    if _is_compressed(image):
        return _png(bytes(image.data), image.format, "the segmentation")
    return pixels(image, "the segmentation", LABEL_ENCODINGS)


def color_of(image: Message) -> ColorImage:
    """RGB."""
    if _is_compressed(image):
        return _decoded(bytes(image.data), "the colour image", "RGB").astype(np.uint8)
    values = pixels(image, "the colour image", COLOR_ENCODINGS)
    if values.ndim == 2:
        return np.stack([values] * 3, axis=-1)
    return values[..., 2::-1] if image.encoding.startswith("bgr") else values[..., :3]


def _is_compressed(image: Message) -> bool:
    return hasattr(image, "format")


def _compressed_depth(image: Message) -> DepthImage:
    """`compressedDepth` puts a header before its PNG, and stores floats as inverse depth."""
    data = bytes(image.data)
    if "compressedDepth" not in image.format:
        return decode_depth(_png(data, image.format, "depth"), 0.001)
    units = _png(data[_DEPTH_HEADER.size :], image.format, "depth")
    if not image.format.startswith("32F"):
        return decode_depth(units, 0.001)
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(units > 0, scale / (units - offset), 0).astype(np.float32)


def _png(data: bytes, kind: str, role: str) -> Ints:
    if not data.startswith(b"\x89PNG"):
        raise InputError(f"{role} is compressed as {kind!r}; set the transport's format to png")
    return _decoded(data, role)


def _decoded(data: bytes, role: str, mode: str | None = None) -> Ints:
    try:
        return read_image(io.BytesIO(data), mode)
    except (OSError, *IMAGE_ERRORS) as error:
        raise InputError(f"{role} cannot be decompressed: {error}") from error
