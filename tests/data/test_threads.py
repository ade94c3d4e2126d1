"""Jobs side by side."""

from functools import partial
from itertools import count
from threading import Barrier, Event, Semaphore

import pytest

from fieldcast.data import threads
from fieldcast.data.progress import side_by_side
from fieldcast.data.threads import in_parallel

PATIENCE = 30


@pytest.mark.parametrize("cores", [1, 2, 7])
def test_nested_jobs_keep_their_order_and_use_every_core_but_no_more(monkeypatch, cores):
    monkeypatch.setattr(threads, "core_count", lambda: cores)
    places, together = Semaphore(cores), Barrier(cores, timeout=PATIENCE)

    def inner(number):
        assert places.acquire(blocking=False)
        if number[0] == 0:
            together.wait()
        places.release()
        return number

    def outer(first):
        return list(in_parallel([partial(inner, (first, each)) for each in range(2 * cores)]))

    found = list(in_parallel([partial(outer, first) for first in range(3)]))
    assert found == [[(first, each) for each in range(2 * cores)] for first in range(3)]


def test_an_error_stops_a_job_that_would_never_end(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 2)
    has_started = Event()

    def failing():
        has_started.wait(PATIENCE)
        raise ValueError("no good")

    def endless():
        has_started.set()
        for _ in count():
            list(in_parallel([int, int]))

    with pytest.raises(ValueError, match="no good"):
        list(in_parallel([failing, endless]))


def test_variables_side_by_side_report_one_rising_share(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 3)
    together, shares = Barrier(3, timeout=PATIENCE), []

    def work(name, report):
        together.wait()
        report(0.5)
        return name.upper()

    found = side_by_side(work, "abc", threads.FEWEST_CELLS, lambda _, share: shares.append(share))
    assert found == ["A", "B", "C"]
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
