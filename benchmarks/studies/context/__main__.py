"""Refits the reader's classifier in about two minutes: `python -m benchmarks.studies.context`.

Each network is fitted without one writer's sentences, and then reads them as a test.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.studies.context import examples
from benchmarks.studies.context.network import Network, choose_vocabulary, fit, stored
from cohortml.text.mentions.classifier import ensemble_of, revise
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.inputs import CONTEXT_OF_CLASS, WEIGHTS
from cohortml.text.mentions.status import STATUS
from cohortml.text.mentions.terms import Terms
from tests.text.mentions.corpora import STAND_IN

# The share that a network gets of the examples which only the rules have labelled: of those that
# they affirm, and of the others.
KEPT = {"case-reports": (0.6, 1.0), "codiesp": (0.2, 0.5), "simulator": (0.3, 0.3)}
# The rules were developed on the fourth writer's sentences, so those are no test.
HELD_OUT = ("writer-a", "writer-b", "writer-c")


def right_statuses(network: Network, sentences: pd.DataFrame) -> dict[str, int]:
    parse = MentionFinder([Terms(terms=(STAND_IN,))]).parse(pa.array(sentences["text"].tolist()))
    revise(parse, ensemble_of(stored([network])))
    truth = STATUS[CONTEXT_OF_CLASS[sentences["label"]]]
    return {
        "sentences": len(truth),
        "rules": int(np.sum(STATUS[sentences["context"]] == truth)),
        "with one network": int(np.sum(STATUS[parse.readings.context] == truth)),
    }


def refit() -> None:
    written, tested = examples.written(), examples.tested()
    labelled = pd.concat([written, examples.written(vary=True), tested, tested])
    ruled = pd.concat([examples.prose(), examples.simulated()])
    share = [KEPT[source][label > 0] for source, label in ruled[["source", "label"]].to_numpy()]
    vocabulary, networks = choose_vocabulary(pd.concat([labelled, ruled])), []
    for seed, writer in enumerate(HELD_OUT):
        is_kept = np.random.default_rng(seed).random(len(ruled)) < share
        own = [labelled[labelled["source"] != writer], ruled[is_kept | ruled["correct"].notna()]]
        networks.append(fit(pd.concat(own), vocabulary, seed))
        print(writer, right_statuses(networks[-1], written[written["source"] == writer]))
    np.savez_compressed(WEIGHTS, allow_pickle=False, **stored(networks))


if __name__ == "__main__":
    refit()
