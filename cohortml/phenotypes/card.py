"""The page that goes with each model version. It holds nothing about any one patient."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow.compute as pc
from sklearn.metrics import f1_score, roc_auc_score

from cohortml.disclosure.settings import LEAST_PATIENTS
from cohortml.estimation.accuracy import metric
from cohortml.estimation.classes import side_members
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import FOLDS, CrossFit
from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Labels, PhenotypeModel

FEATURES_PER_CLASS = 10
CURVE_SHARES, LEAST_CURVE_LABELS = (1 / 10, 1 / 5, 2 / 5), 20
SHORTCUT_AUROC = 0.7


def model_card(
    phenotype: Phenotype,
    model_name: str,
    charts: Charts,
    labels: Labels,
    crossfit: CrossFit,
    make: Callable[[], PhenotypeModel],
) -> str:
    """Markdown. `crossfit` was fitted on `charts` and `labels`, from models built by `make`."""
    predicted = crossfit.predict(charts).classes
    folds = crossfit.folds_of(charts.patients["patient_id"].to_pylist())
    evaluated = labels if labels.weights.any() else Labels(labels.classes, np.ones(len(charts)))
    scope = (
        "On patients of the target population, with their weights"
        if labels.weights.any()
        else "No label comes from a probability sample, so these do not describe the cohort. "
        "On all labelled patients"
    )
    if "roberta" in model_name.split("-"):
        curve = "Not drawn: each point would be another fine-tuning run."
    else:
        curve = _learning_curve(charts, labels, evaluated, predicted, make)
    parts = [
        f"# {phenotype.title}: `{model_name}`",
        f"Phenotype `{phenotype.name}`, definition `{phenotype.digest}`. The model sorts patients "
        "who already meet its criteria, for surveillance. It is not for a patient's care.",
        "## Data",
        _data(charts),
        "## Labels",
        _labels(phenotype, labels),
        "## Accuracy",
        f"{scope}, each scored by the fold model that never saw them, with 95% intervals. "
        "Where the labels come from codes, this is agreement with codes.",
        _accuracy(phenotype, evaluated, predicted),
        "## Learning curve",
        curve,
        "## Top features",
        _top_features(phenotype, charts, crossfit),
        "## Shortcuts",
        _shortcuts(phenotype, charts, labels, folds),
    ]
    return "\n\n".join(parts) + "\n"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _data(charts: Charts) -> str:
    patients = charts.patients
    notes, years = patients["note_count"].to_numpy(), pc.min_max(pc.year(patients["index_date"]))
    first, last = years["min"].as_py(), years["max"].as_py()
    rows = [
        ("Labelled patients", f"{len(charts):,}"),
        ("Without notes", f"{np.mean(notes == 0):.0%}"),
        ("Notes per patient, median", f"{np.median(notes):g}"),
        ("Sites", pc.count_distinct(patients["site"]).as_py() or "not recorded"),
        ("Index years", f"{first} to {last}" if first else "not recorded"),
    ]
    return _table(["What", "Value"], rows)


def _labels(phenotype: Phenotype, labels: Labels) -> str:
    is_target = labels.weights > 0
    rows = [
        (name, *(int((labels.classes[side] == index).sum()) for side in (is_target, ~is_target)))
        for index, name in enumerate(phenotype.classes)
    ]
    return _table(["Class", "Target population", "Training only"], rows)


def _macro_f1(labels: Labels, predicted: np.ndarray) -> str:
    options = {"average": "macro", "sample_weight": labels.weights, "zero_division": 0}
    return f"{f1_score(labels.classes, predicted, **options):.3f}"


def _accuracy(phenotype: Phenotype, labels: Labels, predicted: np.ndarray) -> str:
    rows = np.flatnonzero(labels.weights)
    members = side_members(phenotype)
    truth, called = members[labels.classes[rows]], members[predicted[rows]]

    def cell(name: str, side: int) -> str:
        decided = np.ones(len(rows), bool)
        found = metric(name, truth[:, side], called[:, side], labels.weights[rows], decided)
        return "no estimate" if found is None else "{:.2f} ({:.2f} to {:.2f})".format(*found)

    lines = [
        (label, *(cell(name, side) for name in ("ppv", "sensitivity", "f1")))
        for side, label in enumerate(phenotype.sides)
    ]
    table = _table(["Class", "PPV", "Sensitivity", "F1"], lines)
    return f"{table}\n\nMacro F1: {_macro_f1(labels, predicted)}."


def _learning_curve(
    charts: Charts,
    labels: Labels,
    evaluated: Labels,
    predicted: np.ndarray,
    make: Callable[[], PhenotypeModel],
) -> str:
    # By id first, so that the order in which charts arrive changes nothing.
    by_id = pc.sort_indices(charts.patients["patient_id"]).to_numpy().astype(np.intp)
    order = np.random.default_rng(0).permutation(by_id)
    rows = []
    for size in (int(share * len(charts)) for share in CURVE_SHARES):
        training, tested = order[:size], order[size:]
        if size >= LEAST_CURVE_LABELS and evaluated.weights[tested].any():
            model = make().fit_charts(charts.take(training), labels.take(training))
            calls = model.predict_charts(charts.take(tested)).classes
            rows.append((size, _macro_f1(evaluated.take(tested), calls)))
    rows.append((len(charts) * (FOLDS - 1) // FOLDS, _macro_f1(evaluated, predicted)))
    return (
        "One fit for each size, tested on the other labelled patients; the last row is the folds'. "
        f"More review helps while this still rises.\n\n{_table(['Labels', 'Macro F1'], rows)}"
    )


def _top_features(phenotype: Phenotype, charts: Charts, crossfit: CrossFit) -> str:
    models = [model for model in crossfit.models if isinstance(model, DefaultModel)]
    if not models:
        return "Only `default` lists its features."
    effects: dict[str, np.ndarray] = {}
    for model in models:
        features, weights = model.coefficients(charts)
        values = features.values
        deviation = np.sqrt(((values * values).mean(axis=0) - values.mean(axis=0) ** 2).clip(0))
        effect = (weights - weights.mean(axis=1, keepdims=True)) * deviation[:, None] / len(models)
        for column in np.flatnonzero(values.count_nonzero(axis=0) >= LEAST_PATIENTS):
            name = features.names[column]
            effects[name] = effects.get(name, 0) + effect[column]
    rows = [
        (label, f"`{name}`", f"{effects[name][index]:+.2f}")
        for index, label in enumerate(phenotype.classes)
        for name in sorted(effects, key=lambda n: -abs(effects[n][index]))[:FEATURES_PER_CLASS]
    ]
    return (
        f"Of those that {LEAST_PATIENTS} or more patients have. The effect is the change in log "
        f"odds for one standard deviation.\n\n{_table(['Class', 'Feature', 'Effect'], rows)}"
    )


def _shortcuts(phenotype: Phenotype, charts: Charts, labels: Labels, folds: np.ndarray) -> str:
    notes = charts.patients["note_count"].to_numpy()
    groupings = {
        "site": np.asarray(charts.patients["site"].fill_null("").to_pylist()),
        "note count": np.digitize(notes, np.quantile(notes, [0.2, 0.4, 0.6, 0.8]), right=True),
    }
    rows, warnings = [], []
    for name, groups in groupings.items():
        areas = {
            label: _auroc_from(groups, labels.classes == index, folds)
            for index, label in enumerate(phenotype.classes)
        }
        rows.append((name, *("no estimate" if a is None else f"{a:.2f}" for a in areas.values())))
        if given_away := [label for label, a in areas.items() if a and a >= SHORTCUT_AUROC]:
            warnings.append(
                f"**Warning: {name} alone predicts {', '.join(given_away)}.** The model may have "
                "learnt where or how much a patient is written about, and do worse elsewhere."
            )
    verdict = warnings or ["Neither site nor note count alone predicts the label."]
    return "\n\n".join([*verdict, _table(["Out-of-fold AUROC from", *phenotype.classes], rows)])


def _auroc_from(groups: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> float | None:
    """How well a group's share of cases in the other folds ranks each fold's patients."""
    if truth.sum() < LEAST_PATIENTS or (~truth).sum() < LEAST_PATIENTS:
        return None
    _, group = np.unique(groups, return_inverse=True)
    areas = []
    for held in (folds == fold for fold in range(FOLDS)):
        if 0 < truth[held].sum() < held.sum():
            cases = np.bincount(group, truth & ~held) + truth[~held].mean()
            shares = cases / (np.bincount(group, ~held) + 1)
            areas.append(roc_auc_score(truth[held], shares[group[held]]))
    return float(np.mean(areas)) if areas else None
