"""Runs the detector node with the CUDA engine on PyTorch's CPU device, out of memory at frame 4."""

import sys
from itertools import count

import torch

from attx_ros.nodes.detector import main
from attx_ros.vision import detector
from attx_ros.vision.engine import make_engine
from attx_ros.vision.torch_engine import TorchEngine


def filling_engine(checkpoint, device):
    if device == "cpu":
        return make_engine(checkpoint, device)
    engine, calls = TorchEngine(checkpoint, "cpu"), count(1)

    def allocate(*_):
        if next(calls) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    engine._network.stem.register_forward_pre_hook(allocate)  # noqa: SLF001
    return engine


if __name__ == "__main__":
    detector.make_engine = filling_engine
    sys.exit(main())
