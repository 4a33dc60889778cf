"""One view's network: its branches and an MLP head, fine-tuned end to end."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cohortml.models.logistic import fit_tuned, log_loss
from cohortml.outcomes.data.downsampling import NegativeDownsampling
from cohortml.outcomes.data.encounters import Encounters, Split, View
from cohortml.outcomes.nn.branch import Branch
from cohortml.outcomes.nn.cca import Projection
from cohortml.outcomes.nn.code_encoder import CodeEncoder
from cohortml.outcomes.nn.text_encoder import TextEncoder
from cohortml.outcomes.nn.training import batches, infer, training_loop
from cohortml.outcomes.settings import FineTuning
from cohortml.registry.state import State
from cohortml.runtime.devices import device, seeded

ENCODERS: dict[str, type[TextEncoder | CodeEncoder]] = {"text": TextEncoder, "codes": CodeEncoder}
NON_EVENTS_PER_EVENT = 6
# The pull of node vectors towards zero, which lessens as events grow in number.
NODE_PRIOR = 10


class ViewNetwork(nn.Module):
    kind: ClassVar[str] = "network"

    def __init__(self, branches: dict[View, Branch], tuning: FineTuning) -> None:
        super().__init__()
        self.sources, self.tuning = list(branches), tuning
        self.branches: Any = nn.ModuleList(branches.values())
        size = sum(branch.projection.matrix.shape[1] for branch in branches.values())
        self.dropout = nn.Dropout(tuning.dropout)
        self.direct = nn.Linear(size, 1)
        # Hidden layers add to the direct path, and start by adding nothing.
        self.deep = nn.Sequential()
        for _ in range(tuning.head_layers - 1):
            width = branches[self.sources[0]].encoder.network.hidden_size
            self.deep.extend([nn.Linear(size, width), nn.ReLU(), nn.Dropout(tuning.dropout)])
            size = width
        self.last = nn.Parameter(torch.zeros(size))

    def prepare(self, encounters: Encounters) -> list[Any]:
        return [branch.encoder.prepare(encounters) for branch in self.branches]

    def forward(self, prepared: list[Any], rows: np.ndarray) -> Tensor:
        sides = zip(self.branches, prepared, strict=True)
        embedded = self.dropout(torch.cat([branch(side, rows) for branch, side in sides], dim=1))
        return self.direct(embedded)[:, 0] + self.deep(embedded) @ self.last

    def logits(self, encounters: Encounters) -> np.ndarray:
        return infer(self, self.prepare(encounters), np.arange(len(encounters))).cpu().numpy()

    @classmethod
    def fit(
        cls, branches: dict[View, Branch], split: Split, tuning: FineTuning, seed: int
    ) -> tuple[Self, float]:
        """The network, on the CPU, and its validation loss."""
        with seeded(seed) as random:
            network = cls(branches, tuning).to(device())
            network._fit_direct_path(split)
            loss = network._fine_tune(split, random)
        return network.cpu(), loss

    def _fit_direct_path(self, split: Split) -> None:
        """A random head would send noise into the encoders and undo their pretraining."""

        def problem(part: Encounters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            embedded = torch.cat([branch.embed(part) for branch in self.branches], dim=1)
            return embedded.double().cpu().numpy(), part.labels, part.weights

        fitted, _ = fit_tuned(problem(split.training), problem(split.validation), strongest=64)
        weights = torch.from_numpy(fitted)
        self.direct.load_state_dict({"weight": weights[None, :-1], "bias": weights[-1:]})

    def _fine_tune(self, split: Split, random: np.random.Generator) -> float:
        training, validation = self.prepare(split.training), self.prepare(split.validation)
        downsampling = NegativeDownsampling.of(split.training, NON_EVENTS_PER_EVENT)
        targets, weights = (
            torch.tensor(values, dtype=torch.float32, device=device())
            for values in (downsampling.targets, downsampling.weights)
        )

        def epoch_losses() -> Iterator[Tensor]:
            for batch in batches(downsampling.draw(random), self.tuning.batch_size):
                logits = self(training, batch) + downsampling.shift
                yield F.binary_cross_entropy_with_logits(logits, targets[batch], weights[batch])

        def validation_loss() -> float:
            logits = infer(self, validation, np.arange(len(split.validation))).cpu().numpy()
            return log_loss(logits, split.validation.labels, split.validation.weights)

        decay = NODE_PRIOR / split.training.labels.sum()
        return training_loop(self, epoch_losses, validation_loss, self.tuning, "Fine-tuning", decay)

    def to_state(self) -> State:
        return {
            "tuning": self.tuning.model_dump(),
            "encoders": {
                source: branch.encoder.blueprint()
                for source, branch in zip(self.sources, self.branches, strict=True)
            },
            "weights": {name: values.numpy() for name, values in self.state_dict().items()},
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        weights = {name: torch.tensor(values) for name, values in state["weights"].items()}
        branches = {
            source: Branch(
                ENCODERS[source].from_blueprint(blueprint),
                Projection(*(weights[f"branches.{n}.projection.{x}"] for x in ("mean", "matrix"))),
            )
            for n, (source, blueprint) in enumerate(state["encoders"].items())
        }
        network = cls(branches, FineTuning(**state["tuning"]))
        network.load_state_dict(weights)
        return network
