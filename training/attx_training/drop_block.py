"""AADB's progressive TDropBlock: hiding the most salient blocks of a feature map in training."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from attx_ros.vision.attention import Cbam
from attx_training.recipe import DropBlock


def strength(rule: DropBlock, progress: int) -> tuple[int, float]:
    """Return the block's side and the share to drop, after so many epochs or stages."""
    side = min(rule.b0 + rule.alpha * progress, rule.max_block)
    return int(side), min(rule.p0 + rule.beta * progress, rule.max_share)


def depthwise_saliency(features: Tensor) -> Tensor:
    """Return (N, 1, H, W): each channel's magnitude under a 3 x 3 box filter, averaged."""
    # The filter is the same for every channel, so it may follow the average.
    magnitude = features.float().abs().mean(1, keepdim=True)
    return functional.avg_pool2d(magnitude, 3, 1, 1, count_include_pad=False)


def kept_cells(saliency: Tensor, side: int, share: float) -> Tensor:
    """Return a 0/1 mask without blocks that hold about `share` of each (N, 1, H, W) map.

    A block's chance of being drawn is proportional to its mean saliency.
    """
    height, width = saliency.shape[2:]
    side = min(side, height, width)
    weights = functional.avg_pool2d(saliency.float(), side, 1).clamp(min=1e-12)
    # Ranking weight / Exp(1) draws without replacement.
    draws = (weights / torch.empty_like(weights).exponential_()).flatten(1)
    rank = draws.argsort(1, descending=True).argsort(1).view_as(weights)
    # Rounding at random keeps the expected share right when a block is most of it.
    blocks = (share * height * width / side**2 + torch.rand_like(weights[..., :1, :1])).floor()
    corners = functional.pad((rank < blocks).float(), [side - 1] * 4)
    kept = 1 - functional.max_pool2d(corners, side, 1)
    return torch.where(kept.sum((2, 3), keepdim=True) > 0, kept, 1)


@contextmanager
def dropping_blocks(network: nn.Module, rule: DropBlock | None, epoch: int) -> Iterator[None]:
    """Apply Algorithm 1 to the network's last stage, or to each stage if it grows by depth."""
    attention: dict[nn.Module, Tensor] = {}

    def note(stage: nn.Module, _layer: nn.Module, _inputs: object, logits: Tensor) -> None:
        attention[stage] = logits.detach().float().sigmoid()

    def drop(progress: int, stage: nn.Module, _inputs: object, features: Tensor) -> Tensor:
        assert rule is not None
        saliency = attention[stage] if stage in attention else depthwise_saliency(features.detach())
        kept = kept_cells(saliency, *strength(rule, progress))
        return features * (kept / kept.mean((2, 3), keepdim=True)).to(features.dtype)

    with ExitStack() as hooks:
        if rule is not None:
            stages: list[nn.Module] = network.stages  # type: ignore[assignment]
            chosen = enumerate(stages) if rule.grows_by == "depth" else [(epoch, stages[-1])]
            for progress, stage in chosen:
                if isinstance(stage, Cbam):
                    hooks.enter_context(stage.spatial.register_forward_hook(partial(note, stage)))
                hooks.enter_context(stage.register_forward_hook(partial(drop, progress)))
        yield
