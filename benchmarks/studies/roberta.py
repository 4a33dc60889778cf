"""One fine-tuning of the real roberta-base, small enough for a CPU, beside the SVM.

The question is the paper's first level, CHD or not. Patients are simulated.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.paper.cascade import JUDGES
from cohortml.phenotypes.paper.question import Question
from cohortml.phenotypes.paper.roberta import Roberta
from cohortml.phenotypes.paper.settings import PaperSettings
from cohortml.simulation.hospital import simulate
from cohortml.text.settings import TransformerSettings
from tests.charts import load_charts, load_labels

TRAINING, TESTING = 100, 80
# Short windows: on a CPU, one of 512 word pieces costs as much to train on as seven of 128.
OPTIONS = PaperSettings(
    transformer=TransformerSettings(window=128, epochs=2, windows_per_document=4, bfloat16=True)
)


def main() -> None:
    phenotype = load_phenotype("chd-asd")
    level = phenotype.levels[0]
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), patients=400, routine_visits=0)
        charts = load_charts(folder, phenotype)
        rows, truth = load_labels(Path(folder, "truth", "labels.csv"), phenotype, charts)
    answers = np.isin(np.array(phenotype.classes)[truth.classes], level.positive)
    noted = np.flatnonzero(charts.take(rows).patients["note_count"].to_numpy())
    train, test = noted[:TRAINING], noted[TRAINING:][:TESTING]
    question = Question(phenotype, level, OPTIONS, charts.take(rows[train]), answers[train])
    print(f"{len(train)} patients to train, {len(test)} to test, {answers[test].sum()} with CHD")
    for kind in ("noskill", "svm", "roberta"):
        judge, _ = JUDGES[kind].fit(question)
        scores, yes = judge.judge(charts.take(rows[test]))
        auroc, f1 = (
            roc_auc_score(answers[test], scores),
            f1_score(answers[test], yes, average="macro"),
        )
        print(f"{kind}: AUROC {auroc:.2f}, macro F1 {f1:.2f}")
        if isinstance(judge, Roberta):
            print("validation loss by epoch:", np.round(judge.model.validation_losses, 3))


if __name__ == "__main__":
    main()
