import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.disclosure.key import rounding_key
from cohortml.disclosure.rounding import Estimate, Rounding, most_hidden
from cohortml.estimation.intervals import proportion
from cohortml.runtime.errors import SettingsError

keys = st.binary(min_size=1, max_size=8)
ROUNDING = Rounding(10, b"key")


@given(keys, st.integers(1, 30))
def test_small_counts_are_hidden_and_the_rest_go_to_a_neighbouring_five(key, threshold):
    rounding = Rounding(threshold, key)
    for count in range(60):
        if (shown := rounding.show(count)) is None:
            assert count <= most_hidden(threshold)
        else:
            assert shown % 5 == 0 and abs(shown - count) <= 4
            assert shown - 4 > threshold, "a shown figure must not be one that a small count gives"


@pytest.mark.parametrize("count", [20, 21, 22, 23, 24])
def test_rounding_is_unbiased(count):
    shown = [Rounding(10, str(key).encode()).show(count) for key in range(2000)]
    assert np.mean(shown) == pytest.approx(count, abs=0.2)


def exact(hits, misses, weight_of_misses=1.0):
    right = np.arange(hits + misses) < hits
    return Estimate(*proportion(right, np.where(right, 1.0, weight_of_misses)))


def test_a_share_says_no_more_than_its_rounded_counts():
    shares = {}
    for hits in range(90):
        for misses in range(1, 45):
            shown = (ROUNDING.show(hits), ROUNDING.show(misses))
            shares.setdefault(shown, set()).add(ROUNDING.share(exact(hits, misses), hits, misses))
    assert all(len(found) == 1 for found in shares.values())
    assert [share.value for share in shares[60, 20]] == [0.75]


def test_a_hidden_count_leaves_an_interval_and_no_value():
    assert ROUNDING.share(exact(200, 3), 200, 3) == (None, 0.88, 1.0)
    assert ROUNDING.share(exact(200, 0), 200, 0) == (None, 0.88, 1.0)


def test_a_share_keeps_its_design_weights():
    assert ROUNDING.share(exact(100, 100, 3.0), 100, 100).value == 0.25


@given(keys, st.integers(15, 300), st.integers(0, 300), st.floats(0.05, 20))
def test_a_released_interval_holds_the_exact_one(key, hits, misses, weight):
    truth = exact(hits, misses, weight)
    share = Rounding(10, key).share(truth, hits, misses)
    assert share == Estimate() or share.low <= truth.low <= truth.high <= share.high


def test_the_key_is_made_once_and_kept_private(tmp_path):
    assert rounding_key(tmp_path) == rounding_key(tmp_path)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_mode & 0o077 == 0
    assert "key=" not in repr(ROUNDING)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "key": ""}', '{"format": 2}'])
def test_a_damaged_key_is_not_replaced(tmp_path, text):
    (tmp_path / "rounding-key.json").write_text(text)
    with pytest.raises(SettingsError, match="Restore it from a backup"):
        rounding_key(tmp_path)
