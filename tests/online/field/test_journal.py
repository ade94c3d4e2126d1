"""The journal pairs forecasts with the readings that verify them."""

import numpy as np

from fieldcast.online.engine import ladder
from fieldcast.online.field.journal import Journal, origins_stood_for


def test_journal_pairs_each_origin_with_its_target_in_bounded_memory():
    leads, seen = ladder(700), set()
    journal = Journal.start(len(leads), 1, 1, 0, 1)
    for first in range(1, 1500, 7):
        journal, slots = journal.with_room(7)
        journal.times[slots] = first + np.arange(7)
        journal.counts[slots] = origins_stood_for(journal.times[slots], leads, 40)
        rows, origins, targets = journal.verified(slots, leads)
        np.testing.assert_array_equal(journal.times[targets] - journal.times[origins], leads[rows])
        seen |= set(rows)
        journal.close(leads)
    assert len(seen) == len(leads)
    assert len(journal.times) < 150


def test_a_sample_of_origins_stands_for_all_and_meets_every_hour():
    times = np.arange(10_000, 20_000)
    counts = origins_stood_for(times, ladder(24), 40)
    np.testing.assert_allclose(counts.sum(axis=0), len(times), rtol=0.01)
    np.testing.assert_allclose(np.bincount(times % 24, counts[:, -1]), len(times) / 24, rtol=0.2)
    assert np.all(counts[:, 0] == 1)
