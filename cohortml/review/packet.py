"""The charts of a sample as web pages that work offline.

They show notes alone. Codes would tell the reviewer the code-only rule's answer, and a mention's
status the model's.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.worksheet import choices
from cohortml.text.mentions.finder import MentionFinder

# Characters of notes on one page. A browser slows down beyond this.
PAGE_SIZE = 15_000_000


@dataclass(frozen=True)
class Note:
    fields: dict[str, Any]
    is_specialists: bool
    # The text in pieces, of which every second one is a term.
    pieces: list[str]

    @property
    def terms(self) -> int:
        return len(self.pieces) // 2


def page_name(number: int) -> str:
    return "packet.html" if number == 1 else f"packet-{number}.html"


def packet_pages(
    phenotype: Phenotype, sample_id: str, charts: Iterable[tuple[str, Mapping[str, Any]]]
) -> Iterator[tuple[str, str]]:
    """Each page's file name and text, from chart ids with their rows in the CHART schema."""
    template = Environment(
        loader=PackageLoader("cohortml.review", "."), autoescape=True, undefined=StrictUndefined
    ).get_template("packet.html.jinja")
    finder = MentionFinder(list(phenotype.concepts.values()))

    def render(number: int, page: list[dict[str, Any]], last: bool) -> tuple[str, str]:
        return page_name(number), template.render(
            title=phenotype.title,
            sample_id=sample_id,
            choices=choices(phenotype),
            charts=page,
            next_page=None if last else page_name(number + 1),
        )

    number, size = 1, 0
    page: list[dict[str, Any]] = []
    for chart_id, chart in charts:
        if size > PAGE_SIZE:
            yield render(number, page, last=False)
            number, size, page = number + 1, 0, []
        page.append({**chart, "id": chart_id, "notes": _notes(phenotype, finder, chart["notes"])})
        size += sum(len(note["text"]) for note in chart["notes"])
    yield render(number, page, last=True)


def _notes(phenotype: Phenotype, finder: MentionFinder, notes: list[dict[str, Any]]) -> list[Note]:
    """Specialists' first, and the latest first."""
    mentions = finder.find(pa.array([note["text"] for note in notes], pa.string()))
    cuts: list[list[int]] = [[0] for _ in notes]
    for note, start, end in zip(mentions.note, mentions.start, mentions.end, strict=True):
        if start >= cuts[note][-1]:
            cuts[note] += [start, end]
    specialists = phenotype.specialists
    marked = [
        Note(
            note,
            note["specialty"] in specialists.specialties
            or note["note_type"] in specialists.note_types,
            [note["text"][start:end] for start, end in zip(at, [*at[1:], None], strict=True)],
        )
        for note, at in zip(notes, cuts, strict=True)
    ]
    return sorted(marked, key=lambda note: note.is_specialists)[::-1]
