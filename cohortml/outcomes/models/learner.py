"""Fitting the named models on one split. Members that several models use are fitted once."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import special

from cohortml.outcomes.data.encounters import (
    LEAST_TRAINING,
    LEAST_VALIDATION,
    SOURCES,
    VIEWS,
    Split,
    View,
)
from cohortml.outcomes.models.ensemble import CLEAR_LEAD, Ensemble
from cohortml.outcomes.models.model import Member, OutcomeModel, Predictor
from cohortml.outcomes.models.stacking import Stacking, distillation_targets
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import OutcomeTraining
from cohortml.runtime.errors import TooFewLabelsError

# In the validation set. With fewer, a network has too little to learn word order from, takes
# several times as long as all the rest, and can seem to add something by chance.
EVENTS_TO_TRY_A_NETWORK = 200
_STACK = "stack"


class Learner:
    def __init__(
        self,
        split: Split,
        pretraining: Pretraining,
        settings: OutcomeTraining,
        grid: bool = False,
        cross_fit: bool = True,
    ) -> None:
        """Without `cross_fit`, no member trains on the validation patients."""
        self.split, self.pretraining, self.settings, self.grid = split, pretraining, settings, grid
        self._labelled = {view: split.labelled(view) for view in VIEWS}
        self._stacking = Stacking(split, settings.seed, cross_fit)
        self._networks: dict[str, Member] = {}

    def fit(self, model: str, views: tuple[View, ...] = VIEWS) -> OutcomeModel:
        """`model` for those of `views` that have the labels for it."""
        wanted = ["text"] if model == "bert" else views
        ensembles = {v: self._ensemble(model, v) for v in self.split.views if v in wanted}
        if not ensembles:
            raise TooFewLabelsError(
                f"{model} needs {LEAST_TRAINING} encounters with the outcome and as many without "
                f"among the training patients, and {LEAST_VALIDATION} of each among the validation "
                f"patients, that have {'notes' if model == 'bert' else 'notes or codes'}."
            )
        folds = self._stacking.folds
        trained_on = folds.training if model in ("default", "linear") else self.split.training
        labelled = np.sort(folds.encounters.keys[folds.known])
        return self._assemble(ensembles, sorted(trained_on.code_counts()), labelled)

    def _assemble(
        self, ensembles: Mapping[View, Ensemble], codes: list[str], labelled: np.ndarray
    ) -> OutcomeModel:
        members = self._stacking.members | self._networks
        used = {name: members[name] for ensemble in ensembles.values() for name in ensemble.weights}
        return OutcomeModel(used, ensembles, codes, labelled)

    def _ensemble(self, model: str, view: View) -> Ensemble:
        if model == "linear":
            return self._stacking.linear(view)
        if model == "default":
            stack = self._stacking.best(view)
            return self._with_network(stack, view) if self._may_gain_from_network(view) else stack
        distils = model == "dcca" and view == "text" and self.settings.dcca.distillation
        teacher = "dcca" if distils and "codes" in self.split.views else None
        name, validation = self._member(model, view, teacher), self._labelled[view].validation
        logits = {name: self._networks[name].logits(validation)}
        # A network is too dear to cross-fit. It borrows the linear model's expected total, which
        # varies far less than the validation set's count of events.
        expected = special.expit(self._validation_logits(self._stacking.linear(view), view))
        ensemble = Ensemble.fit(logits, {name: 1}, validation)
        return ensemble.expecting(validation.weights @ expected, logits, validation)

    def _may_gain_from_network(self, view: View) -> bool:
        """Codes have no order, and word pairs already hold most of that of a short text."""
        validation = self._labelled[view].validation
        if view == "codes" or validation.rarer_class < EVENTS_TO_TRY_A_NETWORK:
            return False
        return bool(np.median(validation.text.lengths) > self.settings.network.block_words)

    def _with_network(self, stack: Ensemble, view: View) -> Ensemble:
        """The text network joins the stack if that is clearly better on validation patients."""
        kind = "dcca" if self.pretraining.possible else "plain"
        name = self._member(kind, "text", "default" if "both" in self.split.views else None)
        validation = self._labelled[view].validation
        logits = {
            _STACK: self._validation_logits(stack, view),
            name: self._networks[name].logits(validation),
        }
        alone = Ensemble.fit(logits, {_STACK: 1}, validation)
        joint = Ensemble.fit(logits, {_STACK: 1, name: 0}, validation)
        if joint.loss(logits, validation) > alone.loss(logits, validation) - CLEAR_LEAD:
            return stack
        expected = validation.weights @ special.expit(logits[_STACK])
        joint = joint.expecting(expected, logits, validation)
        share = joint.weights.get(_STACK, 0)
        weights = {member: share * weight for member, weight in stack.weights.items() if share}
        intercept = joint.intercept + share * stack.intercept
        return Ensemble(weights | {name: joint.weights.get(name, 0)}, intercept, joint.threshold)

    def _validation_logits(self, stack: Ensemble, view: View) -> np.ndarray:
        validation = self.split.validation
        logits = self._stacking.out_of_fold(stack)[len(self.split.training) :]
        return logits[validation.has(view) & ~np.isnan(validation.labels)]

    def _member(self, kind: str, view: View, teacher: str | None = None) -> str:
        name = f"{kind} {view}" + (f", distilled from {teacher}" if teacher else "")
        if name not in self._networks:
            split = self._distilled(teacher) if teacher else self._labelled[view]
            self._networks[name] = Member(view, self._predictor(kind, view, split))
        return name

    def _distilled(self, teacher: str) -> Split:
        """Encounters with text, labelled or not, with a better-informed view's risks as targets."""
        training, validation = self.split.training, self.split.validation
        everyone = self._stacking.folds.encounters
        if teacher == "default":
            risks = special.expit(self._stacking.out_of_fold(self._stacking.best("both")))
            risks[~everyone.has("both")] = np.nan
        else:
            model = self._assemble({"codes": self._ensemble(teacher, "codes")}, [], np.empty(0))
            risks = model.risks(everyone)["codes"]
        targets = np.split(distillation_targets(everyone.labels, risks), [len(training)])
        return Split(
            replace(training, labels=targets[0]), replace(validation, labels=targets[1])
        ).labelled("text")

    def _predictor(self, kind: str, view: View, split: Split) -> Predictor:
        if kind == "bert":
            from cohortml.outcomes.models.bert import Bert  # needs an optional extra

            return Bert.fit(split, self.settings.bert, self.settings.seed)
        return self._network(view, split, dcca=kind == "dcca")

    def _network(self, view: View, split: Split, dcca: bool) -> Predictor:
        from cohortml.outcomes.nn.network import ViewNetwork  # torch is slow to import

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
