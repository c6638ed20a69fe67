"""Pairs of dependent yes/no tests, with a prior on each test (Dendukuri and Joseph 2001).

Within a population the two tests give their second result at the rates r₁ and r₂, and

    P(both do) = r₁ r₂ + c,    r₁ ~ Beta,    r₂ ~ Beta,    c | r₁, r₂ ~ Uniform(lower, upper),

where the bounds are the least and the greatest covariance that those rates allow. Dendukuri and
Joseph take 0 as the lower one. Here independence lies inside the prior, so the rows can favour it.

A pair is a block, whose histogram has the four cells 00, 01, 10 and 11. So the likelihood is that
of `Histograms`, and only the prior differs. No Dirichlet has margins of two different strengths.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.dependent_pairs import PairChain, PairWork, pair_schedule, pair_work
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.base import Description, Model, Sampler, Variables
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.variables import add_dirichlet, add_histograms, transform_options
from histmix_bayes.permutation import ByPopulation

CELLS = np.array([[[0, 1], [2, 3]], [[0, 2], [1, 3]]])  # (test, result, 2): the cells with it


@dataclass(frozen=True, eq=False)
class DependentPairs(Histograms):
    """Histograms, of which some are a pair's 2 × 2 table with Beta priors on its margins.

    For those tables the model's `concentrations` are only a rough guide, for finding the mode.
    """

    histograms: Ints  # (pairs,), in rising order
    priors: ByPopulation  # (pairs, test, result, k): the Beta parameters

    kind: ClassVar[str] = "dependent pairs"
    one_step: ClassVar[bool] = False  # the correction can keep only a Dirichlet prior

    @property
    def description(self) -> Description:
        """The covariances, their prior and the chain."""
        return Description(
            "Within each population, the two tests of a dependent pair had a covariance (Dendukuri "
            "and Joseph 2001), and were independent of any other test.",
            "Given the two tests' accuracies, each covariance had a uniform prior between the "
            "least and the greatest value that they allow.",
            "Gibbs sweeps over the latent labels, with slice sampling of each pair's parameters",
        )

    def add_variables(self, model: Model) -> Variables:
        """Adds `omega`. Its histograms of four bins, which include the pairs', are one variable."""
        levels = np.array(model.binned.layout.levels)
        is_pair = np.isin(np.flatnonzero(levels == 4), self.histograms)
        betas = np.ones((model.binned.k, len(is_pair), 2, 2))
        betas[:, is_pair] = np.moveaxis(self.priors, -1, 0)

        def draw(a: Any, size: Any) -> Any:
            return pt.where(is_pair[:, None], _random_tables(betas), pm.Dirichlet.dist(a))

        def logp(value: Any, a: Any) -> Any:
            others = pm.logp(pm.Dirichlet.dist(a), value)
            return pt.where(is_pair, _log_density(value, betas), others)

        def add(
            name: str, a: Floats, start: Floats, dims: tuple[str, ...], sampler: Sampler
        ) -> Any:
            if a.shape[-1] != 4:
                return add_dirichlet(name, a, start, dims, sampler)
            simplex = {"default_transform": pm.distributions.transforms.simplex}
            return pm.CustomDist(
                name,
                a,
                dist=draw,
                logp=logp,
                support_point=lambda rv, size, a: pt.full_like(rv, start),
                signature="(n)->(n)",
                dims=dims,
                **simplex | transform_options(sampler),
            )

        binned, prior = model.binned, model.concentrations
        return {"omega": add_histograms(binned, prior, model.start, model.sampler, add)}

    def marginal(self, binned: Binned, state: Floats, test: int) -> tuple[Binned, Floats]:
        """The rows and the state of the plain mixture that keeps only this test of each pair."""
        assert binned.user_prior is not None
        partition, codes = binned.partition, binned.codes.copy()
        coordinates: list[Any] = [*partition.coordinates]
        states, priors = (np.split(a, binned.layout.first_rows) for a in (state, binned.user_prior))
        for h, betas in zip(self.histograms, self.priors, strict=True):
            block = coordinates[c := partition.histogram_of.index(h)]
            coordinates[c] = block.parts[test]
            codes[:, c] = np.append(block.combinations[:, test], -1)[codes[:, c]]
            states[1 + h], priors[1 + h] = states[1 + h][CELLS[test]].sum(axis=1), betas[test]
        partition = replace(partition, coordinates=tuple(coordinates))
        binned = replace(binned, partition=partition, codes=codes, user_prior=np.vstack(priors))
        return binned, np.vstack(states)

    def work(self, cells: Cells, start: Floats) -> PairWork:
        """What a kernel needs to redraw the pairs' tables, from these (rows, k) parameters."""
        return pair_work(cells, self.histograms, self.priors, start)

    def with_outcome(self, mixture: Model, starts: Sequence[Floats]) -> Model:
        """EM would ignore the pairs' priors, so the first start is kept."""
        return replace(mixture, start=starts[0], emission_model=self)

    def cost(self, model: Model) -> float:
        """That of one transition's sweeps."""
        return pair_schedule(model.binned.cells, model.binned.k, len(self.histograms))[1]

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Gibbs sweeps, in which the pairs' tables are drawn by slice sampling."""
        cells, prior = model.binned.cells, model.concentrations
        return [
            PairChain(cells, prior, self.work(cells, start), start, rng)
            for start, rng in zip(starts, rngs, strict=True)
        ]


def _random_tables(betas: Floats) -> Any:
    """(..., 4) tables from the prior that has these (..., test, result) Beta parameters."""
    rates = pm.Beta.dist(betas[..., 1], betas[..., 0])
    one, other = rates[..., 0], rates[..., 1]
    both = pm.Uniform.dist(pt.maximum(one + other - 1, 0), pt.minimum(one, other))
    return pt.stack([1 - one - other + both, other - both, one - both, both], axis=-1)


def _log_density(tables: Any, betas: Floats) -> Any:
    """The log prior of (..., 4) tables. The covariance's range is as long as the least margin."""
    margins = tables[..., CELLS].sum(axis=-1)
    rates = pm.logp(pm.Dirichlet.dist(betas), margins)
    return rates.sum(axis=-1) - pt.log(margins.min(axis=(-2, -1)))
