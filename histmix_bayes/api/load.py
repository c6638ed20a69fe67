"""`load`: a saved fit."""

import os

from histmix_bayes.api.comparison import result_of
from histmix_bayes.api.result import Fit
from histmix_bayes.storage import netcdf


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote, in this version or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Fit or Comparison
        With its PyMC model, unless it was saved with `data=False`.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, has a newer format, or has a formula that is
        more than arithmetic on its covariates.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.fit(data, k=2, bins=4).save("fit.nc")
    >>> hb.load("fit.nc").populations
    (0, 1)
    """
    return result_of(netcdf.read(path))
