import re
from random import Random

import pytest

from cohortml.simulation import phrases
from cohortml.simulation.phrases import Wording, banks
from cohortml.simulation.world import sites

FACTS = """he his sex age_count age_unit date problem_list family social medicines size sized
revision occluder lesion_operation side lobe seizures eeg mri drug diagnosis guess"""
BANKS = {
    "nested": ["[a|[b|c]|]!"],
    "local": ["@north here", "@south there"],
    "size.small": ["tiny"],
    "by_fact": ["{^size.$grade} {organ} of {#3-4} mm"],
    "letter": ["x", "y"],
    "both": ["{letter*2}"],
}


@pytest.mark.parametrize(
    ("bank", "expected"),
    [
        ("nested", {"a!", "b!", "c!", "!"}),
        ("local", {"here"}),
        ("by_fact", {"Tiny hole of 3 mm", "Tiny hole of 4 mm"}),
        ("both", {"x y", "y x"}),
    ],
)
def test_notation(monkeypatch, bank, expected):
    monkeypatch.setattr(phrases, "banks", lambda: BANKS)
    wording, rng = Wording("north"), Random(0)
    facts = {"grade": "small", "organ": "hole"}
    assert {wording.write(bank, rng, facts) for _ in range(100)} == expected


def test_every_bank_has_a_phrase_for_every_site():
    for name, bank in banks().items():
        tags = {phrase.split(" ")[0][1:] if phrase.startswith("@") else None for phrase in bank}
        assert tags <= {None, *sites()}, name
        assert None in tags or tags == set(sites()), name


def test_every_reference_names_a_bank_or_a_fact():
    # Rare phrases may never be drawn in the other tests, so their references are checked here.
    for name, bank in banks().items():
        text = " ".join(bank)
        assert text.count("[") == text.count("]"), name
        for reference in set(re.findall(r"\{\^?([a-z][^}*]*)", text)) - set(FACTS.split()):
            pattern = re.sub(r"\$\w+", r"\\w+", reference)
            assert any(re.fullmatch(pattern, known) for known in banks()), (name, reference)
