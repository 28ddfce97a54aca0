"""Cholesky for a matrix of 6x6 blocks, most of them zero: one row and column per object.

LAPACK would not skip the blocks of objects that do not touch, and is slow to call at this size.
Only the lower triangle of a matrix is kept up.
"""

from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Bools, Floats
from hidden_support_ros._util.kernels import inline_kernel

Block = Annotated[Floats, "36"]
Blocks = Annotated[Floats, "n*n 36"]


@inline_kernel
def fill_in(linked: Annotated[Bools, "n n"]) -> None:
    """Mark the blocks that factoring makes non-zero."""
    for k in range(len(linked)):
        linked[k, k] = True
        for i in range(k + 1, len(linked)):
            for j in range(k + 1, i + 1 if linked[i, k] else 0):
                linked[i, j] |= linked[j, k]


@inline_kernel
def factorise(matrix: Blocks, linked: Annotated[Bools, "n n"], factor: Blocks) -> None:
    """The diagonal of `factor` is stored inverted."""
    count = len(linked)
    for i in range(count):
        for j in range(i + 1):
            if not linked[i, j]:
                continue
            block, pivot = factor[i * count + j], factor[j * count + j]
            for entry in range(36):
                block[entry] = matrix[i * count + j, entry]
            for k in range(j):
                if linked[i, k] and linked[j, k]:
                    _subtract_product(block, factor[i * count + k], factor[j * count + k])
            for column in range(6):
                for row in range(column if i == j else 0, 6):
                    total = block[6 * row + column]
                    for k in range(column):
                        total -= block[6 * row + k] * pivot[6 * column + k]
                    if i == j and row == column:
                        block[7 * row] = 1 / np.sqrt(total)
                    else:
                        block[6 * row + column] = total * pivot[7 * column]


@inline_kernel
def substitute(
    factor: Blocks, linked: Annotated[Bools, "n n"], vector: Annotated[Floats, "6n"]
) -> None:
    """Solve in place."""
    count = len(linked)
    for i in range(count):
        own = vector[6 * i : 6 * i + 6]
        for j in range(i):
            if linked[i, j]:
                block, known = factor[i * count + j], vector[6 * j : 6 * j + 6]
                for row in range(6):
                    for k in range(6):
                        own[row] -= block[6 * row + k] * known[k]
        block = factor[i * count + i]
        for row in range(6):
            for k in range(row):
                own[row] -= block[6 * row + k] * own[k]
            own[row] *= block[7 * row]
    for i in range(count - 1, -1, -1):
        own, block = vector[6 * i : 6 * i + 6], factor[i * count + i]
        for row in range(5, -1, -1):
            own[row] *= block[7 * row]
            for k in range(row):
                own[k] -= block[6 * row + k] * own[row]
        for j in range(i):
            if linked[i, j]:
                block, earlier = factor[i * count + j], vector[6 * j : 6 * j + 6]
                for row in range(6):
                    for k in range(6):
                        earlier[k] -= block[6 * row + k] * own[row]


@inline_kernel
def _subtract_product(block: Block, left: Block, right: Block) -> None:
    """Of `left` and the transpose of `right`. The row is held in registers."""
    for row in range(6):
        a, b, c = left[6 * row], left[6 * row + 1], left[6 * row + 2]
        d, e, f = left[6 * row + 3], left[6 * row + 4], left[6 * row + 5]
        for column in range(6):
            k = 6 * column
            half = a * right[k] + b * right[k + 1] + c * right[k + 2]
            block[6 * row + column] -= half + d * right[k + 3] + e * right[k + 4] + f * right[k + 5]
