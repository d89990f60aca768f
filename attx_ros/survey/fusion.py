"""From traces in many frames to each physical crack once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from attx_ros.arrays import Flags, Floats
from attx_ros.geometry.geodesy import triple
from attx_ros.geometry.pose import unit
from attx_ros.geometry.spheres import Spheres, bounding_sphere
from attx_ros.geometry.surface import Surface
from attx_ros.survey.looks import Imaging, Look
from attx_ros.survey.matching import SAME_FACE, Match, match, thinned
from attx_ros.survey.results import Crack
from attx_ros.survey.sightings import Sighting, combined_widths, runs
from attx_ros.survey.stitching import solve_shifts, stitch

# A frame and the index of one of its traces.
TraceId = tuple[int, int]

_MATCHED_FRAMES, _TRIED_FRAMES, _WITNESSES = 5, 9, 40
# In tolerances: the widest break in one view's line that is still one crack.
_BREAK = 6
# A crack stays unconfirmed if fewer than this share of the views that could tell found it. A short
# one must also, over all those views, have these times the odds that flag a single tile.
_LEAST_SUPPORT, _SHORT_PX, _SHORT_ODDS = 0.5, 500, 5.0


def crack_from(
    crack_id: str, parts: Sequence[tuple[Sighting, Flags]], lines: list[Floats]
) -> Crack:
    """Describe a crack from its views, the best first."""
    best, chosen = parts[0]
    return Crack(
        id=crack_id,
        traces=[
            (s.look.frame, int(trace)) for s, mine in parts for trace in np.unique(s.traces[mine])
        ],
        lines=lines,
        normal=triple(unit(best.normals[chosen].mean(0))),
        widths=combined_widths(parts),
        frames=sorted(sighting.look.frame for sighting, _ in parts),
        confidence=float(np.mean([sighting.scores[mine].max() for sighting, mine in parts])),
        uncertainty_m=round(min(sighting.uncertainty_m for sighting, _ in parts), 3),
        range_source=best.source,
        photo_frame=best.look.frame,
        photo_size=best.look.view.camera.shown_size,
        photo_lines=[best.pixels[run] for run in runs(chosen, best.joined)],
        mm_per_px=float(np.median(best.mm_per_px[chosen])),
    )


def _breaks(sighting: Sighting) -> Iterator[tuple[int, int]]:
    """Yield pairs of one frame's traces of which one ends at or near the other."""
    ends = np.flatnonzero(~(sighting.joined & np.roll(sighting.joined, 1)))
    for end, near in zip(
        ends,
        sighting.tree.query_ball_point(sighting.points[ends], _BREAK * sighting.tolerance_m),
        strict=True,
    ):
        same_face = sighting.normals[near] @ sighting.normals[end] > SAME_FACE
        for other in set(sighting.traces[near][same_face].tolist()):
            yield int(sighting.traces[end]), other


