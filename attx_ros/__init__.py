"""Drone inspection of bridges: camera and pose in, georeferenced cracks out."""

import os

__version__ = "0.2.0"

# Each is read when its library is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
# Frames run on threads of their own, which OpenBLAS's idle threads would spin against.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# PyTorch's threads otherwise spin for so long that it runs six times slower on a busy machine.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
