"""The nodes as real processes on real DDS."""

import json
import shutil
import time
from array import array

import numpy as np
import pytest

from attx_ros.simulation.scenario import Scenario
from attx_ros.simulation.simulate import simulate
from support.photos import write_photo
from support.processes import stored, wait_for
from support.scenes import (
    candidates,
    cracked,
    enu_to_geodetic,
    metres_apart,
    rows,
    same_candidates,
    square,
    write_obj,
)
from support.sites import site_tile

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, NavSatFix, PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from support.peer import LATCHED, points

PIXELS, _ = cracked((512, 512), (0, 120), (512, 140))


def stamped(message, time_s):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(time_s * 1e9), 10**9)
    return message


@pytest.mark.parametrize(
    ("reliability", "pose_kind"),
    [(ReliabilityPolicy.RELIABLE, PoseStamped), (ReliabilityPolicy.BEST_EFFORT, Odometry)],
)
def test_the_detector_says_what_it_lacks_and_then_locates(processes, peer, reliability, pose_kind):
    detector = processes.node("detector", camera_mount="[0,0,-0.5,1,0,0,0]", pose_wait_s=1)
    diagnostics, clouds = (
        peer.heard(DiagnosticArray, "/diagnostics"),
        peer.heard(PointCloud2, "/crack_candidates"),
    )
    previews = peer.heard(Image, "/crack_preview")
    for lack in ("no images", "no calibration", "no pose"):
        peer.said(diagnostics, lack)
    topics = {
        "/camera/image_raw": Image,
        "/camera/camera_info": CameraInfo,
        "/mavros/local_position/pose": pose_kind,
        "/mavros/global_position/global": NavSatFix,
    }
    qos = QoSProfile(depth=100, reliability=reliability)
    images, infos, poses, fixes = publishers = [
        peer.node.create_publisher(kind, topic, qos) for topic, kind in topics.items()
    ]
    peer.until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
    time.sleep(1)

    def shoot(time_s, pixels):
        images.publish(
            stamped(
                Image(
                    height=512,
                    width=512,
                    step=512,
                    encoding="mono8",
                    data=array("B", pixels.tobytes()),
                ),
                time_s,
            )
        )
        count = len(clouds)
        peer.until(lambda: len(clouds) > count)
        return points(clouds[-1])

    infos.publish(
        CameraInfo(width=512, height=512, k=np.array([2500, 0, 255.5, 0, 2500, 255.5, 0, 0, 1]))
    )
    for time_s in np.arange(100, 101, 0.05):
        pose = stamped(pose_kind(), time_s)
        position = (pose.pose if pose_kind is PoseStamped else pose.pose.pose).position
        position.x, position.z = float(time_s - 100), 5.5
        poses.publish(pose)
        longitude, latitude, altitude = enu_to_geodetic((position.x, 0, 5.5)).tolist()
        fixes.publish(
            stamped(NavSatFix(latitude=latitude, longitude=longitude, altitude=altitude), time_s)
        )
        time.sleep(0.01)

    found = shoot(100.52, PIXELS)
    wanted = [(0.52 - 0.256, 0.256, 0), (0.52 + 0.256, 0.256, 0)]
    assert np.column_stack([found[axis] for axis in "xyz"]) == pytest.approx(
        np.array(wanted), abs=1e-4
    )
    assert (
        metres_apart(
            np.column_stack([found[n] for n in ("longitude", "latitude", "altitude")]),
            enu_to_geodetic(wanted),
        ).max()
        < 1e-3
    )
    assert (clouds[0].header.stamp.sec, clouds[0].header.frame_id, *found["range_source"]) == (
        100,
        "map",
        1,
        1,
    )
    assert len(shoot(100.6, np.full_like(PIXELS, 150))) == 0
    unlocated = shoot(5000, PIXELS)
    assert np.isnan(unlocated["x"]).tolist() == [True, True]
    peer.said(diagnostics, "the clocks are apart")
    assert previews[0].encoding == "rgb8"
    assert len(clouds) == 3
    processes.interrupt(detector)
    assert "3 frames are not in a survey yet" in detector.output()


def test_real_photos_through_the_nodes_give_what_inspect_gives(
    attx, processes, peer, shared, tmp_path
):
    truth = simulate(
        tmp_path,
        Scenario(length_m=0.9, lanes=2, frame_size=(2048, 1536), sdnet=shared / "data/sdnet2018"),
    )
    settings, live = tmp_path / "params.yaml", tmp_path / "live"
    nodes = [processes.node(name, params=settings, out=live) for name in ("detector", "mapper")]
    assert processes.attx("replay", tmp_path / "bag", "--rate", 4).wait(120) == 0
    wait_for(lambda: stored(live) == len(truth.frames))

    client = peer.node.create_client(Trigger, "/mapper/export")
    peer.until(client.service_is_ready)
    answer = client.call_async(Trigger.Request())
    peer.until(answer.done)
    assert answer.result().success
    attx("inspect", tmp_path / "bag", "--out", tmp_path / "offline", "--params", settings)
    assert same_candidates(live, tmp_path / "offline")
    assert [row["id"] for row in rows(live / "cracks.csv")] == [
        row["id"] for row in rows(tmp_path / "offline/cracks.csv")
    ]

    mesh, markers = (
        peer.heard(MarkerArray, topic, LATCHED) for topic in ("/structure_mesh", "/crack_markers")
    )
    cloud, coverage = (
        peer.heard(PointCloud2, topic, LATCHED) for topic in ("/crack_map", "/coverage")
    )
    peer.until(
        lambda: (
            mesh and markers and coverage and cloud and cloud[-1].width == len(candidates(live)[0])
        )
    )
    assert len(mesh[0].markers[0].points) == 3 * 36
    assert {"flight_path", "candidates"} <= {marker.ns for marker in markers[-1].markers}
    processes.interrupt(*nodes)
    assert json.loads(attx("evaluate", live, "--truth", tmp_path))["frames_lost"] == 0


