"""Appointment dates, and the everyday visits that every patient has."""

from datetime import datetime, timedelta
from random import Random

from cohortml.simulation.chart import Chart
from cohortml.simulation.world import END, START, pick, table

LAST_FIRST_VISIT = END - timedelta(days=60)
LAST_APPOINTMENT = END - timedelta(days=14)


def first_visit(rng: Random) -> datetime:
    day = rng.randrange((LAST_FIRST_VISIT - START).days)
    return START + timedelta(days=day, hours=8, minutes=15 * rng.randrange(32))


def appointments(rng: Random, first: datetime, count: int, years: float) -> list[datetime]:
    """`count` times in order from `first`, drawn closer together when the extract ends early."""
    days = min(round(years * 365), (LAST_APPOINTMENT - first).days)
    later = sorted(rng.randint(1, days) for _ in range(count - 1))
    return [first, *(first + timedelta(days=day, minutes=n) for n, day in enumerate(later))]


def generalist(chart: Chart, day: datetime) -> str:
    return "primary_care" if chart.stage(day) == "adult" else "pediatrics"


def routine_visit(chart: Chart, day: datetime) -> None:
    """A visit for something else, whose note repeats whatever history it finds in the chart."""
    kind = pick(chart.rng, {"office": 6, "emergency": 1.5, "telephone": 1.5, "nursing": 1})
    complaint = chart.rng.choice(table("illness")["complaints"][chart.stage(day)])
    urgent = kind == "emergency"
    visit = chart.visit(day, "emergency" if urgent else "outpatient", hours=4 if urgent else 0.5)
    specialty = "emergency" if urgent else generalist(chart, day)
    if kind in ("telephone", "nursing"):
        chart.note(visit, kind, kind, specialty, complaint=complaint)
        return
    note_type = "emergency" if urgent else "progress"
    chart.note(visit, "clinic", note_type, specialty, topic=kind, complaint=complaint)
    chart.bill(visit, complaint, f"{kind}_visit", *(p for p in chart.problems if chart.chance(0.3)))
