"""How short is a long chart's digest, and does it hold the sentence that decides the class?

python -m benchmarks.studies.digest [CHARTS [SEED]]

The simulator's phrase banks say which sentences those are: the ones written about the true state
of the septum, and about the other defect where that makes the class. A generalist's copied
history line does not count, since it may be wrong.
"""

import re
import sys
import time
from unittest.mock import patch

import numpy as np

from cohortml.review.digest import ChartView
from cohortml.simulation import hospital
from cohortml.simulation.phrases import Wording
from cohortml.text.mentions.finder import MentionFinder
from tests.cohorts import CHD
from tests.reference.values import documented_value

WORDS = 100_000


def plain(text):
    return " ".join(re.findall(r"\w+", text.casefold()))


def simulated_chart(number, plan):
    """The chart in the CHART schema, its truth, and the phrases that decide each part of it."""
    written, hearts = [], []
    write, draw = Wording.write, hospital.draw_heart

    def record(self, bank, rng, facts):
        text = write(self, bank, rng, facts)
        written.append((bank, text))
        return text

    def remember(*arguments, **keywords):
        hearts.append(draw(*arguments, **keywords))
        return hearts[0]

    with patch.object(Wording, "write", record), patch.object(hospital, "draw_heart", remember):
        chart, truth = hospital._live(number, plan, referred=False)
    (heart,) = hearts
    banks = [rf"septum\.{heart.septum}(_\w+)?\.(echo|impression|named|revision)"]
    if truth.label == "other_chd" and heart.septum != "primum" and heart.lesion:
        banks.append(rf"lesion\.{heart.lesion}\.(name|finding)")
    deciding = [
        # A phrase's first sentence is the finding. The others are remarks on it.
        {
            plain(re.split(r"(?<=\w\w\.) (?=[A-Z])", text)[0])
            for b, text in written
            if re.fullmatch(bank, b)
        }
        for bank in banks
    ]
    notes = [
        {
            "note_id": key,
            "text": text,
            "written_on": at.date(),
            "note_type": documented_value("note_type", kind),
            "specialty": documented_value("specialty", specialty),
        }
        for key, _, text, _, at, kind, specialty in chart.notes
    ]
    row = {"patient_id": chart.patient_id, "index_date": None, "site": None, "age_days": None}
    return row | {"notes": notes}, truth, deciding


def measure(charts, seed):
    """A row for each decidable, long chart: words, share shown, whether it decides, seconds."""
    plan = hospital.Plan(1, seed, 1.0, 0.0, routine_visits=62, note_words=1530)
    finder, rows, number = MentionFinder(list(CHD.concepts.values())), [], 0
    while len(rows) < charts:
        chart, truth, deciding = simulated_chart(number := number + 1, plan)
        words = sum(len(note["text"].split()) for note in chart["notes"])
        if truth.decidable and 0.7 * WORDS <= words <= 1.3 * WORDS:
            start = time.process_time()
            view = ChartView(CHD, finder, chart)
            seconds = time.process_time() - start
            shown = [plain("".join(passage.excerpt.pieces)) for passage in view.digest]
            held = all(any(s in p for s in part if s for p in shown) for part in deciding)
            rows.append((words, sum(p.words for p in view.digest) / words, held, seconds))
    return np.array(rows)


if __name__ == "__main__":
    charts, seed = (int(given) for given in [*sys.argv[1:], *["300", "1"][len(sys.argv) - 1 :]])
    words, share, held, seconds = measure(charts, seed).T
    print(f"{charts} simulated, decidable charts of {words.mean():,.0f} words on average.")
    print(f"The digest's share of the words: median {np.median(share):.2%}, most {share.max():.2%}")
    print(f"It holds the deciding sentence in {held.mean():.1%}")
    print(f"CPU time to make it: median {1000 * np.median(seconds):.0f} ms")
