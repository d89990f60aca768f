"""Modules that reweight a backbone's last features."""

import torch
from torch import Tensor, nn


class Cbam(nn.Module):
    """Channel attention followed by spatial attention (Woo et al. 2018)."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.channel = nn.Sequential(
            nn.Linear(channels, channels // reduction, bias=False),
            nn.ReLU(),
            nn.Linear(channels // reduction, channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """Reweight (N, C, H, W) features."""
        by_channel = self.channel(features.mean((2, 3))) + self.channel(features.amax((2, 3)))
        features = features * by_channel.sigmoid()[:, :, None, None]
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        attended: Tensor = features * self.spatial(summary).sigmoid()
        return attended


class CoordinateAttention(nn.Module):
    """One gate for each row of each channel, and one for each column (Hou et al. 2021)."""

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.shared = nn.Sequential(
            nn.Conv1d(channels, hidden, 1), nn.BatchNorm1d(hidden), nn.Hardswish()
        )
        self.by_row = nn.Conv1d(hidden, channels, 1)
        self.by_column = nn.Conv1d(hidden, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Reweight (N, C, H, W) features."""
        profiles = self.shared(torch.cat([features.mean(3), features.mean(2)], 2))
        rows, columns = profiles.split(list(features.shape[2:]), 2)
        gate: Tensor = (
            self.by_row(rows).sigmoid()[..., None] * self.by_column(columns).sigmoid()[:, :, None]
        )
        return features * gate
