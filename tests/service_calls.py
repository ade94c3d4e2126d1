"""What the service's tests send, and ask."""

import numpy as np
import pandas as pd
from servers import eventually

from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import readings_table, stations_table


def whole_network(stations=3, steps=12):
    """A long table with positions and no gaps."""
    record = simulate_network(stations, steps)[1]
    return readings_table(record).merge(stations_table(record))


def hours_of(table):
    return np.asarray((table["time"] - table["time"].min()) // pd.Timedelta("1h"))


def post(client, table):
    answer = client.post("/readings", content=table.to_csv(index=False))
    assert answer.status_code == 200, answer.text
    return answer.json()


def settled(client):
    """The service's health, once every stored reading has been taken."""
    eventually(lambda: not client.get("/health").json()["readings_waiting"])
    return client.get("/health").json()


def forecasts(client, **query):
    settled(client)
    return client.get("/forecast", params=query).json()


def stored(client, query):
    with client.parts.database.reading() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(query)]
