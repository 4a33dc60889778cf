"""One patient's record, as the stories of their illnesses write it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from random import Random

from cohortml.simulation.phrases import Facts
from cohortml.simulation.world import Site, billing_code, billing_title, pick, sites, table

PARAGRAPH_POOL = 3000


@dataclass(frozen=True)
class Visit:
    encounter_id: str
    site: Site
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Truth:
    phenotype: str
    label: str
    decidable: bool
    operated: bool = False


class Chart:
    """Collects a patient's rows, and what the next author of a note would find in the record."""

    def __init__(self, patient_id: str, rng: Random, note_words: int) -> None:
        self.patient_id = patient_id
        self.rng = rng
        self.note_words = note_words
        self.has_notes = True
        self.death: datetime | None = None
        self.encounters: list[tuple[object, ...]] = []
        self.codes: list[tuple[object, ...]] = []
        self.notes: list[tuple[object, ...]] = []
        self.problems: list[str] = []  # billed concepts, printed by title in problem lists
        self.never_billed: tuple[str, ...] = ()  # the starts of concepts that coders miss
        self.history: dict[str, str] = {}  # typed once, then copied from note to note

    def register(self, site: Site, first_seen: datetime, age_days: float, female: float) -> None:
        rng = self.rng
        self.site = site
        self.last_seen = first_seen
        self.birth = (first_seen - timedelta(days=age_days)).replace(hour=0, minute=0)
        self.sex = "female" if self.chance(female) else "male"
        self.race = pick(rng, site.race)
        self.ethnicity = pick(
            rng, {"hispanic": site.hispanic, "unknown": 0.08, "non_hispanic": 0.92 - site.hispanic}
        )
        he, his = ("she", "her") if self.sex == "female" else ("he", "his")
        self.facts: Facts = {"he": he, "his": his, "sex": self.sex, "stage": self.stage(first_seen)}
        chronic = table("illness")["chronic"] if age_days else {}
        for concept, (in_children, in_adults) in chronic.items():
            if self.chance(in_adults if self.stage(first_seen) == "adult" else in_children):
                self.diagnose(concept)
        self.facts["allergies"] = self.say("allergies")
        self.facts["medicines"] = self.say(f"medicines.{self.facts['stage']}")
        self.facts["family"] = self.say("family_history")
        self.facts["social"] = self.say(f"social_history.{self.facts['stage']}")

    def diagnose(self, concept: str) -> None:
        self.problems.append(concept)
        self.history[concept] = self.say(f"past.{concept}")

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def years(self, day: datetime) -> float:
        return (day - self.birth).days / 365.25

    def stage(self, day: datetime) -> str:
        years = self.years(day)
        return "infant" if years < 2 else "child" if years < 18 else "adult"

    def say(self, bank: str) -> str:
        return self.site.wording.write(bank, self.rng, self.facts)

    def visit(
        self,
        start: datetime,
        kind: str = "outpatient",
        *,
        hours: float = 1,
        site: Site | None = None,
        died: bool = False,
    ) -> Visit:
        site = site or self.site
        end = start + timedelta(minutes=round(hours * 60))
        key = f"E{self.patient_id[1:]}-{len(self.encounters) + 1}"
        self.encounters.append(
            (key, self.patient_id, start, end, site.name, site.spell(kind), died)
        )
        self.last_seen = max(self.last_seen, end)
        if died:
            self.death = end
        return Visit(key, site, start, end)

    def bill(self, visit: Visit, *concepts: str) -> None:
        """Codes are assigned when the visit ends, in the system in force on that day."""
        for system, code in dict.fromkeys(
            billing_code(c, visit.end) for c in self._billed(concepts)
        ):
            self.codes.append((self.patient_id, code, system, visit.encounter_id, visit.end))

    def note(
        self,
        visit: Visit,
        template: str,
        note_type: str,
        specialty: str,
        at: datetime | None = None,
        **facts: str,
    ) -> None:
        if not self.has_notes:
            return
        site, at = visit.site, at or visit.end
        text = site.wording.write(f"note.{template}", self.rng, self._facts_on(at, site) | facts)
        text = text.replace("..", ".").replace("  ", " ")
        text = self._mistype(self._pad(text, site), site)
        key = f"N{self.patient_id[1:]}-{len(self.notes) + 1}"
        kind = site.spell(note_type), site.spell(specialty)
        self.notes.append((key, self.patient_id, text, visit.encounter_id, at, *kind))

    def _billed(self, concepts: Iterable[str]) -> list[str]:
        return [concept for concept in concepts if not concept.startswith(self.never_billed)]

    def _facts_on(self, day: datetime, site: Site) -> Facts:
        days = (day - self.birth).days
        count, unit = (
            (days, "day") if days < 60 else (days // 30, "month") if days < 730
            else (int(self.years(day)), "year")
        )  # fmt: skip
        facts = self.facts | {
            "stage": self.stage(day),
            "age_count": str(count),
            "age_unit": unit,
            "date": f"{day.month}/{day.day}/{day.year}",
            "problem_list": "",
        }
        if self.never_billed:
            facts["handout"] = ""
        if self.history:
            facts["history"] = ", ".join(self.history.values())
        if (problems := self._billed(self.problems)) and self.chance(site.prints_titles):
            titles = "\n- ".join(billing_title(concept, day) for concept in problems)
            heading = site.wording.write("problem_heading", self.rng, facts)
            facts["problem_list"] = f"{heading}\n- {titles}\n"
        return facts

    def _pad(self, text: str, site: Site) -> str:
        if not self.note_words:
            return text
        paragraphs, words_each = _paragraphs(site.key)
        missing = max(0, self.note_words - len(text.split())) * self.rng.uniform(0.4, 1.6)
        return "\n".join([text, *self.rng.choices(paragraphs, k=round(missing / words_each))])

    def _mistype(self, text: str, site: Site) -> str:
        while self.chance(site.typos):
            at = self.rng.randrange(len(text))
            pair = text[at : at + 2]
            if pair.isalpha() and pair.islower():
                text = text[:at] + self.rng.choice((pair[::-1], pair[0])) + text[at + 2 :]
        return text


@cache
def _paragraphs(site: str) -> tuple[list[str], float]:
    """Routine text, written once: expanding it afresh would be most of the cost of long notes."""
    rng, wording = Random(site), sites()[site].wording
    pool = [wording.write("routine_paragraph", rng, {}) for _ in range(PARAGRAPH_POOL)]
    return pool, sum(len(paragraph.split()) for paragraph in pool) / len(pool)
