"""How well reviewers agree on the charts that more than one of them read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Agreement(NamedTuple):
    charts: int
    agreement: float
    # Both are None when every answer is the same, since chance then explains everything.
    kappa: float | None
    alpha: float | None


def measure_agreement(labels_by_chart: Iterable[Sequence[str]]) -> Agreement | None:
    charts = [labels for labels in labels_by_chart if len(labels) > 1]
    if not charts:
        return None
    unanimous = sum(len(set(labels)) == 1 for labels in charts) / len(charts)
    return Agreement(len(charts), unanimous, _cohen_kappa(charts), _krippendorff_alpha(charts))


def _cohen_kappa(charts: Sequence[Sequence[str]]) -> float | None:
    from sklearn.metrics import cohen_kappa_score  # slow to load, for a quick command

    first, second = ([labels[reader] for labels in charts] for reader in (0, 1))
    return float(cohen_kappa_score(first, second)) if len({*first, *second}) > 1 else None


def _krippendorff_alpha(charts: Sequence[Sequence[str]]) -> float | None:
    def disagreement(labels: Sequence[str]) -> float:
        unlike_pairs = len(labels) ** 2 - sum(n**2 for n in Counter(labels).values())
        return unlike_pairs / (len(labels) - 1)

    expected = disagreement([label for labels in charts for label in labels])
    return 1 - sum(map(disagreement, charts)) / expected if expected else None
