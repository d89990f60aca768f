"""Building a PyTorch network from its description."""

import torch
from torch import nn

from attx_ros.vision.checkpoint import Checkpoint, Classifier, Dense


def build_network(
    architecture: Classifier | Dense, classes: int = 2, *, imagenet: bool = False
) -> nn.Module:
    """Return an untrained network, or one whose backbone has ImageNet weights."""
    network: nn.Module
    if isinstance(architecture, Dense):
        from attx_ros.vision.dense import DenseNetwork

        network = DenseNetwork(classes, colour=architecture.input == "rgb8")
    else:
        from attx_ros.vision.classifier import TileClassifier

        network = TileClassifier(
            architecture.backbone, architecture.attention, classes, imagenet=imagenet
        )
    return network.to(memory_format=torch.channels_last)


def load_network(checkpoint: Checkpoint) -> nn.Module:
    """Return the checkpoint's network in FP32, ready for inference."""
    network = build_network(
        checkpoint.description.architecture, len(checkpoint.description.classes)
    )
    network.load_state_dict({name: torch.tensor(w) for name, w in checkpoint.weights.items()})
    return network.eval()
