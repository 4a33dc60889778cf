"""The accuracy figures of docs/studies/outcomes.md.

python -m benchmarks.studies.outcomes [nhds] [yardstick] [networks] [few] [unseen] [codiesp]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import public_data
from cohortml import init_project
from cohortml.outcomes.data.background import background_features
from cohortml.outcomes.data.encounters import FOLDS, VIEWS, Encounters, Split, View, hold_out
from cohortml.outcomes.evaluation.card import describe
from cohortml.outcomes.evaluation.experiments import (
    Entry,
    Results,
    code_splits,
    compare_on_unseen_codes,
)
from cohortml.outcomes.evaluation.metrics import resampled_areas
from cohortml.outcomes.models.learner import Learner
from cohortml.outcomes.nn.cca import paired_correlation
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import Dcca, OutcomeTraining
from cohortml.runtime.progress import step

NETWORKS = ("dcca", "plain")
FEW_LABELS = 5000
QUERY = """
with coded as (
    select encounter_id,
        list_sort(list(distinct system || ':' || upper(replace(code, '.', '')))) as codes
    from read_csv($folder || '/codes.csv.gz', all_varchar = true) group by all
)
select e.*, n.text, coded.codes,
    date_diff('day', p.birth_date::date, e.started_at::date) / 365.25 as age,
    case p.sex when 'male' then 1 when 'female' then 0 end as male
from read_csv($folder || '/encounters.csv.gz', all_varchar = true) e
join read_csv($folder || '/notes.csv.gz', all_varchar = true) n using (encounter_id)
join (
    from read_csv($folder || '/patients.csv.gz', all_varchar = true)
    union all by name select '' as birth_date, '' as sex where false
) p on p.patient_id = e.patient_id
join coded using (encounter_id)
order by encounter_id
"""


def pairs(name: str) -> Encounters:
    """The encounters that have a note and a code, labelled by death in hospital where known."""
    table = duckdb.sql(QUERY, params={"folder": str(public_data() / name)}).to_arrow_table()
    if "died" in table.column_names:
        table = table.append_column("label", table["died"].cast(pa.bool_()))
    return Encounters.read(table, max_words=2500)


def nhds() -> Iterator[str]:
    """`cohortml evaluate mortality`, so that the figures are of the models as users get them."""
    with tempfile.TemporaryDirectory() as folder:
        source = public_data() / "nhds-2010"
        project = init_project(Path(folder, "nhds"), source, phenotypes=(), outcomes="mortality")
        with (project.folder / "cohortml.toml").open("a") as settings:
            settings.write("\n[outcome_training.experiments]\nunseen_folds = 0\n")
        project.evaluate("mortality", ["default", "linear"])
        report = project.query("select * from outcome_report order by view_name, model")
    for _, row in report.iterrows():
        yield (
            f"{row['model']}, {row['view_name']}: {describe(dict(row))}; {row['events']} events; "
            f"mean {row['auroc']:.4f}, SD {row['auroc_sd']:.4f} of {row['folds']} folds"
        )


def with_few_labels(split: Split, seed: int) -> Split:
    """Training and validation together keep `FEW_LABELS` labels, drawn at random."""
    parts = split.training, split.validation
    labelled = np.concatenate([part.keys[~np.isnan(part.labels)] for part in parts])
    kept = np.random.default_rng(seed).choice(labelled, FEW_LABELS, replace=False)
    return Split(
        *(replace(p, labels=np.where(np.isin(p.keys, kept), p.labels, np.nan)) for p in parts)
    )


def lines(results: Results) -> Iterator[str]:
    for row, folds in zip(results.rows(), results.tested.values(), strict=True):
        by_fold = " ".join(f"{area:.4f}" for area in resampled_areas(folds)[0, :, 0])
        names = f"{row['experiment']}, {row['model']}, {row['view_name']}"
        yield (
            f"{names}, labelling {row['labelling']}: {describe(row)}; mean {row['auroc']:.4f} of "
            f"{by_fold}; {row['events']} events; correlation {row['correlation']}"
        )


def difference(results: Results, better: Entry, worse: Entry) -> str:
    areas = [resampled_areas(results.tested[entry])[:, :, 0] for entry in (better, worse)]
    gains = areas[0] - areas[1]
    low, high = np.quantile(gains[1:].mean(axis=1), [0.025, 0.975])
    return (
        f"{better[1:]} - {worse[1:]}: {gains[0].mean():+.4f} ({low:+.4f} to {high:+.4f}), "
        f"{gains[0].mean() / areas[1][0].mean():+.1%}, ahead in {np.sum(gains[0] > 0)} folds"
    )


def compared(results: Results) -> Iterator[str]:
    yield from lines(results)
    entries = {(entry.model, entry.view_name): entry for entry in results.tested}
    for better, worse in [NETWORKS, ("undistilled", "plain")]:
        for view in VIEWS:
            if (better, view) in entries:
                yield difference(results, entries[better, view], entries[worse, view])


def cross_validated(views: tuple[View, ...], few: bool) -> Iterator[str]:
    """Five folds, each with its own seed and, with `few`, its own draw of labels."""
    encounters, results = pairs("nhds-2010"), Results()
    for fold in range(FOLDS):
        settings, (split, test) = OutcomeTraining(seed=fold), hold_out(encounters, fold)
        pretraining = Pretraining(split, settings)
        learner = Learner(with_few_labels(split, fold) if few else split, pretraining, settings)
        with step(f"Fold {fold}"):
            for name in NETWORKS:
                results.add("standard", name, learner.fit(name, views), learner, test)
            # As in the paper.
            learner.settings = settings.model_copy(update={"dcca": Dcca(distillation=False)})
            results.add("standard", "undistilled", learner.fit("dcca", ("text",)), learner, test)
    return compared(results)


def yardstick() -> Iterator[str]:
    """A check on `linear`: scikit-learn's, with the same age and sex, tuned and then refitted."""
    encounters = pairs("nhds-2010")
    names, labels = np.array(encounters.code_names), encounters.labels
    codes = np.split(names[encounters.codes.values], encounters.codes.offsets[1:-1])
    sources = {
        "text": (encounters.written.to_pylist(), TfidfVectorizer(ngram_range=(1, 2))),
        "codes": (codes, TfidfVectorizer(analyzer=list)),
    }
    for view, (documents, vectoriser) in sources.items():
        areas = []
        for fold in range(FOLDS):
            split, test = hold_out(encounters, fold)
            rest = np.concatenate([split.training.rows, split.validation.rows])
            rest, tested = rest[~np.isnan(labels[rest])], test.rows[~np.isnan(test.labels)]
            features = vectoriser.fit([documents[row] for row in rest]).transform(documents)
            features = sparse.hstack([features, background_features(encounters.background)], "csr")
            search = GridSearchCV(
                LogisticRegression(solver="newton-cg", tol=1e-6),
                {"C": [0.5, 1, 2, 4]},
                scoring="roc_auc",
                cv=[np.split(np.arange(len(rest)), [np.isin(rest, split.training.rows).sum()])],
            ).fit(features[rest], labels[rest])
            areas.append(search.score(features[tested], labels[tested]))
        yield f"{view}: mean {np.mean(areas):.4f} of {np.round(areas, 4)}"


