"""Years of office visits for epilepsy, billed under a code that is usually of the right type."""

from cohortml.simulation.chart import Chart, Truth
from cohortml.simulation.clinic import appointments, first_visit, routine_visit
from cohortml.simulation.world import pick, sites, table

NO_NOTES = 0.01
VAGUE = 0.03  # no note ever describes the seizures or the tests
RECLASSIFIED = 0.2  # the first visit's working diagnosis is not the final one
CODE_SLIP = 0.03  # a visit is billed under another type than the patient's usual one


def tell_epilepsy(chart: Chart, routine_visits: int) -> Truth:
    rng, rates = chart.rng, table("epilepsy")
    site = sites()[pick(rng, rates["sites"])]
    label = pick(rng, rates["types"][site.key])
    first = first_visit(rng)
    chart.register(site, first, 365.25 * rng.uniform(*rates["years"][site.key]), female=0.5)
    chart.has_notes = not chart.chance(NO_NOTES)
    if chart.chance(0.1):
        chart.diagnose("autism")
    vague = chart.chance(VAGUE)
    final = "vague" if vague else label
    chart.facts |= {"side": rng.choice(("left", "right")), "lobe": chart.say("lobes")}
    for fact in ("seizures", "eeg", "mri", "drug", "diagnosis"):
        chart.facts[fact] = chart.say(f"epilepsy.{final}.{fact}")

    billed = pick(rng, rates["billed_as"][label])
    if not chart.chance(site.specific_codes**0.25):
        billed = "unclassified"
    usual_code = pick(rng, rates["codes"][billed])
    chart.problems.insert(0, usual_code)
    chart.history["epilepsy"] = chart.say("past.epilepsy")

    count = rng.randint(3, 7)
    days = appointments(rng, first, count + rng.randint(0, 2 * routine_visits), years=count * 0.8)
    neurology = {0, *rng.sample(range(1, len(days)), count - 1)}
    for number, day in enumerate(days):
        if number not in neurology:
            routine_visit(chart, day)
            continue
        visit = chart.visit(day)
        if number == 0 and not vague and chart.chance(RECLASSIFIED):
            other = rng.choice([name for name in rates["codes"] if name != label])
            guess = chart.say(f"epilepsy.{other}.diagnosis")
            chart.note(visit, "clinic", "progress", "neurology", topic="first_seizure", guess=guess)
        else:
            # Every chart has one full account; other visits may say little beyond "doing well".
            full = number == max(neurology) or chart.chance(0.55)
            topic = "epilepsy" if full else "epilepsy_brief"
            chart.note(visit, "clinic", "progress", "neurology", topic=topic)
        slipped = pick(rng, rates["codes"][rng.choice(list(rates["codes"]))])
        chart.bill(visit, slipped if chart.chance(CODE_SLIP) else usual_code, "office_visit")
        if number == 0 and chart.chance(0.6):
            chart.note(visit, "eeg", "eeg", "neurology")
            chart.bill(visit, "eeg")
    return Truth("epilepsy", label, chart.has_notes and not vague)
