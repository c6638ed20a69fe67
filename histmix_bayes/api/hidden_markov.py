"""`hidden_markov`: the states of rows that are in time order, and the transitions between them."""

from typing import Any

from histmix_bayes.api.request import Request, finished
from histmix_bayes.api.result import Fit
from histmix_bayes.reading.sequences import read_sequences


def hidden_markov(
    data: Any,
    k: int | None = None,
    bins: Any = "auto",
    *,
    sequence: Any = None,
    time: Any = None,
    homogeneous: bool = True,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    labels: Any = None,
    labels_in_shares: bool | None = None,
    tied: Any = None,
    blocks: Any = None,
    repair: bool = True,
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    """Estimate the transitions between k hidden states, and the share of time spent in each.

    The states follow a Markov chain, and each has a histogram of every column, so no shape is
    assumed. It takes one long series, or many sequences of any lengths. On a panel of items this
    is latent transition analysis.

    Parameters
    ----------
    data : data frame or array_like, shape (rows,) or (rows, columns)
        A row for each time of each sequence. One column is enough, if some sequences have three
        consecutive times. Missing values are integrated out.
    k : int, optional
        The number of states. By default that of the labelled ones. `select_k` compares several.
    bins : "auto", int, sequence, mapping or Partition
        As in `fit`. Cross-validation holds out whole sequences, or contiguous blocks.
    sequence : array_like or column name, optional
        The sequence that each row belongs to, such as a person. By default all are one series.
    time : array_like or column name, optional
        Numbers, dates, numbered words such as "wave 2", or an ordered categorical. They must lie
        on one grid, whose step is the shortest interval; a skipped time is a missing row. The
        chain starts at the earliest time if most sequences do, and otherwise at each one's first
        row. By default a sequence's rows are consecutive steps, unless their dates or their index
        contradict that; True says that they are, whatever those show.
    homogeneous : bool
        False gives each wave of a panel its own transitions, however the waves are spaced.
    counts : array_like or column name, optional
        How many individuals have this whole sequence. It is the same in all of its rows.
    labels : array_like or column name, optional
        The state of some rows, and missing elsewhere. They may be picked for their state, as in
        an episode of each, but should be typical of it. If they were picked at random, `realised`
        is valid whether or not the model is.
    labels_in_shares : bool, optional
        By default labelled rows inform only the histograms, and `realised` alone takes them for
        a random sample, unless the data contradict that. False says that they are none. True says
        that they were picked at random, or for their times or values, but not for their state:
        they then inform the transitions and all shares too.
    repair : bool
        Whether a failed check gives a sensitivity range. Pass False if the states are only a
        description of the items: the intervals are then those of the best-fitting model.
    weight_prior : float, or k floats
        The Dirichlet concentration of the initial distribution. Each transition has ½.
    columns, missing, tied, blocks, bin_prior
        As in `fit`.
    draws, tune, chains, cores, random_seed, progressbar
        As in `fit`.

    Returns
    -------
    Fit
        Its `summary` has the expected shares, averaged over the observed times. See also
        `transitions`, `stationary`, `durations`, `shares_by_time`, `realised`, `predict_proba`,
        `decode`, `plot_states` and `plot_flows`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> states = (rng.random(1000) < 0.1).cumsum() % 2
    >>> fit = hb.hidden_markov(rng.lognormal(3 * states), k=2, bins=8)
    >>> fit.transitions().index.tolist()
    [(0, 0), (0, 1), (1, 0), (1, 1)]
    """
    request = Request.of(locals(), has_samples=False)
    return finished(request.run(read_sequences(data, request.roles, sequence, time, homogeneous)))
