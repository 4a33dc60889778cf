"""The paper's search: every ranking, weighting, number of n-grams and cost, over 20 folds.

Each fold ranks its n-grams once per ranking, and grows one Gram matrix as n-grams are added.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from cohortml.phenotypes.charts import Rows
from cohortml.phenotypes.model import Floats
from cohortml.phenotypes.ngram_svm import solver
from cohortml.phenotypes.ngram_svm.features import Ranking, Weighting, rank, scales, weigh


class Setting(NamedTuple):
    ranking: Ranking
    weighting: Weighting
    size: int
    cost: float


@dataclass(frozen=True)
class Grid:
    rankings: tuple[Ranking, ...] = get_args(Ranking)
    weightings: tuple[Weighting, ...] = get_args(Weighting)
    # Both rising.
    sizes: tuple[int, ...] = tuple(round(2 ** (half / 2)) for half in range(10, 27))
    costs: tuple[float, ...] = tuple(2.0**power for power in range(-8, 5))
    folds: int = 20
    # Rarer n-grams are dropped. The paper counts in its test notes too; this counts in training.
    min_count: int = 9

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.rankings), len(self.weightings), len(self.sizes), len(self.costs)

    def setting(self, place: tuple[int, ...]) -> Setting:
        r, w, n, c = place
        return Setting(self.rankings[r], self.weightings[w], self.sizes[n], self.costs[c])


@dataclass(frozen=True)
class Search:
    grid: Grid
    # By ranking, weighting, size, cost, fold and class.
    f1: Floats

    @property
    def best(self) -> Setting:
        return self.grid.setting(self._best_place)

    @property
    def best_f1(self) -> Floats:
        """By fold and class. Being the best of many, it flatters the setting."""
        return self.f1[self._best_place]

    @property
    def _best_place(self) -> tuple[int, ...]:
        """The first of the best, as in `GridSearchCV`."""
        means = self.f1.mean(axis=-1).mean(axis=-1)
        return tuple(map(int, np.unravel_index(means.argmax(), means.shape)))


def search(counts: np.ndarray, classes: Rows, grid: Grid) -> Search:
    """Cross-validate on documents by n-grams. Classes count from 0, and each has two documents."""
    by_ngram, members = np.ascontiguousarray(counts.T), np.bincount(classes)
    own = np.eye(len(members), dtype=np.int64)[classes]
    having, totals = own.T @ (counts > 0), counts.sum(axis=0)

    def score(split: tuple[Rows, Rows]) -> Floats:
        training, held = split
        common = np.flatnonzero(totals - counts[held].sum(axis=0) >= grid.min_count)
        table = (having - own[held].T @ (counts[held] > 0))[:, common]
        predicted = []
        for ranking in grid.rankings:
            ranked = common[rank(table, own[training].sum(axis=0), ranking)[: grid.sizes[-1]]]
            top = by_ngram[ranked]
            scale = scales(top[:, training].max(axis=1))[:, None]
            for weighting in grid.weightings:
                predicted.append(_predict_fold(weigh(top, weighting, scale), classes, split, grid))
        return class_f1(classes[held], np.reshape(predicted, (*grid.shape, -1)), len(members))

    splits = StratifiedKFold(min(grid.folds, members.min())).split(counts, classes)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(pa.cpu_count()) as pool:
        return Search(grid, np.stack(list(pool.map(score, splits)), axis=-2))


def _predict_fold(ranked: Floats, classes: Rows, split: tuple[Rows, Rows], grid: Grid) -> Rows:
    """The held-out documents' classes, by size and cost. `ranked` is n-grams by documents."""
    training, held = split
    gram, used = np.zeros((len(classes), len(classes))), 0
    predicted: list[Rows] = []
    for size in grid.sizes:
        added, used = ranked[used:size], size
        if len(added) or not predicted:
            gram += added.T @ added
            svms = fit_svms(gram, training, classes, grid.costs)
            found = [solver.margins(gram[held], *svm) for svm in svms]
            answer = _winners(np.stack(found, axis=-1))
        predicted.append(answer)
    return np.array(predicted)


def fit_svms(
    gram: Floats, training: Rows, classes: Rows, costs: tuple[float, ...]
) -> list[tuple[Floats, Floats]]:
    """One SVM for two classes; for more, one for each class against the rest."""
    count = classes.max() + 1
    positives = [1] if count == 2 else range(count)
    return [solver.fit_path(gram, training, classes == c, np.array(costs)) for c in positives]


def class_margins(margins: Floats) -> Floats:
    """The SVMs' margins, on the last axis, as one for each class."""
    return np.concatenate([-margins, margins], axis=-1) if margins.shape[-1] == 1 else margins


def _winners(margins: Floats) -> Rows:
    """Ties fall as in scikit-learn: to the second of two classes, or the first of more."""
    return (margins[..., 0] >= 0).astype(np.intp) if margins.shape[-1] == 1 else margins.argmax(-1)


def class_f1(truth: Rows, predicted: Rows, count: int) -> Floats:
    """Each class's F1, over the last axis. The other axes broadcast; every class must occur."""
    classes = np.arange(count)[:, None]
    is_true, is_said = truth[..., None, :] == classes, predicted[..., None, :] == classes
    f1: Floats = 2 * (is_true & is_said).sum(-1) / (is_true.sum(-1) + is_said.sum(-1))
    return f1
