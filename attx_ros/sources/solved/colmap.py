"""A COLMAP model, as text or binary."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from attx_ros.geometry.camera import Camera
from attx_ros.geometry.geodesy import ECEF, Placement
from attx_ros.geometry.pose import Pose
from attx_ros.sources.solved.solution import Shot, Solution

# In the order of COLMAP's model numbers: how many focal lengths, and how many distortion terms.
_MODELS = {
    "SIMPLE_PINHOLE": (1, 0),
    "PINHOLE": (2, 0),
    "SIMPLE_RADIAL": (1, 1),
    "RADIAL": (1, 2),
    "OPENCV": (2, 4),
    "OPENCV_FISHEYE": (2, 4),
    "FULL_OPENCV": (2, 8),
    "FOV": None,
    "SIMPLE_RADIAL_FISHEYE": (1, 1),
    "RADIAL_FISHEYE": (1, 2),
}
_Image = tuple[str, int, Sequence[float]]


def _layout(model: str) -> tuple[int, int]:
    if (layout := _MODELS.get(model)) is None:
        raise ValueError(f"the lens model {model} is not supported")
    return layout


def _camera(model: str, width: int, height: int, values: Sequence[float]) -> Camera:
    focals, _ = _layout(model)
    return Camera(
        width=width,
        height=height,
        fx=values[0],
        fy=values[focals - 1],
        cx=values[focals] - 0.5,
        cy=values[focals + 1] - 0.5,
        model="equidistant" if "FISHEYE" in model else "brown",
        distortion=tuple(values[focals + 2 :]),
    )


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line[:1] != "#"]


def _read_text(folder: Path) -> tuple[dict[int, Camera], list[_Image]]:
    cameras = {
        int(number): _camera(model, int(width), int(height), [*map(float, values)])
        for number, model, width, height, *values in map(
            str.split, filter(str.strip, _lines(folder / "cameras.txt"))
        )
    }
    # Each image's line is followed by one of its points, which may be empty; those end in a number.
    rows = [line.split(maxsplit=9) for line in _lines(folder / "images.txt")]
    posed = (row for row in rows if len(row) == 10 and not row[9].split()[-1].lstrip("-").isdigit())
    return cameras, [(row[9].strip(), int(row[8]), [*map(float, row[1:8])]) for row in posed]


def _take(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


def _binary_images(file: BinaryIO) -> Iterator[_Image]:
    for _ in range(*_take(file, "Q")):
        _, *pose, camera = _take(file, "I7dI")
        name = b"".join(iter(lambda: _take(file, "c")[0], b"\0")).decode()
        file.seek(24 * _take(file, "Q")[0], 1)
        yield name, camera, pose


def _read_binary(folder: Path) -> tuple[dict[int, Camera], list[_Image]]:
    cameras = {}
    with (folder / "cameras.bin").open("rb") as file:
        for _ in range(*_take(file, "Q")):
            number, model_number, width, height = _take(file, "IiQQ")
            model = dict(enumerate(_MODELS)).get(model_number, f"number {model_number}")
            cameras[number] = _camera(
                model, width, height, _take(file, f"{sum(_layout(model)) + 2}d")
            )
    with (folder / "images.bin").open("rb") as file:
        return cameras, list(_binary_images(file))


def read_colmap(path: Path) -> Solution:
    """Read the model that a file belongs to. Only one aligned to ECEF says where it is."""
    cameras, images = (_read_binary if path.suffix == ".bin" else _read_text)(path.parent)
    shots = [
        Shot(name, Pose.of([*translation, x, y, z, w]).inverse(), cameras[camera])
        for name, camera, (w, x, y, z, *translation) in images
    ]
    on_earth = all(
        6.3e6 < np.linalg.norm(shot.file_from_camera.translation) < 6.4e6 for shot in shots
    )
    return Solution("COLMAP", shots, Placement(ECEF if on_earth else ""))
