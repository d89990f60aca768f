"""The detector node: images and poses in, candidates and frame records out."""

import math
import sys
import time
from collections import Counter
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from attx_ros.frame import Frame
from attx_ros.geometry.surface import Surface
from attx_ros.nodes.clouds import candidate_cloud, header
from attx_ros.nodes.health import ERROR, OK, WARN, Health
from attx_ros.nodes.inputs import LOSSY_REMEDY, Inputs
from attx_ros.nodes.link import RecordSender
from attx_ros.nodes.preview import Preview
from attx_ros.nodes.runtime import Every, declare_settings, run_node
from attx_ros.pipeline import Pipeline
from attx_ros.record import FrameRecord
from attx_ros.settings import DetectorSettings
from attx_ros.sources.intake import Intake
from attx_ros.sources.tracker import Role
from attx_ros.spool_folder import close_spool, open_spool
from attx_ros.survey.candidates import candidate_table
from attx_ros.vision.tiling import box_centres

_QUIET_S = 10
_BEHIND_FRAMES = 20


class DetectorNode:
    """The executor's thread only takes messages and spools images; other threads do the rest."""

    def __init__(self, node: Node) -> None:
        self._settings = settings = declare_settings(node, DetectorSettings)
        self._pipeline = Pipeline(settings)
        self._spool = open_spool(settings)
        self._intake = Intake(settings, self._spool.keep, self._spool.keys())
        self._surface = Surface(settings.stand_off_m)
        self._counts: Counter[str] = Counter(recovered=len(self._spool))
        self._last: FrameRecord | None = None
        self._last_image_s = time.monotonic()
        self._queue: SimpleQueue[Frame | None] = SimpleQueue()
        for frame in self._spool.unprocessed():
            self._queue.put(frame)
        self._closing, self._crash = Event(), list[BaseException]()
        self._winding_down = False

        self._candidates = node.create_publisher(PointCloud2, "crack_candidates", 200)
        self._preview, self._health = Preview(node), Health(node, settings.source)
        self._sender = RecordSender(node, self._spool, settings.source)
        self._inputs = Inputs(node, settings, self._take)
        self._discovery, self._reports = Every(0.2), Every(1)
        self._worker = Thread(target=self._work, daemon=True)
        self._worker.start()

    def _take(self, role: Role, message: Any) -> None:
        if role == "image":
            if self._winding_down:
                return
            self._last_image_s = time.monotonic()
        self._intake.feed(role, message, time.monotonic())
        self._release(time.monotonic())

    def _release(self, now_s: float) -> None:
        for frame in self._intake.ready(now_s):
            self._spool.note(frame)
            self._queue.put(frame)

    def _work(self) -> None:
        try:
            for record in self._pipeline.run(iter(self._queue.get, None)):
                self._publish(record)
                self._spool.finish(record)
                self._counts[record.info.status] += 1
                self._last = record
                if self._closing.is_set():
                    return
        except BaseException as error:  # noqa: BLE001 - raised again on the executor's thread
            self._crash.append(error)

    def _publish(self, record: FrameRecord) -> None:
        # An empty cloud would say that a picture which could not be read is clear.
        if record.info.failed:
            return
        view, head = record.info.view, header(self._settings.map_frame, record.info.stamp_ns)
        hits, origin = None, None
        if view:
            hits = self._surface.cast(view, view.local_from_camera, box_centres(record.boxes))
            origin = view.anchor.origin
        self._candidates.publish(candidate_cloud(candidate_table(record, hits), origin, head))
        self._preview.publish(record, head)

    def _state(self) -> tuple[bytes, str]:
        settings, tracker, last = (
            self._settings,
            self._intake.tracker,
            self._last and self._last.info,
        )
        quiet_s = time.monotonic() - self._last_image_s
        faults = [
            (ERROR, self._spool.disk_error and f"cannot spool: {self._spool.disk_error}"),
            *((ERROR, obstacle) for obstacle in self._inputs.obstacles.values()),
            (
                WARN,
                not self._intake.images
                and f"no images on {settings.image_topic} or its /compressed",
            ),
            (
                ERROR,
                last
                and last.failed
                and f"unreadable image on {settings.image_topic}: {last.failed}",
            ),
            (WARN, self._inputs.lossy_images and not self._intake.images and LOSSY_REMEDY),
            *((WARN, lack) for lack in tracker.lacks()),
            (WARN, last and last.unlocated and f"frames are kept but unlocated: {last.unlocated}"),
            (WARN, self._intake.images and quiet_s > _QUIET_S and f"no images for {quiet_s:.0f} s"),
            (
                WARN,
                last
                and last.view
                and not last.view.anchor.origin
                and f"no fix on {settings.fix_topic}; coordinates are local",
            ),
            (
                WARN,
                self._spool.unsent
                and not self._sender.connected
                and "no mapper; frames are kept in the spool",
            ),
            (
                WARN,
                len(self._spool) > _BEHIND_FRAMES
                and f"{len(self._spool)} frames behind; they wait in the spool",
            ),
        ]
        found = [(level, str(words)) for level, words in faults if words]
        return max((level for level, _ in found), default=OK), "; ".join(
            words for _, words in found
        ) or "running"

    def _report(self) -> None:
        unsent = len(self._spool.unsent)
        values = {
            "engine": self._pipeline.detector.engine.name,
            "model": self._pipeline.model,
            "received": self._intake.images,
            **{
                name: self._counts[name] for name in ("recovered", "located", "unlocated", "failed")
            },
            "backlog": len(self._spool) - unsent,
            "unacknowledged": unsent,
        }
        self._health.report(*self._state(), values)

    def tick(self) -> None:
        """Give up on overdue poses, feed the mapper, follow the graph and report."""
        if self._crash:
            raise self._crash[0]
        self._release(time.monotonic())
        self._sender.send()
        self._sender.tell(self._intake.tracker.georeference.anchors())
        if self._discovery.due():
            self._inputs.refresh()
        if self._reports.due():
            self._report()

    def wind_down(self) -> bool:
        """Take no more images, but hand over what a moment allows."""
        self._winding_down = True
        return bool(len(self._spool)) and self._sender.connected

    def close(self) -> None:
        """Leave every unfinished frame in the spool, with its pose."""
        self._release(math.inf)
        self._closing.set()
        self._queue.put(None)
        self._worker.join()
        self._sender.tell(self._intake.tracker.georeference.anchors())
        close_spool(self._spool, self._settings)


def main() -> int:
    """Run the node."""
    return run_node("detector", DetectorNode, grace_s=3)


if __name__ == "__main__":
    sys.exit(main())
