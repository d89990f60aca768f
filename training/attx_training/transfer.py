"""Carrying a checkpoint's weights over to a network for other classes."""

from torch import nn

from attx_ros.vision.checkpoint import Checkpoint, Classifier, Dense
from attx_ros.vision.networks import build_network, load_network

_HEAD = ("head.1.weight", "head.1.bias")


def transferred(
    checkpoint: Checkpoint, architecture: Classifier | Dense, classes: tuple[str, ...]
) -> nn.Module:
    """Return the checkpoint's network, with new layers only for the classes that it lacks."""
    known, old = checkpoint.description, load_network(checkpoint)
    if (known.architecture, known.classes) == (architecture, classes):
        return old
    network = build_network(architecture, len(classes))
    weights, old_weights = network.state_dict(), old.state_dict()
    for name, weight in old_weights.items():
        if name in _HEAD:
            for label in set(classes) & set(known.classes):
                weights[name][classes.index(label)] = weight[known.classes.index(label)]
        elif not name.startswith("others."):
            weights[name].copy_(weight)
    return network.eval()
