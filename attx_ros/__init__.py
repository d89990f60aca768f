"""Drone inspection of bridges: camera and pose in, georeferenced cracks out."""

import os

__version__ = "0.1.0"

# Both are read when their library is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
