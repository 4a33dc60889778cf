"""Charts as web pages that work offline.

They show notes alone. Codes would tell the reviewer the code-only rule's answer, and a mention's
status the model's.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import finder_of
from cohortml.review.digest import ChartView, Note
from cohortml.review.worksheet import choices

TEMPLATES = Environment(
    loader=PackageLoader("cohortml.review"), autoescape=True, undefined=StrictUndefined
)
# Characters on one page. A browser slows down beyond this.
PAGE_SIZE = 5_000_000
# About what the markup around a note, and around a term, adds.
_PER_NOTE, _PER_TERM = 200, 50
# A chart of fewer words has its notes with terms open from the start.
_SHORT_CHART = 3000


@dataclass(frozen=True)
class Part:
    """A chart, or as many of its notes as fit on one page."""

    chart_id: str
    chart: ChartView
    notes: list[Note]
    opens_chart: bool
    # The page that holds each of the chart's notes, by its number; empty for the chart's first.
    pages: Mapping[int, str]

    @property
    def is_short(self) -> bool:
        return self.chart.words < _SHORT_CHART

    def link(self, note: Note, at: int) -> str:
        return f"{self.pages[note.number]}#{self.chart_id}-{note.number}-{at}"


def packet_pages(
    phenotype: Phenotype,
    sample_id: str,
    charts: Iterable[tuple[str, Mapping[str, Any]]],
    stem: str = "packet",
) -> Iterator[tuple[str, str]]:
    """Each page's file name and text, from chart ids with their rows in the CHART schema."""
    finder = finder_of(tuple(phenotype.concepts.values()))

    def name(number: int) -> str:
        return f"{stem}.html" if number == 1 else f"{stem}-{number}.html"

    def render(number: int, page: list[Part], last: bool) -> tuple[str, str]:
        return name(number), TEMPLATES.get_template("packet.html").render(
            title=phenotype.title,
            sample_id=sample_id,
            choices=choices(phenotype),
            page=page,
            next_page=None if last else name(number + 1),
        )

    number, size = 1, 0
    page: list[Part] = []
    for chart_id, row in charts:
        chart, pages = ChartView(phenotype, finder, row), dict[int, str]()
        pagefuls = _pagefuls(chart.notes)
        for index, notes in enumerate(pagefuls):
            if page and (index or size + sum(map(_size, notes)) > PAGE_SIZE):
                yield render(number, page, last=False)
                number, size, page = number + 1, 0, []
            if not index:
                for later, held in enumerate(pagefuls):
                    pages |= {n.number: name(number + later) if later else "" for n in held}
            page.append(Part(chart_id, chart, notes, not index, pages))
            size += sum(map(_size, notes))
    yield render(number, page, last=True)


def _size(note: Note) -> int:
    return len(note.text) + _PER_NOTE + _PER_TERM * len(note.terms)


def _pagefuls(notes: list[Note]) -> list[list[Note]]:
    """Specialists' first, and the latest first."""
    pagefuls: list[list[Note]] = [[]]
    size = 0
    for note in sorted(notes, key=lambda note: note.is_specialists)[::-1]:
        if pagefuls[-1] and size + _size(note) > PAGE_SIZE:
            pagefuls.append([])
            size = 0
        pagefuls[-1].append(note)
        size += _size(note)
    return pagefuls
