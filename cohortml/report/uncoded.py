"""What the candidates that only notes found say about the cases that codes miss."""

from typing import cast

from cohortml.report.results import Row

_ENDS = ("", "_low", "_high")


def uncoded_bounds(whole: Row, by_notes: Row) -> Row:
    """From one class's rows of `case_counts`. Empty until a chart that notes found is reviewed.

    Cases that no note states are out of sight, so `missed` is a floor and `sensitivity` a ceiling.
    Only patients found by notes can speak for their kind, so the model alone gives no floor.
    """
    figures = [row.get(f"corrected{end}") for row in (whole, by_notes) for end in _ENDS]
    if not by_notes.get("reviewed") or None in figures:
        return {}
    cases, cases_low, cases_high, missed, low, high = cast(list[float], figures)
    if (coded := cases - missed) <= 0:
        return {}
    # The coded cases get the whole count's relative limits, and each limit the worst pairing.
    fewest, most = coded * cases_low / cases, coded * cases_high / cases
    return {
        "missed": missed,
        "missed_low": low,
        "missed_high": high,
        "sensitivity": coded / (coded + missed),
        "sensitivity_low": fewest / (fewest + high) if fewest else 0.0,
        "sensitivity_high": most / (most + low),
    }
