"""One reviewer's charts: which comes next, which they may open, and saving their answers.

All of it happens inside one transaction of the store, so two reviewers cannot take the same chart.
"""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from cohortml.review.answers import FINAL, Answer
from cohortml.review.chart_files import ChartFiles
from cohortml.review.ledger import Ledger
from cohortml.review.page.access import Reviewer, invited
from cohortml.review.store import Reviews

# A chart that is opened and not answered goes back to the others after this long, since a gap
# in the sample's order counts as an undecided chart.
HOLD_HOURS = 24


@dataclass(frozen=True)
class Task:
    phenotype: str
    chart: str
    reading: str


class StaleError(Exception):
    """The reviewer has answered since their page was loaded, perhaps in another tab."""


class Queue:
    def __init__(
        self, reviews: Reviews, reviewer: Reviewer, phenotypes: Iterable[str], ready: ChartFiles
    ) -> None:
        """A chart is offered only if `ready` holds its notes."""
        self._reviews, self._reviewer, self._ready = reviews, reviewer, ready
        self.ledgers: Mapping[str, Ledger] = {name: reviews.ledger(name) for name in phenotypes}

    @cached_property
    def _holders(self) -> dict[tuple[str, str], str]:
        """Who last opened each chart for each reading, while their hold lasts."""
        rows = self._reviews.execute(
            "SELECT chart, reading, who FROM openings WHERE opened_at > datetime('now', ?)"
            " ORDER BY opening_id",
            [f"-{HOLD_HOURS} hours"],
        ).fetchall()
        present = {reviewer.who for reviewer in invited(self._reviews)}
        return {(chart, reading): who for chart, reading, who in rows if who in present}

    @cached_property
    def waiting(self) -> list[Task]:
        """The one that the reviewer holds, and then the others in the samples' random order."""
        me, tasks = self._reviewer.who, []
        for name, ledger in self.ledgers.items():
            for chart, reading in ledger.due.items():
                so_far = ledger.charts.get(ledger.asked[chart][1])
                has_read = bool(so_far and any(answer.who == me for answer in so_far.latest))
                suits = self._reviewer.adjudicates if reading == FINAL else not has_read
                if suits and self._holders.get((chart, reading), me) == me and chart in self._ready:
                    tasks.append(Task(name, chart, reading))
        return sorted(tasks, key=lambda task: (task.chart, task.reading) not in self._holders)

    @cached_property
    def answered(self) -> dict[Task, Answer]:
        """The reviewer's latest answers that still stand, in the order of first answering."""
        found: dict[Task, Answer] = {}
        for name, ledger in self.ledgers.items():
            charts = {key: chart for chart, key in ledger.drawn.items() if ledger.tie(key).holds}
            found |= {
                Task(name, charts[answer.key], answer.reading): answer
                for answer in ledger.answers
                if answer.who == self._reviewer.who and answer.key in charts
                if answer.reading != FINAL or self._reviewer.adjudicates
            }
        return found

    def own(self, chart: str) -> Task | None:
        """The reviewer's task on this chart, if they hold it or have answered it."""
        held = [task for task in self.waiting if (task.chart, task.reading) in self._holders]
        return next((t for t in [*held, *reversed(self.answered)] if t.chart == chart), None)

    def open(self, task: Task) -> int:
        """Add to the audit trail, which also reserves the reading."""
        who = [self._reviewer.who, self._reviewer.name]
        (opening,) = self._reviews.execute(
            "INSERT INTO openings (who, reviewer, chart, reading) VALUES (?, ?, ?, ?)"
            " RETURNING opening_id",
            [*who, task.chart, task.reading],
        ).fetchall()
        return int(opening[0])

    def opened(self, chart: str, opening: str) -> tuple[Task, float] | None:
        """The task behind one of the reviewer's own openings, and the seconds since then.

        It outlasts the hold, so that a late answer is kept, as one more independent reading.
        """
        row = self._reviews.execute(
            "SELECT reading, 86400 * (julianday('now') - julianday(opened_at)) FROM openings"
            " WHERE (opening_id, chart, who) = (?, ?, ?)",
            [opening, chart, self._reviewer.who],
        ).fetchone()
        name = next((name for name, ledger in self.ledgers.items() if chart in ledger.drawn), None)
        if row is None or name is None or (row[0] == FINAL and not self._reviewer.adjudicates):
            return None
        return Task(name, chart, row[0]), row[1]

    def history(self, task: Task) -> list[Answer]:
        """The reviewer's own answers to this task, oldest first."""
        ledger = self.ledgers[task.phenotype]
        mine = ledger.drawn[task.chart], task.reading, self._reviewer.who
        return [a for a in ledger.answers if (a.key, a.reading, a.who) == mine]

    def save(
        self,
        task: Task,
        label: str,
        comment: str,
        fields: dict[str, str],
        seconds: float,
        seen: str,
    ) -> None:
        """`seen` is the length of `history` that the page showed. A repeat adds nothing."""
        sample_id, patient = self.ledgers[task.phenotype].drawn[task.chart]
        name, history = self._reviewer.name, self.history(task)
        if history and (label, comment, fields) == (
            history[-1].label,
            history[-1].comment,
            history[-1].fields,
        ):
            return
        if seen != str(len(history)):
            raise StaleError
        answer = Answer(patient, label, sample_id, task.reading, name, comment, fields, seconds)
        self._reviews.add_answers(secrets.token_hex(16), "review page", [answer])
