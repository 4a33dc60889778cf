from itertools import count

import pytest

from cohortml.runtime.threads import in_threads, while_wanted


def test_results_keep_their_order():
    assert list(in_threads(str, range(100))) == list(map(str, range(100)))


def test_endless_work_ends_when_its_caller_is_interrupted():
    def items():
        yield "endless"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(lambda _: sum(while_wanted(count())), items()))
