"""The alarms that stand, in words that hold no count."""

from cohortml.report.results import Row

_WORDS = {
    "drift": "Recent records{at} differ from earlier ones{about}, so accuracy may have changed.",
    "decay": "The risks{about}{at} have become less accurate since the model was trained.",
    "accepted_change": "A loss of records or a change of ids{about}{at} was accepted.",
    "stopped": "A later run was stopped. These figures are from the last one that completed.",
}


def alarm_lines(alarms: list[Row]) -> list[str]:
    lines = (
        _WORDS[row["kind"]].format(
            about=f" for {row['name']}" if row["name"] else "",
            at=f" at {row['site']}" if row["site"] else "",
        )
        for row in alarms
    )
    return sorted(set(lines))
