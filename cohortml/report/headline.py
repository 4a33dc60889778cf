"""A run's results in a few lines that read well as plain text and as Markdown."""

from cohortml.disclosure.rounding import Rounding, most_hidden
from cohortml.report.findings import Findings
from cohortml.report.results import Row
from cohortml.report.wording import Format, Wording, percent, whole

_WORDING = Wording(gap="-")


def summarise(found: Findings, rounding: Rounding) -> str:
    """It goes to logs and to Prefect, so one small count has all of the table's rounded."""
    name, classes = found.phenotype.name, found.phenotype.classes
    rows = [found.counts(label) for label in classes]
    if not rows[0].get("candidates"):
        return f"{name}: no patient has a qualifying code."
    counts = [row[column] or 0 for row in rows for column in ("coded", "classified", "corrected")]
    has_small = any(0.5 <= count < rounding.redact_up_to + 0.5 for count in counts)

    def count(value: float) -> str:
        if not has_small:
            return whole(value)
        shown = rounding.show(value)
        return whole(shown) if shown else f"<{most_hidden(rounding.redact_up_to) + 1}"

    def ppv(row: Row) -> str:
        enough = row.get("tp", 0) + row.get("fp", 0) > most_hidden(rounding.redact_up_to)
        return _estimate(row if enough else {}, "ppv", percent)

    columns = {"Class": list(classes), "By codes": [count(row["coded"]) for row in rows]}
    if found.has_model:
        columns["By model"] = [count(row["classified"]) for row in rows]
    if found.is_reviewed:
        columns["Corrected (95%)"] = [_estimate(row, "corrected", count) for row in rows]
    if found.is_judged and not found.by_codes:
        columns["PPV of codes"] = [ppv(found.rule_accuracy(label)) for label in classes]
    if found.is_judged and found.has_model:
        title = "Agreement with codes" if found.by_codes else "PPV of model"
        columns[title] = [ppv(found.accuracy(label)) for label in classes]
    notes = [
        note
        for note, applies in {
            "Rounded, because a count is small.": has_small,
            "No model yet: `cohortml run` trains one from enough labels.": not found.has_model,
            f"Not validated: `cohortml review draw {name} -n 200`.": not found.is_reviewed,
            f"{rows[0]['reason']}.": found.is_doubtful,
        }.items()
        if applies
    ]
    parts = [f"{name}: {count(rows[0]['candidates'])} candidates", _table(columns), " ".join(notes)]
    return "\n\n".join(filter(None, parts))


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
