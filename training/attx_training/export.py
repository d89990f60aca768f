"""Turning a trained network into a checkpoint that both engines can run."""

import logging
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_expit
from torch import Tensor, nn

from attx_ros.arrays import Flags, Floats
from attx_ros.metrics import best_f_score
from attx_ros.settings import OperatingPoint
from attx_ros.vision.checkpoint import Checkpoint, Description
from attx_ros.vision.dense import DenseNetwork
from attx_training.loop import Task
from attx_training.recipe import Recipe

# Each operating point aims at the best F-beta on the validation tiles.
_BETAS: dict[OperatingPoint, float] = {"balanced": 1, "high_recall": 3, "high_precision": 0.4}
_RANGE_BATCHES = 4


def fit_calibration(logits: Floats, cracked: Flags) -> tuple[float, float]:
    """Return the slope and offset that make the logits' sigmoid a probability (Platt 1999)."""
    positives, negatives = cracked.sum(), (~cracked).sum()
    target = np.where(cracked, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def surprise(line: Floats) -> float:
        odds = line[0] * logits.astype(np.float64) + line[1]
        return float(-(target * log_expit(odds) + (1 - target) * log_expit(-odds)).mean())

    slope, offset = minimize(surprise, [1, 0], bounds=[(1e-3, None), (None, None)]).x
    return float(slope), float(offset)


class _WithPixels(nn.Module):
    """The dense network with both of its outputs, for export."""

    def __init__(self, network: DenseNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.cells_and_pixels(grey)


def _input_ranges(task: Task, whole: nn.Module) -> dict[str, tuple[float, float]]:
    seen = defaultdict(list)

    def record(name: str, _layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].numpy().ravel("K")
        # The rarest peaks are cut, for finer steps over all the rest.
        seen[name].append(np.quantile(values[:: 1 + len(values) // 10**6], [1e-5, 1 - 1e-5]))

    hooks = [
        layer.register_forward_pre_hook(partial(record, f"{name}.weight"))
        for name, layer in task.network.named_modules()
        if isinstance(layer, nn.Conv2d) and layer.out_channels > 1
    ]
    for step in range(min(_RANGE_BATCHES, task.steps_per_epoch)):
        with torch.inference_mode():
            whole(task.batch(0, step)[0])
    for hook in hooks:
        hook.remove()
    return {name: (float(np.min(ends)), float(np.max(ends))) for name, ends in seen.items()}


def _graph(network: nn.Module, whole: nn.Module, example: Tensor) -> bytes:
    """Export ONNX whose weights are inputs, so that the file holds them only once."""
    free = torch.export.Dim
    shape: dict[int, object] = {0: free("tiles")}
    if isinstance(network, DenseNetwork):
        example, shape = example[:1], {2: free.AUTO, 3: free.AUTO}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            whole, (example,), dynamic_shapes=(shape,), optimize=False, verbose=False
        )
    assert program is not None
    graph, weights = program.model.graph, network.state_dict()
    for exported in list(graph.initializers):
        if (name := exported.removeprefix("network.")) in weights:
            graph.inputs.append(weight := graph.initializers.pop(exported))
            weight.name = name
    for node in graph:
        # These hold stack traces, with the paths of the machine that trained.
        node.metadata_props.clear()
    return bytes(program.model_proto.SerializeToString())


def make_checkpoint(task: Task, recipe: Recipe) -> Checkpoint:
    """Calibrate on the validation tiles, measure the INT8 ranges and pack the weights."""
    logits, cracked = task.validation()
    network = task.network.cpu()
    whole = _WithPixels(network).eval() if isinstance(network, DenseNetwork) else network
    description = Description(
        name=recipe.name,
        architecture=recipe.architecture,
        calibration=fit_calibration(logits, cracked),
        thresholds=dict.fromkeys(_BETAS, 0.5),
        input_ranges=_input_ranges(task, whole),
    )
    scores = description.scores(logits)
    # For calibrated scores this threshold gives the best F-beta, and it is far steadier than the
    # peak of a noisy curve.
    thresholds = {
        name: best_f_score(scores, cracked, beta) / (1 + beta**2) for name, beta in _BETAS.items()
    }
    weights = {
        name: (tensor.half() if tensor.ndim > 1 and tensor.shape[0] > 1 else tensor)
        .contiguous()
        .numpy()
        for name, tensor in network.state_dict().items()
    }
    graph = _graph(network, whole, task.batch(0, 0)[0][:2].contiguous())
    return Checkpoint(description.model_copy(update={"thresholds": thresholds}), weights, graph)
