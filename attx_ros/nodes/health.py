"""Saying on /diagnostics, and in the log, how a node is doing."""

import logging
import re
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from attx_ros.nodes.clouds import header

log = logging.getLogger(__name__)

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Health:
    """Publishes a status each time it is told one, and logs it when its words change."""

    def __init__(self, node: Node, hardware: str) -> None:
        self._node, self._hardware = node, hardware
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged = ""

    def report(self, level: bytes, words: str, values: Mapping[str, object]) -> None:
        """Publish one status."""
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=words,
            hardware_id=self._hardware,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        now = header("", self._node.get_clock().now().nanoseconds)
        self._publisher.publish(DiagnosticArray(header=now, status=[status]))
        if (gist := re.sub(r"[\d.]+", "", words)) != self._logged:
            self._logged = gist
            log.log(
                {OK: logging.INFO, WARN: logging.WARNING}.get(level, logging.ERROR), "%s", words
            )
