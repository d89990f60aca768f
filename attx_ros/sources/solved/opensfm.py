"""OpenSfM's reconstruction.json, and OpenDroneMap's shots.geojson."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from attx_ros.geometry.camera import Camera
from attx_ros.geometry.geodesy import Placement, to_ecef, triple, utm_crs
from attx_ros.geometry.pose import Pose
from attx_ros.geometry.side_files import find_placement
from attx_ros.sources.solved.solution import Shot, Solution, camera_at

_TERMS = {
    "perspective": ("k1", "k2"),
    "brown": ("k1", "k2", "p1", "p2", "k3"),
    "radial": ("k1", "k2"),
    "simple_radial": ("k1",),
    "fisheye": ("k1", "k2"),
    "fisheye_opencv": ("k1", "k2", "k3", "k4"),
}


def _camera(lens: dict[str, Any]) -> Camera:
    kind, width, height = lens.get("projection_type", "perspective"), lens["width"], lens["height"]
    if kind not in _TERMS:
        raise ValueError(f"the lens model {kind} is not supported")
    scale = max(width, height)
    fx, fy = (scale * (lens.get(f"focal_{axis}") or lens["focal"]) for axis in "xy")
    return Camera(
        width=width,
        height=height,
        fx=fx,
        fy=fy,
        cx=(width - 1) / 2 + scale * lens.get("c_x", 0),
        cy=(height - 1) / 2 + scale * lens.get("c_y", 0),
        model="equidistant" if kind.startswith("fisheye") else "brown",
        distortion=tuple(lens.get(term, 0) for term in _TERMS[kind]),
    )


def _reconstruction_placement(path: Path, reference: dict[str, float] | None) -> Placement:
    """OpenDroneMap rewrites this file in UTM but keeps OpenSfM's reference, which then misleads."""
    if reference is None or not (reference["latitude"] or reference["longitude"]):
        return Placement("")
    place = reference["latitude"], reference["longitude"], reference["altitude"]
    topocentric = Placement("ENU:{},{},{}".format(*place))
    if "topocentric" in path.name:
        return topocentric
    if side := find_placement(path):
        return side[0]
    utm = utm_crs(*place[:2])
    grid = Placement(utm).from_ecef(to_ecef(place)[None])[0] * (1, 1, 0)
    # OpenDroneMap puts the reference on whole UTM metres, which OpenSfM alone would not.
    return (
        Placement(utm, triple(grid.round()))
        if np.abs(grid - grid.round()).max() < 2e-3
        else topocentric
    )


def _read_reconstruction(path: Path, parts: list[dict[str, Any]]) -> Solution:
    shots = []
    for part in parts:
        cameras = {name: _camera(lens) for name, lens in part["cameras"].items()}
        for name, shot in part["shots"].items():
            turn = Rotation.from_rotvec(shot["rotation"]).as_matrix()
            pose = Pose(turn, np.array(shot["translation"], float)).inverse()
            shots.append(Shot(name, pose, cameras[shot["camera"]]))
    return Solution(
        "OpenSfM", shots, _reconstruction_placement(path, parts[0].get("reference_lla"))
    )


def _read_shots(path: Path, features: list[dict[str, Any]]) -> Solution:
    beside = [folder / "cameras.json" for folder in (path.parent, path.absolute().parents[1])]
    lenses = next((json.loads(file.read_bytes()) for file in beside if file.is_file()), None)
    if lenses is None:
        raise ValueError("its lenses are in cameras.json, which is neither beside it nor above it")
    longitude, latitude = features[0]["geometry"]["coordinates"][:2]
    placement = (find_placement(path) or [Placement(utm_crs(latitude, longitude))])[0]
    shots = []
    for feature in features:
        shot, (longitude, latitude, height) = (
            feature["properties"],
            feature["geometry"]["coordinates"],
        )
        centre = placement.from_ecef(to_ecef((latitude, longitude, height))[None])[0]
        if (
            "translation" in shot
            and np.abs(centre + placement.offset - shot["translation"]).max() > 1
        ):
            raise ValueError(
                "it is not in UTM; put the project's odm_georeferencing folder beside it"
            )
        if "camera" in shot:
            lens = lenses.get(shot["camera"]) or lenses[shot["camera"].removeprefix("v2 ")]
        else:
            (lens,) = lenses.values()
        pose = camera_at(centre, Rotation.from_rotvec(shot["rotation"]).as_matrix())
        shots.append(Shot(shot["filename"], pose, _camera(lens | {"focal": shot["focal"]})))
    return Solution("OpenDroneMap", shots, placement)


def read_opensfm(path: Path) -> Solution:
    """Read either file."""
    content = json.loads(path.read_bytes())
    if isinstance(content, dict):
        return _read_shots(path, content["features"])
    return _read_reconstruction(path, content)
