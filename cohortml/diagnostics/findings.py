"""What `diagnose` found, as a summary and as a page."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from cohortml.diagnostics.codes import criteria_of
from cohortml.diagnostics.counting import Row, totals
from cohortml.phenotypes.criteria_words import candidates_in_words
from cohortml.phenotypes.definition import Phenotype
from cohortml.report.page import templates
from cohortml.text.mentions.status import Status

MOST_ROWS, MOST_NAMED, MOST_SUGGESTED = 200, 8, 20
_SUBJECT = ("kind", "code_set", "system", "code", "description", "concept", "term", "status")


@dataclass(frozen=True, repr=False)
class Diagnostics:
    phenotype: Phenotype
    candidates: int
    attrition: list[Row]
    # The rows of `code_diagnostics` and of `term_diagnostics`, the second with examples.
    codes: list[Row]
    terms: list[Row]

    def of_kind(self, kind: str) -> list[Row]:
        """A row for each code, criterion or term of that kind, in reading order."""
        rows = [row for row in totals(self.codes + self.terms, kind) if not row.get("status")]
        criteria = list(criteria_of(self.phenotype))
        in_use = {row["system"] for row in self.codes if row["kind"] == "listed"}
        order = {
            # A whole system that the source does not use is less likely to be a slip.
            "unmatched": lambda row: row["system"] not in in_use,
            "criterion": lambda row: criteria.index(row["description"]),
            "listed": lambda row: list(self.phenotype.code_sets).index(row["code_set"]),
            "enriched": lambda row: -row["ratio"],
            "term": lambda row: list(self.phenotype.concepts).index(row["concept"]),
            "suggested": lambda row: row["rank"],
        }
        return sorted(rows, key=order[kind]) if kind in order else rows

    def cells(self, row: Row, status: str | None = None) -> dict[tuple, Row]:
        """The rows about the same thing as `row`, by year and site."""
        return self._cells[_subject(row | {"status": status})]

    @cached_property
    def _cells(self) -> dict[tuple, dict[tuple, Row]]:
        cells: dict[tuple, dict[tuple, Row]] = defaultdict(dict)
        for row in self.codes + self.terms:
            cells[_subject(row)][row["year"], row["site"]] = row
        return cells

    def summary(self, most_hidden: int) -> str:
        """For a terminal or a log, so without small counts, and with no phrase of few patients."""

        def count(patients: int) -> str:
            return f"{patients:,}" if not 0 < patients <= most_hidden else f"{most_hidden} or fewer"

        def codes(kind: str) -> list[str]:
            rows = self.of_kind(kind)
            shown = [r for r in rows if kind == "unmatched" or r["patients"] > most_hidden]
            names = list(dict.fromkeys(f"{r['system']} {r['code']}" for r in shown))
            rare = len(rows) - len(shown)
            return [*names, f"{rare} of few patients, on the page"] if rare else names

        phrases = [r["term"] for r in self.of_kind("suggested") if r["patients"] > most_hidden]
        lists = {
            "Codes that match nothing": _some(codes("unmatched")),
            "Related codes that make no candidate": _some(codes("related")),
            "Codes far commoner among candidates": _some(codes("enriched")),
            "Terms with no hit": _some(
                sorted((r["term"] for r in self.of_kind("term") if not r["patients"]), key=len)
            ),
            "Phrases that no term matches": ", ".join(phrases[:MOST_SUGGESTED]),
        }
        return "\n".join(
            [
                f"{self.phenotype.name}: candidates: {count(self.candidates)}. By criterion:",
                *(
                    f"  {r['description']}: {count(r['patients'])}"
                    for r in self.of_kind("criterion")
                ),
                *(f"{title}: {text or 'none'}" for title, text in lists.items()),
            ]
        )

    def page(self, notes: list[str]) -> str:
        rows = self.codes + self.terms
        return (
            templates()
            .get_template("diagnose.html")
            .render(
                found=self,
                phenotype=self.phenotype,
                in_words=candidates_in_words(self.phenotype),
                notes=notes,
                years=sorted({row["year"] for row in rows} - {None}),
                sites=sorted({row["site"] for row in rows} - {None}),
                statuses=[status.name.lower() for status in Status],
                most_rows=MOST_ROWS,
            )
        )


def _subject(row: Row) -> tuple:
    return tuple(map(row.get, _SUBJECT))


def _some(items: list[str]) -> str:
    more = len(items) - MOST_NAMED
    return "; ".join(items[:MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
