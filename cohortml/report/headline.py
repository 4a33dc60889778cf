"""A run's results in a few lines that read well as plain text and as Markdown."""

import math

from cohortml.disclosure.rounding import BASE
from cohortml.report.findings import Findings
from cohortml.report.results import Row
from cohortml.report.wording import Format, Wording, percent, whole

_WORDING = Wording(gap="-")


def summarise(found: Findings, redact_up_to: int) -> str:
    """For logs and Prefect, a small count is hidden and its column rounded. With 0, none is."""
    name, classes = found.phenotype.name, found.phenotype.classes
    rows = [found.counts(label) for label in classes]
    if not rows[0].get("candidates"):
        return f"{name}: no candidates. The table `attrition` shows which step left none."
    least = redact_up_to + 3  # The least count that cannot round to a small one.
    with_small = {
        column
        for column in ("coded", "classified", "corrected")
        if any(1 <= round(row[column] or 0) <= redact_up_to for row in rows)
    }

    def rounded(value: float) -> str:
        return whole(BASE * round(value / BASE)) if round(value) >= least else f"<{least}"

    def counts(column: str) -> list[str]:
        if column not in with_small:
            return [_estimate(row, column, whole) for row in rows]
        cells = [_estimate(row, column, rounded) for row in rows]
        largest = max(rows, key=lambda row: row[column])
        if span := _span(largest, rows, column, least):
            cells[rows.index(largest)] = span
        return cells

    def ppv(row: Row) -> str:
        enough = row.get("tp", 0) + row.get("fp", 0) >= least or not redact_up_to
        return _estimate(row if enough else {}, "ppv", percent)

    columns = {"Class": list(classes), "By codes": counts("coded")}
    if found.has_model:
        columns["By model"] = counts("classified")
    if found.is_reviewed:
        columns["Corrected (95%)"] = counts("corrected")
    if found.is_judged and not found.by_codes:
        columns["PPV of codes"] = [ppv(found.rule_accuracy(label)) for label in classes]
    if found.is_judged and found.has_model:
        title = "Agreement with codes" if found.by_codes else "PPV of model"
        columns[title] = [ppv(found.accuracy(label)) for label in classes]
    notes = {
        "A column with a small count is rounded, as is the total.": with_small,
        "No model: the code-only rule classifies.": not found.has_model,
        f"Not validated: `cohortml review draw {name} -n 200`.": not found.is_reviewed,
        f"{rows[0]['reason']}.": found.is_doubtful,
    }
    said = " ".join(note for note, applies in notes.items() if applies)
    total = (rounded if with_small else whole)(rows[0]["candidates"])
    parts = [f"{name}: {total} candidates", _table(columns), said]
    return "\n\n".join(filter(None, parts))


def _span(largest: Row, rows: list[Row], column: str, least: int) -> str | None:
    """A range for the largest count, which tells only its sum with the hidden ones.

    Rounding is not enough: 635 in all, with 520, 120 and a small count, leaves only 1.
    """
    hidden = [row[column] for row in rows if row is not largest and round(row[column]) < least]
    most = largest[column] + sum(hidden)
    if round(most) < least:
        return None
    fewest = max(most - len(hidden) * (least - 1), 0)
    low = min(fewest, largest.get(f"{column}_low", fewest))
    high = max(most, largest.get(f"{column}_high", most))
    return f"{whole(BASE * math.floor(low / BASE))}–{whole(BASE * math.ceil(high / BASE))}"


def _estimate(row: Row, column: str, form: Format) -> str:
    value, interval = _WORDING.figure(row, column, form), _WORDING.interval(row, column, form)
    return f"{value} ({interval})" if interval else value


def _table(columns: dict[str, list[str]]) -> str:
    padded = []
    for number, (title, cells) in enumerate(columns.items()):
        width = max(map(len, (title, *cells)))
        pad, rule = (str.rjust, ":".rjust(width, "-")) if number else (str.ljust, "-" * width)
        padded.append([pad(title, width), rule, *(pad(cell, width) for cell in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))
