"""Made-up charts in which a phrase and a code each give the class away."""

import numpy as np
import pyarrow as pa

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.model import Labels

CHD = load_phenotype("chd-asd")
ASD, OTHER_CHD, NO_CHD = range(3)
PHRASES = ["secundum defect", "ventricular defect", "patent foramen"]
CODES = ["Q2111", "Q210", "I639"]


def chart(number, texts, codes=("Q211",)):
    return {
        "patient_id": f"p{number}",
        "notes": [{"text": text} for text in texts],
        "codes": [{"system": "ICD10CM", "code": code} for code in codes],
    }


def charts_of(rows):
    table = pa.Table.from_pylist(rows, CHART)
    return Charts.from_arrow(pa.Table.from_batches(table.to_batches(max_chunksize=7), CHART))


def cohort(classes, notes=True, slips=0.0, seed=0):
    """A share `slips` of the charts have the phrase and code of a random class."""
    rng = np.random.default_rng(seed)
    rows = []
    for number, true in enumerate(classes):
        shown = rng.integers(3) if rng.random() < slips else true
        filler = " ".join(f"w{word}" for word in rng.zipf(1.5, 8) % 50)
        texts = [f"The {PHRASES[shown]}", filler] if notes else []
        rows.append(chart(number, texts, ["Q211", CODES[shown], f"Z{rng.integers(10, 20)}"]))
    return charts_of(rows), Labels(np.array(classes, np.intp), np.ones(len(rows)))
