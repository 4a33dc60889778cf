import re
import tomllib

import pytest

from cohortml.phenotypes.code_checks import unknown_codes
from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.phenotypes.definition_files import SHIPPED, phenotype_files
from cohortml.runtime.errors import SettingsError

ORIGINAL = (SHIPPED / "chd-asd.toml").read_text()


def load_edited(folder, old, new):
    assert old in ORIGINAL
    (folder / "phenotypes").mkdir()
    (folder / "phenotypes" / "chd-asd.toml").write_text(ORIGINAL.replace(old, new, 1))
    return load_phenotype("chd-asd", folder)


@pytest.mark.parametrize("name", phenotype_files())
def test_every_shipped_icd_code_is_official(name):
    assert unknown_codes(load_phenotype(name).code_sets) == []


def passes_verhoeff(digits):
    """SNOMED's check digit: the digits, each permuted by its place, multiply to one in D5."""
    turn, flip = 0, 0
    for place, digit in enumerate(map(int, reversed(digits))):
        for _ in range(place):
            digit = int("1576283094"[digit])
        turn, flip = (turn + (-digit if flip else digit)) % 5, flip ^ (digit >= 5)
    return (turn, flip) == (0, 0)


@pytest.mark.parametrize("name", phenotype_files())
def test_every_shipped_set_of_diagnoses_has_snomed_concepts_without_a_typo(name):
    assert not passes_verhoeff("70142080")
    for ranges in load_phenotype(name).code_sets.values():
        concepts = [code for codes in ranges if codes.system == "SNOMED" for code in codes.codes]
        assert bool(concepts) == any(codes.system == "ICD10CM" for codes in ranges)
        assert all(map(passes_verhoeff, concepts))


def test_a_projects_own_definition_takes_the_place_of_a_shipped_one(tmp_path):
    own = load_edited(tmp_path, "[candidates]", "[candidates]\nmax_age = 55")
    assert own.candidates.max_age == 55
    assert own.digest != load_phenotype("chd-asd").digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "isolated_from",
            "isolate_from",
            "unknown key 'isolate_from': did you mean 'isolated_from'?",
        ),
        ('codes = "atrial_septum"', 'codes = "atrial"', "no code set 'atrial'"),
        ('positive = ["asd"]', 'positive = ["ASD2"]', "no class 'ASD2': did you mean 'asd'?"),
        ('negative = ["other_chd"]', 'negative = ["no_chd"]', "level 'asd' must divide"),
        ('codes = ["745.5"]', "codes = [745.5]", "should be text, in quotes"),
        ('positive = ["asd"]', 'positive = "asd"', "should be a list"),
        ('positive = ["asd"]', "positive = []", "lists too few items"),
        (
            '["cardiology",',
            '["Cardiology",',
            "no specialty 'Cardiology': did you mean 'cardiology'?",
        ),
        ('name = "chd-asd"', 'name = "asd"', "Make it 'chd-asd'"),
        ('name = "chd-asd"', "name = “chd-asd”", "not valid TOML"),
        ('[[rule]]\nlabel = "no_chd"', "", "takes everyone else"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        load_edited(tmp_path, old, new)


def test_a_heading_is_refused_in_a_file_but_not_in_a_stored_model(tmp_path):
    with pytest.raises(SettingsError, match=re.escape('Write "745.1*"')):
        load_edited(tmp_path, '"745*"', '"745.1"')
    stored = Phenotype.model_validate(tomllib.loads(ORIGINAL.replace('"745*"', '"745.1"')))
    assert "745.1" in stored.code_sets["other_chd"][0].codes
