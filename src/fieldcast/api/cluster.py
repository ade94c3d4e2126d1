"""Run independent jobs here, on local workers, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from fieldcast.data.errors import InputError
from fieldcast.options.shared import ClusterOptions

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 15


def run_jobs(
    cluster: ClusterOptions, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield each job's number and `function(shared, job)`, or its exception, as they finish.

    Dask runs again whatever a lost worker held.
    """
    if not cluster.uses_dask or not jobs:
        for number, job in enumerate(jobs):
            try:
                yield number, function(shared, job)
            except Exception as error:
                yield number, error
        return
    with _connected(cluster) as client:
        from distributed import as_completed

        # A task, unlike scattered data, can be made again when its worker dies.
        held = client.submit(_Opaque.opened, _Opaque(shared), pure=False)
        numbers = {
            client.submit(_call, function, held, _Opaque(job), pure=False): number
            for number, job in enumerate(jobs)
        }
        for future in as_completed(list(numbers), loop=client.loop):
            if future.cancelled():
                raise InputError("The scheduler was lost. Run the command again to go on.")
            yield numbers.pop(future), future.exception() or future.result()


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
                    silence_logs=logging.ERROR,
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
