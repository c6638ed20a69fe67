"""A methods paragraph for a paper, from what a fit really did."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from histmix_bayes.binning.user_priors import is_fixed
from histmix_bayes.kernels.compiled_chain import LIGHT_THINNING
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.learned_prior import wideness
from histmix_bayes.reading.columns import listed
from histmix_bayes.reference.subsample import is_poststratified
from histmix_bayes.report.display import bins_used, counted, sequences_used
from histmix_bayes.report.verdict import undetermined
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.projection import Projection
from histmix_bayes.sensitivity.ranges import Departure
from histmix_bayes.tables.priors import beliefs_about_bins, column_priors

# Each is listed if the paragraph has its key.
_REFERENCES = {
    "Chib 1996": "Chib, S. (1996). Calculating posterior distributions and modal estimates in "
    "Markov mixture models. Journal of Econometrics 75, 79-97.",
    "Dendukuri": "Dendukuri, N. and Joseph, L. (2001). Bayesian approaches to modeling the "
    "conditional dependence between multiple diagnostic tests. Biometrics 57, 158-167.",
    "Gassiat": "Gassiat, E., Rousseau, J. and Vernet, E. (2018). Efficient semiparametric "
    "estimation and model selection for multidimensional mixtures. Electronic Journal of "
    "Statistics. arXiv 1607.05430.",
    "Plummer": "Plummer, M. (2015). Cuts in Bayesian graphical models. Statistics and Computing "
    "25, 37-43.",
    "Qu, Tan": "Qu, Y., Tan, M. and Kutner, M. H. (1996). Random effects models in latent class "
    "analysis for evaluating accuracy of diagnostic tests. Biometrics 52, 797-810.",
    "Vehtari": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 16, 667-718.",
    "Yiu, Fong": "Yiu, A., Fong, E., Holmes, C. and Rousseau, J. (2025). Semiparametric posterior "
    "corrections. Journal of the Royal Statistical Society, Series B 87, 1025-1054.",
}


def methods(fit: Record, corrected: bool) -> str:
    """The paragraph, and then its references. `corrected` is whether the one step was taken.

    It names no population, since they can be renamed.
    """
    assert fit.definition is not None
    parts = [_model(fit), _bins(fit), _priors(fit), _sampling(fit)]
    parts += [_intervals(fit, corrected), _checks(fit), _range(fit)]
    software = (
        f"The analysis used histmix_bayes {version('histmix_bayes')} and PyMC {version('pymc')}."
    )
    paragraph = " ".join([*(sentence for part in parts for sentence in part if sentence), software])
    cited = [text for key, text in _REFERENCES.items() if key in paragraph]
    return "\n".join([paragraph, "", "References", *cited])


def _model(fit: Record) -> Iterator[str]:
    setup, k = fit.setup, len(fit.setup.populations)
    what = "latent classes" if fit.is_descriptive else "populations"
    samples = f" in {len(setup.samples):,} samples" * bool(setup.samples)
    n = setup.n_in_shares
    yield (
        f"We estimated the shares of {k} {what} among {n:,} {setup.unit}s{samples}, from "
        f"{counted(len(setup.categories), 'variable')} ({listed(list(setup.categories))}), with "
        "a Bayesian mixture of histograms (Gassiat, Rousseau and Vernet 2018)."
    )
    if emissions := setup.emission_model.description.model:
        yield emissions
    elif len(setup.partition.coordinates) > 1:
        yield "The model takes the binned variables to be independent within each population."
    if len(setup.partition.layout.levels) < len(setup.partition.coordinates):
        yield "Variables that were declared tied shared one histogram within a population."
    if setup.samples:
        yield "The samples had separate shares and common histograms."
    if setup.labels_in_shares and setup.clock is not None:  # `LabelledRows` says how they were used
        yield f"The population of {setup.n_labelled:,} of the {setup.unit}s was known."
    elif setup.labels_in_shares:
        yield (
            f"The population of {setup.n_labelled:,} of the {setup.unit}s was known, and they were "
            "taken to have been picked at random or because of their recorded values."
        )
    elif setup.n_labelled:
        yield (
            f"Another {setup.n_labelled:,} individuals of known population informed the "
            "histograms, but not the shares."
        )
    if setup.clock is not None:
        yield sequences_used(setup.clock).replace("form", "formed")
    yield setup.label_model.description.model
    if setup.n_incomplete:
        yield (
            f"Missing values, in {counted(setup.n_incomplete, setup.unit)}, were taken to be "
            "missing at random."
        )


def _bins(fit: Record) -> Iterator[str]:
    partition, selection = fit.setup.partition, fit.selection
    if fit.setup.scored:
        yield (
            "The variables were reduced to the score of a classifier, cross-fitted to the labelled "
            f"rows and cut into {max(partition.layout.levels)} bins."
        )
        return
    original = fit.original_partition
    if not original.is_cut:
        yield "Each variable kept its observed levels."
    elif selection is None:
        how = "as selected beforehand" if original.chosen else "without cross-validation"
        yield f"Measurements were cut into {original.description}, {how}."
    else:
        sizes = listed(selection._scores["bins"].tolist())
        yield f"Measurements were cut into {selection.best.description}."
        if selection.decided_by == "heldout":
            folds = ", on whole sequences or contiguous blocks" * (fit.setup.clock is not None)
            yield (
                f"That number was chosen among {sizes} by five-fold cross-validation of the "
                f"log-likelihood{folds}, with the one-standard-error rule."
            )
        else:
            yield (
                f"That number minimised the cross-validation criterion of Gassiat et al. among "
                f"{sizes}, on their scheme {selection.scheme}."
            )
    if combined := [m for m in partition.members if isinstance(m, Projection)]:
        columns = [name for name in fit.setup.categories if name in combined[0].columns]
        yield (
            f"Because the variables were dependent, {listed(columns)} were replaced by "
            f"{len(combined)} linear combinations of their monotone transformations. These are "
            "uncorrelated within the components of a Student's t mixture fitted to the same data, "
            "and were cut where its components meet."
        )
    elif blocks := [c.name for c in partition.coordinates if len(c.columns) > 1]:
        yield f"Dependent variables were cross-classified and treated as one: {listed(blocks)}."
    if partition.is_cut or combined:
        yield f"The numbers of bins were: {bins_used(partition)}."


def _priors(fit: Record) -> Iterator[str]:
    assert fit.definition is not None
    setup, cells = fit.setup, fit.definition.binned.cells
    prior, n_samples = fit.definition.concentrations, len(setup.sizes)
    shares, bins = prior[:n_samples], prior[n_samples:]
    weights = setup.label_model.description.weights
    if learned := setup.label_model.description.weight_prior:
        yield learned
    elif np.ptp(shares, axis=0).any():
        yield f"Each sample's {weights} had a separate Dirichlet prior."
    else:
        yield f"The prior of the {weights} was {_dirichlet(shares[0])}."
    yield from (part.description.prior for part in fit.definition.parts)
    if fit.definition.constraint is not None:
        yield (
            "The posterior was restricted to one naming of the populations, which the tests' "
            "positive results decided."
        )
    given = np.zeros(prior.shape) if setup.user_prior is None else setup.user_prior
    user_prior = given[n_samples:] > 0
    if setup.tests and user_prior.any():
        yield f"The tests' priors were: {'; '.join(map(str, beliefs_about_bins(fit)))}."
    elif user_prior.any():
        priors = [
            f"{column.name}: "
            + " and ".join(map(_dirichlet, np.where(chosen > 0, chosen, prior[rows[:, 0]]).T))
            for column, chosen, rows in column_priors(setup)
        ]
        yield f"The priors of each population's level probabilities were, for {listed(priors)}."
    if user_prior.all():
        return
    each = f"Each {'other ' * bool(user_prior.any())}histogram"
    rest = bins[~user_prior]
    default = Prior().concentrations(cells, bins.shape[1])[n_samples:][~user_prior]
    if np.allclose(rest, default):
        yield (
            f"{each} of L bins had a Dirichlet(0.75 L p) prior, where p is the variable's overall "
            "bin frequencies."
        )
    elif np.allclose(rest, rest[0]):
        yield f"{each} had a symmetric Dirichlet({rest[0]:.3g}) prior."
    else:
        learned = ", learned from the data by a hierarchical model" * bool(wideness(cells))
        yield (
            f"{each} had a Dirichlet prior, with concentrations from {rest.min():.2g} to "
            f"{rest.max():.2g} a bin{learned}."
        )


def _sampling(fit: Record) -> Iterator[str]:
    posterior, convergence = fit.idata["posterior"], fit.convergence_by_sample
    stats: Any = fit.idata.children.get("sample_stats", ())
    thinning = int(posterior.attrs.get("thinning", 1))
    parts = fit.setup.label_model, fit.setup.emission_model
    if special := next(filter(None, (part.description.moves for part in parts)), ""):
        how = f" by {special},"
    elif "hamiltonian" in stats:
        moves = [fit.setup.label_model.description.sweeps]
        moves += ["Hamiltonian moves with the labels summed out"] * bool(stats["hamiltonian"].any())
        plain = not (fit.setup.samples or fit.setup.covariates or fit.setup.clock)
        if thinning > LIGHT_THINNING and plain:
            moves.append("Metropolis transfers between populations")
        how = f" by {' and '.join(moves)},"
    else:
        how = " by the No-U-Turn sampler," if "tree_depth" in stats else ""
    yield (
        f"The posterior was sampled{how} in {counted(posterior.sizes['chain'], 'chain')} of "
        f"{posterior.sizes['draw']:,} draws{f' thinned by {thinning}' * (thinning > 1)}, which "
        "were relabelled to one order of the populations."
    )
    short = "" if convergence.ok else ", which falls short of convergence"
    yield (
        f"The shares had at least {convergence.ess.min():,.0f} effective draws and R-hat at most "
        f"{convergence.r_hat.max():.3f} (Vehtari et al. 2021){short}."
    )


def _intervals(fit: Record, corrected: bool) -> Iterator[str]:
    setup = fit.setup
    if not fit.is_corrected:
        yield "Credible intervals are equal-tailed, and those of the exact posterior."
        return
    yield setup.label_model.description.intervals
    assert fit.definition is not None
    if (
        corrected
        and is_poststratified(fit.definition.binned)
        and not (setup.design or setup.covariates)
    ):
        yield (
            "Since the labelled rows were part of the sample, the shares were post-stratified by "
            "the bins. Intervals are equal-tailed."
        )
        return
    if corrected:
        yield (
            "The prior's bias was removed by a one-step posterior correction (Yiu, Fong, Holmes "
            "and Rousseau 2025), with allowances for small samples."
        )
    if setup.design is not None:
        units, strata = setup.design
        yield (
            "Intervals are equal-tailed, and use the linearised variance of a survey design with "
            f"{units:,.0f} sampling units{f' in {strata:,} strata' * (strata > 1)}."
        )
    else:
        yield "Intervals are equal-tailed, and have at least the sandwich variance."


def _checks(fit: Record) -> Iterator[str]:
    check = fit.dependence
    if check is not None and check.testable:
        pairs = listed([f"{first} with {second}" for first, second in check.dependent])
        pairs = pairs if check.strength.max() > 1 else "all pairs together, but for no single one"
        yield (
            "Independence of the original variables was checked by comparing each pair's "
            "residuals with those of tables simulated from the model; "
            + ("no dependence was found." if check.ok else f"it failed for {pairs}.")
        )
        if fit.setup.scored:
            yield "The classifier's score does not rest on that independence."
    elif not (fit.setup.scored or fit.setup.clock) and len(fit.setup.partition.coordinates) > 1:
        yield "Independence could not be checked with so few variables and levels."
    for finding in fit.findings.values():
        yield from finding.methods(fit)
    if fit.is_descriptive:
        yield "The estimand is the best-fitting model's shares, whether or not that model is true."
    if doubts := list(undetermined(fit)):
        yield f"The data did not determine every share well: {'; '.join(doubts)}."


def _range(fit: Record) -> Iterator[str]:
    if (repair := fit.repair) is None or repair.weights is None:
        return
    yield "We report sensitivity ranges, which are not credible intervals."
    others = list(zip(repair.names, repair.weights, strict=True))[1:]
    if models := [f"{name} (weight {weight:.2g})" for name, weight in others if weight >= 0]:
        yield (
            "They average the fitted model with alternative models, and are extended to enclose "
            f"its credible interval. The alternatives were: {'; '.join(models)}."
        )
    if Departure.RANDOM_EFFECT in repair.departures:
        yield (
            "A random effect is a normal trait of the individual (Qu, Tan and Kutner 1996), on all "
            "variables or on one pair, and its weight comes from its posterior probability."
        )
    if Departure.MOVED_CLASSES in repair.departures:
        yield (
            "Each class may have moved towards or away from each other class by a normally "
            "distributed shift of its normal scores, whose scale has a discrete prior."
        )
    if fit.setup.clock is not None:
        yield (
            "The rate of moves between states had a log-normal error with a standard deviation of "
            f"{repair.dependence_weight:.2f}, from the gain in likelihood with more states."
        )
    if repair.disputed is not None and repair.disputed.any():
        clusterings = "; ".join(name for name, weight in others if np.isnan(weight))
        yield (
            f"A probabilistic bias analysis, with weight {repair.dependence_weight:.2f}, allows "
            f"for misclassification of the {repair.disputed.sum():.1%} of rows that other "
            f"clusterings assigned differently{f' ({clusterings})' * bool(clusterings)}."
        )


def _dirichlet(concentrations: Floats) -> str:
    if is_fixed(concentrations):
        values = (concentrations / concentrations.sum()).round(6)
        return f"fixed at ({', '.join(f'{p:.3g}' for p in values)})"
    return f"Dirichlet({', '.join(f'{a:.3g}' for a in concentrations)})"
