"""AttXNet: an ImageNet backbone with CBAM that classifies one tile."""

import timm
import torch
from torch import Tensor, nn

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_STD = (58.395, 57.12, 57.375)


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


class TileClassifier(nn.Module):
    """Maps (N, 3, H, W) RGB tiles, 0 to 255, to the (N,) log-odds of a crack."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str, attention: str, *, imagenet: bool = False) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(_IMAGENET_STD).view(1, 3, 1, 1))
        self.backbone = timm.create_model(
            backbone, pretrained=imagenet, num_classes=0, global_pool=""
        )
        channels = int(getattr(self.backbone, "head_hidden_size"))  # noqa: B009
        self.attention = Cbam(channels) if attention == "cbam" else nn.Identity()
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels, 2))

    def forward(self, tiles: Tensor) -> Tensor:
        """Classify a batch of tiles."""
        features = self.attention(self.backbone((tiles - self.mean) / self.std))
        logits: Tensor = self.head(features.mean((2, 3)))
        return logits[:, 1].float() - logits[:, 0].float()
