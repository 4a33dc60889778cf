"""Laboratory results and prescriptions, drawn for a finished chart and changing nothing in it."""

from collections.abc import Iterator
from random import Random

from cohortml.simulation.chart import Chart
from cohortml.simulation.world import table

RENEWED = 0.5  # the chance that a visit renews a prescription
WITHOUT_CODE = 0.3  # of prescriptions, which then have a name alone


def measurements(chart: Chart, rng: Random) -> Iterator[tuple[object, ...]]:
    for encounter_id, patient_id, start, *_ in chart.encounters:
        for test in table("orders")["tests"].values():
            is_ill = test["illness"] in chart.history
            if rng.random() < test["chance"][is_ill]:
                value = round(abs(rng.gauss(test["mean"][is_ill], test["sd"][is_ill])), 1)
                yield patient_id, test["code"], "LOINC", value, test["unit"], encounter_id, start


def medications(chart: Chart, rng: Random) -> Iterator[tuple[object, ...]]:
    for drug in table("orders")["drugs"].values():
        if drug["illness"] in chart.history and rng.random() < drug["share"]:
            for encounter_id, patient_id, start, *_ in chart.encounters:
                if rng.random() < RENEWED:
                    code = (None, None) if rng.random() < WITHOUT_CODE else (drug["code"], "RXNORM")
                    yield patient_id, *code, rng.choice(drug["names"]), encounter_id, start
