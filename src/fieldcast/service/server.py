"""Open a service's folder, database and port, and answer requests until it is told to stop."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from fieldcast.api.stream_follower import rules_of
from fieldcast.data.errors import InputError
from fieldcast.io.live.readings import Report
from fieldcast.options.live import ServeOptions
from fieldcast.service import checkpoint
from fieldcast.service.database import Database, Unavailable
from fieldcast.service.guard import read_token
from fieldcast.service.parts import Parts
from fieldcast.service.web import make_app
from fieldcast.store.archive import locked

MOST_CONNECTIONS = 1_000
SHUTDOWN_SECONDS = 10
SWITCH_SECONDS = 0.001
"""How long a request may have to wait, each time that it needs Python, for a thread at work."""


@dataclass(frozen=True)
class Service:
    url: str
    parts: Parts


def serve(
    folder: Path, options: ServeOptions, report: Report, announce: Callable[[Service], None]
) -> None:
    """Run a service until SIGTERM or Ctrl-C. `announce` is called once it is up."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # a collection that went through every library's objects would hold up an answer
    with running(folder, options, report) as service:
        signal.signal(signal.SIGTERM, lambda *_: service.parts.stopping.set())
        announce(service)
        while not service.parts.stopping.wait(1):
            pass


@contextmanager
def running(folder: Path, options: ServeOptions, report: Report) -> Iterator[Service]:
    """Keep a service running in threads of its own. If it failed, that is raised at the end."""
    token = read_token(options)
    rules_of(options)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    with ExitStack() as stack:
        stack.enter_context(locked(folder / checkpoint.FILE_NAME))
        listener = stack.enter_context(_listen(options.host, options.port))
        database = stack.enter_context(closing(Database(folder, options.database)))
        try:
            parts = Parts(folder, options, database, report)
        except Unavailable as error:
            raise InputError(error) from None
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(parts.running())
        config = uvicorn.Config(
            make_app(parts, token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        host = f"[{options.host}]" if ":" in options.host else options.host
        try:
            yield Service(f"http://{host}:{listener.getsockname()[1]}", parts)
        finally:
            server.should_exit = True
            thread.join()
    if parts.failure:
        raise parts.failure


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except OSError as error:
        raise InputError(
            f"Port {port} of {host} cannot be used: {str(error.strerror).partition(' (')[0]}. "
            "Choose another `port` or `host`."
        ) from None
    # Connections inherit this. Without it, an answer's body would wait 40 ms for its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
