import pytest

from cohortml.config.strict import parse_toml
from cohortml.runtime.errors import SettingsError
from cohortml.text.mentions.terms import Terms, spell_out


def test_choices_nest_and_may_be_empty():
    assert spell_out(r"(a|b (c|)) d \( e(s|) \)") == (
        *("a d ( e )", "a d ( es )", "b c d ( e )", "b c d ( es )", "b d ( e )", "b d ( es )"),
    )


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('terms = ["(a|b"]', "unmatched bracket"),
        ('terms = ["a|b"]', "outside brackets"),
        ('terms = ["(a|)"]', "start and end with a word"),
        ('terms = ["... defect"]', "start and end with a word"),
        ('terms = ["%"]', "a letter or a digit"),
        (f'terms = ["{"(a|b|c|d|e|f|g|h) " * 5}"]', "split it"),
        ("terms = []", "at least one"),
        ('ambiguous = ["MS"]', "go together"),
    ],
)
def test_a_mistake_is_named(table, problem):
    with pytest.raises(SettingsError, match=problem):
        parse_toml(table, Terms, "definition")


def test_choices_inside_different_options_do_not_multiply():
    options = "|".join(f"word{number}(a|b)" for number in range(40))
    assert len(spell_out(f"({options})")) == 80
