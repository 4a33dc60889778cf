"""Training at the CHD paper's size: 3,778 labelled patients and 400M words."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.extracts import count_words, enlarge
from benchmarks.harness import Comparison, Timing, timed, timed_command
from cohortml.simulation.hospital import PRESETS, simulate
from tests.extracts import make_project
from tests.reference.paper_recipe import PaperRecipe
from tests.reference.plain_run import labelled

PADDING = 1400
# A twentieth of the patients, with notes as long.
SAMPLE = {"patients": 189, "referrals": 159}


def _extract(folder: Path, **changes: int) -> int:
    plan = PRESETS["paper"] | {"note_words": 0} | changes
    simulate(folder / "simulated", **plan, file_format="parquet")
    enlarge(folder / "simulated", folder / "source", padding=PADDING)
    return count_words(folder / "source")


def _plain_folds(source: Path) -> Timing:
    texts, labels = labelled(source)

    def work() -> None:
        for train, test in StratifiedKFold(5).split(np.zeros(len(labels)), labels):
            PaperRecipe().fit(texts[train], labels[train]).predict(texts[test])

    return timed(work)


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        whole, sample = Path(scratch, "whole"), Path(scratch, "sample")
        words, sampled = _extract(whole), _extract(sample, **SAMPLE)
        trained = {}
        for model in ("svm-svm", "default"):
            make_project(whole / model, whole / "source")
            trained[model] = timed_command(
                "cohortml", "-C", whole / model, "train", "--model", model
            )
        yield Comparison(
            "`train --model default`, against `svm-svm`",
            trained["default"],
            trained["svm-svm"],
            target=1 / 3,
        )
        plain = _plain_folds(sample / "source")
        yield Comparison(
            f"`train --model svm-svm` on {words / 1e6:.0f}M words, against five plain folds on "
            f"{sampled / 1e6:.0f}M ({plain.seconds:.0f} s), scaled up",
            trained["svm-svm"],
            replace(plain, seconds=plain.seconds * words / sampled),
            target=25,
        )
