"""The paper's tables for one model and one sample, and what they come to in plain words."""

from collections.abc import Sequence
from typing import Any

from cohortml.portability.experiment import Transfer
from cohortml.portability.sample import Sample
from cohortml.portability.scores import Scores

LEVEL = 0.05
# The most F1 that a portable model loses in external validation: on average, and at worst.
SMALL_LOSS, SMALL_WORST_LOSS = 0.05, 0.10

Row = dict[str, Any]


def tabulate(transfers: Sequence[Transfer], sample: Sample) -> tuple[list[Row], Row]:
    """Rows of `portability_report`, and one of `portability_verdict`."""
    by_count: dict[int, dict[tuple[str, str], Scores]] = {}
    for transfer, scores in zip(transfers, Scores.of_each(transfers, sample), strict=True):
        train, test = (
            " + ".join(sample.sites[site] for site in side)
            for side in (transfer.sites, transfer.others)
        )
        by_count.setdefault(len(transfer.sites), {})[train, test] = scores
    rows = []
    for count, group in by_count.items():
        named = [*group.items(), (("average", "average"), Scores.pooled(list(group.values())))]
        rows += [
            {
                "classes": len(sample.classes),
                "class_names": " / ".join(sample.classes),
                "train_site_count": count,
                "is_average": place == len(group),
                "train_sites": train,
                "test_sites": test,
                "train_per_class": sample.training.shape[-1],
                "test_per_class": sample.testing.shape[-1],
            }
            | scores.columns()
            for place, ((train, test), scores) in enumerate(named)
        ]
    left_out = {test: scores for (_, test), scores in by_count[max(by_count)].items()}
    travels, verdict = _verdict(left_out)
    if len(by_count) > 1:
        alone = Scores.pooled(list(by_count[1].values())).away.mean()
        verdict += f" Trained at a single site, it reaches {alone:.2f} at the others."
    return rows, {"classes": len(sample.classes), "travels": travels, "verdict": verdict}


def _verdict(left_out: dict[str, Scores]) -> tuple[str, str]:
    """From each site's scores when all the others train: the nearest thing to a new hospital."""
    scores = Scores.pooled(list(left_out.values()))
    home, away = scores.home.mean(), scores.away.mean()
    weakest = min(left_out, key=lambda site: left_out[site].away.mean())
    lowest = left_out[weakest].away.mean()
    figures = (
        f"F1 is {home:.2f} at the sites where it was trained and {away:.2f} at a site left out "
        f"(lowest: {lowest:.2f} at {weakest}); guessing gives {1 / scores.away.shape[1]:.2f}."
    )
    if scores.p_away >= LEVEL:
        if scores.p_home >= LEVEL:
            return (
                "unknown",
                f"It does not clearly beat guessing even where it was trained. {figures}",
            )
        return (
            "no",
            f"It does not generalise: at a new site it does not clearly beat guessing. {figures}",
        )
    everywhere = all(each.p_away < LEVEL for each in left_out.values())
    if everywhere and home - away <= SMALL_LOSS and home - lowest <= SMALL_WORST_LOSS:
        return "yes", f"It generalises: it does about as well at a new site. {figures}"
    return "partly", f"It generalises only in part: check it on a new site's own charts. {figures}"
