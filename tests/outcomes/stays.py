"""Made-up encounters in which a hidden severity drives the codes, the words and the outcome."""

import numpy as np
import pyarrow as pa

from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.models.learner import Learner
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import OutcomeTraining

SMALL = OutcomeTraining(
    network={"word_size": 12, "hidden_size": 8, "block_words": 5, "graph_layers": 2},
    dcca={"dimensions": 4, "batch_size": 128, "learning_rate": 0.01, "epochs": 4},
    fine_tuning={"epochs": 3},
)


def learner_of(split, settings=SMALL, **options):
    return Learner(split, Pretraining(split, settings), settings, **options)


def table_of(texts, codes, **columns):
    ids = [f"e{row}" for row in range(len(texts))]
    return pa.table(
        {
            "encounter_id": ids,
            "patient_id": ids,
            "text": pa.array(texts, pa.string()),
            "codes": pa.array(codes, pa.list_(pa.string())),
        }
        | columns
    )


def encounters_of(texts, codes):
    return Encounters.read(table_of(texts, codes), max_words=2500)


def stays(count, seed=0):
    random = np.random.default_rng(seed)
    severity = random.integers(6, size=count)

    def blurred(level, times, noise):
        return np.where(random.random(times) < noise, random.integers(6, size=times), level)

    texts = [
        " ".join(
            f"w{at}x{random.integers(5)}" for at in blurred(level, random.integers(3, 14), 0.5)
        )
        for level in severity
    ]
    codes = [
        sorted({f"ICD10CM:I{at}0{random.integers(30)}" for at in blurred(level, 3, 0.2)})
        for level in severity
    ]
    return table_of(
        texts,
        codes,
        label=random.random(count) < 1 / (1 + np.exp(5.5 - 1.1 * severity)),
        patient_id=[f"p{row // 2}" for row in range(count)],
    )
