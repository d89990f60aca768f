"""Photos tagged as DJI tags them."""

from PIL import Image

from support.scenes import enu_to_geodetic


def write_photo(
    path,
    pixels,
    enu,
    yaw=0.0,
    pitch=-90.0,
    roll=0.0,
    *,
    focal=2000.0,
    exif=None,
    size=None,
    taken="2026:05:04 10:11:12",
    **dji,
):
    longitude, latitude, height = enu_to_geodetic(enu)
    width, rows = size or pixels.shape[1::-1]
    tags = {
        "GpsLatitude": f"{latitude:.10f}",
        "GpsLongitude": f"{longitude:.10f}",
        "AbsoluteAltitude": f"{height:+.4f}",
        "GimbalYawDegree": f"{yaw:+.2f}",
        "GimbalPitchDegree": f"{pitch:+.2f}",
        "GimbalRollDegree": f"{roll:+.2f}",
        "FlightYawDegree": "+77.0",
        "CalibratedFocalLength": focal,
        "RtkFlag": 50,
    } | dji
    attributes = " ".join(
        f'drone-dji:{name}="{value}"' for name, value in tags.items() if value is not None
    )
    block = Image.Exif()
    block.update(exif or {})
    block.get_ifd(0x8769).update({0xA002: width, 0xA003: rows, 0x9003: taken})
    path.parent.mkdir(parents=True, exist_ok=True)
    xmp = f"<x:xmpmeta><rdf:Description {attributes}/></x:xmpmeta>".encode()
    Image.fromarray(pixels).save(path, quality=93, exif=block, xmp=xmp)
    return path
