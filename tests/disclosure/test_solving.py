import pytest

from tests.published import release_of
from tests.reference.solving_reader import census, pinned, read, results, simple_patients

pytestmark = pytest.mark.slow


def test_the_reader_solves_plain_redaction_and_rounding():
    patients = simple_patients(60, seed=0)
    assert pinned(read(results(patients)), truth=census(patients))


@pytest.mark.parametrize(("size", "seed"), [(60, 0), (150, 1), (400, 2)])
def test_one_release_pins_no_hidden_count(size, seed):
    patients = simple_patients(size, seed)
    tables = results(patients)
    assert any(row["coded"] for row in release_of(tables, seed)["rates"])
    facts = read(tables, release_of(tables, seed))
    assert sum(1 <= true <= 10 for _, _, true in facts.values()) > 40
    assert pinned(facts, truth=census(patients)) is None


@pytest.mark.parametrize(("size", "added", "seed"), [(60, 1, 0), (150, 8, 1)])
def test_two_releases_in_a_row_pin_no_hidden_count_and_no_gain(size, added, seed):
    patients = simple_patients(size + added, seed)
    runs = results(patients.slice(0, size)), results(patients)
    truth = census(patients.slice(0, size), patients.slice(size))
    assert pinned(*(read(tables, release_of(tables, seed)) for tables in runs), truth) is None
