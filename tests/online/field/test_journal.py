"""The journal pairs forecasts with the readings that verify them."""

import numpy as np

from fieldcast.online.engine import ladder
from fieldcast.online.field.journal import IssuedStep, Journal


def test_journal_pairs_each_origin_with_its_target_in_bounded_memory():
    leads, journal, seen, largest = ladder(700), Journal(), set(), 0
    for time in range(1, 1500):
        stamp = np.full((len(leads), 1), float(time))
        journal.add(time, IssuedStep(stamp[0], *[stamp] * 6))
        if time % 7 == 0:
            for verification in journal.verifications(leads):
                np.testing.assert_array_equal(
                    verification.truth - verification.issued.centre, leads[verification.row]
                )
                seen.add(verification.row)
            journal.close(leads)
            largest = max(largest, len(journal.issued))
    assert len(seen) == len(leads)
    assert largest < 120
