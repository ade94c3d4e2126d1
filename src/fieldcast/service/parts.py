"""The working parts of one service, and the threads that run them."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import fieldcast
from fieldcast.data.errors import InputError, without_passwords
from fieldcast.io.live.readings import Report
from fieldcast.io.read.exclusions import read_exclusions
from fieldcast.io.read.record import open_places, open_stations
from fieldcast.options.live import ServeOptions
from fieldcast.service.broker import Broker
from fieldcast.service.database import Database, Replaced, Unavailable
from fieldcast.service.intake import Intake
from fieldcast.service.learner import Learner
from fieldcast.service.log import Log

MOST_UNLEARNED = 2_000_000
"""With more stored readings waiting for the model, no more are taken."""


class Parts:
    def __init__(
        self, folder: Path, options: ServeOptions, database: Database, report: Report
    ) -> None:
        places = None if options.at is None else open_places(options.at, options)
        stations = open_stations(options.stations, options)
        options = replace(options, stations=stations, exclude=read_exclusions(options))
        self.database, self.log = database, Log(report)
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        """What stopped the service, if it was not told to."""
        self.intake = Intake(database, options, self.log, self.stopping)
        self.learner = Learner(
            folder, database, self.intake, options, places, self.log, self.stopping
        )
        self.intake.clock, self.intake.unusable = self.learner.clock, self.learner.unusable
        self._jobs = [self.intake.run, self._learn]
        if options.mqtt is not None:
            broker = Broker(
                options, database, self.intake, self.is_overloaded, self.log, self.stopping
            )
            self._jobs.append(broker.run)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.learner.save_first_state()
        threads = [
            threading.Thread(target=self._run, args=[job], daemon=True) for job in self._jobs
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            self.intake.has_news.set()
            for thread in threads:
                thread.join()

    def is_overloaded(self) -> bool:
        """Say whether to hold readings back. While the stored ones are learned afresh, none is."""
        learner = self.learner
        is_following = learner.is_following and not learner.has_failed
        is_behind = is_following and self.intake.last_id - learner.last_id > MOST_UNLEARNED
        return is_behind or self.intake.is_full

    def health(self) -> dict[str, Any]:
        """Return the service's state. It asks the database, and so may take long."""
        try:
            self.database.status()
            if not self.intake.has_failed:
                self.log.set_problem("database", None)
        except Unavailable as error:
            self.log.set_problem("database", str(error))
        waiting = max(self.intake.last_id - self.learner.published_id, 0)
        view, problems = self.learner.view, self.log.problems
        return {
            "status": "failing" if problems else "ok",
            "problems": problems,
            "version": fieldcast.__version__,
            "readings_stored": self.intake.stored,
            "readings_waiting": waiting,
            "readings_left_out": self.learner.left_out,
            "messages_refused": self.intake.refused,
            "stations": len(view.forecast.places.names) if view else 0,
            "variables": list(view.variables) if view else [],
            "step": view and str(view.clock.step),
            "origin": view and str(max(view.forecast.origins.values())),
            "open_alerts": len(self.learner.alerts.open),
            "messages": self.log.latest,
        }

    def _run(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            self.failure = self.failure or error
            self.stopping.set()

    def _learn(self) -> None:
        """Run the learner. If it fails, readings are still stored, and a restart takes them up."""
        try:
            self.learner.run()
        except Replaced:
            raise
        except Exception as error:
            if not isinstance(error, InputError):
                for line in without_passwords(traceback.format_exc()).splitlines():
                    self.log.say(line, is_urgent=True)
            problem = f"Forecasts have stopped, but readings are still stored. {error}"
            self.log.set_problem("forecaster", problem)
            self.learner.has_failed = True
