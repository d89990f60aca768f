"""A crack's width from its intensity profile, below a pixel.

Across the crack the picture is taken to be a dark bar seen through a Gaussian blur. A narrow dark
bar looks much like a wider pale one, so blur and darkness are fitted once for the whole trace,
width piece by piece, and whatever stays ambiguous goes into the standard deviation.
"""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr

from attx_ros.arrays import Flags, Floats, Pixels

POINT_SPACING_PX = 6
_PIECE_PX = 36
_MOST_PIECES = 24
_OFFSETS = np.arange(-24.0, 25.0)
_FLANK = 7
_WIDTHS = np.geomspace(0.5, 34, 64)
_BLURS_PX = np.geomspace(0.45, 3.5, 20)
_DEPTHS = np.geomspace(0.12, 1, 22)
# Before the picture is seen: blur near a pixel, and a core that takes about 65% of the light.
_LOG_PRIOR = (
    -0.5 * (np.log(_BLURS_PX / 1.0) / 0.5)[:, None] ** 2
    - 0.5 * (np.log(_DEPTHS / 0.65) / 0.35) ** 2
)
# Real edges are not quite the model's, so more pieces than this bring no more certainty.
INDEPENDENT_PIECES = 16
MISFIT = 0.006
_SIGMA_FLOOR_PX, _SIGMA_FLOOR_SHARE = 0.08, 0.04
_NARROWEST_PX, _WORST_SIGMA_PX = 1.15, 0.55


def resampled(line: Floats, spacing: float) -> Floats:
    """Return evenly spaced rows along a polyline whose first two columns are its position."""
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(line[:, :2], axis=0), axis=1)))
    places = np.linspace(0, along[-1], max(2, round(along[-1] / spacing) + 1))
    return np.column_stack([np.interp(places, along, column) for column in line.T])


def _normals(line: Floats, smoothing: float) -> Floats:
    du, dv = gaussian_filter1d(np.gradient(line, axis=0), smoothing, axis=0, mode="nearest").T
    return np.asarray(np.column_stack([-dv, du]) / np.hypot(du, dv).clip(1e-6)[:, None])


