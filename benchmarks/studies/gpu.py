"""The outcome networks on the device that torch finds: how long, how right, how repeatable.

Run it again with CUDA_VISIBLE_DEVICES="" for the same machine's CPU.
"""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.dcca import long_notes
from benchmarks.harness import timed
from benchmarks.studies.outcomes import pairs
from cohortml.outcomes.data.encounters import Split, hold_out
from cohortml.outcomes.models.learner import Learner
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import Dcca, OutcomeTraining
from cohortml.runtime.devices import device

LONG_NOTES, EPOCHS = 10_000, 3


def _fit(split: Split) -> OutcomeModel:
    settings = OutcomeTraining()
    return Learner(split, Pretraining(split, settings), settings).fit("dcca")


def main() -> None:
    print("Device:", device())
    split, test = hold_out(pairs("nhds-2010"), 0)
    test = test.where(~np.isnan(test.labels))
    fits = [timed(partial(_fit, split)) for _ in range(2)]
    first, second = (fit.result.risks(test) for fit in fits)
    print(f"`dcca` on NHDS's first fold: {min(fit.seconds for fit in fits):.0f} s")
    for view, risks in first.items():
        print(
            f"{view}: AUROC {roc_auc_score(test.labels, risks):.4f}; "
            f"a second fit moves a risk by at most {np.abs(risks - second[view]).max():.1g}"
        )

    settings = OutcomeTraining(dcca=Dcca(epochs=EPOCHS, patience=EPOCHS))
    pretraining = Pretraining(Split.of(long_notes(LONG_NOTES)), settings)
    pretraining.branch("text", settings.network, dcca=False)  # Word2Vec is not what is timed.
    seconds = timed(partial(pretraining.aligned, settings.network)).seconds
    print(f"{EPOCHS} DCCA epochs, {LONG_NOTES:,} notes of 250 to 2,500 words: {seconds:.1f} s")


if __name__ == "__main__":
    main()
