"""Run independent jobs here, on local workers, or on a Dask cluster."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from fieldcast.data.errors import InputError
from fieldcast.options.shared import ClusterOptions

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 15
DESERTED_SECONDS = 30.0
CLUSTER_LOST = (
    "The scheduler or all of its workers were lost; a part may be too large for a worker's "
    "memory. Run the command again to go on."
)
ENDS_ITS_WORKER = "Its worker died at every try. It may need more memory, or smaller parts."


def run_jobs(
    cluster: ClusterOptions, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield each job's number and `function(shared, job)`, or its exception, as they finish.

    Dask runs again whatever a lost worker held. A job that keeps ending its worker fails.
    """
    if not cluster.uses_dask or not jobs:
        for number, job in enumerate(jobs):
            try:
                yield number, function(shared, job)
            except Exception as error:
                yield number, error
        return
    with _connected(cluster) as client, _cancelled_if_deserted(client):
        from distributed import KilledWorker, as_completed

        # A task, unlike scattered data, can be made again when its worker dies.
        held = client.submit(_Opaque.opened, _Opaque(shared), pure=False)

        def outcomes(chosen: Iterable[int]) -> Iterator[tuple[int, Any]]:
            numbers = {
                client.submit(_call, function, held, _Opaque(jobs[number]), pure=False): number
                for number in chosen
            }
            for future in as_completed(list(numbers), loop=client.loop):
                try:
                    outcome = future.result()
                except CancelledError:
                    raise InputError(CLUSTER_LOST) from None
                except Exception as error:
                    outcome = error
                yield numbers.pop(future), outcome

        # Dask also blames the jobs that waited on a dying worker, so each is tried again alone.
        suspects = []
        for number, outcome in outcomes(range(len(jobs))):
            if isinstance(outcome, KilledWorker):
                suspects.append(number)
            else:
                yield number, outcome
        for suspect in suspects:
            for number, outcome in outcomes([suspect]):
                is_fatal = isinstance(outcome, KilledWorker)
                yield number, InputError(ENDS_ITS_WORKER) if is_fatal else outcome


@contextmanager
def _cancelled_if_deserted(client: "Client") -> Iterator[None]:
    """Cancel the jobs if the workers all go and none comes back. Dask would wait for ever."""
    from distributed import Future

    finished = threading.Event()

    def watch(deadline: float) -> None:
        with suppress(OSError, CancelledError):  # a lost scheduler cancels the jobs itself
            while time.monotonic() < deadline:
                if client.nthreads():
                    deadline = time.monotonic() + DESERTED_SECONDS
                if finished.wait(DESERTED_SECONDS / 30):
                    return
            client.cancel([Future(key, client) for key in list(client.futures)])

    # A cluster that scales on demand starts with no worker.
    first = time.monotonic() + DESERTED_SECONDS if client.nthreads() else math.inf
    threading.Thread(target=watch, args=[first], daemon=True).start()
    try:
        yield
    finally:
        finished.set()


@contextmanager
def _connected(cluster: ClusterOptions) -> Iterator["Client"]:
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError('Workers need Dask. In the clone, run: pip install ".[cluster]"') from None
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        address: Any = cluster.scheduler
        if cluster.workers:
            # A scheduler runs whatever it is sent, so other users of the machine are kept out
            # by one-off keys.
            address = stack.enter_context(
                LocalCluster(
                    n_workers=cluster.workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    security=True,
                    dashboard_address=None,
                    memory_limit=None,
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No scheduler answers at '{cluster.scheduler}': {error}") from None
        yield stack.enter_context(client)


class _Opaque:
    """Keeps Dask from looking for tasks inside an argument, and rebuilding it."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def opened(self) -> Any:
        return self._content


def _call(function: Callable[[Any, Any], Any], shared: Any, job: _Opaque) -> Any:
    return function(shared, job.opened())
