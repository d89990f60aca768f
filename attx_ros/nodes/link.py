"""The link from detectors to the mapper: records one way, acknowledgements the other."""

import time
from array import array
from itertools import islice

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String, UInt8MultiArray

from attx_ros.spool import Spool

RECORDS, ACKNOWLEDGEMENTS, BACKLOG = "frame_records", "frame_acknowledgements", "frame_backlog"
LINK_QOS = QoSProfile(depth=200)
_WINDOW = 16
_RESEND_S = 3.0


class RecordSender:
    """Sends the spool's records in order, a few at a time, until each is acknowledged."""

    def __init__(self, node: Node, spool: Spool, source: str) -> None:
        self._spool, self._source = spool, source
        self._records = node.create_publisher(UInt8MultiArray, RECORDS, LINK_QOS)
        self._backlog = node.create_publisher(String, BACKLOG, 1)
        node.create_subscription(String, ACKNOWLEDGEMENTS, self._acknowledged, LINK_QOS)
        self._sent_s: dict[str, float] = {}
        self._told: tuple[int, int] | None = None

    @property
    def connected(self) -> bool:
        """Whether a mapper is listening."""
        return bool(self._records.get_subscription_count())

    def _acknowledged(self, message: String) -> None:
        self._spool.acknowledge(message.data)
        self._sent_s.pop(message.data, None)
        self.send()

    def send(self) -> None:
        """Send what is new or overdue, and tell the mapper how many frames it has yet to get."""
        if not self.connected:
            self._sent_s.clear()
            return
        now_s = time.monotonic()
        for key in list(islice(self._spool.unsent.copy(), _WINDOW)):
            if now_s - self._sent_s.get(key, -_RESEND_S) >= _RESEND_S:
                self._sent_s[key] = now_s
                self._records.publish(UInt8MultiArray(data=array("B", self._spool.record(key))))
        if (news := (len(self._spool), int(now_s))) != self._told:
            self._told = news
            self._backlog.publish(String(data=f"{self._source} {len(self._spool)}"))