def test_killed_nodes_and_a_late_mapper_lose_nothing(
    processes, peer, flight, finished_survey, tmp_path
):
    settings, live = {"params": flight / "params.yaml", "out": tmp_path / "live"}, tmp_path / "live"
    detector, diagnostics = (
        processes.node("detector", **settings),
        peer.heard(DiagnosticArray, "/diagnostics"),
    )
    replay, total = processes.attx("replay", flight / "bag", "--rate", 20), stored(finished_survey)
    assert replay.wait(120) == 0
    peer.until(
        lambda: any(
            pair.key == "received" and pair.value == str(total)
            for each in diagnostics
            for pair in each.status[0].values
        )
    )
    detector.kill()
    detector.wait()

    detector, mapper = processes.node("detector", **settings), processes.node("mapper", **settings)
    wait_for(lambda: stored(live) > 2)
    mapper.kill()
    mapper.wait()
    mapper = processes.node("mapper", **settings)
    # The killed mapper may have stored frames that only the next one can acknowledge.
    spools = tmp_path / "ros/attx_spool"
    wait_for(lambda: "writing to" in mapper.output() and not list(spools.glob("*/[!.]*")))
    processes.interrupt(detector, mapper)
    assert stored(live) == total
    assert same_candidates(live, finished_survey)
    assert list(spools.iterdir()) == []


def test_photos_are_replayed_as_they_arrive(attx, processes, tmp_path):
    for index in range(3):
        write_photo(
            tmp_path / f"card/{index}.jpg", PIXELS, (3 * index, 1, 5), yaw=100 * index, pitch=-70
        )
    mesh = {
        "mesh": write_obj(tmp_path / "ground.obj", *square()),
        "mesh_crs": "ENU:49.1485,8.2146,210",
    }
    (tmp_path / "inbox").mkdir()
    nodes = [processes.node("detector"), processes.node("mapper", out=tmp_path / "live", **mesh)]
    replay = processes.attx("replay", tmp_path / "inbox", "--watch", "--rate", 5)
    for index in range(3):
        (tmp_path / f"inbox/{index}.jpg").write_bytes(
            (tmp_path / f"card/{index}.jpg").read_bytes()[:9000]
        )
        time.sleep(1.2)
        shutil.copy(tmp_path / f"card/{index}.jpg", tmp_path / "inbox")
        wait_for(lambda count=index + 1: stored(tmp_path / "live") == count)
    processes.interrupt(replay, *nodes)
    attx(
        "inspect",
        tmp_path / "card",
        "--out",
        tmp_path / "offline",
        "--mesh",
        mesh["mesh"],
        "--mesh-crs",
        mesh["mesh_crs"],
    )
    assert (
        metres_apart(candidates(tmp_path / "live")[1], candidates(tmp_path / "offline")[1]).max()
        < 1e-3
    )


def test_doctor_on_the_live_graph(processes, flight):
    idle = processes.attx("doctor", "--seconds", 0.6)
    assert idle.wait(60) == 1
    assert "no images on /camera/image_raw" in idle.output()
    processes.attx("replay", flight / "bag")
    doctor = processes.attx("doctor", "--seconds", 7, "--params", flight / "params.yaml")
    assert doctor.wait(60) == 0, doctor.output()
    assert "look at the surface" in doctor.output()


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("detector", {"stand_of_m": 4}, "did you mean stand_off_m"),
        ("mapper", {"mesh": "gone.obj"}, "gone.obj: No such file"),
    ],
)
def test_bad_parameters_stop_a_node_with_one_line(processes, name, parameters, cause):
    node = processes.node(name, **parameters)
    assert node.wait(60) == 1
    assert cause in node.output()
    assert node.output().count("\n") == 1


def test_classes_reach_the_messages_and_rviz(processes, peer, rust_model, tmp_path):
    pixels = np.hstack([site_tile(label, 200) for label in ("rust", "crack", "clear")])
    write_photo(tmp_path / "card/a.jpg", pixels, (0, 0, 5))
    nodes = [processes.node("detector", model=rust_model), processes.node("mapper")]
    clouds, names = (
        peer.heard(PointCloud2, "/crack_candidates"),
        peer.heard(String, "/crack_classes", LATCHED),
    )
    markers = peer.heard(MarkerArray, "/crack_markers", LATCHED)
    # Discovery can take seconds, and a cloud sent before it is not sent again.
    peer.until(lambda: names)
    assert processes.attx("replay", tmp_path / "card").wait(60) == 0
    peer.until(
        lambda: clouds and markers and "candidates/rust" in {m.ns for m in markers[-1].markers}
    )
    assert [json.loads(names[0].data)[kind] for kind in points(clouds[0])["class"]] == [
        "rust",
        "crack",
    ]
    processes.interrupt(*nodes)
