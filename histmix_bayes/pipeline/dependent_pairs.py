"""Finds the blocks in which a test has a user prior, and makes each a dependent pair."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Block, Partition
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.reading.columns import abridged


def emission_model_of(binned: Binned, prior: Prior) -> Histograms:
    """`DependentPairs` if a test in a block has a prior, and otherwise plain histograms."""
    if not (pairs := _pairs(binned.partition, prior)):
        return Histograms()
    if binned.covariates is not None:
        raise ValueError(
            "A fit with priors on a dependent pair cannot have `covariates`. Give groups with "
            "`by=`, or leave out the pair's priors."
        )
    histograms = np.array(binned.partition.histogram_of)[list(pairs)]
    return DependentPairs(histograms, np.array([*pairs.values()]))


def with_pairs(partition: Partition, prior: Prior) -> tuple[Partition, Prior]:
    """The partition with all four cells of each pair, and the prior with a Dirichlet for them.

    That Dirichlet stands in for the pair's prior wherever one must be conjugate: in the search for
    the mode, the Gaussian, and the alternative models of a range.
    """
    coordinates, columns = list(partition.coordinates), dict(prior.columns)
    for c, betas in (pairs := _pairs(partition, prior)).items():
        block = coordinates[c]
        assert isinstance(block, Block)
        coordinates[c] = replace(block, combinations=np.array([*np.ndindex(2, 2)], np.int16))
        columns = {name: given for name, given in columns.items() if name not in block.columns}
        columns[block.name] = _stand_in(betas).T
    if not pairs:
        return partition, prior
    return replace(partition, coordinates=tuple(coordinates)), replace(prior, columns=columns)


def _pairs(partition: Partition, prior: Prior) -> dict[int, Floats]:
    """The (test, result, k) Beta parameters of each block that has a prior, by its position."""
    pairs = {}
    for c, block in enumerate(partition.coordinates):
        if isinstance(block, Block) and prior.columns.keys() & block.columns:
            _require_pair(block)
            given = [prior.columns.get(name, (None, None)) for name in block.columns]
            betas = [[(1.0, 1.0) if row is None else row for row in rows] for rows in given]
            pairs[c] = np.swapaxes(betas, 1, 2)
    return pairs


def _require_pair(block: Block) -> None:
    names = abridged(block.columns)
    if [part.n_bins for part in block.parts] != [2, 2]:
        raise ValueError(
            f"A test in the block of {names} has a prior, so the block must be just two tests, "
            "with two results each. Recode them, or leave out the prior."
        )
    if (block.combinations < 0).any():
        raise ValueError(
            f"Whether {names} are missing seems to depend on their results, as when one test is "
            "run only after the other. A dependent pair with priors uses only rows that have both "
            "results, which would then be biased. Leave out the block, or its priors."
        )


def _stand_in(betas: Floats) -> Floats:
    """(4, k) concentrations near the pair's prior mean, and as strong as its weaker Beta.

    Two uniform priors give the flat Dirichlet, and no cell has less than Jeffreys's ½.
    """
    strengths = betas.sum(axis=1)
    one, other = betas[:, 1] / strengths
    both = (np.maximum(one + other - 1, 0) + np.minimum(one, other)) / 2
    table = np.array([1 - one - other + both, other - both, one - both, both])
    return np.maximum((strengths.min(axis=0) + 2) * table, 0.5)
