"""One training run, from a recipe to a checkpoint and its figures."""

import json
import logging
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from attx_ros.errors import AttxError
from attx_ros.evaluation.model import score_tiles
from attx_ros.files import replacing
from attx_ros.metrics import Counts
from attx_ros.settings import ModelSettings
from attx_ros.vision.checkpoint import Classifier, load_checkpoint
from attx_ros.vision.detector import Detector
from attx_ros.vision.networks import build_network, load_network
from attx_training.classifier_task import ClassifierTask
from attx_training.dense_task import DenseTask
from attx_training.export import make_checkpoint
from attx_training.loop import Task, blend_with_start, fit
from attx_training.recipe import Recipe
from attx_training.splits import Split, split_tiles

log = logging.getLogger(__name__)


def _starting_network(recipe: Recipe) -> nn.Module:
    torch.manual_seed(recipe.seed)
    if recipe.start_from in {"imagenet", "scratch"}:
        return build_network(recipe.architecture, imagenet=recipe.start_from == "imagenet")
    checkpoint = load_checkpoint(recipe.start_from)
    if checkpoint.description.architecture != recipe.architecture:
        raise AttxError(f"{recipe.start_from}: its architecture is not the recipe's")
    return load_network(checkpoint)


def make_task(recipe: Recipe, split: Split, data: Path, device: str) -> Task:
    """Build the recipe's network on the device, with its data."""
    network = _starting_network(recipe).to(device)
    if isinstance(recipe.architecture, Classifier):
        return ClassifierTask(network, recipe, split, recipe.architecture.input_px)
    assert recipe.scenes is not None
    return DenseTask(network, recipe, recipe.scenes, split, data)


def _claim(run: Path, recipe: Recipe, split: Split) -> None:
    """Note what the run is, so that it is never carried on with another recipe or other tiles."""
    claim = {"recipe": recipe.model_dump(mode="json"), "tiles": [len(part) for part in split]}
    path = run / "run.json"
    if path.exists() and json.loads(path.read_bytes()) != claim:
        raise AttxError(
            f"{run}: holds a run of another recipe or other tiles; choose another --out"
        )
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(claim, indent=1))


def train(recipe: Recipe, data: Path, run: Path, device: str = "auto") -> dict[str, Any]:
    """Train, or carry on, and leave a checkpoint in `run`. Returns the run's figures."""
    if device == "cuda" and not torch.cuda.is_available():
        raise AttxError("device cuda: PyTorch finds no usable GPU")
    device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
    split = split_tiles(recipe, data)
    _claim(run, recipe, split)
    figures_path = run / "figures.json"
    if figures_path.exists():
        return dict(json.loads(figures_path.read_bytes()))

    log.info("%d tiles to train, %d to validate, %d to test, on %s", *map(len, split), device)
    task = make_task(recipe, split, data, device)
    start = deepcopy(task.network.state_dict())
    epochs = fit(task, recipe.schedule, recipe.seed, run)
    if recipe.start_share:
        blend_with_start(task, start, recipe.start_share, run)
    make_checkpoint(task, recipe).save(run)

    figures: dict[str, Any] = {"best_epoch": max(epochs, key=lambda epoch: epoch["f1"])}
    if split.test:
        detector = Detector(
            ModelSettings.model_validate({"model": str(run.resolve()), "device": device})
        )
        scores, cracked = score_tiles(detector, split.test)
        figures["test"] = Counts.of(scores >= detector.threshold, cracked).figures()
    with replacing(figures_path) as scratch:
        scratch.write_text(json.dumps(figures, indent=1))
    return figures
