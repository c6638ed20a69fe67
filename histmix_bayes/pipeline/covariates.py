"""What a sensitivity range means for the covariates' effects, and for an outcome."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import Alternative, averaged, enclosing


def with_ranges_of_effects(fit: Record, original: Binned, models: list[Alternative]) -> Record:
    """The fit, with a range for the coefficients of its covariates.

    A linear discriminant analysis has the slopes Σ⁻¹ μⱼ and the intercepts log θⱼ − μⱼ′ Σ⁻¹ μⱼ / 2,
    where μⱼ are the populations' means of the covariates, and Σ their covariance within those. Each
    draw of the coefficients moves as far as these do between a corrected draw and the range's.
    """
    corrected, ranges = fit.kinds["corrected"], fit.kinds.get("sensitivity")
    if corrected.coefficients is None or ranges is None:
        return fit
    rows, n_samples = original.rows, len(corrected.estimate)
    shares, means = class_means(fit, original, rows.covariates, rows.counts)
    between = (means[0].mean(axis=0).T * shares[0].mean(axis=0)) @ means[0].mean(axis=0)
    total = np.atleast_2d(np.cov(rows.covariates.T, aweights=rows.counts))
    values, axes = np.linalg.eigh(total - between)
    # Noisy means can leave no variance within the populations, so a fifth of the total is kept.
    slopes = means @ (axes / np.maximum(values, 0.2 * np.diag(axes.T @ total @ axes))) @ axes.T
    offsets = -(slopes * means).sum(axis=3) / 2
    thetas = np.array(
        [
            fit.original_states(kind)[: means.shape[1], :n_samples]
            for kind in ("corrected", "sensitivity")
        ]
    )
    logits = np.concatenate([np.log(thetas + 1e-3) + offsets[:, :, None], slopes.swapaxes(2, 3)], 2)
    drawn = _relative(corrected.coefficients[: means.shape[1]])
    spanned = drawn + _relative(logits[1] - logits[0])
    moved = [None if m.coefficients is None else drawn + _relative(m.coefficients) for m in models]
    spanned = enclosing(averaged(spanned, [model.weight for model in models], moved), drawn)
    return replace(fit, kinds={**fit.kinds, "sensitivity": replace(ranges, coefficients=spanned)})


def class_means(
    fit: Record, original: Binned, values: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """The shares, and each population's means of centred (rows, e) values, for paired draws.

    Both start with (corrected and range, draws, k). A bin's mean is a mixture of the populations',
    whatever the dependence between columns, so a regression over the bins gives them. Each draw's
    is one Newton step from that of the mean draw, since its exact solution grows without bound as a
    share nears 0.
    """
    n_samples, rows = len(fit.setup.sizes), original.rows
    uses = rows.cells.indicators[rows.cell_of][:, n_samples:].T
    sizes, sums = uses @ counts, uses @ (values * counts[:, None])
    states = [fit.original_states(kind) for kind in ("corrected", "sensitivity")]
    both = np.array([each[: min(map(len, states))] for each in states])
    shares = fit.setup.overall(both[:, :, :n_samples])
    joint = shares[:, :, None] * both[:, :, n_samples:] + 1e-12
    responsibilities = joint / joint.sum(axis=3, keepdims=True)
    gram = responsibilities.mT @ (responsibilities * sizes[:, None]) + len(
        original.partition.names
    ) * np.eye(original.k)
    sizes = gram.sum(axis=3, keepdims=True)
    gram, targets = gram / sizes, responsibilities.mT @ sums / sizes
    inverse = np.linalg.inv(gram[0].mean(axis=0))
    fitted = inverse @ targets[0].mean(axis=0)
    return shares, fitted + inverse @ (targets - gram @ fitted)


def _relative(logits: Floats) -> Floats:
    """Less their mean over the populations, which is arbitrary."""
    return logits - logits.mean(axis=-1, keepdims=True)
