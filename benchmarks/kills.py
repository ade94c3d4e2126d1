"""Kill the service while readings pour in, restart its broker and database, and count the harm.

    python benchmarks/kills.py [KILLS]

Half of the kills are of a service on SQLite, and half of one on PostgreSQL. Readings come by HTTP
and through Mosquitto. The tests run a few kills of the same trial.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kill_trial import launcher, trial
from servers import Mosquitto, PostgreSQL

if __name__ == "__main__":
    kills = (int(sys.argv[1]) if sys.argv[1:] else 200) // 2
    with launcher() as restart, PostgreSQL() as postgresql, Mosquitto() as broker:
        results = {
            "SQLite": trial(restart, kills, None, broker, seed=1),
            "PostgreSQL": trial(restart, kills, postgresql, broker, seed=2),
        }
    for name, harm in results.items():
        print(f"{name}, {kills} kills:", ", ".join(f"{n} {what}" for what, n in harm.items()))
    sys.exit(any(count for harm in results.values() for count in harm.values()))
