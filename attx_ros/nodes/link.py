"""The link from detectors to the mapper: records one way, acknowledgements the other."""

import time
from array import array
from itertools import islice

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String, UInt8MultiArray

from attx_ros.config import Strict
from attx_ros.geometry.view import Anchor
from attx_ros.spool import Spool

RECORDS, ACKNOWLEDGEMENTS, NEWS = "frame_records", "frame_acknowledgements", "detector_news"
LINK_QOS = QoSProfile(depth=200)
_WINDOW = 16
_RESEND_S = 3.0


class News(Strict):
    """What a detector knows besides its records: how many are to come, and its origins."""

    source: str
    backlog: int
    anchors: list[Anchor]


class RecordSender:
    """Sends the spool's records in order, a few at a time, until each is acknowledged."""

    def __init__(self, node: Node, spool: Spool, source: str) -> None:
        self._spool, self._source = spool, source
        self._records = node.create_publisher(UInt8MultiArray, RECORDS, LINK_QOS)
        self._news = node.create_publisher(String, NEWS, 1)
        node.create_subscription(String, ACKNOWLEDGEMENTS, self._acknowledged, LINK_QOS)
        self._sent_s: dict[str, float] = {}
        self._told: tuple[News, int] | None = None

    @property
    def connected(self) -> bool:
        """Whether a mapper is listening."""
        return bool(self._records.get_subscription_count())

    def _acknowledged(self, message: String) -> None:
        self._spool.acknowledge(message.data)
        self._sent_s.pop(message.data, None)
        self.send()

    def send(self) -> None:
        """Send the records that are new or overdue."""
        if not self.connected:
            self._sent_s.clear()
            return
        now_s = time.monotonic()
        for key in list(islice(self._spool.unsent.copy(), _WINDOW)):
            if now_s - self._sent_s.get(key, -_RESEND_S) >= _RESEND_S:
                self._sent_s[key] = now_s
                self._records.publish(UInt8MultiArray(data=array("B", self._spool.record(key))))

    def tell(self, anchors: list[Anchor]) -> None:
        """Send the news when it changes, and once a second besides."""
        news = News(source=self._source, backlog=len(self._spool), anchors=anchors)
        if (latest := (news, int(time.monotonic()))) != self._told:
            self._told = latest
            self._news.publish(String(data=news.model_dump_json()))
