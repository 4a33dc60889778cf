"""The training loop, with early stopping, for DCCA pretraining and for fine-tuning."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cohortml.outcomes.settings import Dcca, FineTuning
from cohortml.runtime.progress import track

INFERENCE_ROWS = 2048
# A node is in few batches, so its vector takes longer steps than the weights that all share.
NODE_PACE = 5
# An epoch that gains a smaller share than this counts towards stopping.
LEAST_GAIN = 0.003


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of equal size, so that there is never a small last one."""
    return np.array_split(rows, max(1, round(len(rows) / size)))


@torch.no_grad()
def infer(module: nn.Module, prepared: object, rows: np.ndarray) -> Tensor:
    module.eval()
    return torch.cat([module(prepared, batch) for batch in batches(rows, INFERENCE_ROWS)])


def optimiser_for(module: nn.Module, rate: float, node_decay: float = 0) -> torch.optim.Adam:
    named = dict(module.named_parameters())
    nodes = [named.pop(name) for name in list(named) if name.endswith("node_vectors")]
    groups: list[dict[str, Any]] = [
        {"params": list(named.values())},
        {"params": nodes, "lr": NODE_PACE * rate, "weight_decay": node_decay},
    ]
    return torch.optim.Adam(groups, rate, fused=True)


def training_loop(
    module: nn.Module,
    epoch_losses: Callable[[], Iterator[Tensor]],
    validation_loss: Callable[[], float],
    schedule: Dcca | FineTuning,
    description: str,
    node_decay: float = 0,
) -> float:
    """Leaves `module` at the checkpoint with the least validation loss, which is returned.

    A checkpoint is the mean of the weights over an epoch's steps, which evens out their noise.
    """
    optimiser = optimiser_for(module, schedule.learning_rate, node_decay)
    weights = [parameter.data for parameter in module.parameters()]
    least, best, idle = validation_loss(), [weight.clone() for weight in weights], 0
    for _ in track(range(schedule.epochs), description):
        module.train()
        checkpoint = [weight.clone() for weight in weights]
        for steps, loss in enumerate(epoch_losses(), start=1):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            for mean, weight in zip(checkpoint, weights, strict=True):
                mean.lerp_(weight, 1 / steps)
        _swap(weights, checkpoint)
        checked = validation_loss()
        _swap(weights, checkpoint)
        idle = 0 if checked < least - LEAST_GAIN * abs(least) else idle + 1
        if checked < least:
            least, best = checked, checkpoint
        if idle >= schedule.patience:
            break
    optimiser.zero_grad()
    _swap(weights, best)
    return least


def _swap(these: list[Tensor], those: list[Tensor]) -> None:
    for this, that in zip(these, those, strict=True):
        held = this.clone()
        this.copy_(that)
        that.copy_(held)
