"""How a heart is found, mistaken, settled, repaired and billed.

The chart never sees the truth directly. It sees `finding`, what the specialists believe that day,
and a history line that a generalist typed once and that is then copied forward, right or wrong.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from cohortml.simulation.chart import Chart, Truth, Visit
from cohortml.simulation.clinic import appointments, first_visit, generalist, routine_visit
from cohortml.simulation.heart import Heart
from cohortml.simulation.world import pick, sites, table, tertiary_site

NO_NOTES = 0.02
NEVER_SETTLED = 0.04  # of the unrepaired ASDs, PFOs and intact septa
SEEN_ELSEWHERE = 0.14  # the specialists' notes are at a practice outside the system
HISTORY_UPDATED = 0.45  # how often the copied line is corrected when the diagnosis changes
AUTISM = {"child": 0.12, "adult": 0.03}

Step = Callable[[datetime], None]


class HeartCare:
    def __init__(self, chart: Chart, heart: Heart) -> None:
        self.chart, self.heart, self.rates = chart, heart, table("heart")
        rng = chart.rng
        presentation = self.rates["presentations"][heart.presentation]
        local = chart.chance(0.15 if heart.lesion or heart.operated else 0.33)
        self.first = first_visit(rng)
        chart.register(
            sites()["community"] if local else tertiary_site(heart.child),
            self.first,
            age_days=365.25 * rng.uniform(*presentation["years"]),
            female=0.47 if heart.child else 0.6,
        )
        self.reason: str = presentation["code"]
        self.duct = heart.presentation == "newborn" and not heart.lesion and chart.chance(0.7)
        chart.has_notes = not chart.chance(NO_NOTES)
        plain = heart.septum in ("secundum", "pfo", "intact") and heart.closure == "none"
        self.settled = not (plain and chart.chance(NEVER_SETTLED))
        size = rng.randint(*self.rates["millimetres"][heart.septum])
        chart.facts |= {
            "presentation": heart.presentation,
            "lesion": heart.lesion,
            "lesion_state": "none",
            "size": str(size),
            "sized": chart.say(
                f"sized.{'small' if size < 8 else 'moderate' if size < 15 else 'large'}"
            ),
            "closure": heart.closure,
            "revision": "",
        }
        if heart.lesion:
            chart.facts["lesion_operation"] = chart.say(f"lesion.{heart.lesion}.operation")
        chart.facts["occluder"] = chart.say(f"device.{'pfo' if heart.septum == 'pfo' else 'asd'}")

    def tell(self, routine_visits: int) -> Truth:
        chart, heart, rng = self.chart, self.heart, self.chart.rng
        steps: list[Step] = [self._present]
        if not heart.operated and chart.chance(SEEN_ELSEWHERE):
            steps.append(self._hear_from_outside)
        else:
            steps += [self._consult] * chart.chance(0.35) + [self._settle]
            repaired = heart.operated or heart.closure == "device"
            steps += [self._repair] * repaired
            steps += [self._follow_up] * rng.randint(heart.closure == "spontaneous", 3)
        for _ in range(rng.randint(0, 2 * routine_visits)):
            steps.insert(rng.randint(1, len(steps)), lambda day: routine_visit(chart, day))
        if chart.chance(AUTISM["child" if heart.child else "adult"]):
            steps.append(self._assess_autism)
        years = 0.7 if heart.lesion in self.rates["critical"] else rng.uniform(1, 6)
        days = appointments(rng, self.first, len(steps), years)
        for step, day in zip(steps, days, strict=True):
            step(max(day, chart.last_seen + timedelta(minutes=30)) if chart.encounters else day)
        return Truth("chd-asd", heart.label, self.settled and chart.has_notes, heart.operated)

    def _present(self, day: datetime) -> None:
        chart, heart = self.chart, self.heart
        right = heart.septum != "intact" and chart.chance(chart.site.first_echo_right)
        self.first_finding = (
            "hedge" if not self.settled
            else heart.septum if right
            else pick(chart.rng, self.rates["mistaken_for"][heart.septum])
        )  # fmt: skip
        stay = {"newborn": "newborn", "stroke": "emergency"}.get(heart.presentation)
        visit = chart.visit(day, stay or "outpatient", hours=40 if stay == "newborn" else 3)
        specialty = {
            "newborn": "neonatology",
            "stroke": "neurology",
            "arrhythmia": "cardiology",
        }.get(heart.presentation, generalist(chart, day))
        note_type = "history_physical" if stay else "progress"
        chart.note(visit, "clinic", note_type, specialty, visit.start, topic="presentation")
        self._believe(self.first_finding, retyped=1)
        if heart.lesion:
            chart.facts["lesion_state"] = "open"
            chart.history["lesion"] = chart.say(f"lesion.{heart.lesion}.name")
            chart.problems += [heart.lesion] * chart.chance(0.9)
        if self.duct:
            chart.history["duct"] = chart.say("duct.history")
            chart.problems += ["pda"] * chart.chance(0.85)
        if chart.chance(chart.site.stray_codes):
            chart.problems.append(pick(chart.rng, self.rates["stray_codes"]))
        self._echo(visit, **({"ductus": chart.say("duct.open")} if self.duct else {}))
        chart.bill(visit, self.reason, "echo", *chart.problems)
        chart.facts["first_account"] = chart.say("first_account")

    def _consult(self, day: datetime) -> None:
        """A cardiologist who has only the first echo to go by."""
        self._see_cardiologist(self.chart.visit(day), "consult", "provisional")

    def _settle(self, day: datetime) -> None:
        visit = self.chart.visit(day, hours=3)
        self._learn_truth()
        study = "tee" if not self.heart.child and self.chart.chance(0.6) else "echo"
        self._echo(visit, study=study, revision=self.chart.facts["revision"])
        self.chart.bill(visit, study)
        if self.duct or self.chart.chance(0.85):
            self._see_cardiologist(visit, "consult")
        self.chart.facts["revision"] = ""

    def _hear_from_outside(self, day: datetime) -> None:
        chart = self.chart
        visit = chart.visit(day)
        self._learn_truth()
        if self.heart.closure != "none":
            self._close_septum()
        chart.note(visit, "clinic", "progress", generalist(chart, day), topic="outside_report")
        chart.bill(visit, "office_visit", self.code)

    def _repair(self, day: datetime) -> None:
        chart, heart = self.chart, self.heart
        site = tertiary_site(chart.stage(day) != "adult")
        if heart.operated:
            visit = chart.visit(day, "inpatient", hours=chart.rng.uniform(70, 190), site=site)
            chart.note(
                visit, "clinic", "history_physical", "cardiac_surgery", day, topic="cardiology"
            )
            operation = "lesion" if heart.lesion_repaired else "septum"
            operated_at = day + timedelta(hours=8)
            chart.note(
                visit, "operative", "operative", "cardiac_surgery", operated_at, repair=operation
            )
            chart.bill(visit, "bypass", *chart.problems)
            if heart.closure == "surgery":
                chart.bill(visit, "open_closure", "open_closure_fee")
        else:
            visit = chart.visit(day, hours=9, site=site)
            chart.note(visit, "catheter", "procedure", "cardiology")
            chart.bill(visit, self.code, "device_closure", "device_closure_fee")
        if heart.lesion_repaired:
            chart.facts["lesion_state"] = "repaired"
            chart.history["lesion"] = chart.say("lesion_history")
        if heart.closure in ("device", "surgery"):
            self._close_septum()

    def _follow_up(self, day: datetime) -> None:
        visit = self.chart.visit(day, hours=2)
        if self.heart.closure == "spontaneous":
            self._close_septum()
        if self.chart.chance(0.5):
            self._echo(visit)
            self.chart.bill(visit, "echo")
        self._see_cardiologist(visit, "letter" if self.chart.chance(0.2) else "progress")

    def _assess_autism(self, day: datetime) -> None:
        chart = self.chart
        if chart.stage(day) != "infant":
            visit = chart.visit(day)
            chart.diagnose("autism")
            chart.note(visit, "clinic", "consult", "psychiatry", topic="autism")
            chart.bill(visit, "autism", "office_visit")

    def _learn_truth(self) -> None:
        chart, septum = self.chart, self.heart.septum
        if self.duct:
            chart.facts["lesion_state"] = "duct_closed"
        if self.settled and septum != self.first_finding:
            self._believe(septum, retyped=HISTORY_UPDATED)
            # Unexplained, a flat "ASD" and then a normal septum would read as a defect that closed.
            if self.first_finding != "hedge" or chart.chance(0.4):
                chart.facts["revision"] = " " + chart.say(f"septum.{septum}.revision")

    def _close_septum(self) -> None:
        state = "closed" if self.heart.closure == "spontaneous" else "repaired"
        self._believe(f"{self.heart.septum}_{state}", retyped=0.7)

    def _believe(self, finding: str, retyped: float) -> None:
        chart = self.chart
        chart.facts["finding"] = finding
        if chart.chance(retyped):
            chart.history["septum"] = chart.say(f"septum.{finding}.history")
            # The choice of code matters only from the split on: before it, all are 745.5 or Q21.1.
            specific = chart.chance(chart.site.specific_codes)
            named = pick(chart.rng, self.rates["coded_as"][finding.split("_")[0]])
            self.code = named if specific else "asd_unspecified"
            others = [p for p in chart.problems if not p.startswith("asd_")]
            chart.problems = [self.code, *others]
            if finding == "primum" and chart.chance(0.6):
                chart.problems.append("primum")

    def _echo(self, visit: Visit, study: str = "echo", **findings: str) -> None:
        chart, lesion = self.chart, self.heart.lesion
        if lesion:
            state = "finding" if chart.facts["lesion_state"] == "open" else "after"
            findings[self.rates["echo_section"][lesion]] = chart.say(f"lesion.{lesion}.{state}")
        chart.note(visit, "echo", "echo", "cardiology", visit.end, study=study, **findings)

    def _see_cardiologist(self, visit: Visit, note_type: str, topic: str = "cardiology") -> None:
        template = "letter" if note_type == "letter" else "clinic"
        self.chart.note(visit, template, note_type, "cardiology", topic=topic)
        self.chart.bill(visit, "office_visit", "ecg", *self.chart.problems)
