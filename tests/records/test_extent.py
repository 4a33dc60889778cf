from datetime import date, timedelta

from cohortml.records.extent import last_day

END = date(2024, 12, 31)
DAILY = {END - timedelta(days): 100 for days in range(3650)}


def test_mistyped_stragglers_do_not_extend_the_records():
    assert last_day(DAILY | {date(2026, 6, 1): 1, date(2025, 3, 1): 2}) == END


def test_a_small_site_that_goes_on_does():
    assert last_day(DAILY | {END + timedelta(days): 5 for days in range(1, 61)}) == END + timedelta(
        60
    )


def test_sparse_records_keep_their_last_day():
    assert last_day({date(2020, 1, 1): 3, END: 1}) == END
    assert last_day({}) is None
