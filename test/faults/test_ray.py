"""A head with no cores and two workers with one each, on a loopback of their own."""

import os
import secrets
import signal
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from attx_ros.vision.images import encode_jpeg
from support import messages as m
from support.hosts import own_network
from support.processes import stored, wait_for
from support.strips import strip_messages, strip_pictures

pytest.importorskip("ray")
ADDRESS = "127.0.0.1:6379"


def family(pid):
    children = [
        int(child)
        for listing in Path(f"/proc/{pid}/task").glob("*/children")
        for child in listing.read_text().split()
    ]
    return [pid, *(member for child in children for member in family(child))]


def kill_family(process):
    for pid in family(process.pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def cluster(processes):
    # Ray's sockets need a shorter path than pytest's.
    with own_network() as enter, TemporaryDirectory() as scratch:
        prefix = [*enter, "env", "RAY_USAGE_STATS_ENABLED=0"]
        prefix += ["RAY_AUTH_MODE=token", f"RAY_AUTH_TOKEN={secrets.token_hex()}"]
        started = []

        def start(*options):
            common = (
                "start",
                "--block",
                "--node-ip-address=127.0.0.1",
                "--disable-usage-stats",
                "--object-store-memory=100000000",
            )
            started.append(
                node := processes.start("ray.scripts.scripts", *common, *options, prefix=prefix)
            )
            wait_for(
                lambda: "This command will now block" in node.output() or node.poll() is not None
            )
            assert node.poll() is None, node.output()

        try:
            start(
                "--head",
                "--port=6379",
                "--num-cpus=0",
                "--include-dashboard=false",
                f"--temp-dir={scratch}",
            )
            for _ in range(2):
                start(f"--address={ADDRESS}", "--num-cpus=1")
            yield prefix, started[1:]
        finally:
            for node in started:
                kill_family(node)


def test_a_cluster_gives_the_same_files_and_survives_losing_a_worker(
    attx, processes, cluster, settings, tmp_path
):
    prefix, workers = cluster
    (tmp_path / "in").mkdir()
    for number, picture in enumerate(strip_pictures(0)):
        (tmp_path / f"in/{number}.jpg").write_bytes(
            encode_jpeg(picture, 90)[: 900 if number == 3 else None]
        )
    job = "detect", tmp_path / "in", "--masks", "--out"
    attx(*job, tmp_path / "here", status=1)
    process = processes.attx(*job, tmp_path / "there", "--ray", ADDRESS, prefix=prefix)
    assert process.wait(120) == 1
    assert "3.jpg: damaged JPEG" in process.output()
    assert "2 cores" in process.output()

    job = (
        "inspect",
        m.write_bag(tmp_path / "bag", strip_messages(300)),
        "--params",
        settings,
        "--out",
    )
    attx(*job, tmp_path / "here")
    process = processes.attx(*job, tmp_path / "there", "--ray", ADDRESS, prefix=prefix)
    wait_for(lambda: stored(tmp_path / "there") > 60)
    kill_family(workers[0])
    assert stored(tmp_path / "there") < 300
    assert process.wait(180) == 0, process.output()
    for name in (
        "tiles.csv",
        "masks/4.png",
        "candidates.geojson",
        "cracks.geojson",
        "summary.json",
    ):
        assert (tmp_path / "there" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()


def test_an_address_where_nothing_listens_is_refused(attx, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(next(iter(strip_pictures(0))), 90))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        said = attx("detect", tmp_path / "a.jpg", "--out", tmp_path, "--ray", address, status=1)
    assert f"ray {address}" in said
    assert "Connection refused" in said
