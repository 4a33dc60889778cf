"""Hospital stays. A hidden severity drives death and readmission, and shows noisily in both
the notes and the discharge codes."""

import math
from datetime import datetime, timedelta

from cohortml.simulation.chart import Chart, Visit
from cohortml.simulation.clinic import LAST_APPOINTMENT
from cohortml.simulation.world import END, pick, table, tertiary_site

LONGEST_STAY_HOURS = 13 * 24  # so that every stay ends inside the extract


def _logistic(score: float) -> float:
    return 1 / (1 + math.exp(-score))


def admit(chart: Chart, episodes: int) -> None:
    """Adds up to `episodes` illnesses after the last visit, each with its readmissions."""
    rng = chart.rng
    frailty = rng.gauss(0, 0.6)
    for _ in range(episodes):
        start: datetime | None = chart.last_seen + timedelta(minutes=rng.randint(45, 700) * 1441)
        while start and start < LAST_APPOINTMENT and not chart.death:
            start = _stay(chart, start, frailty)


def _stay(chart: Chart, start: datetime, frailty: float) -> datetime | None:
    """Writes one stay, and returns the time of the readmission if there is one."""
    rng, rates = chart.rng, table("illness")
    adult = chart.stage(start) == "adult"
    illness = pick(rng, rates["admitted_for"]["adult" if adult else "child"])
    age = (chart.years(start) - 60) / 35 if adult else -0.7
    severity = rates["gravity"][illness] + frailty + age + rng.gauss(0, 0.8)
    died = chart.chance(_logistic(-3.6 + 1.6 * severity))
    hours = min(LONGEST_STAY_HOURS, rng.lognormvariate(4.4 + 0.2 * severity, 0.6))
    site = chart.site if chart.site.key == "community" else tertiary_site(not adult)
    visit = chart.visit(start, "inpatient", hours=hours, site=site, died=died)
    _write_notes(chart, visit, illness, severity, "other" if adult else "pediatrics")

    decline = severity + 0.7 * died + rng.gauss(0, 0.4)
    complications = [
        concept
        for concept, (intercept, slope) in rates["complications"].items()
        if chart.chance(_logistic(intercept + slope * decline))
    ]
    chart.bill(visit, illness, *complications, *(p for p in chart.problems if chart.chance(0.8)))

    soon = visit.end + timedelta(minutes=rng.randint(2 * 1440, 29 * 1440))
    if not died and soon < END and chart.chance(_logistic(-3.7 + 1.2 * severity)):
        chart.death = soon
    return soon if chart.chance(_logistic(-1.7 + 0.8 * severity)) else None


def _write_notes(chart: Chart, visit: Visit, illness: str, severity: float, specialty: str) -> None:
    def impression() -> str:
        seen = severity + chart.rng.gauss(0, 0.9)
        return "mild" if seen < 0 else "moderate" if seen < 1.4 else "severe"

    def write(template: str, note_type: str, at: datetime) -> None:
        grades = {name: impression() for name in ("looks", "vitals", "labs", "course")}
        ending = "died" if chart.death else "discharged"
        chart.note(
            visit, template, note_type, specialty, at, illness=illness, ending=ending, **grades
        )

    stay = visit.end - visit.start
    admitted = visit.start + min(stay / 2, timedelta(minutes=chart.rng.randint(40, 360)))
    write("admission", "history_physical", admitted.replace(second=0, microsecond=0))
    for day in range(1, min(stay.days, 3)):
        write("ward", "progress", visit.start + timedelta(days=day, hours=3))
    write("discharge", "discharge_summary", visit.end)
