"""Finding the shift between two sets of crack lines from their shapes alone.

Poses are out by far more than a crack's width, but over one frame the error is nearly a pure
shift, and a crack's wiggles pin it down.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from attx_ros.arrays import Floats, Ints
from attx_ros.geometry.pose import dot
from attx_ros.survey.sightings import Sighting

# Normals further apart than this belong to opposite faces.
SAME_FACE = -0.3
_PARALLEL = 0.8
_PROBES, _TARGETS, _CHECKED, _STARTS = 80, 600, 240, 4


@dataclass(frozen=True)
class Match:
    """Adding `shift` to the first sighting lays it on the second."""

    shift: Floats
    length_m: float
    trace_pairs: list[tuple[int, int]]


def thinned(indices: Ints, most: int) -> Ints:
    """Return at most so many, evenly spread."""
    return indices[:: max(1, -(-len(indices) // most))]


def popular_shifts(shifts: Floats, voters: Ints, cell_m: float, count: int) -> list[Floats]:
    """Return the shifts that most voters propose, each counted once to a cell."""
    cells = np.round(shifts / cell_m).astype(np.int64)
    cells -= cells.min(0)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0) + 1))
    voter_count = int(voters.max()) + 1
    distinct, votes = np.unique(
        np.unique(keys * voter_count + voters) // voter_count, return_counts=True
    )
    return [
        shifts[keys == key].mean(0) for key in distinct[np.argsort(-votes, kind="stable")[:count]]
    ]


def settled_shift(
    points: Floats, tree: KDTree, shift: Floats, reach_m: float
) -> tuple[Floats, Floats]:
    """Slide points onto their nearest neighbours; return the shift and what distances remain."""
    for _ in range(3):
        distances, nearest = tree.query(points + shift, distance_upper_bound=reach_m)
        if not (close := np.isfinite(distances)).any():
            break
        shift = (tree.data[nearest[close]] - points[close]).mean(0)
    return shift, tree.query(points + shift, distance_upper_bound=reach_m)[0]


def _proposals(first: Sighting, second: Sighting, radius_m: float, cell_m: float) -> list[Floats]:
    spread = thinned(np.arange(len(first.points)), 4 * _PROBES)
    near = np.isfinite(second.tree.query(first.points[spread], distance_upper_bound=radius_m)[0])
    probes, targets = (
        thinned(spread[near], _PROBES),
        thinned(np.arange(0, len(second.points), 2), _TARGETS),
    )
    shifts = second.points[targets] - first.points[probes, None]
    alike = (
        (dot(shifts, shifts) < radius_m**2)
        & (np.abs(first.tangents[probes] @ second.tangents[targets].T) > _PARALLEL)
        & (first.normals[probes] @ second.normals[targets].T > SAME_FACE)
    )
    return popular_shifts(shifts[alike], alike.nonzero()[0], cell_m, _STARTS) if alike.any() else []


def _length_in_view(sighting: Sighting, shift: Floats, other: Sighting) -> float:
    spread = thinned(np.arange(len(sighting.points)), _PROBES)
    inside = other.look.view.camera.contains(other.look.pixels_of(sighting.points[spread] + shift))
    return float(inside.mean()) * len(sighting.points) * sighting.step_m


def match(first: Sighting, second: Sighting, radius_m: float) -> Match | None:
    """Return how two sightings fit together, if they share enough line to be sure."""
    tolerance_m = max(first.tolerance_m, second.tolerance_m)
    checked = first.points[thinned(np.arange(len(first.points)), _CHECKED)]
    best_merit, best = -np.inf, None
    for start in _proposals(first, second, radius_m, 2 * tolerance_m):
        shift, distances = settled_shift(checked, second.tree, start, 1.5 * tolerance_m)
        shared_m = (
            np.exp(-((distances / tolerance_m) ** 2)).mean() * len(first.points) * first.step_m
        )
        # A long shift needs more line to vouch for it than a short one.
        if shared_m < 2 * tolerance_m + 0.4 * np.linalg.norm(shift):
            continue
        expected_m = _length_in_view(first, shift, second), _length_in_view(second, -shift, first)
        merit = shared_m - 0.3 * (np.mean(expected_m) - shared_m) - 0.2 * np.linalg.norm(shift)
        if shared_m > 0.45 * min(expected_m) and merit > best_merit:
            best_merit, best = merit, (shift, float(shared_m))
    if best is None:
        return None
    distances, nearest = second.tree.query(
        first.points + best[0], distance_upper_bound=1.5 * tolerance_m
    )
    close = np.flatnonzero(np.isfinite(distances))
    close = close[dot(first.normals[close], second.normals[nearest[close]]) > SAME_FACE]
    pairs = set(
        zip(first.traces[close].tolist(), second.traces[nearest[close]].tolist(), strict=True)
    )
    return Match(*best, sorted(pairs))
