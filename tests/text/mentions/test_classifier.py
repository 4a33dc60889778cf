import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from cohortml.text.compiled import kept_on_disk
from cohortml.text.mentions.classifier import ensemble_of, revise, shipped_ensemble
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.inputs import CLASS_OF_CONTEXT, SAYS_PRESENT
from cohortml.text.mentions.status import Status
from cohortml.text.mentions.table import Table
from cohortml.text.mentions.terms import Terms
from tests.text.mentions.table import read_cases, shipped_concepts

TEXTS = [case.text for case in read_cases()]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("We looked everywhere for gout and did not find any.", Status.NEGATED),
        ("Gout has claimed three of her aunts.", Status.SOMEONE_ELSE),
        ("Fewer than ninety cases of gout have been published.", Status.UNCERTAIN),
        ("Neither rest nor ice relieved the gout.", Status.AFFIRMED),
    ],
)
def test_it_reads_what_the_rules_do_not(text, status):
    finder, texts = MentionFinder([Terms(terms=("gout",))]), pa.array([text])
    assert finder.find(texts).status.tolist() == [status]


def test_a_remembered_answer_is_the_one_that_would_be_worked_out():
    finder, memory = MentionFinder(shipped_concepts()), shipped_ensemble().memory
    texts = [f"{lead}{text}" for text in TEXTS[::5] for lead in ("", "FH: ", "12 ", "3.5 ", "No ")]
    together, alone = finder.find(pa.array(texts)), []
    for text in texts:
        memory[:] = 0
        alone.append(finder.find(pa.array([text])))
    assert together.context.tolist() == [own for found in alone for own in found.context]
    assert together.confidence.tolist() == [own for found in alone for own in found.confidence]


def test_the_compiled_network_is_the_one_that_pytorch_fits():
    import torch

    from benchmarks.studies.context.examples import mentions
    from benchmarks.studies.context.network import Network, stored

    torch.manual_seed(0)
    texts = [*TEXTS, f"{'no 12 cough, ' * 30}ASD{' or a rash' * 30}"]
    finder, network = MentionFinder(shipped_concepts()), Network(["", "0", "no", "the"]).eval()
    network.output.weight.data *= 5
    rows, parse = mentions(finder, texts), finder.parse(pa.array(texts))
    confidence = revise(parse, ensemble_of(stored([network])))[rows.index]
    present = network(*network.encode(rows)).softmax(1)[:, :SAYS_PRESENT].sum(1).detach().numpy()
    says_present = CLASS_OF_CONTEXT[parse.readings.context[rows.index]] < SAYS_PRESENT
    assert present.std() > 0.05
    np.testing.assert_allclose(confidence, np.where(says_present, present, 1 - present), atol=0.01)


def test_arrays_are_built_once_and_again_if_their_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    builds = []

    def build():
        builds.append(1)
        return Table(np.arange(3, dtype=np.uint64), np.ones(3, np.int32))

    first, second = kept_on_disk(build, Table), kept_on_disk(build, Table)
    np.testing.assert_equal(second, first)
    assert len(builds) == 1
    [kept] = tmp_path.rglob("*.npz")
    kept.write_bytes(kept.read_bytes()[:100])
    np.testing.assert_equal(kept_on_disk(build, Table), first)
    assert len(builds) == 2


def test_a_later_process_reads_with_the_kept_cues():
    MentionFinder([Terms(terms=("gout",))]).find(pa.array(["No gout."]))
    script = (
        "import pyarrow as pa\n"
        "from cohortml.text.mentions import cues, finder, terms\n"
        "cues.cue_uses = None\n"
        "found = finder.MentionFinder([terms.Terms(terms=('gout',))]).find(pa.array(['No gout']))\n"
        "print(*found.status)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert int(printed) == Status.NEGATED
