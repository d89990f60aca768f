"""The training loop: seeded, resumable, and the same for every kind of network."""

import json
import logging
import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from attx_ros.arrays import Flags, Floats
from attx_ros.files import replacing
from attx_ros.metrics import best_f_score
from attx_training.optimiser import Optimiser
from attx_training.recipe import Schedule

log = logging.getLogger(__name__)


class Task(Protocol):
    """What a kind of network adds to the loop."""

    network: nn.Module
    steps_per_epoch: int

    def batch(self, epoch: int, step: int) -> tuple[Tensor, ...]:
        """Return the same batch whenever asked for the same epoch and step."""

    def loss(self, *batch: Tensor) -> Tensor:
        """Return the network's loss on a batch."""

    def validation(self) -> tuple[Floats, Flags]:
        """Return the logits and labels of the validation tiles."""


@dataclass
class Progress:
    """How far a run has come."""

    step: int = 0
    loss_sum: float = 0.0
    epochs: list[dict[str, float]] = field(default_factory=list)


def rate_factor(step: int, warmup_steps: int, total_steps: int) -> float:
    """Return the share of the peak rate: a linear warm-up, then a cosine down to zero."""
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return 0.5 + 0.5 * math.cos(math.pi * (step - warmup_steps) / (total_steps - warmup_steps))


def mixed_precision(device: torch.device) -> torch.autocast:
    """Compute in BF16 where the hardware does so natively."""
    native = (
        torch.cuda.is_bf16_supported()
        if device.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def predict(network: nn.Module, inputs: Tensor) -> Floats:
    """Run a network for its logits alone."""
    device = next(network.parameters()).device
    with torch.inference_mode(), mixed_precision(device):
        return np.asarray(network(inputs.to(device)).float().cpu())


def _save(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as scratch:
        torch.save(state, scratch)


@contextmanager
def _deferred_interrupt() -> Iterator[Event]:
    stop = Event()
    previous = {s: signal.signal(s, lambda *_: stop.set()) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def blend_with_start(task: Task, start: dict[str, Tensor], share: float, run: Path) -> None:
    """Average the last epoch's weights with the starting ones, which forgets less of them."""
    device = next(task.network.parameters()).device
    last = torch.load(run / "last.pt", map_location=device, weights_only=True)["network"]
    task.network.load_state_dict(
        {
            name: w.lerp(start[name], share) if w.is_floating_point() else w
            for name, w in last.items()
        }
    )
    # Statistics are gathered afresh through the loss, which reaches every head.
    for layer in task.network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    task.network.train()
    with torch.no_grad(), mixed_precision(device):
        for step in range(min(task.steps_per_epoch, 40)):
            task.loss(*(part.to(device) for part in task.batch(0, step)))
    task.network.eval()


def fit(task: Task, schedule: Schedule, seed: int, run: Path) -> list[dict[str, float]]:
    """Train, or carry on training, and leave the best epoch's weights in the network.

    Returns each epoch's loss and validation F1. Ctrl-C saves the run before it propagates.
    """
    network = task.network
    device = next(network.parameters()).device
    optimiser = Optimiser(network, schedule)
    progress = Progress()
    last, best = run / "last.pt", run / "best.pt"
    if last.exists():
        state = torch.load(last, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        progress = Progress(**state["progress"])
    total_steps = schedule.epochs * task.steps_per_epoch
    warmup_steps = round(schedule.warmup_epochs * task.steps_per_epoch)

    with (
        _deferred_interrupt() as stop,
        tqdm(total=total_steps, initial=progress.step, unit="batch", mininterval=2) as bar,
    ):
        while progress.step < total_steps:
            epoch, step = divmod(progress.step, task.steps_per_epoch)
            torch.manual_seed(int(np.random.default_rng([seed, progress.step]).integers(2**62)))
            network.train()
            with mixed_precision(device):
                loss = task.loss(*(part.to(device) for part in task.batch(epoch, step)))
            network.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step(schedule.rate * rate_factor(progress.step, warmup_steps, total_steps))
            progress.step += 1
            progress.loss_sum += loss.item()
            bar.set_postfix(epoch=epoch + 1, loss=progress.loss_sum / (step + 1), refresh=False)
            bar.update()

            epoch_ended = step + 1 == task.steps_per_epoch
            if epoch_ended:
                network.eval()
                f1 = best_f_score(*task.validation())
                if all(f1 > earlier["f1"] for earlier in progress.epochs):
                    _save(network.state_dict(), best)
                mean_loss, progress.loss_sum = progress.loss_sum / task.steps_per_epoch, 0.0
                progress.epochs.append({"epoch": epoch + 1, "loss": mean_loss, "f1": f1})
                (run / "epochs.json").write_text(json.dumps(progress.epochs, indent=1))
                bar.write(f"epoch {epoch + 1}: loss {mean_loss:.4f}, validation F1 {f1:.4f}")
            if epoch_ended or stop.is_set():
                weights, moments = network.state_dict(), optimiser.state_dict()
                _save(
                    {"network": weights, "optimiser": moments, "progress": asdict(progress)}, last
                )
            if stop.is_set():
                log.info("saved at batch %d; the same command carries on", progress.step)
                raise KeyboardInterrupt

    network.load_state_dict(torch.load(best, map_location=device, weights_only=True))
    network.eval()
    return progress.epochs
