"""How a site's recent candidates differ from the training patients of the same site."""

from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from cohortml.drift.baseline import (
    LEAST_AT_SITE,
    TEMPLATE_SHARE,
    Profile,
    phrase_counts,
    type_counts,
)
from cohortml.drift.observation import BUCKETS
from cohortml.drift.signal import Signal

# Recent is the last quarter; at a small site, as far back within a year as it takes to have enough.
QUARTER, YEAR, ENOUGH = timedelta(91), timedelta(364), 40
# The mix of patients moves a phrase's share several times over. A template moves it by more.
FOLD_CHANGE = 10

# A value, its p-value and what it means.
Shift = tuple[float, float, str]


def shift_signals(cohort: pa.Table, trained: Profile, end: date) -> list[Signal]:
    """`cohort` is one site's: the columns of OBSERVATION."""
    watched: list[tuple[str, str, float, Callable[[pa.Table], Shift]]] = [
        ("unseen_codes", "coded_on", trained.coded, lambda rows: _unseen(rows, trained)),
        ("vocabulary", "noted_on", trained.noted, lambda rows: _vocabulary(rows, trained)),
    ]
    signals = []
    for name, dated_by, known, measure in watched:
        recent = _recent(cohort, dated_by, end)
        if known < LEAST_AT_SITE:
            signals.append(Signal(name, "too few training patients from this site to judge by"))
        elif len(recent) < LEAST_AT_SITE:
            signals.append(Signal(name, "too few recent candidates to judge by"))
        else:
            value, p_value, detail = measure(recent)
            since = pc.min(recent[dated_by]).as_py()
            signals.append(Signal(name, detail, since, float(value), min(1.0, float(p_value))))
    return signals


def vanished_types(cohort: pa.Table, trained: Profile) -> Signal | None:
    """Note types that have left the source with all their history, which volume cannot show."""
    present = type_counts(cohort)
    gone = {kind: n for kind, n in trained.note_types.items() if kind not in present}
    if max(gone.values(), default=0) < LEAST_AT_SITE / 2 or len(cohort) < trained.patients / 2:
        return None
    # The training patients are candidates themselves, so chance plays no part.
    detail = f"no candidate has {' or '.join(sorted(gone))} notes any more"
    return Signal("note_types", detail, value=1.0, p_value=0.0)


def _recent(cohort: pa.Table, dated_by: str, end: date) -> pa.Table:
    last_year = cohort.filter(pc.field(dated_by) > end - YEAR).sort_by(dated_by)
    if len(last_year) <= ENOUGH:
        return last_year
    first = min(last_year[dated_by][-ENOUGH].as_py(), end - QUARTER)
    return last_year.filter(pc.field(dated_by) >= first)


def _unseen(recent: pa.Table, trained: Profile) -> Shift:
    found, size = int(np.sum(recent["unseen"].to_numpy())), len(recent)
    share, usual = found / size, trained.unseen / trained.coded
    detail = (
        f"{share:.0%} of recent candidates have a new code that the model never saw, "
        f"where {usual:.0%} is usual"
    )
    p_value = _excess(found, size, trained.unseen, trained.coded)
    return max(0.0, share - usual), float(p_value), detail


def _vocabulary(recent: pa.Table, trained: Profile) -> Shift:
    now, then = phrase_counts(recent), np.zeros(BUCKETS, np.int64)
    then[trained.phrases] = trained.phrase_patients
    share_now, share_then = now / len(recent), then / trained.noted
    common = share_now >= TEMPLATE_SHARE
    # A template that was already on its way out at training is not missed.
    standing = (share_then >= TEMPLATE_SHARE) & np.isin(np.arange(BUCKETS), trained.standing)
    new = common & (share_now >= FOLD_CHANGE * share_then)
    lost = standing & (share_then >= FOLD_CHANGE * share_now)
    tested = int(np.count_nonzero(common | standing)) or 1
    p_values = np.append(
        _excess(now[new], len(recent), then[new], trained.noted),
        _excess(then[lost], trained.noted, now[lost], len(recent)),
    )
    detail = (
        f"of the notes' stock phrases, {new.sum() / tested:.0%} are new since training "
        f"and {lost.sum() / tested:.0%} have gone"
    )
    return len(p_values) / tested, np.median(p_values) * tested if len(p_values) else 1.0, detail


def _excess(found: np.ndarray | int, size: int, others: np.ndarray | int, rest: int) -> np.ndarray:
    """Fisher's one-sided p-value for `found` of `size` being more than `others` of `rest`."""
    return np.asarray(stats.hypergeom.sf(found - 1, size + rest, found + others, size))
