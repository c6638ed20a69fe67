"""`Comparison`: the result of `compare`."""

from collections.abc import Hashable

from histmix_bayes.api.result import Fit
from histmix_bayes.binning.partition import Partition
from histmix_bayes.results.record import Record
from histmix_bayes.tables import samples, shares


class Comparison(Fit):
    """The `Fit` of several samples, which have the same populations in different shares.

    ArviZ reserves the word "sample", so in `idata` the samples are the dimension `group`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> result = hb.compare({"before": data[:250], "after": data[250:]}, k=2, bins=4)
    >>> result.difference("after", "before").columns.tolist()
    ['mean', 'sd', 'lower', 'upper']
    """

    difference = shares.difference
    overall = samples.overall
    between = samples.between
    exceeds = samples.exceeds
    plot = shares.plot

    @property
    def samples(self) -> tuple[Hashable, ...]:
        """The samples' names."""
        return self.setup.samples

    @property
    def partition(self) -> Partition:
        """The bins of `model`, which all samples share."""
        return self.setup.partition


def result_of(record: Record) -> Fit:
    """The record as a `Comparison` if it has several samples, and otherwise as a `Fit`."""
    return (Comparison if record.setup.samples else Fit).of(record)