def unseen() -> Iterator[str]:
    settings, results = OutcomeTraining(), Results()
    for codes in islice(
        code_splits(pairs("nhds-2010"), settings), settings.experiments.unseen_folds
    ):
        with step(f"{len(codes.split.training):,} encounters to train on"):
            compare_on_unseen_codes(results, codes, NETWORKS, settings)
    yield from lines(results)
    baseline = Entry("unseen_codes", "plain", False, "codes")
    yield from (
        difference(results, entry, baseline) for entry in results.tested if entry != baseline
    )


def codiesp() -> Iterator[str]:
    """Held-out correlation, beside that of pairs shuffled at test time and before training."""
    encounters, found = pairs("codiesp"), []
    for fold in range(FOLDS):
        settings, random = OutcomeTraining(seed=fold), np.random.default_rng(fold)
        split, test = hold_out(encounters, fold)
        aligned = Pretraining(split, settings).aligned(settings.network)
        text, codes = (branch.embed(test) for branch in aligned.branches.values())
        shuffles = [
            paired_correlation(text, codes[random.permutation(len(test))]) for _ in range(200)
        ]
        mixed = replace(
            encounters, codes=encounters.codes.take(random.permutation(len(encounters)))
        )
        split, mixed_test = hold_out(mixed, fold)
        on_noise = Pretraining(split, settings).aligned(settings.network).correlation(mixed_test)
        found.append([aligned.correlation(test), np.mean(shuffles), np.max(shuffles), on_noise])
    names = ["true pairs", "shuffled at test", "highest of 200 shuffles", "trained on shuffled"]
    for name, values in zip(names, np.array(found).T, strict=True):
        yield f"{name}: {values.mean():.2f} (SD {values.std(ddof=1):.2f}) of 20 dimensions"


if __name__ == "__main__":
    torch.set_num_threads(1)  # the order of sums then does not depend on the core count
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*")
    studies: dict[str, Callable[[], Iterator[str]]] = {
        "nhds": nhds,
        "yardstick": yardstick,
        "networks": lambda: cross_validated(VIEWS, few=False),
        "few": lambda: cross_validated(("text",), few=True),
        "unseen": unseen,
        "codiesp": codiesp,
    }
    for name in parser.parse_args().studies or studies:
        for line in studies[name]():
            print(line, flush=True)
