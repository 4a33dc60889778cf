"""Whether the model scores new candidates as it scored the earlier ones of their site."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from cohortml.drift.baseline import LEAST_AT_SITE
from cohortml.drift.signal import Signal, worst
from cohortml.estimation.intervals import Floats
from cohortml.estimation.strata import groups

ALL_SITES = "all sites"
# In days. A large site shows a change in the first, and a small one needs the last.
PERIODS = (91, 364, 728)
# A change in a rarer class is measured against this share.
LEAST_SHARE = 0.1
# A site's first candidates are mostly prevalent cases, who differ from new ones for good.
RUN_IN = np.timedelta64(730, "D")


def score_signals(cohort: pa.Table, classes: tuple[str, ...], end: date) -> dict[str, Signal]:
    """For each site, and for all together. `cohort` has `site`, `index_date`, `probabilities`."""
    scores = np.asarray(pc.list_flatten(cohort["probabilities"])).reshape(-1, len(classes))
    days = np.asarray(cohort["index_date"].to_numpy(), "M8[D]")
    sites = {site: rows[~np.isnat(days[rows])] for site, rows in groups(cohort["site"]).items()}
    watched = {site: [rows] for site, rows in sites.items()}
    if len(sites) > 1:
        watched[ALL_SITES] = list(sites.values())
    signals = {}
    for name, parts in watched.items():
        looks = [
            look
            for start in np.datetime64(end) - np.array(PERIODS)
            for look in _looks(
                [_split(scores[r], days[r], start) for r in parts], classes, start.item()
            )
        ]
        signals[name] = worst(looks) if looks else Signal("score", "too few candidates to judge by")
    return signals


def _split(scores: Floats, days: np.ndarray, start: np.datetime64) -> tuple[Floats, Floats]:
    """A site's recent scores, and its earlier ones less the run-in, which is half at most."""
    earlier = days <= start
    if earlier.any():
        # Not the very first day, which may be a stray date.
        first = np.sort(days[earlier])[earlier.sum() // 100]
        earlier &= days >= first + min(RUN_IN, (start - first) // 2)
    return scores[days > start], scores[earlier]


def _looks(
    sites: list[tuple[Floats, Floats]], classes: tuple[str, ...], start: date
) -> list[Signal]:
    """For each class. Each site is set against itself, so that a new mix of sites is no change."""
    pairs = [
        (recent, earlier)
        for recent, earlier in sites
        if len(recent) and len(earlier) >= LEAST_AT_SITE
    ]
    size = sum(len(recent) for recent, _ in pairs)
    if size < LEAST_AT_SITE:
        return []
    now = np.sum([recent.sum(axis=0) for recent, _ in pairs], axis=0) / size
    then = np.sum([len(recent) * earlier.mean(axis=0) for recent, earlier in pairs], axis=0) / size
    # The variance if nothing has changed, which is the permutation test's.
    variance = sum(
        len(recent) * (1 + len(recent) / len(earlier)) * np.vstack([recent, earlier]).var(axis=0)
        for recent, earlier in pairs
    )
    # Less half a patient, since a rare class's scores come in lumps.
    z = (np.abs(now - then) * size - 0.5).clip(0) / np.sqrt(np.maximum(variance, 1e-12))
    p_values = 2 * stats.t.sf(z, size - 1)
    return [
        Signal(
            "score",
            f"new candidates' mean probability of {label} is {new:.2f}, and was {old:.2f} before",
            date.fromordinal(start.toordinal() + 1),
            float(abs(new - old) / max(new, old, LEAST_SHARE)),
            float(p_value),
        )
        for label, new, old, p_value in zip(classes, now, then, p_values, strict=True)
    ]
