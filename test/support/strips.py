"""Flights of any length along a cracked strip, quick to make: its surface repeats."""

from functools import cache

import numpy as np

from attx_ros.vision.images import encode_jpeg
from support import messages as m
from support.scenes import ORIGIN, cracked, enu_to_geodetic, square, write_obj

SIDE, FOCAL, STEP_PX, PERIOD = 512, 10_000, 200, 10
STEP_M = STEP_PX * 5 / FOCAL
IMAGES = "/camera/image_raw/compressed"


@cache
def strip_pictures(seed):
    """One period's pictures, which hold one crack between them."""
    surface, _ = cracked((SIDE, STEP_PX * PERIOD), (700, 150), (1300, 330), seed=seed)
    return [np.roll(surface, -n * STEP_PX, 1)[:, :SIDE] for n in range(PERIOD)]


def strip_messages(count, *, rate_hz=10, start_s=0, y_m=0, seed=0, origin=ORIGIN):
    """A camera 5 m up flies east and looks down."""
    jpegs = [encode_jpeg(picture, 85) for picture in strip_pictures(seed)]
    places = np.array([(n * STEP_M, y_m, 5) for n in range(-12, count + 2)])
    fixes, timed = enu_to_geodetic(places, origin), []
    for n, place, fix in zip(range(-12, count + 2), places, fixes, strict=True):
        at_s = start_s + n / rate_hz
        timed.append((at_s, "/mavros/local_position/pose", m.pose(at_s, place)))
        timed.append((at_s, "/mavros/global_position/global", m.fix(at_s, fix)))
        timed.append((at_s, "/camera/camera_info", m.camera_info(at_s, (SIDE, SIDE), FOCAL)))
        if 0 <= n < count:
            timed.append((at_s + 0.01, IMAGES, m.compressed(at_s, jpegs[n % PERIOD])))
    return timed


def write_settings(folder, half_m=600):
    write_obj(folder / "ground.obj", *square(half_m))
    path = folder / "params.yaml"
    path.write_text(
        "camera_mount: [0, 0, 0, 1, 0, 0, 0]\nmesh: ground.obj\nmesh_crs: ENU:{},{},{}\n".format(
            *ORIGIN
        )
    )
    return path
