"""The grid of tiles over a picture. Tiles never overlap; those at the edges may be smaller."""

import cv2
import numpy as np

from attx_ros.arrays import Floats, Ints, Pixels

TILE_PX = 256
CELL_PX = 16


def tile_boxes(width: int, height: int) -> Ints:
    """Return (N, 4) rows of x, y, width, height, row by row, that hold each pixel once."""
    y, x = np.mgrid[0:height:TILE_PX, 0:width:TILE_PX].reshape(2, -1)
    return np.column_stack([x, y, np.minimum(TILE_PX, width - x), np.minimum(TILE_PX, height - y)])


def tile_indices(pixels: Floats, width: int) -> Ints:
    """Return which of `tile_boxes` holds each of (N, 2) pixels, in a picture of a given width."""
    column, row = (pixels.clip(0) // TILE_PX).astype(int).T
    return np.asarray(row * -(-width // TILE_PX) + column)


def box_centres(boxes: Ints) -> Floats:
    """Return (N, 2) centres, with the first pixel's centre at (0, 0) as in OpenCV and ROS."""
    return np.asarray(boxes[:, :2] + (boxes[:, 2:] - 1) / 2, np.float64)


def window_corners(width: int, height: int) -> Ints:
    """Return the (N, 2) corner of a full-size window round each tile, moved inwards at edges."""
    last = np.maximum([width - TILE_PX, height - TILE_PX], 0)
    return np.asarray(np.minimum(tile_boxes(width, height)[:, :2], last))


def mirrored_to(pixels: Pixels, width: int, height: int) -> Pixels:
    """Extend a picture to at least the given size by mirroring, which adds no false edge."""
    below, right = max(0, height - pixels.shape[0]), max(0, width - pixels.shape[1])
    if not (below or right):
        return pixels
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT_101)


def whole_cells(pixels: Pixels) -> Pixels:
    """Extend a picture to a whole number of cells."""
    height, width = pixels.shape[:2]
    return mirrored_to(pixels, width + -width % CELL_PX, height + -height % CELL_PX)


def pool_cells(cell_logits: Floats) -> Floats:
    """Pool (C, rows, columns) cell logits by log-sum-exp, to (tiles, C)."""
    odds = np.exp(cell_logits, dtype=np.float64)
    for axis in (1, 2):
        odds = np.add.reduceat(odds, np.arange(0, odds.shape[axis], TILE_PX // CELL_PX), axis)
    return np.asarray(np.log(odds.reshape(len(odds), -1).T))
