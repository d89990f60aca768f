"""Pix4D's calibrated_camera_parameters.txt, with the offset and CRS files beside it."""

import re
from pathlib import Path

import numpy as np

from attx_ros.geometry.camera import Camera
from attx_ros.geometry.geodesy import Placement
from attx_ros.geometry.side_files import find_placement
from attx_ros.sources.solved.solution import Shot, Solution, camera_at

_HEADING = re.compile(r"^(.+\.[A-Za-z]+) (\d+) (\d+) *$", re.MULTILINE)


def read_pix4d(path: Path) -> Solution:
    """Read each photo's block: K, radial and tangential terms, centre, and rotation."""
    _, *parts = _HEADING.split(path.read_text(encoding="utf-8-sig"))
    shots = []
    for start in range(0, len(parts), 4):
        name, width, height, block = parts[start : start + 4]
        matrix, (k1, k2, k3, p1, p2), centre, turn = np.split(
            np.array(block.split(), float), [9, 14, 17]
        )
        camera = Camera(
            width=int(width),
            height=int(height),
            fx=matrix[0],
            fy=matrix[4],
            cx=matrix[2] - 0.5,
            cy=matrix[5] - 0.5,
            distortion=(k1, k2, p1, p2, k3),
        )
        shots.append(Shot(name, camera_at(centre, turn.reshape(3, 3)), camera))
    return Solution("Pix4D", shots, (find_placement(path) or [Placement("")])[0])
