"""The table of sentences whose statuses are known."""

from pathlib import Path
from typing import NamedTuple

from cohortml.phenotypes.definition import load_phenotype
from cohortml.text.mentions.status import Status


class Case(NamedTuple):
    text: str
    start: int
    end: int
    status: Status


def shipped_concepts():
    return [c for name in ("chd-asd", "epilepsy") for c in load_phenotype(name).concepts.values()]


def read_cases(name="sentences.tsv", labels=Status):
    cases = []
    for line in (Path(__file__).parent / name).read_text(encoding="utf-8").splitlines()[1:]:
        status, marked = line.replace("\\n", "\n").split("\t")
        text = marked.replace("«", "").replace("»", "")
        cases.append(Case(text, marked.index("«"), marked.index("»") - 1, labels[status.upper()]))
    return cases
