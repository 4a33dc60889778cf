"""The review page's routes. No response holds a model's answer, a stratum or a billing code."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from cohortml.phenotypes.definition import UNDECIDED, Phenotype
from cohortml.review.answers import FINAL
from cohortml.review.digest import MOST_LISTED
from cohortml.review.page.address import Address
from cohortml.review.page.guards import Guard, checked_form
from cohortml.review.page.queue import Queue, StaleError, Task
from cohortml.review.page.site import NOT_YOURS, Site, own_task, render
from cohortml.review.planning import Forecast
from cohortml.review.status import COLUMNS, Status
from cohortml.review.worksheet import choices

routes = APIRouter()
Form = Annotated[dict[str, str], Depends(checked_form)]
# The margin that a coordinator is first shown, in percent of the candidates.
USUAL_MARGIN = 5.0
_STATIC = files("cohortml.review.page") / "static"


def create_app(site: Site, address: Address) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.site, app.state.guard = site, Guard(site.store, address)
    app.middleware("http")(app.state.guard)
    app.include_router(routes)
    app.add_exception_handler(404, _not_found)
    return app


def _not_found(request: Request, error: Exception) -> Response:
    message = getattr(error, "detail", "")
    if request.headers.get("sec-fetch-dest") == "document":
        return render(request, "message.html", 404, heading="Not found", message=message)
    return JSONResponse({"detail": message}, 404)


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


@routes.get("/")
def next_chart(request: Request) -> Response:
    with _site(request).queue(request) as queue:
        if not queue.waiting:
            return render(request, "answers.html", queue=queue, is_done=True)
        opening = queue.open(queue.waiting[0])
    return _chart_page(request, queue, queue.waiting[0], opening)


@routes.get("/charts/{chart_id}")
def earlier_chart(request: Request, chart_id: str) -> Response:
    with _site(request).queue(request) as queue:
        opening = queue.open(task := own_task(queue, chart_id))
    return _chart_page(request, queue, task, opening)


def _chart_page(request: Request, queue: Queue, task: Task, opening: int) -> Response:
    site, ledger = _site(request), queue.ledgers[task.phenotype]
    phenotype, done = site.phenotypes[task.phenotype], list(queue.answered)
    readings = ledger.charts[ledger.drawn[task.chart][1]].latest if task.reading == FINAL else []
    before = done[: done.index(task)] if task in done else done
    return render(
        request,
        "chart.html",
        queue=queue,
        phenotype=phenotype,
        choices=zip((*phenotype.classes, *UNDECIDED), choices(phenotype).items(), strict=True),
        chart_id=task.chart,
        chart=site.chart(task),
        opening=opening,
        history=queue.history(task),
        to_adjudicate=[answer for answer in readings if answer.reading != FINAL],
        previous=before[-1] if before else None,
    )


@routes.post("/charts/{chart_id}/answer")
def save_answer(request: Request, chart_id: str, form: Form) -> Response:
    """The answer is on the disk before this returns."""
    with _site(request).queue(request) as queue:
        if (opened := queue.opened(chart_id, form.get("opening", ""))) is None:
            raise HTTPException(404, NOT_YOURS)
        task, seconds = opened
        phenotype, label = _site(request).phenotypes[task.phenotype], form.get("label", "")
        if label not in (*phenotype.classes, *UNDECIDED):
            raise HTTPException(422, "Choose an answer.")
        comment, fields = form.get("comment", "").strip(), _fields(phenotype, form)
        try:
            queue.save(task, label, comment, fields, seconds, form.get("seen", ""))
        except StaleError:
            history = queue.history(task)
            detail = "You have saved another answer for this chart. Save again to replace it."
            return JSONResponse({"detail": detail, "seen": len(history)}, 409)
    return Response(status_code=204)


def _fields(phenotype: Phenotype, form: dict[str, str]) -> dict[str, str]:
    filled = {}
    for name, field in phenotype.abstraction.items():
        try:
            if text := form.get(f"field-{name}", "").strip():
                filled[name] = field.spelling(text)
        except ValueError as problem:
            raise HTTPException(422, f"“{field.title or name}” {problem}.") from None
    return filled


# Posted, like a search, so that what a reviewer types reaches no history and no proxy's log.
@routes.post("/charts/{chart_id}/notes/{number}")
def whole_note(request: Request, chart_id: str, number: int, form: Form) -> Response:
    notes = _site(request).own_chart(request, chart_id).notes
    if not 1 <= number <= len(notes):
        raise HTTPException(404, "There is no such note.")
    note, query = notes[number - 1], form.get("query", "")
    return render(request, "note.html", note=note, spans=note.hits(query) or None, of=len(notes))


@routes.post("/charts/{chart_id}/search")
def search(request: Request, chart_id: str, form: Form) -> Response:
    found = _site(request).own_chart(request, chart_id).search(form.get("query", ""))
    return render(request, "found.html", found=found[:MOST_LISTED], more=len(found) > MOST_LISTED)


@routes.get("/answers")
def own_answers(request: Request) -> Response:
    with _site(request).queue(request) as queue:
        return render(request, "answers.html", queue=queue, is_done=False)


@routes.get("/progress")
def progress(
    request: Request, margin: Annotated[float, Query(gt=0, le=50)] = USUAL_MARGIN
) -> Response:
    if not request.state.reviewer.coordinates:
        raise HTTPException(404, "Only a coordinator sees everyone's progress.")
    site = _site(request)
    with site.store.transaction() as reviews:
        read = [
            (phenotype, reviews.ledger(name), Forecast.read(reviews, name))
            for name, phenotype in site.phenotypes.items()
        ]
    studies = [(p, Status.of(ledger), forecast) for p, ledger, forecast in read if ledger.samples]
    return render(request, "progress.html", studies=studies, columns=COLUMNS, margin=margin)


@routes.post("/leave", dependencies=[Depends(checked_form)])
def sign_out(request: Request) -> Response:
    response = PlainTextResponse("You have signed out. Your link signs you in again.")
    response.delete_cookie(request.app.state.guard.cookie)
    return response


@routes.get("/review.css")
def style() -> Response:
    sheets = files("cohortml.report") / "templates/style.css", _STATIC / "review.css"
    return Response(b"\n".join(sheet.read_bytes() for sheet in sheets), media_type="text/css")


@routes.get("/review.js")
def script() -> Response:
    return Response((_STATIC / "review.js").read_bytes(), media_type="text/javascript")
