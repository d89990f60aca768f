"""Scoring a model on labelled tiles."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from attx_ros.arrays import Flags, Floats, Pixels
from attx_ros.labelled import SDNET_COLUMNS, SDNET_ROWS, Tile, join_photo
from attx_ros.metrics import Counts
from attx_ros.parallel import ordered_map
from attx_ros.vision.detector import Detector
from attx_ros.vision.images import read_image


def _pictures(tiles: Sequence[Tile]) -> list[list[int]]:
    """Group the tiles of each complete SDNET2018 photo; any other tile stands alone."""
    photos: dict[object, list[int]] = {}
    for index, tile in enumerate(tiles):
        is_deck = tile.path.parent.name in {"CD", "UD"} and tile.place
        photos.setdefault(tile.place[0] if is_deck and tile.place else index, []).append(index)
    whole = SDNET_ROWS * SDNET_COLUMNS
    return [
        picture
        for members in photos.values()
        for picture in ([members] if len(members) == whole else [[index] for index in members])
    ]


def score_tiles(
    detector: Detector, tiles: Sequence[Tile], alter: Callable[[Pixels], Pixels] = np.asarray
) -> tuple[Floats, Flags]:
    """Return each tile's score and label. Complete photos are scored whole, as in a flight."""

    def score(members: list[int]) -> Floats:
        if len(members) == 1:
            pixels = read_image(tiles[members[0]].path, colour=detector.colour)
            return np.array([detector.detect(alter(pixels)).scores.max()])
        photo, _ = join_photo([tiles[index] for index in members], colour=detector.colour)
        grid = detector.detect(alter(photo)).scores.reshape(SDNET_ROWS, SDNET_COLUMNS)
        return np.array([grid[place[1:]] for index in members if (place := tiles[index].place)])

    pictures = _pictures(tiles)
    scores = np.zeros(len(tiles))
    for members, found in zip(
        pictures, ordered_map(score, pictures, detector.workers), strict=True
    ):
        scores[members] = found
    return scores, np.array([tile.cracked for tile in tiles])


def calibration_error(scores: Floats, cracked: Flags) -> float:
    """Return the mean gap between score and share of cracked tiles, over ten bins of score."""
    bins = np.minimum(scores * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, scores - cracked)).sum() / len(scores))


def model_figures(detector: Detector, scores: Floats, cracked: Flags) -> dict[str, Any]:
    """Return the figures at the detector's threshold and at each named operating point."""
    description = detector.checkpoint.description
    return {
        "model": description.name,
        "engine": detector.engine.name,
        "threshold": round(detector.threshold, 4),
        **Counts.of(scores >= detector.threshold, cracked).figures(),
        "calibration_error": round(calibration_error(scores, cracked), 4),
        "operating_points": {
            name: Counts.of(scores >= threshold, cracked).figures()
            for name, threshold in description.thresholds.items()
        },
    }
