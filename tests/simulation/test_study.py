import os

import joblib
import pytest

from histmix_bayes.simulation import paper_simulation, repeat


def make_study():
    truth = paper_simulation(3)
    return lambda rng: (truth.sample(20, rng).to_numpy().sum(), os.getpid())


def values(results):
    return [value for value, _ in results]


def test_results_do_not_depend_on_the_workers():
    serial = repeat(make_study(), 6, random_seed=1)
    parallel = repeat(make_study(), 6, random_seed=1, n_jobs=2)
    assert values(parallel) == values(serial)
    assert os.getpid() not in {pid for _, pid in parallel}


def test_a_study_can_be_extended_and_its_replications_differ():
    whole = values(repeat(make_study(), 6, random_seed=1))
    assert values(repeat(make_study(), range(4, 6), random_seed=1)) == whole[4:]
    assert len(set(whole + values(repeat(make_study(), 6, random_seed=2)))) == 12


def test_runs_unchanged_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    study = make_study()
    # The worker is in this process: one that had to start and import PyMC could time out.
    # With a single thread, which is the default on one CPU, joblib would bypass the cluster.
    cluster = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "threads_per_worker": 2}
    with (
        distributed.Client(n_workers=1, dashboard_address=None, timeout=3600, **cluster),
        joblib.parallel_config(backend="dask"),
    ):
        remote = repeat(lambda rng: (study(rng)[0], distributed.get_worker().id), 6, random_seed=1)
    assert values(remote) == values(repeat(study, 6, random_seed=1))
