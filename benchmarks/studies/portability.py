"""External validation and drift: `python -m benchmarks.studies.portability [STUDY]...`."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from scipy.stats import binomtest

from cohortml import open_project
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.ngram_svm.grid import Grid
from cohortml.phenotypes.ngram_svm.model import NgramSvm
from cohortml.portability.experiment import transfers
from cohortml.portability.sample import draw_samples
from cohortml.portability.settings import Design
from cohortml.portability.tables import LEVEL, tabulate
from cohortml.simulation.hospital import simulate
from tests import drifting
from tests.charts import load_charts

ONLY_EPILEPSY = {"chd_share": 0, "epilepsy_share": 1, "epilepsy_sample": 0, "routine_visits": 0}


def tables(folder: Path) -> None:
    """The paper's design, through the real flow: labels from codes, and office-visit notes."""
    from tests.extracts import ask, make_project

    simulate(folder / "extract", patients=4000, file_format="parquet", **ONLY_EPILEPSY)
    project = make_project(folder / "project", folder / "extract", top="phenotypes = ['epilepsy']")
    open_project(project.folder).portability("epilepsy", notes=True)
    queries = [
        """select classes, model, train_site_count, train_sites, train_per_class,
            f1_train, f1_train_sd, f1_home, f1_test, f1_test_sd, p_normal, p_value
        from portability_report order by classes, model desc, train_site_count, is_average, 4""",
        """select kind, marks, string_agg(ngram, ', ' order by rank) from portability_ngrams
        where rank <= 6 group by all order by all""",
    ]
    for query in queries:
        for row in ask(project.folder, query):
            print(*(f"{cell:.4f}" if isinstance(cell, float) else cell for cell in row), sep=" | ")


def shuffled(folder: Path, shuffles: int = 600) -> None:
    """Whole studies on shuffled labels. A grid of one setting keeps that affordable."""
    simulate(folder, patients=500, **ONLY_EPILEPSY)
    epilepsy, rng = load_phenotype("epilepsy"), np.random.default_rng(0)
    charts = load_charts(folder, epilepsy)
    patients = charts.patients.select(["patient_id", "site"])
    design = Design(20, 45, sites=tuple(sorted(set(patients["site"].to_pylist()))[:2]))
    grid = Grid(("information_gain",), ("presence",), (64,), (1.0,), folds=2, min_count=30)
    rejected: Counter[str] = Counter()
    for _ in range(shuffles):
        labels = rng.permutation(np.resize(epilepsy.classes[:2], len(charts)))
        labelled = patients.append_column("label", pa.array(labels))
        (sample,), _ = draw_samples(epilepsy, labelled, design)
        found = transfers(partial(NgramSvm, epilepsy, grid), epilepsy, charts, sample)
        first, _, average = tabulate(found, sample)[0]
        rejected["permutation test, one training site"] += first["p_value"] < LEVEL
        rejected["permutation test, average"] += average["p_value"] < LEVEL
        rejected["the paper's test, one training site"] += (first["p_normal"] or 1) < LEVEL
    for test, count in rejected.items():
        low, high = binomtest(count, shuffles).proportion_ci()
        print(f"{test}: rejects {count / shuffles:.1%} of {shuffles} ({low:.1%} to {high:.1%})")


def drift(folder: Path, seeds: range = range(20), altered: int = 5) -> None:
    """Both phenotypes are trained a quarter before the data ends, and then watched."""
    changes = {
        "a site goes silent": drifting.SILENCE,
        "it renames its headings": drifting.NEW_HEADINGS,
        "it adds a banner": drifting.NEW_BANNER,
    }
    for seed in seeds:
        with TemporaryDirectory(dir=folder) as name:
            unchanged = Path(name) / "unchanged"
            simulate(unchanged, seed=seed, file_format="parquet")
            before = drifting.changed(unchanged, unchanged.with_name("before"), drifting.BEFORE)
            extracts = [unchanged] + [
                drifting.changed(unchanged, unchanged.with_name(what), change)
                for what, change in changes.items()
                if seed < altered
            ]
            for phenotype in map(load_phenotype, ("chd-asd", "epilepsy")):
                trained = drifting.train(before, phenotype)
                for extract in extracts:
                    rows = drifting.watch(extract, phenotype, *trained)
                    alarms = [f"{r['signal']} at {r['site']}" for r in rows if r["alarm"]]
                    print(f"seed {seed}, {phenotype.name}, {extract.name}:", alarms, flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (tables, shuffled, drift)}
    for chosen in sys.argv[1:] or studies:
        with TemporaryDirectory() as scratch:
            studies[chosen](Path(scratch))
