"""AdamW, or Muon for the hidden convolutions, which gets further on a small budget."""

from typing import Any

import torch
from torch import Tensor, nn

from attx_training.recipe import Schedule


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1)


class Optimiser:
    """Steps all of a channels-last network's parameters at a given rate."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        kernels = [
            weight
            for weight in network.parameters()
            if schedule.optimiser == "muon" and weight.ndim == 4 and weight.shape[2] > 1
        ]
        rest = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
        decay = schedule.weight_decay
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, weight_decay=decay, fused=True)
        ]
        # Muon takes matrices; in channels-last order these are views of the kernels.
        self._views = [(kernel, _as_matrix(kernel.detach())) for kernel in kernels]
        if kernels:
            matrices = [matrix for _, matrix in self._views]
            self._parts.append(
                torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, rate: float) -> None:
        """Apply the gradients that the network holds."""
        for kernel, matrix in self._views:
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        """Return the moments."""
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """Restore the moments."""
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