class Fusion:
    """Matches each frame with a few neighbours as it comes, so a frame's cost stays flat."""

    def __init__(self, surface: Surface, match_radius_m: float, target_width_mm: float) -> None:
        self._surface, self._radius_m, self._target_width_mm = (
            surface,
            match_radius_m,
            target_width_mm,
        )
        self._looks: list[Look] = []
        self._look_spheres, self._sighting_spheres = Spheres(), Spheres()
        self._sightings: dict[int, Sighting] = {}
        self._sighted: list[int] = []
        self._matches: dict[int, dict[int, Match]] = defaultdict(dict)
        self._breaks: dict[int, set[tuple[int, int]]] = {}
        self._linked = DisjointSet()
        self._built: dict[frozenset[TraceId], list[Crack]] = {}
        self._verdicts: dict[tuple[str, int, int], Crack] = {}

    def add(self, look: Look, sighting: Sighting | None) -> None:
        """Take a placed frame, with what was traced in it."""
        self._looks.append(look)
        self._look_spheres.add(look.centre, look.radius_m)
        if sighting is None:
            return
        frame, (centre, radius_m) = look.frame, bounding_sphere(sighting.points)
        for trace in np.unique(sighting.traces).tolist():
            self._linked.add((frame, trace))
        self._breaks[frame] = set(_breaks(sighting))
        for first, second in self._breaks[frame]:
            self._linked.merge((frame, first), (frame, second))
        unlinked = set(sighting.traces.tolist())
        for index in self._sighting_spheres.touching(centre, radius_m + self._radius_m)[
            :_TRIED_FRAMES
        ]:
            if len(self._matches[frame]) >= _MATCHED_FRAMES and not unlinked:
                break
            other = self._sighted[index]
            if found := match(sighting, self._sightings[other], self._radius_m):
                self._matches[frame][other] = found
                for mine, theirs in found.trace_pairs:
                    self._linked.merge((frame, mine), (other, theirs))
                    unlinked.discard(mine)
        self._sightings[frame] = sighting
        self._sighted.append(frame)
        self._sighting_spheres.add(centre, radius_m)

    def _build(self, group: frozenset[TraceId]) -> list[Crack]:
        """Lay a group's frames on each other, and split it where only a bad match held it."""
        frames = sorted({frame for frame, _ in group})
        inside = set(frames)
        matches = {(a, b): m for a in frames for b, m in self._matches[a].items() if b in inside}
        tolerance_m = max(self._sightings[frame].tolerance_m for frame in frames)
        shifts = solve_shifts(frames, matches, tolerance_m)
        links = [((frame, a), (frame, b)) for frame in frames for a, b in self._breaks[frame]]
        for (first, second), found in matches.items():
            if np.linalg.norm(shifts[first] - shifts[second] - found.shift) < 3 * tolerance_m:
                links += [((first, a), (second, b)) for a, b in found.trace_pairs]
        pieces = DisjointSet(sorted(group))
        for link in links:
            if link[0] in group:
                pieces.merge(*link)
        cracks = []
        for piece in pieces.subsets():
            parts = self._parts(piece)
            cracks.append(crack_from("C{}-{}".format(*min(piece)), parts, stitch(parts, shifts)))
        return cracks

    def _parts(self, traces: Iterable[TraceId]) -> list[tuple[Sighting, Flags]]:
        by_frame = defaultdict(list)
        for frame, trace in sorted(traces):
            by_frame[frame].append(trace)
        parts = [(s := self._sightings[f], np.isin(s.traces, mine)) for f, mine in by_frame.items()]
        return sorted(parts, key=lambda part: -int(part[1].sum()))

    def _absorb_strays(self, cracks: list[Crack]) -> list[Crack]:
        """Count a view too short to match as a view of the crack that it lies along."""
        kept: list[Crack] = []
        spheres = Spheres()
        for crack in sorted(cracks, key=lambda c: (-len(c.frames), -c.length_m, c.id)):
            points = np.vstack(crack.lines)
            centre, radius_m = bounding_sphere(points)
            probes = points[thinned(np.arange(len(points)), 20)]
            apart_m = {
                index: np.quantile(KDTree(np.vstack(kept[index].lines)).query(probes)[0], 0.8)
                for index in spheres.touching(centre, radius_m + self._radius_m)[:_TRIED_FRAMES]
                # A frame that shows both shows that they are two.
                if crack.length_m < self._radius_m
                and set(crack.frames).isdisjoint(kept[index].frames)
                and np.dot(crack.normal, kept[index].normal) > SAME_FACE
            }
            host = min(apart_m, key=apart_m.__getitem__, default=None)
            if host is None or apart_m[host] > 0.65 * self._radius_m:
                kept.append(crack)
                spheres.add(centre, radius_m)
            else:
                traces, frames = kept[host].traces + crack.traces, kept[host].frames + crack.frames
                changes = {
                    "id": "C{}-{}".format(*min(traces)),
                    "traces": traces,
                    "frames": sorted(frames),
                }
                kept[host] = kept[host].model_copy(update=changes)
        return kept

    def _saw_nothing(self, look: Look, crack: Crack, points: Floats) -> bool:
        """Tell whether a frame had a good look at most of a crack, and flagged nothing there."""
        normals = np.tile(crack.normal, (len(points), 1))
        seen = look.see(points, normals, self._surface, margin_m=self._radius_m / 5)
        width_mm = max(self._target_width_mm, 1.5 * crack.mm_per_px)
        clear_view = (look.imaging(seen, width_mm) == Imaging.INSPECTED) & (seen.squareness > 0)
        return bool(
            clear_view.mean() >= 0.5 and look.scores[seen.tiles[clear_view]].max() < look.threshold
        )

    def _judged(self, crack: Crack, witnesses: Sequence[Look]) -> Crack:
        points = np.vstack(crack.lines)
        points = points[thinned(np.arange(len(points)), 24)]
        views = set(crack.frames)
        others = [look for look in witnesses if look.frame not in views][:_WITNESSES]
        against = sum(self._saw_nothing(look, crack, points) for look in others)
        support = len(views) / (len(views) + against)
        confidence, threshold = crack.confidence * support, self._looks[0].threshold
        is_long = 1000 * crack.length_m / crack.mm_per_px >= _SHORT_PX
        is_sure = confidence * (1 - threshold) >= _SHORT_ODDS * threshold * (1 - confidence)
        confirmed = support >= _LEAST_SUPPORT and (is_long or is_sure)
        verdict = {"confidence": round(confidence, 3), "confirmed": confirmed}
        return crack.model_copy(update={"views_against": against, **verdict})

    def cracks(self) -> list[Crack]:
        """Return every crack so far. Only those that new frames touch are worked out again."""
        groups = map(frozenset, self._linked.subsets())
        self._built = {group: self._built.get(group) or self._build(group) for group in groups}
        verdicts = {}
        for crack in self._absorb_strays(
            [crack for built in self._built.values() for crack in built]
        ):
            near = self._look_spheres.touching(*bounding_sphere(np.vstack(crack.lines)))
            key = crack.id, len(crack.traces), len(near)
            verdicts[key] = self._verdicts.get(key) or self._judged(
                crack, [self._looks[i] for i in near]
            )
        self._verdicts = verdicts
        return sorted(verdicts.values(), key=lambda crack: min(crack.traces))
