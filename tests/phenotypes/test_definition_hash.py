"""The pinned hashes are those that the first release gave."""

import hashlib
import json
import tomllib
from typing import ClassVar

import pytest
from pydantic import ValidationError

from cohortml.outcomes.definition import Outcome
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.definition import Phenotype

RELEASED = tomllib.loads(
    """
    name = "example"
    title = "Défaut septal"
    classes = ["yes", "no"]
    meanings = { yes = "A case" }
    code_sets.a = [{ system = "icd-10-cm", codes = ["Q21.2", "q22*"], valid_from = 2022-10-01 }]
    code_sets.b = [{ system = "ICD9CM", codes = ["745*"], excluding = ["745.5"] }]
    candidates = { codes = "a", isolated_from = "b", max_age = 55, period_end = 2019-12-31 }
    levels = [{ name = "yes", positive = ["yes"], negative = ["no"] }]
    rule = [{ label = "yes", codes = "a", also = "b" }, { label = "no" }]
    labels = { source = "both", from_codes = [{ label = "no", without = "b" }] }
    specialists.note_types = ["echo"]
    concepts.defect = { terms = ["ASD"], points_to = "yes", strength = 2 }
    """
)


def test_a_released_phenotype_keeps_its_hash_from_toml_and_from_a_stored_model():
    phenotype = Phenotype.model_validate(RELEASED)
    assert phenotype.digest == "7ce12408f02798f4"
    assert Phenotype.model_validate(json.loads(phenotype.model_dump_json())) == phenotype


@pytest.mark.parametrize(
    ("keys", "digest"),
    [
        ({"name": "own"}, "30c73e9e5b704410"),
        (
            {
                "name": "mortality",
                "title": "Death in hospital",
                "eligible": {"encounter_types": ["inpatient", "newborn", "emergency", "other", "unknown"]},
                "label": {"event": "death_in_hospital"},
            },
            "148008e10a273aac",
        ),
    ],
)  # fmt: skip
def test_a_released_outcome_keeps_its_part_of_a_runs_hash(keys, digest):
    assert hashlib.sha256(Outcome(**keys).canonical.encode()).hexdigest()[:16] == digest


class LaterConcept(Concept):
    colour: str = "red"


class Later(Phenotype):
    MIGRATIONS: ClassVar = (lambda keys: {k.replace("caption", "title"): v for k, v in keys.items()},)  # fmt: skip

    concepts: dict[str, LaterConcept]


def test_a_new_key_changes_the_hash_only_when_it_is_used():
    assert Later(**RELEASED).digest == Phenotype(**RELEASED).digest
    used = {"concepts": {"defect": RELEASED["concepts"]["defect"] | {"colour": "blue"}}}
    assert Later(**RELEASED | used).digest != Phenotype(**RELEASED).digest


def test_an_older_format_is_migrated_and_a_newer_one_refused():
    older = {key.replace("title", "caption"): value for key, value in RELEASED.items()}
    assert (Later(**older).format, Later(**older).title) == (2, RELEASED["title"])
    with pytest.raises(ValidationError, match="Upgrade cohortml"):
        Phenotype(**RELEASED, format=2)
