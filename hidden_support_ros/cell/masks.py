"""Whatever masks a frame has, in one form."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import IdImage, Indices
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.robot import is_robot
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library

NO_MASK = -1
ANY_CLASS = -2  # a mask with no name
OTHER_CLASS = -3  # a mask that is named as something outside the library
_VOID = 65535  # "unlabelled", as in vision_msgs/LabelInfo
_SURROUNDING = 0.4  # the share of the image's border that only a background has


class Masks(NamedTuple):
    """What the segmenters say of each pixel."""

    classes: IdImage  # int16: an index into the library, or one of the three codes above
    ids: IdImage  # int32: positive for an instance, negative for any other mask, 0 for none
    is_complete: bool = True  # what has no mask is no object of the library


def masks_of(frame: Frame, library: Library) -> Masks:
    """The class of an instance wins over the class mask beneath it."""
    named = _classes_by_id(frame.label_names, library)
    background = dict.fromkeys(_background(frame.labels, named), NO_MASK)
    classes = _translated(frame.labels, named | background, ANY_CLASS)
    # A segmenter that names the library's classes would have named this one too, if it were one.
    if classes.min() <= ANY_CLASS and classes.max() >= 0:
        classes[classes == ANY_CLASS] = OTHER_CLASS
    ids = _ids(frame.labels, classes)
    if frame.instances is not None:
        named = _classes_by_id(frame.instance_names, library)
        own = _translated(frame.instances, named | {0: NO_MASK}, ANY_CLASS)
        is_own = own != NO_MASK
        classes = np.where(is_own & ((own != ANY_CLASS) | (classes == NO_MASK)), own, classes)
        ids = np.where(is_own, np.abs(frame.instances) + np.int32(1), ids)
    return Masks(classes, ids, frame.has_labels)


def _classes_by_id(names: Mapping[int, str], library: Library) -> dict[int, int]:
    def class_of(name: str) -> int:
        if is_robot(name):
            return NO_MASK
        model = library.find(name)
        return library.index(model) if model else OTHER_CLASS

    return {key: class_of(name) for key, name in names.items() if name.strip()}


def _background(labels: IdImage, named: Mapping[int, int]) -> list[int]:
    """Segmenters call it 0, 255, "table" or whatever else, but it is what goes round the image."""
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    ids, counts = np.unique(border, return_counts=True)
    usual = [key for key in (0, _VOID) if key not in named]
    is_binary = 0 in usual and 0 in ids  # then the other id is the objects, however large
    around = (
        []
        if is_binary and len(np.unique(labels[::8, ::8])) <= 2
        else ids[counts > _SURROUNDING * len(border)].tolist()
    )
    return usual + [key for key in around if named.get(key, NO_MASK) < 0]


def _translated(ids: IdImage, classes: Mapping[int, int], unnamed: int) -> IdImage:
    keys = sorted(classes)
    return _look_up(
        ids, np.array(keys, np.int64), np.array([classes[k] for k in keys], np.int16), unnamed
    )


@kernel
def _look_up(ids: IdImage, keys: Indices, classes: Indices, unnamed: int) -> IdImage:
    """A lookup that costs nothing along runs of one id, and needs no table as long as the ids."""
    found = np.empty(ids.shape, np.int16)
    for row in range(ids.shape[0]):
        current = NO_MASK
        for column in range(ids.shape[1]):
            key = ids[row, column]
            if column == 0 or key != ids[row, column - 1]:
                place = np.searchsorted(keys, key)
                is_named = place < len(keys) and keys[place] == key
                current = classes[place] if is_named else unnamed if key >= 0 else NO_MASK
            found[row, column] = current
    return found


@kernel
def _ids(labels: IdImage, classes: IdImage) -> IdImage:
    """Two labels of one class are two masks all the same."""
    ids = np.zeros(labels.shape, np.int32)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if classes[row, column] != NO_MASK:
                ids[row, column] = -1 - abs(labels[row, column])
    return ids
