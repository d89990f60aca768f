"""How well each tile was imaged: its blur and exposure.

Blur is read from how the texture's power falls with frequency, once the sensor's noise is taken
off. That does not depend on contrast, so smooth, sharp concrete is not mistaken for blur.
"""

import cv2
import numpy as np
from scipy.fft import rfft2

from attx_ros.arrays import Floats, Pixels
from attx_ros.vision.tiling import TILE_PX, mirrored_to, window_corners

_PATCH_PX = 64
_DIRECTIONS = 4
# In cycles a pixel: one band that blur hardly touches, one that it does, and one of mere noise.
_COARSE, _FINE, _NOISE = (0.035, 0.075), (0.13, 0.19), (0.42, 0.71)
# The fall in power from the coarse band to the fine one on concrete that has no blur at all.
SHARP_FALL = 4.0

_TAPER = np.outer(*[np.hanning(_PATCH_PX)] * 2).astype(np.float32)
_DOWN, _ACROSS = np.meshgrid(np.fft.fftfreq(_PATCH_PX), np.fft.rfftfreq(_PATCH_PX), indexing="ij")
_FREQUENCY = np.hypot(_DOWN, _ACROSS).ravel()
_SECTOR = np.round(np.arctan2(_DOWN, _ACROSS).ravel() / np.pi * _DIRECTIONS) % _DIRECTIONS


def _band(limits: tuple[float, float], sector: int | None = None) -> Floats:
    inside = (limits[0] <= _FREQUENCY) & (limits[1] > _FREQUENCY)
    inside &= True if sector is None else sector == _SECTOR
    return np.asarray(inside / inside.sum(), np.float32)


_BANDS = np.column_stack(
    [*(_band(band, s) for band in (_COARSE, _FINE) for s in range(_DIRECTIONS)), _band(_NOISE)]
)


def tile_quality(grey: Pixels) -> Floats:
    """Return each tile's blur in pixels, its mean grey level and its share of clipped pixels."""
    rows = -(-len(grey) // TILE_PX)
    grey = mirrored_to(grey, TILE_PX, TILE_PX)
    x, y = window_corners(grey.shape[1], grey.shape[0]).T
    tiles = np.lib.stride_tricks.sliding_window_view(grey, (TILE_PX, TILE_PX))
    spread = tiles[:, :, 4::8, 4::8][y, x]
    inset = (TILE_PX - _PATCH_PX) // 2
    patches = tiles[:, :, inset:-inset, inset:-inset][y, x].astype(np.float32)
    patches -= patches.mean((1, 2), keepdims=True)
    power = np.abs(rfft2(patches * _TAPER)).reshape(len(x), -1) ** 2 @ _BANDS
    coarse, fine = np.split((power[:, :-1] - power[:, -1:]).clip(power[:, -1:] / 4 + 1e-3), 2, 1)
    # One patch is too few samples, and blur changes slowly across a picture.
    fall = cv2.blur(np.log(coarse / fine).reshape(rows, -1, _DIRECTIONS), (3, 3)).max(2).ravel()
    reach = 4 * np.pi**2 * (np.mean(_FINE) ** 2 - np.mean(_COARSE) ** 2)
    blur_px = np.sqrt((fall - np.log(SHARP_FALL)).clip(0) / reach)
    clipped = ((spread <= 3) | (spread >= 253)).mean((1, 2))
    return np.column_stack([blur_px, spread.mean((1, 2)), clipped]).astype(np.float32)
