from contextlib import ExitStack, contextmanager

import httpx
import pytest
from servers import Mosquitto, PostgreSQL

from fieldcast.options.live import ServeOptions
from fieldcast.service.server import running


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def broker():
    with Mosquitto() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The option `database`."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql").new_database()
    return None


@pytest.fixture
def serving(tmp_path, monkeypatch):
    """Runs a service in this process, and gives a client that also has its `parts` and `log`."""
    monkeypatch.delenv("FIELDCAST_TOKEN", raising=False)

    @contextmanager
    def run_service(folder="service", **options):
        log = []
        with (
            running(tmp_path / folder, ServeOptions(port=0, **options), log.append) as service,
            httpx.Client(
                base_url=service.url, trust_env=False, verify=False, timeout=240
            ) as client,
        ):
            client.parts, client.log = service.parts, log
            yield client

    return run_service


@pytest.fixture
def start(serving):
    """Starts a service that runs until the test ends."""
    with ExitStack() as stack:
        yield lambda *folder, **options: stack.enter_context(serving(*folder, **options))
