"""A node of the test's own, to listen to the processes under test."""

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile

from support.processes import wait_for

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Peer:
    """This process's own node, on the domain of the processes under test."""

    def __init__(self, domain):
        self.context = rclpy.Context()
        rclpy.init(context=self.context, domain_id=domain, args=[])
        self.node = rclpy.create_node("peer", context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)

    def heard(self, kind, topic, qos=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def until(self, condition, timeout_s=60):
        def spun():
            for _ in range(10):
                self._executor.spin_once(0)
            return condition()

        return wait_for(spun, timeout_s)

    def said(self, diagnostics, words):
        return self.until(lambda: any(words in each.status[0].message for each in diagnostics))

    def totals(self, node):
        """Return a list that gets the numbers of each of a node's diagnostics, and its words."""
        reports = []

        def note(message):
            if (status := message.status[0]).name == node:
                numbers = {
                    v.key: int(v.value) if v.value.isdigit() else v.value for v in status.values
                }
                reports.append(numbers | {"words": status.message})

        self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 500)
        return reports


def points(cloud):
    kinds = {2: "u1", 6: "<u4", 7: "<f4", 8: "<f8"}
    names, formats, offsets = zip(
        *((f.name, kinds[f.datatype], f.offset) for f in cloud.fields), strict=True
    )
    return np.frombuffer(
        cloud.data,
        {"names": names, "formats": formats, "offsets": offsets, "itemsize": cloud.point_step},
    )
