"""Solved cameras, whichever tool solved them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

from attx_ros.arrays import Floats
from attx_ros.errors import UnlocatedError
from attx_ros.geometry.camera import Camera
from attx_ros.geometry.geodesy import Placement
from attx_ros.geometry.pose import Pose
from attx_ros.picture_search import SUFFIXES


@dataclass(frozen=True)
class Shot:
    """One photo's optical frame in the file's coordinates, and its lens if the file has it."""

    name: str
    file_from_camera: Pose
    camera: Camera | None = None


def camera_at(centre: Floats, camera_from_file: Floats) -> Pose:
    """Return the pose of a camera given as most tools give it: a centre and a rotation into it."""
    return Pose(camera_from_file.T, centre)


def _parts(name: str) -> list[str]:
    """Return a name's folders and stem, since tools differ on case, suffix and slashes."""
    path = PureWindowsPath(name.lower())
    return [*path.parts[:-1], path.stem if path.suffix in SUFFIXES else path.name]


@dataclass(frozen=True)
class Solution:
    """A file of solved cameras. The placement's CRS is empty while it is unknown."""

    tool: str
    shots: list[Shot]
    placement: Placement

    @cached_property
    def _by_stem(self) -> dict[str, list[Shot]]:
        shots: dict[str, list[Shot]] = {}
        for shot in self.shots:
            shots.setdefault(_parts(shot.name)[-1], []).append(shot)
        return shots

    def find(self, photo: Path | str, *, by_folder: bool = False) -> Shot:
        """Return a photo's shot. Names that repeat are told apart by their folder."""
        wanted = _parts(str(photo))
        shots = self._by_stem.get(wanted[-1], [])
        if not shots:
            raise UnlocatedError(f"it is not among the cameras that {self.tool} solved")
        if len(shots) > 1 or by_folder:
            shots = [shot for shot in shots if _parts(shot.name)[-2:] == wanted[-2:]]
        if len(shots) != 1:
            raise UnlocatedError(
                "several photos have its name, and the poses do not tell them apart"
            )
        return shots[0]

    def ecef_from_camera(self, shot: Shot) -> Pose:
        """Place a shot on Earth."""
        return self.placement.ecef_from(shot.file_from_camera)
