"""Messages as each autopilot defines them, and bags of them."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START_NS = 1_790_000_000 * 10**9
STORE = get_typestore(Stores.ROS2_JAZZY)
# The fields of the upstream messages, in their order.
DEFINITIONS = {
    "px4_msgs/msg/VehicleOdometry": (
        "uint64 timestamp,uint64 timestamp_sample,uint8 pose_frame,float32[3] "
        "position,float32[4] q,"
        "uint8 velocity_frame,float32[3] velocity,float32[3] angular_velocity,"
        "float32[3] position_variance,float32[3] orientation_variance,float32[3] velocity_variance,"
        "uint8 reset_counter,int8 quality"
    ),
    "px4_msgs/msg/VehicleGlobalPosition": (
        "uint64 timestamp,uint64 timestamp_sample,float64 lat,float64 lon,float32 alt,"
        "float32 alt_ellipsoid,bool lat_lon_valid,bool alt_valid,float32 eph,float32 epv,"
        "bool dead_reckoning"
    ),
    "px4_msgs/msg/GimbalDeviceAttitudeStatus": "uint64 timestamp,uint16 device_flags,float32[4] q",
    "mavros_msgs/msg/GimbalDeviceAttitudeStatus": "std_msgs/Header header,uint16 flags,geometry_msgs/Quaternion q",
    "psdk_interfaces/msg/PositionFused": (
        "std_msgs/Header header,geometry_msgs/Point position,uint8 x_health,uint8 "
        "y_health,uint8 z_health"
    ),
}
for name, fields in DEFINITIONS.items():
    STORE.register(get_types_from_msg(fields.replace(",", "\n"), name))


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def ns(time_s):
    return START_NS + round(time_s * 1e9)


def header(time_s, frame_id="map"):
    return make(
        "std_msgs/Header", make("builtin_interfaces/Time", *divmod(ns(time_s), 10**9)), frame_id
    )


def point(values, kind="Point"):
    return make(f"geometry_msgs/{kind}", *map(float, values))


def pose(time_s, position, xyzw=(0, 0, 0, 1), frame_id="map"):
    inner = make("geometry_msgs/Pose", point(position), point(xyzw, "Quaternion"))
    return make("geometry_msgs/PoseStamped", header(time_s, frame_id), inner)


def fix(time_s, lon_lat_height, sigma_m=0.02, status=0):
    longitude, latitude, height = map(float, lon_lat_height)
    state, covariance = make("sensor_msgs/NavSatStatus", status, 1), np.eye(3).ravel() * sigma_m**2
    return make(
        "sensor_msgs/NavSatFix",
        header(time_s),
        state,
        latitude,
        longitude,
        height,
        covariance,
        2 * bool(sigma_m),
    )


def transform(time_s, parent, child, position, xyzw):
    inner = make("geometry_msgs/Transform", point(position, "Vector3"), point(xyzw, "Quaternion"))
    return make(
        "tf2_msgs/TFMessage",
        [make("geometry_msgs/TransformStamped", header(time_s, parent), child, inner)],
    )


def camera_info(
    time_s, size=(512, 512), focal=2000.0, d=(), model="plumb_bob", binning=0, roi=(0, 0, 0, 0)
):
    k = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    region = make("sensor_msgs/RegionOfInterest", *roi, False)
    matrices = np.array(d, float), k.ravel(), np.eye(3).ravel(), np.insert(k, 3, 0, 1).ravel()
    return make(
        "sensor_msgs/CameraInfo",
        header(time_s, "optical"),
        size[1],
        size[0],
        model,
        *matrices,
        binning,
        binning,
        region,
    )


def image(time_s, pixels, encoding="mono8", padding=0, big_endian=False):
    lines = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    size = pixels.shape[:2]
    return make(
        "sensor_msgs/Image",
        header(time_s, "optical"),
        *size,
        encoding,
        int(big_endian),
        lines.shape[1],
        lines.ravel(),
    )


def compressed(time_s, data, kind="jpeg"):
    return make(
        "sensor_msgs/CompressedImage",
        header(time_s, "optical"),
        kind,
        np.frombuffer(data, np.uint8),
    )


def write_bag(path, timed, storage=StoragePlugin.MCAP):
    """Write (seconds, topic, message) triples in order of time."""
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connections = {}
        for time_s, topic, message in sorted(timed, key=lambda item: item[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=STORE
                )
            writer.write(
                connections[topic], ns(time_s), STORE.serialize_cdr(message, message.__msgtype__)
            )
    return path
