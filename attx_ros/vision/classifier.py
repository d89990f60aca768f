"""The network of both papers: an ImageNet backbone, attention and a head that classify one tile."""

import timm
import torch
import torchvision
from torch import Tensor, nn

from attx_ros.vision.attention import Cbam, CoordinateAttention

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_STD = (58.395, 57.12, 57.375)
_ATTENTION = {"none": nn.Identity, "cbam": Cbam, "coordinate": CoordinateAttention}


def _backbone(name: str, *, imagenet: bool) -> tuple[nn.Module, int, list[str]]:
    """Return a network up to its last feature map, that map's channels, and its stages' names."""
    if name == "squeezenet1_1":
        whole = torchvision.models.squeezenet1_1(weights="DEFAULT" if imagenet else None)
        return whole.features, 512, ["4", "7", "12"]
    backbone = timm.create_model(name, pretrained=imagenet, num_classes=0, global_pool="")
    if name.startswith("mobilenetv3"):
        # These belong to its ImageNet head, after the pooling.
        backbone.conv_head, backbone.act2 = nn.Identity(), nn.Identity()
    stages = [stage["module"] for stage in getattr(backbone, "feature_info")]  # noqa: B009
    return backbone, int(getattr(backbone, "num_features")), stages  # noqa: B009


class TileClassifier(nn.Module):
    """Maps (N, 3, H, W) RGB tiles, 0 to 255, to each class's log-odds against the first class."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: str, attention: str, classes: int = 2, *, imagenet: bool = False
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(_IMAGENET_STD).view(1, 3, 1, 1))
        self.backbone, channels, self._stages = _backbone(backbone, imagenet=imagenet)
        self.attention = _ATTENTION[attention](channels)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels, classes))

    @property
    def stages(self) -> list[nn.Module]:
        """The modules that give the last feature map of each of the three coarsest scales."""
        return [*map(self.backbone.get_submodule, self._stages[-3:-1]), self.attention]

    @property
    def head_inputs(self) -> list[nn.Module]:
        """The modules whose feature maps the head reads."""
        return [self.attention]

    def embed(self, tiles: Tensor) -> Tensor:
        """Return the (N, C) pooled features that the head reads."""
        features: Tensor = self.attention(self.backbone((tiles - self.mean) / self.std))
        return features.mean((2, 3))

    def forward(self, tiles: Tensor) -> Tensor:
        """Return (N, classes - 1) log-odds."""
        logits: Tensor = self.head(self.embed(tiles)).float()
        return logits[:, 1:] - logits[:, :1]
