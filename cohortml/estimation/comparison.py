"""Models side by side on the same patients: fold means, bootstrap intervals, paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cohortml.estimation.classes import Indices, side_members
from cohortml.estimation.intervals import Floats
from cohortml.phenotypes.definition import Phenotype

RESAMPLES = 2000
METRICS = ("ppv", "sensitivity", "f1")


@dataclass(frozen=True)
class Scored:
    """One model's answers for the labelled patients, from fold models that never saw them."""

    model: str
    version: str | None
    is_current: bool
    # Indices into the phenotype's classes.
    predicted: Indices
    # A row per patient and a column per class.
    probabilities: Floats
    # The fold that held each patient out; -1 for one who was in no fold.
    folds: Indices

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": self.model, "model_version": self.version, "is_current": self.is_current}

    def take(self, rows: Indices) -> "Scored":
        return replace(
            self,
            predicted=self.predicted[rows],
            probabilities=self.probabilities[rows],
            folds=self.folds[rows],
        )


def comparison_rows(
    phenotype: Phenotype, truth: Indices, weights: Floats, models: Sequence[Scored]
) -> list[dict[str, Any]]:
    """`model_comparison`, for patients who all have a decided label."""
    baseline = next((at for at, model in enumerate(models) if model.is_current), 0)
    resampled = _bootstrap(phenotype, truth, weights, models)
    whole = [_scores(phenotype, truth, model.predicted, weights[None])[0] for model in models]
    rows = []
    for at, model in enumerate(models):
        in_fold = np.unique(model.folds[model.folds >= 0])[:, None] == model.folds
        by_fold = _scores(phenotype, truth, model.predicted, in_fold * weights)
        for column, label in enumerate([*phenotype.sides, "macro"]):
            for kind, name in enumerate(METRICS):
                value, draws = whole[at][column, kind], resampled[at][:, column, kind]
                folds = _defined(by_fold[:, column, kind])
                gap = np.nan if at == baseline else value - whole[baseline][column, kind]
                gaps = _defined(draws - resampled[baseline][:, column, kind])
                rows.append(
                    model.identity
                    | {"label": label, "metric": name, "n": len(truth)}
                    | _with_limits("value", value, _defined(draws))
                    | _with_limits("difference", gap, gaps)
                    | {
                        "fold_mean": folds.mean() if len(folds) else None,
                        "fold_sd": folds.std(ddof=1) if len(folds) > 1 else None,
                        "baseline": models[baseline].model,
                        "baseline_version": models[baseline].version,
                        "p_value": None if np.isnan(gap) else _p_value(gaps),
                        "reason": "No chart counts towards this" if np.isnan(value) else None,
                    }
                )
    return rows


def _bootstrap(
    phenotype: Phenotype, truth: Indices, weights: Floats, models: Sequence[Scored]
) -> list[Floats]:
    # Patients who are alike in all that counts are resampled as one cell, so the cost does not
    # grow with the number of labels.
    patients = np.column_stack([truth, weights, *(model.predicted for model in models)])
    _, first, sizes = np.unique(patients, axis=0, return_index=True, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(truth), sizes / len(truth), RESAMPLES)
    return [
        _scores(phenotype, truth[first], model.predicted[first], draws * weights[first])
        for model in models
    ]


def _scores(phenotype: Phenotype, truth: Indices, predicted: Indices, weights: Floats) -> Floats:
    """By row of weights, side (then the macro mean) and metric; NaN without a denominator."""
    members = side_members(phenotype)
    true, called = members[truth], members[predicted]
    hits, positives, calls = weights @ (true & called), weights @ true, weights @ called
    with np.errstate(invalid="ignore"):
        scores = np.stack([hits / calls, hits / positives, 2 * hits / (calls + positives)], axis=2)
        # As in scikit-learn, the mean is over the classes that are true or called, and an
        # undefined figure counts as 0 in it.
        classes = scores[:, : len(phenotype.classes)]
        occurring = np.isfinite(classes[:, :, -1:]).sum(axis=1, keepdims=True)
        macro = np.nansum(classes, axis=1, keepdims=True) / occurring
    return np.concatenate([scores, macro], axis=1)


def _defined(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _with_limits(name: str, value: float, draws: Floats) -> dict[str, float | None]:
    figures = [None] * 3 if np.isnan(value) else [value, *np.quantile(draws, [0.025, 0.975])]
    return dict(zip([name, f"{name}_low", f"{name}_high"], figures, strict=True))


def _p_value(gaps: Floats) -> float:
    rarer = min(int((gaps <= 1e-12).sum()), int((gaps >= -1e-12).sum()))
    return min(1.0, 2 * (rarer + 1) / (len(gaps) + 1))
