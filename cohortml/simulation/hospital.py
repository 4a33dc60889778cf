"""Simulates a three-site health system, 2010-2024, and writes it in the native layout."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import track
from cohortml.simulation.admissions import admit
from cohortml.simulation.chart import Chart, Truth
from cohortml.simulation.clinic import appointments, first_visit, routine_visit
from cohortml.simulation.epilepsy_care import tell_epilepsy
from cohortml.simulation.extract import COLUMNS, TRUTH, WRITERS, TableFile, prepare
from cohortml.simulation.heart import draw_heart
from cohortml.simulation.heart_care import HeartCare
from cohortml.simulation.orders import measurements, medications
from cohortml.simulation.world import END, START, pick, sites

RESIDENTS_PER_PATIENT = 300

# The CHD paper's size and design: `simulate(folder, **PRESETS["paper"])`.
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "patients": 3778,
        "referrals": 3181,
        "chd_share": 1.0,
        "epilepsy_share": 0.0,
        "routine_visits": 62,
        "note_words": 1530,
    }
}


@dataclass(frozen=True)
class Plan:
    """The options of `simulate`; docs/simulator.md describes each."""

    patients: int
    seed: int
    chd_share: float = 0.55
    epilepsy_share: float = 0.25
    uncoded_share: float = 0.0
    sample: int = 600
    epilepsy_sample: int = 300
    registry: int = 100
    referrals: int = 0
    routine_visits: int = 6
    note_words: int = 0
    file_format: str = "csv"

    def __post_init__(self) -> None:
        if self.file_format not in WRITERS:
            raise SettingsError(f"file_format must be csv or parquet, not {self.file_format!r}.")
        if self.patients < 1:
            raise SettingsError(f"patients must be at least 1, not {self.patients}.")
        for name, value in vars(self).items():
            if name not in ("seed", "file_format") and value < 0:
                raise SettingsError(f"{name} must be 0 or more, not {value}.")
        if self.chd_share + self.epilepsy_share > 1:
            raise SettingsError("chd_share and epilepsy_share must add up to at most 1.")
        if self.uncoded_share > 1:
            raise SettingsError(f"uncoded_share must be at most 1, not {self.uncoded_share}.")
        if self.referrals > self.patients:
            raise SettingsError("referrals count among the patients, so cannot outnumber them.")


def simulate(folder: Path | str, *, patients: int = 3000, seed: int = 0, **options: Any) -> None:
    """Writes the extract to `folder`, and every candidate's class to `folder/truth/labels.csv`.

    `options` are the other fields of `Plan`. The same arguments give the same bytes.
    """
    folder, plan = Path(folder), Plan(patients, seed, **options)
    prepare(folder)
    with ExitStack() as stack:
        files = {
            table: stack.enter_context(
                closing(TableFile(folder, table, "csv" if table == TRUTH else plan.file_format))
            )
            for table in COLUMNS
        }
        residents: dict[str, Truth] = {}
        for number in track(range(patients), "Simulating patients"):
            referred = number >= patients - plan.referrals
            chart, truth = _live(number, plan, referred)
            files["patients"].add([_person(chart)])
            files["encounters"].add(chart.encounters)
            files["codes"].add(chart.codes)
            files["notes"].add(chart.notes)
            orders = Random(f"{seed} orders {number}")
            files["medications"].add(medications(chart, orders))
            files["measurements"].add(measurements(chart, orders))
            if truth:
                row = chart.patient_id, truth.phenotype, truth.label
                files[TRUTH].add([(*row, truth.decidable)])
                if referred:
                    files["labels"].add([(*row, "registry")])
                else:
                    residents[chart.patient_id] = truth
        files["labels"].add(_labels(residents, plan))
        files["denominators"].add(_denominators(patients))


def _live(number: int, plan: Plan, referred: bool) -> tuple[Chart, Truth | None]:
    # A stream for each patient: a larger simulation holds the smaller one's patients unchanged.
    rng = Random(f"{plan.seed} patient {number}")
    chart = Chart(f"P{number + 1:06d}", rng, plan.note_words)
    draw = rng.random()
    if referred or draw < plan.chd_share:
        if Random(f"{plan.seed} uncoded {number}").random() < plan.uncoded_share:
            chart.never_billed = ("asd_",)
        truth = HeartCare(chart, draw_heart(rng, operated=referred)).tell(plan.routine_visits)
    elif draw < plan.chd_share + plan.epilepsy_share:
        truth = tell_epilepsy(chart, plan.routine_visits)
    else:
        _tell_background(chart)
        return chart, None
    admit(chart, episodes=rng.choice((0, 0, 0, 0, 1, 1)))
    return chart, truth


def _tell_background(chart: Chart) -> None:
    """A patient who is no candidate: mostly older, and often in hospital."""
    rng = chart.rng
    site = sites()[pick(rng, {"childrens": 1, "adult": 5, "community": 4})]
    years = rng.uniform(0.1, 14) if site.key == "childrens" else rng.triangular(25, 92, 74)
    first = first_visit(rng)
    chart.register(site, first, 365.25 * years, female=0.5)
    for day in appointments(rng, first, rng.randint(1, 2), years=0.5):
        routine_visit(chart, day)
    admit(chart, episodes=rng.randint(1, 4))


def _person(chart: Chart) -> tuple[object, ...]:
    described = map(chart.site.spell, (chart.sex, chart.race, chart.ethnicity))
    return chart.patient_id, chart.birth.date(), *described, chart.death and chart.death.date()


def _labels(candidates: dict[str, Truth], plan: Plan) -> Iterator[tuple[object, ...]]:
    """Simple random samples of all candidates, then the registry from the operated who are left."""
    rng = Random(f"{plan.seed} labels")
    origins: dict[str, str] = {}

    def draw(frame: list[str], size: int, origin: str) -> None:
        origins.update(dict.fromkeys(rng.sample(frame, min(size, len(frame))), origin))

    for phenotype, size in (("chd-asd", plan.sample), ("epilepsy", plan.epilepsy_sample)):
        draw(
            [key for key, truth in candidates.items() if truth.phenotype == phenotype],
            size,
            "random",
        )
    operated = [key for key, truth in candidates.items() if truth.operated and key not in origins]
    draw(operated, plan.registry, "registry")
    for key, origin in sorted(origins.items()):
        yield key, candidates[key].phenotype, candidates[key].label, origin


def _denominators(patients: int) -> Iterator[tuple[object, ...]]:
    for year in range(START.year, END.year + 1):
        residents = patients * RESIDENTS_PER_PATIENT * 1.008 ** (year - START.year)
        for kind in ("population", "live_births"):
            persons = {
                site.name: math.ceil(
                    residents * site.catchment * (site.birth_rate if kind == "live_births" else 1)
                )
                for site in sites().values()
            }
            yield year, kind, sum(persons.values()), None
            yield from ((year, kind, count, site) for site, count in persons.items() if count)
