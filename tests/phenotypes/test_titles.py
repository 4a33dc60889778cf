import pytest
from pydantic import ValidationError

from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.titles import title_terms
from tests.text.mentions.corpora import finding


@pytest.mark.parametrize(
    ("codes", "terms"),
    [
        (["E11*"], ["type 2 diabetes mellitus"]),
        (["Q22.5", "Q22.8"], ["ebstein's anomaly"]),
        (["I11.0", "I50.9"], ["heart failure"]),
    ],
)
def test_a_title_gives_the_name_that_only_the_set_has(codes, terms):
    assert title_terms([CodeRange(system="ICD10CM", codes=codes)]) == terms


def with_concept(**keys):
    sets = {
        "x_ray": [{"system": "ICD10CM", "codes": ["J90"]}],
        "cpt": [{"system": "CPT", "codes": ["71045"]}],
    }
    changes = {"code_sets": sets, "concepts": {"fluid": keys}}
    return Phenotype.model_validate(finding("effusion").model_dump() | changes)


def test_a_stored_definition_holds_the_terms_themselves():
    phenotype = with_concept(titles_of="x_ray")
    assert phenotype.concepts["fluid"].terms == ("pleural effusion",)
    assert Phenotype.model_validate_json(phenotype.model_dump_json()).digest == phenotype.digest


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"titles_of": "xray"}, "did you mean 'x_ray'"),
        ({"titles_of": "cpt"}, "no code of 'cpt' has an ICD title"),
        ({"terms": ["fluid"], "explained_by": ["flud"]}, "no concept 'flud'"),
    ],
)
def test_a_mistake_is_named(keys, problem):
    with pytest.raises(ValidationError, match=problem):
        with_concept(**keys)
