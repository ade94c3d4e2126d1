"""Feed a service the simulated network, for `fieldcast demo --live`."""

from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.service.messages import Message
from fieldcast.service.parts import Parts

STEPS, HISTORY_STEPS = 20_000, 168
STEP_SECONDS = 2.0
FAULT_PERIOD, FAULT_STEPS = 120, 30
CODE = 65535


def feed_simulation(parts: Parts, seed: int) -> None:
    """Send a week at once and then a step at a time. One sensor sends a code now and then."""
    record = simulate_network(steps=STEPS, seed=seed)[0]
    values = record.values["pm25"].copy()
    for start in range(HISTORY_STEPS - FAULT_STEPS // 3, STEPS, FAULT_PERIOD):
        values[-1, start : start + FAULT_STEPS] = CODE
    table = readings_table(record.with_values({"pm25": values})).merge(stations_table(record))
    table["unit"] = "µg/m³"
    start, stations = 0, len(record.stations)
    for end in range(HISTORY_STEPS, STEPS):
        rows = table[start * stations : end * stations]
        parts.intake.submit(Message(rows.to_csv(index=False).encode()))
        if parts.stopping.wait(STEP_SECONDS):
            return
        start = end