def _darkness(grey: Pixels, line: Floats, normals: Floats, step_px: float) -> Floats:
    """Return the share of light lost at each offset across the line, against its two flanks."""
    places = line[:, None] + normals[:, None] * (step_px * _OFFSETS)[:, None]
    low = np.maximum(places.min((0, 1)).astype(int) - 3, 0)
    high = np.maximum(places.max((0, 1)).astype(int) + 4, low + 1)
    window, places = grey[low[1] : high[1], low[0] : high[0]], (places - low).astype(np.float32)
    profiles = np.vstack(
        [
            cv2.remap(window, part, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            for part in np.array_split(places, 1 + len(places) // 30_000)
        ]
    ).astype(np.float32)
    flanks = np.column_stack([profiles[:, :_FLANK].mean(1), profiles[:, -_FLANK:].mean(1)])
    left, right = gaussian_filter1d(flanks, 4, axis=0, mode="nearest").T
    slope = _OFFSETS / (2 * _OFFSETS[-1] - _FLANK + 1)
    surround = (left + right)[:, None] / 2 + (right - left)[:, None] * slope
    return np.asarray(1 - profiles / surround.clip(1), np.float32)


def _dip_width_px(grey: Pixels, line: Floats) -> float:
    """Return the rough width of the dark band at half its depth."""
    line = line[:: 1 + len(line) // 100]
    normals = _normals(line, 1)
    best_depth, best_px = 0.0, 3.0
    for step_px in (0.75, 2.5):
        dip = np.median(_darkness(grey, line, normals, step_px), 0)
        depth = float(dip[20:29].max())
        if depth > 1.3 * best_depth:
            best_depth, best_px = depth, step_px * np.count_nonzero(dip[_FLANK:-_FLANK] > depth / 2)
    return best_px


def _centred(grey: Pixels, line: Floats, dip_px: float, step_px: float) -> Floats:
    """Slide each point across the line onto the middle of the dark band."""
    for reach_px in (2.5 + dip_px / 4, 1 + dip_px / 8):
        normals = _normals(line, 2 + dip_px / 2)
        spread = (1.5 + dip_px / 6, 0.3 * dip_px / step_px)
        darkness = cv2.GaussianBlur(
            _darkness(grey, line, normals, step_px), (0, 0), spread[1], None, spread[0]
        )
        within = np.abs(_OFFSETS) * step_px <= reach_px
        peak = np.where(within, darkness, -np.inf).argmax(1).clip(1, len(_OFFSETS) - 2)
        before, at, after = (darkness[np.arange(len(line)), peak + side] for side in (-1, 0, 1))
        fraction = ((before - after) / (2 * np.minimum(before - 2 * at + after, -1e-6))).clip(-1, 1)
        shift_px = gaussian_filter1d(step_px * (_OFFSETS[peak] + fraction), 1.5, mode="nearest")
        line = line + normals * shift_px[:, None]
    return line


@cache
def _bars(step_px: float) -> tuple[Floats, Floats]:
    """Return the unit-depth profile of each (blur, width), levelled as `_darkness` levels."""
    across, half = step_px * _OFFSETS, step_px * _WIDTHS[:, None] / 2
    blurs = _BLURS_PX[:, None, None]
    bars = ndtr((across + half) / blurs) - ndtr((across - half) / blurs)
    bars -= bars[..., :_FLANK].mean(-1, keepdims=True)
    return bars.astype(np.float32), (bars**2).sum(-1).astype(np.float32)


def _fit(profiles: Floats, step_px: float) -> tuple[Floats, Floats]:
    """Return the width of each profile and its standard deviation, in pixels."""
    bars, energies = _bars(step_px)
    overlaps = np.tensordot(profiles, bars, (1, 2))
    power = (profiles**2).sum(1)
    unexplained = power - (overlaps.clip(0) ** 2 / energies).max((1, 2))
    # Neighbouring samples share their noise when they are closer than the texture's grain.
    shared = max(1.0, 1.6 / step_px)
    variances = shared * (
        unexplained.clip(0) / len(_OFFSETS) + (MISFIT * profiles.max(1)) ** 2 + 1e-6
    )
    depths = _DEPTHS.astype(np.float32)[:, None]
    gain = depths * (2 * overlaps[:, :, None] - depths * energies[:, None])
    gain /= 2 * variances.astype(np.float32)[:, None, None, None]
    peaks = gain.max(-1, keepdims=True)
    by_width = np.exp((gain - peaks).clip(-40))
    widths_px = step_px * _WIDTHS
    total, first, second = np.moveaxis(
        by_width @ np.vander(widths_px, 3, True).astype(np.float32), -1, 0
    )
    evidence = (peaks[..., 0] + np.log(total)).sum(0, dtype=np.float64)
    belief = evidence * min(1, INDEPENDENT_PIECES / len(profiles)) + _LOG_PRIOR
    weights = np.exp(belief - belief.max())
    weights /= weights.sum()
    mean, square = ((moment / total * weights).sum((1, 2)) for moment in (first, second))
    floor = _SIGMA_FLOOR_PX**2 + (_SIGMA_FLOOR_SHARE * mean) ** 2
    return mean, np.sqrt((square - mean**2).clip(0) + floor)


def measure_trace(grey: Pixels, centreline: Floats) -> Floats:
    """Return rows of u, v, width and its standard deviation, in pixels, along a centreline."""
    line = resampled(centreline, 1.5)
    dip_px = _dip_width_px(grey, line)
    step_px = 0.5 * 2 ** (max(round(2 * np.log2(dip_px / 4 + 1e-9)), 0) / 2)
    line = _centred(grey, line, dip_px, step_px)
    darkness = _darkness(grey, line, _normals(line, 2 + dip_px / 2), step_px)
    count = int(np.clip(1.5 * len(line) / max(_PIECE_PX, 2 * dip_px), 1, _MOST_PIECES))
    pieces = np.array_split(darkness, count)
    measured = np.column_stack(_fit(np.array([piece.mean(0) for piece in pieces]), step_px))
    per_point = np.repeat(measured, [len(piece) for piece in pieces], axis=0)
    line = line.clip(0, np.array(grey.shape[::-1]) - 1)
    return resampled(np.column_stack([line, per_point]), POINT_SPACING_PX)


def is_measurable(width_px: Floats, sigma_px: Floats) -> Flags:
    """Tell which widths the picture supports."""
    sharp = sigma_px <= np.maximum(_WORST_SIGMA_PX, 0.25 * width_px)
    return np.asarray(sharp & (width_px >= _NARROWEST_PX))
