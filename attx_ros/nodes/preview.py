"""The annotated preview, made only while something subscribes to it."""

from array import array

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from attx_ros.arrays import Pixels
from attx_ros.record import FrameRecord
from attx_ros.sources.topics import PREVIEW_TOPIC
from attx_ros.vision.images import decode, encode_jpeg

_ORANGE, _RED = (255, 150, 0), (255, 20, 40)


def annotated(record: FrameRecord) -> Pixels:
    """Return the frame's overview, with its flagged tiles and traces drawn on."""
    picture = decode(record.overview, colour=True)
    scale = picture.shape[1] / record.width
    for x, y, width, height in np.round(scale * record.boxes[record.flagged]).astype(int).tolist():
        cv2.rectangle(picture, (x, y, width, height), _ORANGE)
    lines = [np.round(scale * trace[:, :2]).astype(np.int32) for trace in record.traces]
    cv2.polylines(picture, lines, isClosed=False, color=_RED)
    if record.info.view is None:
        cv2.putText(picture, "UNLOCATED", (10, 36), cv2.FONT_HERSHEY_SIMPLEX, 1, _RED, 2)
    return picture


class Preview:
    """Publishes `crack_preview` and its `/compressed`."""

    def __init__(self, node: Node) -> None:
        self._raw = node.create_publisher(Image, PREVIEW_TOPIC.removesuffix("/compressed"), 2)
        self._compressed = node.create_publisher(CompressedImage, PREVIEW_TOPIC, 2)

    def publish(self, record: FrameRecord, head: Header) -> None:
        """Show one processed frame."""
        raw, compressed = (
            self._raw.get_subscription_count(),
            self._compressed.get_subscription_count(),
        )
        if raw or compressed:
            picture = annotated(record)
            height, width = picture.shape[:2]
            if raw:
                data = array("B", picture.tobytes())
                self._raw.publish(
                    Image(
                        header=head,
                        height=height,
                        width=width,
                        encoding="rgb8",
                        step=3 * width,
                        data=data,
                    )
                )
            if compressed:
                self._compressed.publish(
                    CompressedImage(
                        header=head, format="jpeg", data=array("B", encode_jpeg(picture, 80))
                    )
                )
