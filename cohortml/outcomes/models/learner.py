"""Fitting the named models on one split. Members that several models use are fitted once."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from cohortml.models.logistic import log_loss
from cohortml.outcomes.data.encounters import (
    LEAST_TRAINING,
    LEAST_VALIDATION,
    SOURCES,
    VIEWS,
    Encounters,
    Split,
    View,
)
from cohortml.outcomes.models.boosting import BoostedTrees
from cohortml.outcomes.models.ensemble import Ensemble
from cohortml.outcomes.models.linear import Linear
from cohortml.outcomes.models.model import Member, OutcomeModel, Predictor
from cohortml.outcomes.nn.network import ViewNetwork
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import OutcomeTraining
from cohortml.runtime.errors import TooFewLabelsError

# In a distillation target, the share of the encounter's own label where it has one.
OWN_LABEL = 0.3
# In log-likelihood. With a dozen validation events, a smaller lead is chance.
CLEAR_LEAD = 2


class Learner:
    def __init__(
        self, split: Split, pretraining: Pretraining, settings: OutcomeTraining, grid: bool = False
    ) -> None:
        self.split, self.pretraining, self.settings, self.grid = split, pretraining, settings, grid
        self._labelled = {view: split.labelled(view) for view in VIEWS}
        self.views = [view for view in VIEWS if split.has_enough_labels(view)]
        self._members: dict[str, Member] = {}

    def fit(self, model: str, views: tuple[View, ...] = VIEWS) -> OutcomeModel:
        """`model` for those of `views` that have the labels for it."""
        wanted = ["text"] if model == "bert" else views
        ensembles = {view: self._ensemble(model, view) for view in self.views if view in wanted}
        if not ensembles:
            raise TooFewLabelsError(
                f"{model} needs {LEAST_TRAINING} encounters with the outcome and as many without "
                f"among the training patients, and {LEAST_VALIDATION} of each among the validation "
                f"patients, that have {'notes' if model == 'bert' else 'notes or codes'}."
            )
        parts = self.split.training, self.split.validation
        labelled = np.concatenate([part.keys[~np.isnan(part.labels)] for part in parts])
        return self._assemble(ensembles, sorted(parts[0].code_counts()), np.sort(labelled))

    def _assemble(
        self, ensembles: Mapping[View, Ensemble], codes: list[str], labelled: np.ndarray
    ) -> OutcomeModel:
        used = {
            name: self._members[name]
            for ensemble in ensembles.values()
            for name in ensemble.weights
        }
        return OutcomeModel(used, ensembles, codes, labelled)

    def _ensemble(self, model: str, view: View) -> Ensemble:
        if model == "default":
            return self._best_ensemble(view)
        teacher = None
        if model == "dcca" and view == "text" and self.settings.dcca.distillation:
            teacher = "dcca" if "codes" in self.views else None
        return self._calibrated(view, {self._member(model, view, teacher): 1})[0]

    def _best_ensemble(self, view: View) -> Ensemble:
        """Everything that can read the view, unless the linear model alone is clearly better."""
        network = "dcca" if self.pretraining.possible else "plain"
        linear = self._member("linear", view)
        if view != "text":
            shares = {"linear": 2.0, "boosted": 2.0, "plain": 0.5} | {network: 0.5}
            prior = {self._member(kind, "codes"): share for kind, share in shares.items()}
            if view == "both":
                prior |= {linear: 2.0, self._member(network, "text"): 0.0}
        else:
            prior = {linear: 1.0, self._member(network, view): 1.0}
            if "both" in self.views:
                distilled = [self._member(kind, view, "default") for kind in ("linear", network)]
                prior = dict.fromkeys(prior, 0.0) | dict.fromkeys(distilled, 1.0)
        ensemble, ensemble_loss = self._calibrated(view, prior)
        alone, alone_loss = self._calibrated(view, {linear: 1})
        return alone if alone_loss < ensemble_loss - CLEAR_LEAD else ensemble

    def _calibrated(self, view: View, prior: Mapping[str, float]) -> tuple[Ensemble, float]:
        """The ensemble, and its negative log-likelihood on validation patients."""
        validation = self._labelled[view].validation
        logits = {name: self._members[name].logits(validation) for name in prior}
        ensemble = Ensemble.fit(logits, prior, validation)
        loss = log_loss(
            ensemble.logits(logits, len(validation)), validation.labels, validation.weights
        )
        return ensemble, loss * validation.weights.sum()

    def _member(self, kind: str, view: View, teacher: str | None = None) -> str:
        name = f"{kind} {view}" + (f", distilled from {teacher}" if teacher else "")
        if name not in self._members:
            split = self._distilled(teacher) if teacher else self._labelled[view]
            self._members[name] = Member(view, self._predictor(kind, view, split))
        return name

    def _distilled(self, teacher: str) -> Split:
        """Encounters with text, labelled or not, with a better-informed view's risks as targets."""
        view: View = "both" if teacher == "default" else "codes"
        model = self._assemble({view: self._ensemble(teacher, view)}, [], np.empty(0))

        def distilled(part: Encounters) -> Encounters:
            risks = model.risks(part)[view]
            targets = OWN_LABEL * part.labels + (1 - OWN_LABEL) * risks
            # Where one of the two is missing, the other.
            targets = np.where(np.isnan(targets), np.fmax(part.labels, risks), targets)
            return replace(part, labels=targets).labelled("text")

        return Split(distilled(self.split.training), distilled(self.split.validation))

    def _predictor(self, kind: str, view: View, split: Split) -> Predictor:
        if kind == "linear":
            return Linear.fit(split, view)
        if kind == "boosted":
            return BoostedTrees.fit(split, view, self.settings.seed)
        if kind == "bert":
            from cohortml.outcomes.models.bert import Bert  # needs an optional extra

            return Bert.fit(split, self.settings.bert, self.settings.seed)
        return self._network(view, split, dcca=kind == "dcca")

    def _network(self, view: View, split: Split, dcca: bool) -> ViewNetwork:
        network, tuning, grid = self.settings.network, self.settings.fine_tuning, self.settings.grid
        networks, tunings = [network], [tuning]
        if self.grid:
            tunings = [
                tuning.model_copy(update={"dropout": dropout, "learning_rate": rate})
                for dropout, rate in product(grid.dropout, grid.learning_rate)
            ]
            if view == "codes":
                networks = [
                    network.model_copy(update={"graph_layers": n}) for n in grid.graph_layers
                ]
        fits = (
            ViewNetwork.fit(
                {
                    source: self.pretraining.branch(source, network, dcca)
                    for source in SOURCES[view]
                },
                split,
                tuning,
                self.settings.seed,
            )
            for network, tuning in product(networks, tunings)
        )
        return min(fits, key=lambda fit: fit[1])[0]
