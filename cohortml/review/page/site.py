"""What the review page's routes share: the store, the definitions, and charts ready to show."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request
from fastapi.responses import HTMLResponse

from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import finder_of
from cohortml.review.chart_files import ChartFiles
from cohortml.review.digest import ChartView
from cohortml.review.packet import TEMPLATES
from cohortml.review.page.queue import Queue, Task
from cohortml.review.store import ReviewStore

NOT_YOURS = "This is not one of your charts, or it no longer needs your reading."
_BLANK = {"patient_id": "", "site": None, "index_date": None, "age_days": None}
_SAMPLE_NOTE = dict.fromkeys(("note_id", "written_on", "note_type", "specialty", "text"), "None.")


class Site:
    def __init__(self, state: Path, phenotypes: Sequence[Phenotype]) -> None:
        self.store, self._files = ReviewStore(state / "reviews"), ChartFiles(state)
        self.phenotypes = {phenotype.name: phenotype for phenotype in phenotypes}
        self._finders = {p.name: finder_of(tuple(p.concepts.values())) for p in phenotypes}
        self.chart = lru_cache(maxsize=16)(self._chart)
        for phenotype in phenotypes:
            # The finder's compiled code loads now, and not while the first reviewer waits.
            ChartView(phenotype, self._finders[phenotype.name], _BLANK | {"notes": [_SAMPLE_NOTE]})

    @contextmanager
    def queue(self, request: Request) -> Iterator[Queue]:
        with self.store.transaction() as reviews:
            yield Queue(reviews, request.state.reviewer, self.phenotypes, self._files)

    def own_chart(self, request: Request, chart_id: str) -> ChartView:
        with self.queue(request) as queue:
            task = own_task(queue, chart_id)
        return self.chart(task)

    def _chart(self, task: Task) -> ChartView:
        if (row := self._files.read(task.chart)) is None:
            raise HTTPException(
                404, "This chart's notes are missing until the next `cohortml run`."
            )
        return ChartView(self.phenotypes[task.phenotype], self._finders[task.phenotype], row)


def own_task(queue: Queue, chart_id: str) -> Task:
    if (task := queue.own(chart_id)) is None:
        raise HTTPException(404, NOT_YOURS)
    return task


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    shared = {"reviewer": request.state.reviewer, "token": request.state.form_token}
    return HTMLResponse(TEMPLATES.get_template(template).render(shared | values), status)
