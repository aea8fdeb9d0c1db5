import time

import pytest

from ribolex.core.threads import checkpoint, limit_threads, thread_count, thread_map


def test_nested_maps_share_the_threads_and_keep_order():
    with limit_threads(4):
        assert thread_map(lambda item: (item, thread_count()), "ab") == [("a", 2), ("b", 2)]
        assert thread_count() == 4


@pytest.mark.parametrize("items", [["fails", "slow"], ["slow", "fails"]])
def test_a_failure_ends_the_other_workers(items):
    finished = []

    def work(item):
        if item == "fails":
            raise KeyError(item)
        for _ in range(1000):
            time.sleep(0.01)
            checkpoint()
        finished.append(item)

    with limit_threads(2), pytest.raises(KeyError):
        thread_map(work, items)
    assert not finished
