"""The real roberta-base at its default settings, beside other models. It needs a GPU."""

import argparse
from functools import partial

import numpy as np

from benchmarks.harness import timed
from benchmarks.studies.default_model import macro_f1, simulated_charts
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.text.settings import TransformerSettings

MODELS = ("svm-svm", "svm-roberta", "roberta-roberta", "default")


def compare(seed: int, model: str) -> None:
    """Each model is fitted once to the random sample, and tested on the unlabelled candidates."""
    settings = PhenotypeSettings.model_validate({"paper": {"transformer": {"name": model}}})
    phenotype = load_phenotype("chd-asd")
    charts, rows, given, truth = simulated_charts(phenotype, seed)
    sample, others = np.flatnonzero(given.weights), np.setdiff1d(np.arange(len(charts)), rows)
    print(f"Seed {seed}: {len(sample)} simulated patients to train, {len(others):,} to test")
    # Shared, so that a level that two models have is fitted once.
    training, test = charts.take(rows[sample]), charts.take(others)
    for name in MODELS:
        fitted = timed(
            partial(make_model(name, phenotype, settings).fit_charts, training, given.take(sample))
        )
        called = timed(partial(fitted.result.predict_charts, test))
        f1 = macro_f1(truth[others], called.result.classes)
        print(
            f"{name}: macro F1 {f1:.3f}; "
            f"{fitted.seconds:.0f} s to fit, {called.seconds:.0f} s to score"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[0])
    parser.add_argument("--model", default=TransformerSettings().name, help="a name or a folder")
    chosen = parser.parse_args()
    for seed in chosen.seeds:
        compare(seed, chosen.model)
