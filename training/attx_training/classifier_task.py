"""AttXNet's Algorithm 1: degraded tiles and focal loss."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from attx_ros.arrays import Flags, Floats, Pixels
from attx_ros.labelled import Tile
from attx_ros.vision.images import read_image
from attx_training.degradations import degrade, turned
from attx_training.loop import predict
from attx_training.recipe import Focal, Recipe
from attx_training.splits import Split


def focal_loss(logits: Tensor, cracked: Tensor, focal: Focal) -> Tensor:
    """Return the mean of -alpha_t (1 - p_t)^gamma log p_t."""
    surprise = functional.binary_cross_entropy_with_logits(logits, cracked, reduction="none")
    alpha = torch.where(cracked > 0, focal.alpha, 1 - focal.alpha)
    return (alpha * (1 - (-surprise).exp()) ** focal.gamma * surprise).mean()


def _stacked(tiles: Sequence[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2).float()


class ClassifierTask:
    """Trains a tile classifier."""

    def __init__(self, network: nn.Module, recipe: Recipe, split: Split, input_px: int) -> None:
        self.network = network
        self.steps_per_epoch = max(1, len(split.training) // recipe.schedule.batch_size)
        self._recipe, self._split, self._input_px = recipe, split, input_px

    def _pixels(self, tile: Tile) -> Pixels:
        return cv2.resize(read_image(tile.path, colour=True), (self._input_px, self._input_px))

    def batch(self, epoch: int, step: int) -> tuple[Tensor, ...]:
        """Return degraded tiles and their labels."""
        recipe, size = self._recipe, self._recipe.schedule.batch_size
        order = np.random.default_rng([recipe.seed, epoch]).permutation(len(self._split.training))
        tiles = [self._split.training[index] for index in order[step * size :][:size]]
        rng = np.random.default_rng([recipe.seed, epoch, step + 1])
        pixels = [
            degrade(turned(self._pixels(tile), int(rng.integers(8))), recipe.degradations, rng)
            for tile in tiles
        ]
        return _stacked(pixels), torch.tensor([float(tile.cracked) for tile in tiles])

    def loss(self, *batch: Tensor) -> Tensor:
        """Return the focal loss."""
        pixels, cracked = batch
        return focal_loss(self.network(pixels), cracked, self._recipe.focal)

    def validation(self) -> tuple[Floats, Flags]:
        """Score the validation tiles as they are."""
        tiles = self._split.validation
        batches = (tiles[start : start + 32] for start in range(0, len(tiles), 32))
        logits = [predict(self.network, _stacked([*map(self._pixels, part)])) for part in batches]
        return np.concatenate(logits), np.array([tile.cracked for tile in tiles])
