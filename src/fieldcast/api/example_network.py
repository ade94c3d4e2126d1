"""A table to try things on."""

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.record import check_size
from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.options.shared import check_seed


def example_network(stations: int = 4, steps: int = 200, seed: int = 0) -> pd.DataFrame:
    """Simulate an air-quality network's hourly PM2.5, with gaps.

    Parameters
    ----------
    stations : int, default 4
        The number of stations.
    steps : int, default 200
        The number of hours, from 1 January 2024.
    seed : int, default 0
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        A long table of `time`, `station`, `pm25`, `lat` and `lon`, with NaN in the gaps.

    Examples
    --------
    >>> import fieldcast
    >>> fieldcast.example_network(stations=3, steps=48).shape
    (144, 5)
    """
    if stations < 1 or steps < 2:
        raise InputError("A network needs `stations` of 1 or more, and `steps` of 2 or more.")
    check_size(stations, steps, 1)
    record, _ = simulate_network(stations, steps, check_seed(seed))
    return readings_table(record).merge(stations_table(record))
