"""Every signal at every site, as rows of `drift`."""

from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.drift.baseline import LEAST_AT_SITE, Baseline
from cohortml.drift.scores import score_signals
from cohortml.drift.shifts import shift_signals, vanished_types
from cohortml.drift.signal import Signal
from cohortml.drift.volume import last_full_day, volume_signals
from cohortml.phenotypes.definition import Phenotype

_GONE = Signal("volume", "the site has no records at all any more", value=1.0, p_value=0.0)


def drift_rows(
    phenotype: Phenotype, daily: pa.Table, baseline: Baseline | None, cohort: pa.Table
) -> list[dict[str, Any]]:
    """`daily` is as sql/drift/daily.sql gives it.

    With a baseline, `cohort` needs `site`, `index_date`, `probabilities` and `observation`.
    """
    if not pc.count(daily["note_type"], "only_null").as_py():
        return []
    end, sites = last_full_day(daily), set(daily["site"].unique().to_pylist())
    trained = baseline.through if baseline else date.max
    signals: dict[tuple[str, str], Signal] = {}
    for site in sites:
        found = volume_signals(daily.filter(pc.field("site") == site), end, trained)
        if baseline:
            found += _against_training(baseline, site, cohort, end)
        signals |= {(site, signal.name): signal for signal in found}
    for site, signal in score_signals(cohort, phenotype.classes, end).items() if baseline else ():
        signals[site, signal.name] = signal
    for site, profile in baseline.sites.items() if baseline else ():
        # `unknown` may hold codes alone, which `daily` does not count.
        if site not in {*sites, "unknown"} and profile.patients >= LEAST_AT_SITE / 4:
            signals[site, _GONE.name] = _GONE
    judged = sum(signal.value is not None for signal in signals.values())
    return [
        {
            "name": phenotype.name,
            "signal": signal.name,
            "site": site,
            "since": signal.since,
            "value": signal.value,
            "threshold": signal.threshold,
            "p_value": signal.p_value,
            "alarm": signal.is_alarm(judged),
            "detail": signal.detail,
        }
        for (site, _), signal in sorted(signals.items(), key=lambda entry: entry[0][0])
    ]


def _against_training(baseline: Baseline, site: str, cohort: pa.Table, end: date) -> list[Signal]:
    rows = cohort.select(["site", "observation"])
    rows = rows.filter(pc.field("site") == site).flatten()
    rows = rows.rename_columns([name.removeprefix("observation.") for name in rows.column_names])
    # A site that training never saw is held to all the others.
    profile = baseline.sites.get(site) or baseline.for_new_site()
    vanished = vanished_types(rows, profile)
    return shift_signals(rows, profile, end) + ([vanished] if vanished else [])
