"""Jobs that end their workers, on clusters on loopback."""

import dask
import pytest
from distributed import LocalCluster, Status

from fieldcast import InputError
from fieldcast.api import cluster
from fieldcast.options.shared import ClusterOptions

JOB = "__import__('os')._exit(1) if is_fatal else 'done'"


def outcomes(options, *fatal):
    return dict(cluster.run_jobs(options, eval, JOB, [{"is_fatal": each} for each in fatal]))


def test_a_job_that_always_ends_its_worker_fails_alone():
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        found = outcomes(ClusterOptions(workers=1), False, False, True)
    assert [str(found[number]) for number in range(3)] == ["done", "done", cluster.ENDS_ITS_WORKER]


def test_a_cluster_whose_workers_stay_dead_is_given_up(monkeypatch):
    monkeypatch.setattr(cluster, "DESERTED_SECONDS", 0.5)
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        local.workers[0].status = Status.closing_gracefully  # its nanny will not restart it
        with pytest.raises(InputError, match="workers were lost"):
            outcomes(ClusterOptions(scheduler=local.scheduler_address), True)
