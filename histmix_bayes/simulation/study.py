"""Repeat a random study, in parallel, with results that depend on the seed alone."""

from collections.abc import Callable, Iterable

import numpy as np


def repeat[Result](
    study: Callable[[np.random.Generator], Result],
    replications: int | Iterable[int],
    *,
    random_seed: int = 0,
    n_jobs: int | None = None,
) -> list[Result]:
    """Run `study` once for each replication, through joblib.

    Parameters
    ----------
    study : callable
        Takes a generator, from which it must draw all of its randomness.
    replications : int or iterable of int
        How many, or which: ``range(100, 200)`` extends a study of 100.
    random_seed : int
        Replication i gets the i-th independent stream of this seed, whichever worker runs it.
    n_jobs : int, optional
        Workers, as in `joblib.Parallel`. By default `joblib.parallel_config` decides, so
        ``with joblib.parallel_config(backend="dask")`` sends the study to a Dask cluster.

    Returns
    -------
    list
        What `study` returned, in the order of the replications.

    Examples
    --------
    >>> truth = hb.simulation.paper_simulation(1)
    >>> hb.simulation.repeat(lambda rng: len(truth.sample(50, rng)), 3)
    [50, 50, 50]
    """
    from joblib import Parallel, delayed

    numbers = range(replications) if isinstance(replications, int | np.integer) else replications
    return Parallel(n_jobs=n_jobs)(delayed(_run)(study, random_seed, i) for i in numbers)


def _run[Result](study: Callable[[np.random.Generator], Result], seed: int, i: int) -> Result:
    from threadpoolctl import threadpool_limits

    # A sum split over threads rounds differently, and the thread count follows the worker count.
    with threadpool_limits(1):
        return study(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(i,))))
