"""The two experiments: models compared on folds of patients, and the code view on unseen codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cohortml.estimation.curves import curve_rows
from cohortml.outcomes.data.encounters import Encounters, Split, View, hold_out
from cohortml.outcomes.evaluation.metrics import FoldResult, calibration_bins, figures, pooled
from cohortml.outcomes.models.learner import Learner
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import OutcomeTraining


class Entry(NamedTuple):
    experiment: str
    model: str
    labelling: bool
    view_name: View


@dataclass
class Results:
    """Test results, gathered fold by fold."""

    tested: dict[Entry, list[FoldResult]] = field(default_factory=dict)
    correlations: dict[Entry, list[float]] = field(default_factory=dict)

    def add(
        self, experiment: str, name: str, model: OutcomeModel, learner: Learner, test: Encounters
    ) -> None:
        network, pretraining = learner.settings.network, learner.pretraining
        labelling = network.labelling and name in ("dcca", "plain")
        correlation = None
        if any(member.startswith("dcca") for member in model.members):
            correlation = pretraining.aligned(network).correlation(test)
        test = test.where(~np.isnan(test.labels))
        for view, risks in model.risks(test).items():
            entry, part = Entry(experiment, name, labelling, view), test.labelled(view)
            folds, threshold = self.tested.setdefault(entry, []), model.ensembles[view].threshold
            if part.rarer_class:
                risks = risks[test.has(view)]
                folds.append(FoldResult(risks, part.labels, part.weights, part.patients, threshold))
            if correlation is not None:
                self.correlations.setdefault(entry, []).append(correlation)

    def rows(self) -> list[dict[str, Any]]:
        means = {entry: float(np.mean(values)) for entry, values in self.correlations.items()}
        return [
            entry._asdict() | figures(folds) | {"correlation": means.get(entry)}
            for entry, folds in self.tested.items()
        ]

    def curves(self) -> list[dict[str, Any]]:
        rows = []
        for entry, folds in self.tested.items():
            if folds and entry.experiment == "standard":
                risks, labels, weights = pooled(folds)
                names = {"model": entry.model, "label": entry.view_name}
                points = curve_rows(labels == 1, risks, weights, calibration_bins(risks, weights))
                rows += [names | point for point in points]
        return rows


def compare_on_fold(
    results: Results,
    encounters: Encounters,
    fold: int,
    models: Sequence[str],
    settings: OutcomeTraining,
    grid: bool = False,
) -> None:
    split, test = hold_out(encounters, fold)
    learner = Learner(split, Pretraining(split, settings), settings, grid)
    for name in models:
        results.add("standard", name, learner.fit(name), learner, test)


class CodeSplit(NamedTuple):
    split: Split
    test: Encounters
    # In the training data, but kept out of DCCA by the labelling scheme.
    withheld: set[str]


def code_splits(encounters: Encounters, settings: OutcomeTraining) -> Iterator[CodeSplit]:
    """For each fold of codes: train without it, and test on encounters that have one of them.

    Half of those encounters' patients serve for validation. None of them is in training. Folds
    that leave too few labels are passed over.
    """
    coded = encounters.where(encounters.has("codes"))
    codes = np.random.default_rng(settings.seed).permutation(sorted(coded.code_counts()))
    folds = [set(part.tolist()) for part in np.array_split(codes, settings.experiments.code_folds)]
    for unseen, withheld in zip(folds, folds[1:] + folds[:1], strict=True):
        novel = coded.count_codes(unseen) > 0
        training = coded.where(~np.isin(coded.patients, coded.patients[novel]))
        first_half = coded.patients % 2 == 0
        validation, test = coded.where(novel & first_half), coded.where(novel & ~first_half)
        split = Split(training, validation)
        if split.has_enough_labels("codes") and test.rarer_class:
            yield CodeSplit(split, test, withheld)


def compare_on_unseen_codes(
    results: Results,
    codes: CodeSplit,
    models: Sequence[str],
    settings: OutcomeTraining,
    grid: bool = False,
) -> None:
    """`dcca` and `plain` run with the labelling scheme and without; others as they are set."""
    pretraining = Pretraining(codes.split, settings, codes.withheld)
    for labelling in (False, True):
        network = settings.network.model_copy(update={"labelling": labelling})
        varied = settings.model_copy(update={"network": network})
        # Cross-fitting would train on the validation patients, who have the unseen codes.
        learner = Learner(codes.split, pretraining, varied, grid, cross_fit=False)
        for name in models:
            if name == "bert" or (name == "dcca" and not pretraining.possible):
                continue
            if name in ("dcca", "plain") or network == settings.network:
                model = learner.fit(name, ("codes",))
                results.add("unseen_codes", name, model, learner, codes.test)
