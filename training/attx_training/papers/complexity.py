"""Parameters, operations and speed of a classifier, as AttXNet's Table IV gives them."""

import time
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode


class Complexity(NamedTuple):
    """The paper's counts see only plain BatchNorm2d layers, and not timm's fused ones."""

    parameters: int
    parameters_as_paper: int
    multiply_adds: int
    operations_as_paper: int


def complexity(network: nn.Module, input_px: int = 224) -> Complexity:
    """Count for one tile. The paper adds four operations for each batch-normalised value."""
    normalised: list[int] = []

    def note(_layer: nn.Module, _inputs: object, output: Tensor) -> None:
        normalised.append(output.numel())

    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    hooks = [norm.register_forward_hook(note) for norm in norms if type(norm) is nn.BatchNorm2d]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 3, input_px, input_px))
    for hook in hooks:
        hook.remove()
    parameters = sum(weight.numel() for weight in network.parameters())
    unseen = sum(2 * norm.num_features for norm in norms if type(norm) is not nn.BatchNorm2d)
    multiply_adds = counter.get_total_flops() // 2
    return Complexity(
        parameters, parameters - unseen, multiply_adds, multiply_adds + 4 * sum(normalised)
    )


def tiles_per_second(network: nn.Module, device: str, input_px: int = 224) -> float:
    """Time it as the paper did: FP32, one random tile at a time, already on the device."""
    network, tile = network.to(device).eval(), torch.rand(1, 3, input_px, input_px, device=device)
    times_s = []
    with torch.inference_mode():
        for _ in range(100 if device == "cuda" else 7):
            start_s = time.perf_counter()
            network(tile).cpu()
            times_s.append(time.perf_counter() - start_s)
    return 1 / sorted(times_s)[len(times_s) // 2]
