"""What is worked out from a survey's frames. Positions are metres in the map frame."""

from typing import Annotated, Literal

import numpy as np

from attx_ros.arrays import Floats, Ints
from attx_ros.config import Strict
from attx_ros.geometry.surface import RangeSource
from attx_ros.record import Packed, array_field
from attx_ros.settings import Material, Pair, Triple
from attx_ros.vision.checkpoint import CRACK_CLASSES, Classes

Points = Annotated[Floats, *array_field("<f8", 3)]
RoughPoints = Annotated[Floats, *array_field("<f4", 3)]
PixelLine = Annotated[Floats, *array_field("<f4", 2)]
NO_POINTS = np.empty((0, 3), np.float32)


class Widths(Strict):
    """Millimetres. The three figures are None where the imagery cannot support them."""

    median: float | None = None
    sigma: float | None = None
    widest: float | None = None
    widest_range: Pair | None = None


class Crack(Strict):
    """One physical crack, from all the views of it."""

    id: str
    traces: list[tuple[int, int]]
    lines: list[Points]
    normal: Triple
    widths: Widths
    frames: list[int]
    views_against: int = 0
    confidence: float = 1
    confirmed: bool = True
    uncertainty_m: float
    range_source: RangeSource
    photo_frame: int
    photo_size: tuple[int, int]
    photo_lines: list[PixelLine]
    mm_per_px: float
    element: str = ""
    spacings_m: dict[str, float] = {}

    @property
    def length_m(self) -> float:
        """The length of all its branches."""
        return sum(
            float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum()) for line in self.lines
        )

    @property
    def middle(self) -> Floats:
        """The point of the crack that is nearest its mean."""
        points = np.vstack(self.lines)
        return np.asarray(points[np.linalg.norm(points - points.mean(0), axis=1).argmin()])


class CoverageMap(Strict):
    """Even samples of the mesh, each standing for the same area, with its best imaging."""

    points: RoughPoints
    states: Annotated[Ints, *array_field("u1")]
    elements: Annotated[Ints, *array_field("<i4")]
    sample_m2: float


class Results(Packed):
    """A survey's cracks, coverage, flight path and a light copy of its mesh."""

    format_version: Literal[1, 2] = 2
    origin: Triple | None
    cracks: list[Crack]
    coverage: CoverageMap | None = None
    elements: dict[str, Material | None] = {}
    mesh_vertices: RoughPoints = NO_POINTS
    mesh_triangles: Annotated[Ints, *array_field("<u4", 3)] = np.empty((0, 3), np.uint32)
    path: RoughPoints = NO_POINTS
    unplaced_frames: int = 0
    untraced_tiles: int = 0
    classes: Classes = CRACK_CLASSES
    tiles_by_class: dict[str, int] = {}
