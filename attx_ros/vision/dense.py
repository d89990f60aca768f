"""A small fully convolutional network that reads a whole frame at once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from attx_ros.vision.tiling import CELL_PX


def _local_average(blocks: Tensor) -> Tensor:
    return functional.avg_pool2d(blocks, 5, 1, 2, count_include_pad=False)


def normalise_contrast(grey: Tensor) -> Tensor:
    """Express (N, 1, H, W) grey levels in local standard deviations from the local mean.

    The statistics come from one pixel in 16 and are kept by block, so the full-size work is a
    single fused pass.
    """
    sample = grey[:, :, 1::4, 1::4].float()
    block_mean = functional.avg_pool2d(sample, 4)
    variance = functional.avg_pool2d(sample * sample, 4) - block_mean * block_mean
    mean = _local_average(block_mean)
    # The floor follows exposure, and keeps noise on blank surfaces from being blown up.
    gain = 1 / (_local_average(variance.abs().sqrt()) + 0.012 * mean + 0.5)

    # Each block's mean is a tilted plane, or the steps between blocks would look like edges.
    around = functional.pad(mean, (1, 1, 1, 1), mode="replicate")[:, 0]
    across = (around[:, 1:-1, 2:] - around[:, 1:-1, :-2])[:, :, None, :, None]
    down = (around[:, 2:, 1:-1] - around[:, :-2, 1:-1])[:, :, None, :, None]
    ramp = (torch.arange(CELL_PX, device=grey.device) - (CELL_PX - 1) / 2) / (2 * CELL_PX)
    count, _, rows, columns = mean.shape
    blocks = grey.reshape(count, rows, CELL_PX, columns, CELL_PX).float()
    level = mean[:, 0, :, None, :, None] + across * ramp
    residual = blocks - level - down * ramp[:, None, None]
    return (residual * gain[:, 0, :, None, :, None]).clamp(-8.0, 7.9375).reshape(grey.shape)


def _layer(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _OtherClasses(nn.Module):
    """Cell logits from the crack features and, unlike those, from brightness and any colour."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.look = nn.Sequential(
            nn.Conv2d(inputs, 16, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()
        )
        self.mix = nn.Sequential(nn.Conv2d(96, 32, 1), nn.ReLU(), nn.Conv2d(32, outputs, 1))
        nn.init.zeros_(self.mix[2].get_parameter("weight"))

    def forward(self, picture: Tensor, coarse: Tensor) -> Tensor:
        sample = picture[:, :, 1::4, 1::4].float()
        level = sample.mean(1, keepdim=True)
        tints = 16 * (sample[:, :-1] - level) / (level + 16)
        look = self.look(torch.cat([level / 48 - 3, tints], 1))
        # The gains let these new layers learn at the slow rate that suits the trained ones.
        logits: Tensor = 12 * self.mix(torch.cat([coarse, 8 * look], 1))
        return logits


class DenseNetwork(nn.Module):
    """Maps (N, 1 or 3, H, W) frames, sides a multiple of 16, to logits for 16 px cells.

    There is a logit for each class but clear, and crack's is the first. Colour reaches crack's
    only if there is no other.
    """

    def __init__(self, classes: int = 2, *, colour: bool = False) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(4, 32, (8, 3), (4, 1), (2, 1), bias=False),
            nn.BatchNorm2d(32),
            nn.ReLU(inplace=True),
        )
        self.eighth = nn.Sequential(_layer(32, 48, stride=2), _layer(48, 48))
        self.sixteenth = _layer(48, 64, stride=2)
        self.context = nn.ModuleList(_layer(64, 64, dilation=reach) for reach in (1, 2, 4, 1))
        self.features = nn.Identity()
        self.cells = nn.Conv2d(64, 1, 1)
        self.trace_context = nn.Conv2d(64, 48, 1)
        self.trace = nn.Sequential(_layer(48, 32), nn.Conv2d(32, 16, 1), nn.PixelShuffle(4))
        for head in (self.cells, self.trace[1]):
            nn.init.constant_(head.get_parameter("bias"), -5)
        self._only_cracks = classes == 2
        self.others = None
        if colour or classes > 2:
            self.others = _OtherClasses(3 if colour else 1, max(classes - 2, 1))

    @property
    def stages(self) -> list[nn.Module]:
        """The modules that give the last feature map of each scale, and of the whole."""
        return [self.eighth, self.sixteenth, self.features]

    @property
    def head_inputs(self) -> list[nn.Module]:
        """The modules whose feature maps the cells' heads read."""
        return [self.features, *([self.others.look] if self.others else [])]

    def _features(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        count, channels, height, width = picture.shape
        grey = picture
        if channels == 3:
            red, green, blue = picture.float().chunk(3, 1)
            grey = 0.299 * red + 0.587 * green + 0.114 * blue
        # Four neighbours in a row become channels: no copy, and one 8-bit dot product each.
        quads = normalise_contrast(grey).reshape(count, height, width // 4, 4).permute(0, 3, 1, 2)
        fine = self.eighth(self.stem(quads))
        coarse = self.sixteenth(fine)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        return fine, self.features(coarse)

    def _cells(self, picture: Tensor, coarse: Tensor) -> Tensor:
        cracks: Tensor = self.cells(coarse)
        if self.others is None:
            return cracks
        others: Tensor = self.others(picture, coarse)
        return cracks + others if self._only_cracks else torch.cat([cracks, others - 8], 1)

    def forward(self, picture: Tensor) -> Tensor:
        """Return (N, classes - 1, H/16, W/16) logits."""
        return self._cells(picture, self._features(picture)[1])

    def cells_and_pixels(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return the cells' logits and (N, 1, H/2, W/2) logits of the crack's own pixels."""
        fine, coarse = self._features(picture)
        context = functional.interpolate(self.trace_context(coarse), scale_factor=2)
        return self._cells(picture, coarse), self.trace(fine + context)
